package projections

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// reconciliationView's verdicts are a function of the operations, lines and
// coverage as they stand. So a live fold redoes the scopes that a batch
// touches, and a rebuild does them all once, when its indexes exist.
var reconciliationView = view{
	tables: []*table{linesTable, coverageTable, verdictsTable, payoutsTable, breaksTable, breakTotalsTable, explanationsTable},
	fold:   foldReconciliation,
	finish: reconcileAll,
}

// evidenceBatch is what a batch of records means for reconciliation.
type evidenceBatch struct {
	lines        []events.LinesRecorded
	coverage     []events.CoverageRecorded
	explanations []explanation
	payouts      payoutChanges
	// lasting are breaks about something that happened, which no later fact removes.
	lasting []Break
	// operations have changed, and scopes must be reconciled again.
	operations orderedSet[events.OperationID]
	scopes     orderedSet[scope]
	// nearby must be too, if they have lines.
	nearby orderedSet[scope]
}

func foldReconciliation(ctx context.Context, db session, batch []streams.Stored) error {
	b := &evidenceBatch{payouts: payoutChanges{}}
	for start := 0; start < len(batch); {
		end := start + 1
		for end < len(batch) && batch[end-1].Record.Continued {
			end++
		}
		b.read(batch[start:end])
		start = end
	}
	if err := saveExplanations(ctx, db, b.explanations); err != nil {
		return err
	}
	if err := b.saveLines(ctx, db); err != nil {
		return err
	}
	if err := b.payouts.save(ctx, db); err != nil {
		return err
	}
	if err := saveLastingBreaks(ctx, db, b.lasting); err != nil {
		return err
	}
	newlyDue, err := saveCoverage(ctx, db, b.coverage)
	if err != nil {
		return err
	}
	var rebuilding bool
	if err := db.one(ctx, []any{&rebuilding}, "SELECT rebuilding FROM projection_state"); err != nil || rebuilding {
		return err
	}
	covered, err := loadCoverage(ctx, db)
	if err != nil {
		return err
	}
	if err := b.noteOperations(ctx, db, covered); err != nil {
		return err
	}
	if err := noteDue(ctx, db, newlyDue, &b.scopes); err != nil {
		return err
	}
	return reconcile(ctx, db, covered, b.scopes.members)
}

// read takes the records of one decision.
func (b *evidenceBatch) read(decision []streams.Stored) {
	byReport := slices.ContainsFunc(decision, func(stored streams.Stored) bool {
		return slices.ContainsFunc(stored.Record.Events, func(event events.Event) bool {
			_, matched := event.(events.ReportMatched)
			return matched
		})
	})
	for i := range decision {
		record := &decision[i].Record
		for _, event := range record.Events {
			switch e := event.(type) {
			case events.LinesRecorded:
				b.lines = append(b.lines, e)
			case events.CoverageRecorded:
				b.coverage = append(b.coverage, e)
			case events.PayoutRecorded:
				b.payouts.of(e.Account, e.ID, e.Currency).recorded = &e
			case events.BreakExplained:
				b.explanations = append(b.explanations, explanation{events.BreakID(record.Entity), Explanation{e.Reason, record.Actor, record.Time}})
			case events.OperationRequested:
				b.operations.add(events.OperationID(record.Entity))
			case events.ReferenceLearned:
				b.operations.add(events.OperationID(record.Entity))
				b.nearby.add(strayScope(e.Account, e.Reference))
			case events.StateChanged:
				b.operations.add(events.OperationID(record.Entity))
				b.nearby.add(strayScope(e.Account, e.ProviderReference))
				if byReport {
					b.noteCorrection(record, e)
				}
			}
		}
	}
}

// noteCorrection keeps a break where a report overturned what callers had been
// told. The ledger has come to agree with the report, so no comparison would show it.
func (b *evidenceBatch) noteCorrection(record *events.Record, change events.StateChanged) {
	found := Break{
		Kind: BreakState, Account: change.Account, At: record.Time, Operation: events.OperationID(record.Entity),
		OrderID: change.OrderID, Reference: change.ProviderReference,
		Detail: fmt.Sprintf("we had the %s as %s, until a report showed it %s", change.Kind, change.From, change.To),
	}
	switch {
	case change.From.Void() && (change.To == events.StateSucceeded || change.To == events.StateAuthorized):
		found.Theirs = signed(change.Kind, change.Money)
	case change.From == events.StateSucceeded && change.Reason != events.ReasonDisputed:
		found.Ours = signed(change.Kind, change.Money)
	default:
		return
	}
	b.lasting = append(b.lasting, identified(string(record.Entity)+" "+strconv.Itoa(record.Version), found))
}

// noteOperations picks the changed operations that evidence already bears on: seldom any.
func (b *evidenceBatch) noteOperations(ctx context.Context, db session, covered coverage) error {
	var anyLine int
	if err := db.one(ctx, []any{&anyLine}, "SELECT 1 FROM report_lines LIMIT 1"); err != nil || anyLine == 0 && len(covered) == 0 {
		return err
	}
	changed, err := listIn[claim](ctx, db, selectClaims+"WHERE id IN", b.operations.members)
	if err != nil {
		return err
	}
	for i := range changed {
		if c := &changed[i]; covered.reaches(c) {
			b.scopes.add(orderScope(c.order))
		} else {
			b.nearby.add(orderScope(c.order))
		}
	}
	listed, err := listIn[scope](ctx, db, "SELECT DISTINCT scope FROM report_lines WHERE scope IN", b.nearby.members)
	if err != nil {
		return err
	}
	// A line can be older than its operation, after a restore.
	named, err := listIn[scope](ctx, db,
		"SELECT scope FROM report_lines WHERE order_id = '' AND operation_id <> '' AND operation_id IN", b.operations.members)
	for _, s := range append(listed, named...) {
		b.scopes.add(s)
	}
	return err
}

func reconcileAll(ctx context.Context, db session) error {
	const page = 20 * keysPerQuery
	covered, err := loadCoverage(ctx, db)
	if err != nil {
		return err
	}
	for after := scope(""); ; {
		scopes, err := list[scope](ctx, db, "SELECT DISTINCT scope FROM report_lines WHERE scope > ? ORDER BY scope LIMIT ?", after, page)
		if err != nil {
			return err
		}
		if err := reconcile(ctx, db, covered, scopes); err != nil {
			return err
		}
		if len(scopes) < page {
			break
		}
		after = scopes[page-1]
	}
	var unlisted orderedSet[scope]
	if err := noteDue(ctx, db, covered, &unlisted); err != nil {
		return err
	}
	return reconcile(ctx, db, covered, unlisted.members)
}
