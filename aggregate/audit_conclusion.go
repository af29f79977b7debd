package aggregate

import (
	"slices"

	"github.com/opledger/opledger/events"
)

// claim is a recorded change of state.
type claim struct {
	op *Operation
	to events.State
	// inDoubt means that an attempt may have taken effect, and had no answer.
	inDoubt bool
}

func (a *audit) checkChange(op *Operation, event events.StateChanged) {
	if event.From != op.State {
		a.flag(op.ID, ruleLog, "it leaves the state %q, but was %s", event.From, op.State)
	}
	if event.OrderID != op.OrderID || event.Kind != op.Type || event.Reference != op.Reference || event.Account != op.Account || event.Money != op.Money() {
		a.flag(op.ID, ruleFrozen, "its change of state names another order, type, account or amount than its request")
	}
	if event.MayPayAgain && !event.To.Void() {
		a.flag(op.ID, ruleSuccessor, "it invites another payment while it is %q", event.To)
	}
	call := op.MainCall()
	a.claims = append(a.claims, claim{op: op, to: event.To, inDoubt: call != nil && call.InDoubt() && !call.Answered})
}

func (a *audit) checkVerdict(op *Operation, event events.OperationResolved, actor events.Actor) {
	notCharged := event.Verdict == events.VerdictNotCharged
	switch {
	case event.Verdict == events.VerdictReviewed, notCharged && op.State == events.StateCanceled, op.repeats(event.Verdict):
	case !notCharged && op.paid() && a.order.ReviewHold(op) != "":
	case (!op.State.Open() || op.State == events.StatePending) && (!notCharged || op.State != events.StateReversed):
		a.flag(op.ID, ruleEvidence, "it is resolved while it is %s", op.State)
	case event.ProposedBy != "" && (event.ProposedBy != op.ProposedBy || event.Verdict != op.proposal):
		a.flag(op.ID, ruleEvidence, "its override names %q as first approver, who has no proposal standing", event.ProposedBy)
	case event.ProposedBy != "" && event.ProposedBy == actor:
		a.flag(op.ID, ruleEvidence, "%q is both approvers of its override", actor)
	case event.ProposedBy == "" && !event.Covered && notCharged == op.rules().movesMoney():
		a.flag(op.ID, ruleEvidence, "it is declared %s with neither reconciliation's cover nor a second approver", event.Verdict)
	}
}

func (a *audit) notePayable(op *Operation) {
	if op.Type != events.KindPayment || !op.paid() {
		return
	}
	if op.OrderAmount > 0 {
		a.notePaidParts()
		return
	}
	amount := op.Totals.Captured
	if op.State == events.StateAuthorized {
		amount = op.Totals.Authorized
	}
	a.payable = append(a.payable, events.FulfilmentDecided{
		OrderID: op.OrderID, Operation: op.ID, Money: events.Money{Amount: amount, Currency: op.Currency},
	})
}

// notePaidParts notes that any paid part may stand for an order whose parts reach its amount.
func (a *audit) notePaidParts() {
	paid := shares{}
	for part := range a.order.payments() {
		paid.count(part, part.Totals.Captured+part.Totals.Held)
	}
	if paid.sum() < a.order.Amount() {
		return
	}
	for part := range a.order.payments() {
		if part.paid() {
			a.payable = append(a.payable, events.FulfilmentDecided{OrderID: part.OrderID, Operation: part.ID, Money: events.Money{Amount: part.OrderAmount, Currency: part.Currency}})
		}
	}
}

// checkAnnouncement requires a decision that changes money to end with the order's true totals.
func (a *audit) checkAnnouncement() {
	var last *events.OrderChanged
	changed := false
	each(a.decision, func(_ events.OperationID, event events.OrderChanged) { last = &event })
	each(a.decision, func(events.OperationID, events.TotalsChanged) { changed = true })
	each(a.decision, func(events.OperationID, events.MoneyOutChanged) { changed = true })
	each(a.decision, func(events.OperationID, events.DisputesChanged) { changed = true })
	if summary := a.order.Summary(); changed != (last != nil) || changed && !sameSummary(*last, summary) {
		a.flag(a.order.Root().ID, ruleAmounts, "the order's totals and disputes are not announced as they stand: %+v", summary)
	}
}

func sameSummary(a, b events.OrderChanged) bool {
	return a.OrderID == b.OrderID && a.Currency == b.Currency && a.OrderAmount == b.OrderAmount && a.Totals == b.Totals &&
		a.MoneyOut == b.MoneyOut && a.Refundable == b.Refundable && slices.Equal(a.Disputes, b.Disputes)
}

