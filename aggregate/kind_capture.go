package aggregate

import (
	"cmp"
	"fmt"

	"github.com/opledger/opledger/events"
)

type captureRules struct{ changeRules }

func (r captureRules) withDefaults(intent events.Intent, payment *Operation) events.Intent {
	intent.Amount = cmp.Or(intent.Amount, payment.Amount)
	return r.changeRules.withDefaults(intent, payment)
}

func (captureRules) submit(d *Decision, intent events.Intent, predecessor *Operation) error {
	return d.submitChange(intent, d.order.payingPayment(), predecessor, d.order.checkCapture)
}

func (captureRules) movesMoney() bool { return true }

func (captureRules) message(state events.State) string {
	return changeMessages{messageProcessing, messageConfirming, messageComplete, "We couldn't complete your payment"}.in(state)
}

func (captureRules) audit(o *Order, requested events.OperationRequested) error {
	return o.checkCapture(o.Find(requested.Payment), requested.Intent)
}

// uncaptured returns the most that a payment can still hold. Where the release
// of the rest is only presumed, the provider is left to refuse a further capture.
func (o *Order) uncaptured(payment *Operation) events.Amount {
	if payment.Capture != events.CaptureManual || o.family(payment).restReleased() {
		return 0
	}
	return max(0, payment.Totals.Authorized-payment.Totals.Captured)
}

func (o *Order) checkCapture(payment *Operation, intent events.Intent) error {
	recapture := payment.Reason == events.ReasonCaptureFailed && payment.reviewed && payment.SupersededBy == ""
	switch {
	case payment.Capture != events.CaptureManual:
		return refuse(CodeInvalidState, "", "the payment is captured automatically")
	case !payment.paid() && !recapture:
		return refuseState(payment, "only an authorized payment can be captured")
	case o.hasCancel(payment, events.State.Open):
		return refuseState(payment, "a cancel is under way")
	}
	// After a late success the order has two payments, of which only one may take money.
	for _, other := range o.Operations {
		if t := other.Totals; other != payment && other.Reference == payment.Reference && !o.replaceable(other) && t.Captured+t.Capturing > t.Refunded {
			return refuseState(payment, fmt.Sprintf("%s has also taken money for the order: cancel this hold, or refund that payment first", other.ID))
		}
	}
	t, left := payment.Totals, o.uncaptured(payment)
	if left == 0 && t.Captured < t.Authorized {
		return refuse(CodeAmountExceeded, "amount", "the provider has released the rest of the hold, so nothing is left to capture")
	}
	if err := checkAmount(payment, intent, max(0, left-t.Capturing)); err != nil || payment.OrderAmount == 0 {
		return err
	}
	// Another part may have taken the place of what this one was presumed to have released.
	return o.checkRoom(intent.Amount-max(0, t.Held-t.Capturing), nil)
}
