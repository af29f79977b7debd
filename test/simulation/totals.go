package simulation

import (
	"strings"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

// judgeTotals compares each of a payment's totals with the provider's.
func (w *world) judgeTotals(op *operation) {
	t, position := op.totals, w.sandbox.Position(string(op.id))
	shown := sandbox.Position{
		Held: int64(t.Held), Released: int64(t.Released), Captured: int64(t.Captured), Refunded: int64(t.Refunded), Disputed: int64(t.Disputed),
	}
	if op.intent.Account == stripeAccount && op.state.Void() && t.Authorized == 0 {
		// A cancelled intent does not show whether it ever held money.
		position.Released = 0
	}
	if shown != position || t.Capturing+t.Refunding != 0 {
		w.fail(op.order, CheckAgreement, "%s has the totals %+v, where the provider has %+v", op, t, position)
	}
}

// allReturned reports whether a payment's money went back, perhaps before anything let its order be fulfilled.
func (w *world) allReturned(op *operation) bool {
	position := w.sandbox.Position(string(op.id))
	return position.Captured > 0 && position.Captured <= position.Refunded+position.Disputed
}

// judgeAnnouncement requires the last notice of an order's totals to be the sum of its payments'.
func (w *world) judgeAnnouncement(o *order) {
	var sum events.Totals
	for _, payment := range o.payments() {
		sum = sum.Add(payment.totals)
	}
	if sum != o.announced {
		w.fail(o, CheckAgreement, "the order was last announced with %+v, where its payments have %+v", o.announced, sum)
	}
}

// earning lists the effects on which an order may be fulfilled.
func (w *world) earning() []sandbox.EffectKind {
	if w.settings.FulfilOn == "authorization" {
		return moving
	}
	return taking
}

// earnedAtFulfilment returns what a payment was good for when its order was fulfilled. The ledger must take an
// automatic capture on trust if it had not heard of the review that put it off, or of the cancel that forestalled it.
func (w *world) earnedAtFulfilment(t truth, payment *operation) events.Amount {
	if payment.capturedAfterReview() && (!payment.inReviewAtFulfilment || payment.flagged) {
		return payment.intent.Amount
	}
	return t.on(payment).ofKind(w.earning()...).until(payment.order.fulfilledAt).sum()
}

// capturedAfterReview reports whether Adyen puts off the payment's automatic capture, without a word when it makes it.
func (op *operation) capturedAfterReview() bool {
	return op.intent.Account == adyenAccount && op.intent.Capture == events.CaptureAutomatic && strings.Contains(op.intent.PaymentMethod, "review")
}

func (op *operation) rejectedInReview() bool {
	return strings.Contains(op.intent.PaymentMethod, "review_rejected")
}

// judgeReview allows no fulfilment on a payment that its review rejects, once the ledger has heard of that review.
func (w *world) judgeReview(op *operation) {
	if op.order.fulfilledBy == op && op.rejectedInReview() && op.inReviewAtFulfilment {
		w.fail(op.order, CheckOneFulfilment, "the order was fulfilled on %s, which was under review", op)
	}
}