func (a *audit) checkConclusions() {
	for _, c := range a.claims {
		a.checkClaim(c)
	}
	root := a.order.Root()
	each(a.decision, func(on events.OperationID, fulfilment events.FulfilmentDecided) {
		if on != root.ID || fulfilment.ID != events.NewFulfilmentID(a.namespace, a.order.Operations[0].OrderID) {
			a.flag(on, ruleFulfilment, "its fulfilment is not the one that derives from the namespace and the order")
		}
		if fulfilment.ID = ""; fulfilment.Amount < 1 || !slices.Contains(a.payable, fulfilment) {
			a.flag(on, ruleFulfilment, "the order is fulfilled on %s, which %s had not paid", fulfilment.Money, fulfilment.Operation)
		}
	})
	if a.current && len(a.violations) == 0 {
		a.checkNothingLeft()
	}
	if a.current && len(a.violations) == 0 {
		a.checkAnnouncement()
	}
}

// checkClaim asks only whether there is evidence of the right sort. It shares no
// logic with the weighing, and also sees states that lasted less than a decision.
func (a *audit) checkClaim(c claim) {
	switch c.to {
	case events.StateRejected, events.StateFailed:
		refuted := a.heard(c.op, events.VerdictNotCharged, events.StatusFailed, events.StatusCanceled, events.StatusAbandoned, events.StatusUndone, events.StatusPrecluded)
		tooLate := c.op.Type == events.KindCancel && a.heard(c.op, events.VerdictNotCharged, events.StatusSucceeded)
		if c.inDoubt && !refuted && !tooLate {
			a.flag(c.op.ID, ruleEvidence, "it is called %s without evidence, though an attempt may have taken effect", c.to)
		}
	case events.StateAuthorized, events.StateSucceeded, events.StateReversed:
		if c.op.rules().movesMoney() && !a.heard(c.op, events.VerdictCharged, events.StatusAuthorized, events.StatusSucceeded) {
			a.flag(c.op.ID, ruleEvidence, "it is called %s without evidence", c.to)
		}
	case events.StatePending, events.StateRequiresAction, events.StateProcessing, events.StateUnknown, events.StateCanceled:
	}
}

// heard reports whether an operation's family has a verdict, or a finding with one of some statuses.
func (a *audit) heard(op *Operation, verdict events.Verdict, statuses ...events.Status) bool {
	subject := a.order.SubjectOf(op)
	return slices.ContainsFunc(a.order.Operations, func(member *Operation) bool {
		related := a.order.SubjectOf(member) == subject
		return related && member.resolvedAs(verdict) || slices.ContainsFunc(member.findings, func(f events.Finding) bool {
			return (related || f.Operation == op.ID || subject.KnownAs(f.PaymentReference())) && slices.Contains(statuses, f.Status)
		})
	})
}

// checkNothingLeft weighs the evidence again. If the decision drew every conclusion, none is left to draw.
func (a *audit) checkNothingLeft() {
	// This Policy fulfils the fewest orders and raises the fewest discrepancies, and no other conclusion reads it.
	lenient := Policy{Recovery: Recovery{HadLoss: true}}
	d := NewDecision(a.order, Env{Namespace: a.namespace, Policy: func(events.AccountName) Policy { return lenient }})
	d.conclude()
	d.decideFulfilment()
	each(d.records, func(id events.OperationID, change events.StateChanged) {
		a.flag(id, ruleArrival, "it is recorded as %q, but the evidence makes it %s", change.From, change.To)
	})
	each(d.records, func(id events.OperationID, totals events.TotalsChanged) {
		a.flag(id, ruleAmounts, "its totals are recorded as %+v, but the evidence makes them %+v", a.order.Find(id).Totals, totals.Totals)
	})
	each(d.records, func(id events.OperationID, changed events.MoneyOutChanged) {
		a.flag(id, ruleAmounts, "its money out is recorded as %+v, but the evidence makes it %+v", a.order.Find(id).MoneyOut, changed.MoneyOut)
	})
	each(d.records, func(id events.OperationID, disputes events.DisputesChanged) {
		a.flag(id, ruleAmounts, "its disputes are not recorded as the evidence makes them: %+v", disputes.Disputes)
	})
	if len(a.violations) > 0 {
		return
	}
	each(d.records, func(id events.OperationID, discrepancy events.DiscrepancyRaised) {
		a.flag(id, ruleArrival, "a discrepancy of the kind %s was not raised", discrepancy.Kind)
	})
	each(d.records, func(_ events.OperationID, fulfilment events.FulfilmentDecided) {
		a.flag(fulfilment.Operation, ruleFulfilment, "it paid the order, but no fulfilment was decided")
	})
}
