package aggregate

import (
	"cmp"

	"github.com/opledger/opledger/events"
)

type refundRules struct{ changeRules }

func (refundRules) submit(d *Decision, intent events.Intent, predecessor *Operation) error {
	enough := d.order.lastPayment(func(payment *Operation) bool { return Refundable(payment.Totals) >= intent.Amount })
	return d.submitChange(intent, cmp.Or(enough, d.order.payingPayment()), predecessor, d.order.checkRefund)
}

func (refundRules) movesMoney() bool { return true }

func (refundRules) message(state events.State) string {
	return changeMessages{
		"We're processing your refund", "We're confirming your refund", "Your refund is on its way", "Your refund didn't go through",
	}.in(state)
}

func (refundRules) audit(o *Order, requested events.OperationRequested) error {
	return o.checkRefund(o.Find(requested.Payment), requested.Intent)
}

// Refundable returns what a new refund may still take.
func Refundable(t events.Totals) events.Amount {
	// A capture that the provider reports under two references is counted twice.
	return max(0, min(t.Captured, t.Authorized)-t.Refunded-t.Refunding-t.Disputed)
}

func (o *Order) checkRefund(payment *Operation, intent events.Intent) error {
	if payment.State != events.StateSucceeded {
		return refuseState(payment, "only captured money can be refunded")
	}
	if o.family(payment).disputedUnknown() {
		return refuseState(payment, "a dispute has taken an amount that the provider has not named")
	}
	return checkAmount(payment, intent, Refundable(payment.Totals))
}
