package audit

import (
	"fmt"
	"io"
	"slices"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// maxDecision is above the number of operations that an order may have.
const maxDecision = 1000

// replay gathers records into decisions, and checks each against the history before it.
type replay struct {
	report    *Report
	histories *histories
	namespace events.Namespace
	coverage  coverage
	// claim is that of the previous record, if it had one.
	claim events.PaymentClaimed
	// freed has the claims whose adoption was withdrawn.
	freed map[events.EntityID]bool
	// revision is the latest that a record has had.
	revision int
	// closing is the last record that closed a segment.
	closing closing
	// open is the start of a decision whose last record is still to come.
	open []entry
}

func newReplay(file io.ReaderAt, report *Report) *replay {
	return &replay{report: report, histories: newHistories(file), namespace: report.Manifest.Namespace, coverage: coverage{}, freed: map[events.EntityID]bool{}}
}

func (r *replay) take(e entry) error {
	if len(r.open) > 0 {
		if first := r.open[0]; !e.Time.Equal(first.Time) || e.Entity.Shard() != first.Entity.Shard() || len(r.open) == maxDecision {
			r.interrupt()
		}
	}
	if r.open = append(r.open, e); e.Continued {
		return nil
	}
	decision := r.open
	r.open = r.open[:0]
	// A decision's last record is that of its order's first payment.
	h, err := r.histories.of(e.Entity)
	if err != nil {
		return err
	}
	for _, each := range decision {
		r.checkChain(h, each)
		r.checkAdoption(each)
		r.checkRevision(each)
		r.checkLedgerWide(each)
	}
	if !h.broken && e.Entity.Kind() == events.EntityOperation {
		r.checkRules(h, decision)
	}
	r.histories.extend(h, decision)
	return nil
}

// interrupt says that the next record, if there is one, cannot continue a decision.
func (r *replay) interrupt() {
	for _, e := range r.open {
		r.flag(KindChain, e, "the rest of its decision is missing")
	}
	r.open = r.open[:0]
}

func (r *replay) flag(kind Kind, e entry, message string) {
	r.report.add(Problem{Kind: kind, Sequence: e.sequence, Entity: e.Entity, Message: message})
}

func (r *replay) checkChain(h *history, e entry) {
	switch tip := h.tips[e.Entity]; {
	case e.Version == 1 && tip.version > 0:
		r.flag(KindChain, e, "it begins this history anew, and no recorded mend explains that")
		h.broken = true
	case e.Version != tip.version+1:
		r.flag(KindChain, e, fmt.Sprintf("it starts at event %d where %d is due: a record of this history is missing, repeated or out of order", e.Version, tip.version+1))
		h.broken = true
	case e.Previous != tip.hash:
		r.flag(KindChain, e, "it does not follow the record before it in this history: one of the two was changed")
		h.broken = true
	}
}

// checkRevision finds a record that claims older rules, whose conclusions are not drawn again, after the upgrade.
func (r *replay) checkRevision(e entry) {
	if e.Revision < r.revision {
		r.flag(KindRule, e, fmt.Sprintf("it has rule revision %d, though the store was already upgraded to %d", e.Revision, r.revision))
	}
	if r.revision = max(r.revision, e.Revision); e.Revision < events.Revision {
		r.report.EarlierRules++
	}
}

// checkLedgerWide notes what holds for all orders, and finds events that would
// be believed where they stand though no order vouches for them.
func (r *replay) checkLedgerWide(e entry) {
	r.checkSegments(e)
	for i, event := range e.Events {
		first := e.sequence == 1 && i == 0
		if _, initial := event.(events.LedgerInitialized); initial != first {
			r.flag(KindRule, e, "the log must begin with its namespace, and name it only once")
		}
		switch event := event.(type) {
		case events.LedgerInitialized:
			if first {
				r.namespace = event.Identity().Space()
			}
		case events.CoverageWithdrawn:
			// The periods that are left follow it.
			delete(r.coverage, event.Account)
		case events.CoverageRecorded:
			r.coverage.add(event)
		case events.OperationRequested, events.StateChanged, events.TotalsChanged, events.FulfilmentDecided:
			if e.Entity.Kind() != events.EntityOperation {
				r.flag(KindRule, e, fmt.Sprintf("only an operation can have the event %s", events.TypeOf(event)))
			}
		default:
		}
	}
	if e.Continued && e.Entity.Kind() != events.EntityOperation {
		r.flag(KindChain, e, "only an operation's record can share a decision")
	}
}

func (r *replay) checkRules(h *history, decision []entry) {
	records := make([]events.Record, len(decision))
	for i, e := range decision {
		records[i] = e.Record
	}
	violations := h.order.Audit(r.namespace, records)
	if len(violations) == 0 {
		violations = r.coverage.check(&h.order, records)
	}
	for _, violation := range violations {
		r.report.add(problemOf(violation, decision))
		h.broken = true
	}
}

func problemOf(violation aggregate.Violation, decision []entry) Problem {
	entity := violation.Operation.Entity()
	at := slices.IndexFunc(decision, func(e entry) bool { return e.Entity == entity })
	if at < 0 {
		at = len(decision) - 1
	}
	return Problem{Kind: KindRule, Sequence: decision[at].sequence, Entity: entity, Rule: violation.Rule, Message: violation.Message}
}
