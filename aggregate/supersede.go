package aggregate

import (
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// superseded returns the operation that an intent names to replace, or nil if it names none.
func (o *Order) superseded(intent events.Intent) (*Operation, error) {
	if intent.Supersedes == "" {
		return nil, nil
	}
	old := o.Find(intent.Supersedes)
	switch {
	case old == nil:
		return nil, notSupersedable(fmt.Sprintf("the order has no operation %s", intent.Supersedes))
	case old.Type != intent.Type || old.Reference != intent.Reference:
		return nil, notSupersedable(fmt.Sprintf("%s has another type or reference", old.ID))
	}
	return old, nil
}

// predecessor is like superseded, but also requires that the operation may be replaced now (rule 10).
func (o *Order) predecessor(intent events.Intent) (*Operation, error) {
	old, err := o.superseded(intent)
	switch {
	case old == nil:
		return nil, err
	case old.Adoption != nil && !old.withdrawn():
		return nil, notSupersedable(fmt.Sprintf("%s was adopted, so it is never paid again: use a new order", old.ID))
	case old.State == events.StateReversed && !old.reviewed:
		return nil, notSupersedable(fmt.Sprintf("%s was reversed, and an operator must review it first", old.ID))
	case old.State == events.StateReversed && !o.replaceable(old):
		return nil, notSupersedable(fmt.Sprintf("%s was reversed, but its money can still come back: a dispute is undecided, or a hold remains", old.ID))
	case !o.replaceable(old):
		return nil, notSupersedable(fmt.Sprintf("%s is %s: only a rejected, failed or canceled operation can be superseded", old.ID, old.State))
	}
	if rival := o.rival(old); rival != nil {
		return nil, notSupersedable(fmt.Sprintf("%s, earlier in the same chain, is %s", rival.ID, rival.State))
	}
	return old, nil
}

// replaceable reports whether an operation allows a successor: it moved no
// money, or its money went back, a person has looked, and none can return.
func (o *Order) replaceable(op *Operation) bool {
	if op.State != events.StateReversed || !op.reviewed {
		return op.State.Void()
	}
	if op.Type != events.KindPayment {
		return true
	}
	f := o.family(op)
	t := f.totals()
	undecided := slices.ContainsFunc(f.disputes, func(d dispute) bool { return d.status() == events.DisputeOpen })
	writtenOff := op.resolvedAs(events.VerdictNotCharged) && op.verdict.writeOff
	return f.outcomeOfPayment(t).state == events.StateReversed && t.Held+t.Capturing == 0 && (!undecided || writtenOff)
}

func notSupersedable(message string) error { return refuse(CodeNotSupersedable, "supersedes", message) }

// confirmable also counts a cancel that was heard on another operation's subject.
func (o *Order) confirmable(payment *Operation) bool {
	return payment.confirmable() && !o.family(payment).charge.canceled
}

func (d *Decision) closeForSuccessor(payment *Operation) error {
	if payment.closing == nil {
		d.emit(payment.ID, events.ClosingRequested{Reason: events.ReasonSuperseding})
		return nil
	}
	if rounds, latest := payment.Calls.Rounds(events.StepClose); rounds >= maxCloseRounds && !latest.InFlight() && !latest.Sendable() {
		return notSupersedable(fmt.Sprintf("the provider has not confirmed that %s is cancelled: submit a cancel first", payment.ID))
	}
	return nil
}
