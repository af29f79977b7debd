package simulation

import (
	"slices"

	"github.com/opledger/opledger/events"
)

// asPart makes a payment one part of its order. Many are more than is left, and must be refused.
func (w *world) asPart(o *order, intent events.Intent) events.Intent {
	intent.OrderAmount, intent.Reference = o.amount, pick(w.dice, "deposit", "balance", "card", "gift card")
	intent.Amount = pick(w.dice, o.amount/3, o.amount/3, o.amount/3*2, o.amount)
	if old := w.operations[intent.Supersedes]; old != nil {
		intent.Reference = old.intent.Reference
	}
	return intent
}

func (o *order) payments() []*operation {
	return slices.DeleteFunc(slices.Clone(o.operations), func(op *operation) bool { return op != op.payment })
}

// observePart checks a new payment against what the order's others have taken or may take.
func (w *world) observePart(op *operation) {
	o, claims := op.order, byPart{op.intent.Reference: op.intent.Amount}
	for _, other := range o.payments() {
		switch {
		case (other.intent.Reference == "") != (op.intent.Reference == ""):
			w.fail(o, CheckOnePayer, "%s and %s are a plain payment and a part of one order", op, other)
		case other.state == events.StateSucceeded:
			claims.note(other, other.totals.Net()+other.totals.Held)
		case !other.ended():
			claims.note(other, other.intent.Amount)
		}
	}
	if claimed := claims.sum(); op.intent.Reference != "" && claimed > o.amount {
		w.fail(o, CheckAmounts, "%s brought its order's parts to %d, of %d", op, claimed, o.amount)
	}
}

// judgeParts is judgeOrder for an order that is paid in parts.
func (w *world) judgeParts(t truth, o *order) {
	var kept, held events.Amount
	paid, earned := byPart{}, byPart{}
	waiting := false
	for _, part := range o.payments() {
		position := w.sandbox.Position(string(part.id))
		kept, held = kept+events.Amount(position.Captured-position.Refunded-position.Disputed), held+events.Amount(position.Held)
		paid.note(part, events.Amount(position.Captured-position.Refunded-position.Disputed))
		earned.note(part, w.earnedAtFulfilment(t, part))
		waiting = waiting || part.rejectedInReview() || w.untied(part)
	}
	flagged := slices.Contains(o.discrepancies, events.DiscrepancyOverLimit) || slices.Contains(o.discrepancies, events.DiscrepancyDuplicateCharge)
	switch {
	case waiting:
	case kept+held > o.amount && !flagged:
		w.fail(o, CheckDiscrepancy, "the parts have %d of an order of %d, with no discrepancy", kept+held, o.amount)
	case min(kept, paid.sum()) >= o.amount && o.fulfilledBy == nil:
		w.fail(o, CheckOneFulfilment, "the order is paid and was never fulfilled")
	}
	if earnedBy := earned.sum(); o.fulfilledBy != nil && earnedBy < o.amount {
		w.fail(o, CheckOneFulfilment, "the order was fulfilled on %d, of %d", earnedBy, o.amount)
	}
}

// byPart counts a part once, however many of its payments took money.
type byPart map[string]events.Amount

func (b byPart) note(payment *operation, amount events.Amount) {
	b[payment.intent.Reference] = max(b[payment.intent.Reference], amount)
}

func (b byPart) sum() (sum events.Amount) {
	for _, amount := range b {
		sum += amount
	}
	return sum
}
