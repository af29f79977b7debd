package simulation

import (
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

// judgeProgress runs before any person helps: the ledger must have done all that it can alone.
func (w *world) judgeProgress() {
	for _, o := range w.orders {
		for _, op := range o.operations {
			watch := w.log.histories[op.id.Entity()].last().Record.Watch
			switch {
			case watch != nil && !watch.Due.IsZero() && w.time().Sub(watch.Due) > 2*maxSkew+time.Minute:
				w.fail(o, CheckEnded, "%s has had work due since %s", op, watch.Due.Sub(epoch))
			case op.state == events.StatePending:
				w.fail(o, CheckEnded, "%s is still pending", op)
			case op.state.Open() && op.intent.Account == stripeAccount && op.intent.Type == events.KindPayment:
				w.fail(o, CheckEnded, "%s is still %s, though Stripe can be asked and told to cancel", op, op.state)
			}
		}
	}
}

// judge runs once all evidence is in.
func (w *world) judge() {
	effects := w.sandbox.Effects()
	for _, o := range w.orders {
		t := truth(effectsOf(o, effects))
		for _, judge := range []func(truth, *operation){w.judgeEffects, w.judgeVoid, w.judgeSuccessor, w.judgeOutcome} {
			for _, op := range o.operations {
				judge(t, op)
			}
		}
		w.judgeMoneyOut(effects, o)
		if w.judgeAnnouncement(o); o.inParts {
			w.judgeParts(t, o)
		} else {
			w.judgeOrder(t, o)
		}
		if w.tracing(o) {
			for _, e := range t {
				w.note(o, "in truth: %s of %d by %.12s as %s at %s, stands: %t", e.Kind, e.Amount, e.OperationID, e.Reference, e.Time.Sub(epoch), e.Stands)
			}
		}
	}
}

func (w *world) judgeEffects(t truth, op *operation) {
	own := t.by(op).ofKind(moving...)
	if len(own) > 1 {
		w.fail(op.order, CheckOneEffect, "%s took effect %d times", op, len(own))
	}
	if len(own) == 1 && (own.sum() != op.intent.Amount || own[0].Currency != string(op.intent.Currency)) {
		w.fail(op.order, CheckAmounts, "%s asked for %s and moved %d %s", op, op.intent.Money(), own.sum(), own[0].Currency)
	}
	// The providers refuse an excess themselves, so the check is on what the ledger accepted.
	limit := t.on(op).ofKind(taking...).until(op.createdAt).sum()
	if op.payment.capturedAfterReview() {
		limit = op.payment.intent.Amount
	}
	if op.intent.Type == events.KindCapture {
		limit = t.on(op).ofKind(sandbox.EffectAuthorisation, sandbox.EffectCharge).until(op.createdAt).sum()
	}
	if op.payment != op && op.committed > limit && (!op.order.recovered || !w.untied(op) || op.committed > op.payment.intent.Amount) {
		w.fail(op.order, CheckAmounts, "%s brought its payment's %ss to %d, of %d", op, op.intent.Type, op.committed, limit)
	}
}

// untied reports whether Adyen may have sent a late failure or recovery under a
// reference that ties it to nothing. The ledger can then only call for a person.
func (w *world) untied(op *operation) bool {
	return op.intent.Account == adyenAccount && w.behavior.AdyenNewReferences && op.order.undone && len(op.order.discrepancies) > 0
}

// judgeVoid allows money to move after "no money moved" only where the ledger
// could not have known, and then only with a discrepancy.
func (w *world) judgeVoid(t truth, op *operation) {
	stands := t.stands(op)
	if op.calledVoid == "" || len(stands) == 0 {
		return
	}
	movedAt := t.by(op).ofKind(moving...)[0].Time.Sub(epoch)
	switch {
	case op.calledVoid == events.StateFailed && op.exposed && op.intent.Account == stripeAccount && (op.revived || op.triedAgain()):
		// That is ordinary, unless the order was paid twice, which judgeOrder checks.
		return
	case op.revived, op.order.recovered:
		// The provider went back on its word.
	case op.lookedAt > 0 && op.lookedAt < movedAt:
		// An operator's verdict was overtaken on its way.
	case op.calledVoid == events.StateCanceled && w.cancelledNothing(op, movedAt):
	case op.calledVoid == events.StateCanceled && op.intent.Account == adyenAccount && len(stands.where(madeOutside)) == len(stands):
		// Adyen tells of the end of a hold alike, whether or not a capture that we never heard of took part of it.
	default:
		w.fail(op.order, CheckHonestFailure, "%s was called %s, and moved money", op, op.calledVoid)
	}
	if !op.flagged && !op.payment.flagged {
		w.fail(op.order, CheckDiscrepancy, "%s was called %s and moved money, with no discrepancy", op, op.calledVoid)
	}
}

func madeOutside(e *sandbox.Effect) bool { return e.OperationID == "" }

// triedAgain reports whether the shopper's browser made a second try.
func (op *operation) triedAgain() bool {
	return op.confirms > 1 || op.confirms > 0 && op.intent.PaymentMethod != ""
}

// cancelledNothing reports whether a cancel may have been confirmed of an Adyen payment that arrived only later.
// The ledger waits that out, so it takes a person's word, or clocks that disagree on how long it has waited.
func (w *world) cancelledNothing(op *operation, movedAt instant) bool {
	misled := w.misledByClocks()
	return op.intent.Account == adyenAccount && (misled && op.blindCancelArrived || slices.ContainsFunc(op.order.operations, func(cancel *operation) bool {
		return cancel.payment == op && cancel.intent.Type == events.KindCancel && cancel.createdAt < movedAt && (misled || cancel.lookedAt > 0)
	}))
}

func (w *world) misledByClocks() bool {
	return w.behavior.AdyenCancelOfNothing == "succeeds" && w.weather.skew > time.Second
}

// judgeSuccessor checks that Stripe had closed an intent before another payment replaced it.
func (w *world) judgeSuccessor(t truth, op *operation) {
	old := w.operations[op.intent.Supersedes]
	if old == nil || old != old.payment || old.hosted() || old.intent.Account != stripeAccount || (!old.exposed && !old.tried) {
		return
	}
	if len(t.on(old).until(op.createdAt)) == 0 {
		w.fail(op.order, CheckOnePayer, "%s was accepted while %s could still be confirmed", op, old)
	}
}

// judgeOutcome compares an operation's last state, and a payment's totals, with the truth.
func (w *world) judgeOutcome(t truth, op *operation) {
	o := op.order
	if op.state.Open() {
		w.fail(o, CheckEnded, "%s is still %s", op, op.state)
	}
	if op.intent.Type == events.KindCancel || w.untied(op) {
		return
	}
	stands, paid := len(t.stands(op)) > 0, !op.ended()
	if stands != paid && (!op.disputed && !op.rejectedInReview() || op.state != events.StateReversed) {
		w.fail(o, CheckAgreement, "%s is %s, and its effect stands: %t", op, op.state, stands)
	}
	if op == op.payment {
		w.judgeTotals(op)
		w.judgeReview(op)
	}
}

func (w *world) judgeOrder(t truth, o *order) {
	earning := w.earning()
	payers, earned := 0, false
	for _, op := range o.operations {
		if op == op.payment && len(t.stands(op)) > 0 && op.state != events.StateReversed {
			payers, earned = payers+1, earned || !op.rejectedInReview() && !w.allReturned(op) && len(t.stands(op).ofKind(earning...)) > 0
		}
	}
	if payers > 1 && !slices.Contains(o.discrepancies, events.DiscrepancyDuplicateCharge) {
		w.fail(o, CheckDiscrepancy, "%d payments took money, and no duplicate charge was raised", payers)
	}
	if earned && o.fulfilledBy == nil {
		w.fail(o, CheckOneFulfilment, "the order is paid and was never fulfilled")
	}
	if o.fulfilledBy != nil && w.earnedAtFulfilment(t, o.fulfilledBy) == 0 {
		w.fail(o, CheckOneFulfilment, "the order was fulfilled on %s, which had not paid", o.fulfilledBy)
	}
}
