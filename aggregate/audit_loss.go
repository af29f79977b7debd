package aggregate

import (
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// checkInDoubt holds an attempt to rule 16, and to its operation's having been admitted.
func (a *audit) checkInDoubt(op *Operation, started events.AttemptStarted, at time.Time) {
	switch {
	case !op.admitted():
		a.flag(op.ID, ruleAmounts, "it is sent while it waits to be admitted")
	case op.barred != "" && started.Step != events.StepClose:
		a.flag(op.ID, ruleLoss, "it is sent though it may have run before a loss")
	case (&Decision{order: a.order}).ranUnrecorded(op, started.CallID):
		a.flag(op.ID, ruleLoss, "it is sent though the provider already shows it")
	case op.keyInDoubt(started.CallID) && (op.doubt.keyDead || !at.Before(started.SendBefore)):
		a.flag(op.ID, ruleLoss, "attempt 1 of its call %q starts though the provider may have forgotten the key since a lost attempt", started.CallID)
	}
}

// checkAdmissions judges the operations that were admitted in the course of the decision, by the order as that leaves it.
func (a *audit) checkAdmissions() {
	each(a.decision, func(id events.OperationID, ended events.WaitEnded) {
		op := a.order.Find(id)
		subject := a.order.SubjectOf(op)
		switch {
		case subject == nil || (op.Type.ChangesPayment() && subject.Type != events.KindPayment) || (!subject.admitted() && !a.order.reversedAnother(op)) ||
			subject.Account != op.Account || subject.Currency != op.Currency:
			a.flag(id, ruleAmounts, "the order has nothing for it to act on, with its account and currency")
		case !ended.Found:
			a.checkAdmitted(op)
		case op.ranElsewhere():
			// Its evidence may be another account's, which the order does not record. It is never sent.
		case len((&Decision{order: a.order}).findingsOf(id)) == 0 && !slices.ContainsFunc(op.findings, namesPayment):
			a.flag(id, ruleLoss, "it is admitted as found at the provider, but no evidence names it")
		}
	})
}

func (a *audit) checkAccount(op *Operation, account events.AccountName) {
	if account != op.Account && op.reached() {
		a.flag(op.ID, ruleFrozen, "it moves to another account after a request may have run")
	}
}

// checkMoves requires a change that has moved to have met its effect on the payment that it moved to.
func (a *audit) checkMoves() {
	each(a.decision, func(id events.OperationID, found events.PaymentFound) {
		op, payment := a.order.Find(id), a.order.Find(found.Payment)
		switch {
		case !op.Type.ChangesPayment() || payment == nil || payment.Type != events.KindPayment || !payment.admitted() || payment.Account != op.Account || payment.Currency != op.Currency:
			a.flag(id, ruleAmounts, "the order has no payment %q with its account and currency", found.Payment)
		case !slices.ContainsFunc(a.order.findingsAbout(payment), func(f events.Finding) bool { return f.Operation == id && f.PaymentReference() != "" }):
			a.flag(id, ruleLoss, "it moves to %s, but no evidence shows it there", found.Payment)
		}
	})
}

func (a *audit) checkAdmitted(op *Operation) {
	if old := a.order.Find(op.Supersedes); old != nil && (old.SupersededBy != op.ID || (old.State != events.StateReversed && !old.State.Void() && !a.foundSince(old))) {
		a.flag(op.ID, ruleSuccessor, "it supersedes %s, which is %s", old.ID, old.State)
	}
	if op.Type.IsMoneyOut() {
		a.checkAdmittedMoneyOut(op)
		return
	}
	t := a.order.PaymentOf(op).Totals
	excess := op.Type == events.KindCapture && t.Captured+t.Capturing > t.Authorized || op.Type == events.KindRefund && t.Refunded+t.Refunding > t.Captured
	if excess && op.State == events.StatePending {
		a.flag(op.ID, ruleAmounts, "it is admitted beyond its payment's totals, %+v", t)
	}
}

// foundSince reports whether an operation had ended when its successor was admitted, and the same decision then met its effect.
func (a *audit) foundSince(old *Operation) (found bool) {
	each(a.decision, func(id events.OperationID, changed events.StateChanged) {
		found = found || id == old.ID && changed.From.Void()
	})
	return found && (old.State.Open() || old.raised(events.DiscrepancyDuplicateCharge, old.providerReference, true))
}

func (a *audit) checkAdmittedMoneyOut(op *Operation) {
	payment, m := a.order.Find(op.DrawnOn), a.order.SubjectOf(op).MoneyOut
	switch {
	case op.State != events.StatePending:
	case payment != nil && a.order.drawnOn(payment) > payment.Totals.Captured:
		a.flag(op.ID, ruleAmounts, "it is admitted beyond its payment's totals, %+v", payment.Totals)
	case op.Type == events.KindTransferReversal && m.TransfersReversed+m.Reversing > m.Transferred:
		a.flag(op.ID, ruleAmounts, "it is admitted beyond its transfer's totals, %+v", m)
	}
}
