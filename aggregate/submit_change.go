package aggregate

import (
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// submitChange records a capture, cancel or refund. Its reservation reaches the
// payment's totals in the same decision (rule 11).
func (d *Decision) submitChange(intent events.Intent, predecessor *Operation) error {
	payment := d.order.paymentFor(intent)
	if payment == nil {
		return refuse(CodeNotFound, "order_id", fmt.Sprintf("the order has no payment to %s", intent.Type))
	}
	intent = withDefaults(intent, payment)
	var err error
	switch {
	case intent.Account != payment.Account:
		err = refuse(CodeInvalidRequest, "account", fmt.Sprintf("the payment was made on account %s", payment.Account))
	case intent.Currency != payment.Currency:
		err = refuse(CodeInvalidRequest, "currency", fmt.Sprintf("the payment is in %s", payment.Currency))
	case intent.Type == events.KindCapture:
		err = d.order.checkCapture(payment, intent)
	case intent.Type == events.KindRefund:
		err = checkRefund(payment, intent)
	default:
		err = d.checkCancel(payment)
	}
	if err != nil {
		return err
	}
	d.request(intent, predecessor, payment.ID)
	if intent.Type == events.KindCancel && payment.State.Open() && payment.unsent() {
		d.emit(payment.ID, events.ClosingRequested{Reason: events.ReasonCancelRequested, Unsent: true})
	}
	return nil
}

// paymentFor picks the latest payment, unless a late success left the money
// with an earlier one.
func (o *Order) paymentFor(intent events.Intent) *Operation {
	var latest, paid *Operation
	for _, op := range slices.Backward(o.Operations) {
		if op.Type != events.KindPayment {
			continue
		}
		if intent.Type == events.KindRefund && Refundable(op.Totals) >= intent.Amount {
			return op
		}
		if latest == nil {
			latest = op
		}
		if paid == nil && op.paid() {
			paid = op
		}
	}
	if paid != nil && (intent.Type != events.KindCancel || latest.State.Void()) {
		return paid
	}
	return latest
}

func capturable(t events.Totals) events.Amount { return max(0, t.Authorized-t.Captured-t.Capturing) }

// Refundable returns what a new refund may still take.
func Refundable(t events.Totals) events.Amount {
	// A capture that the provider reports under two references is counted twice.
	return max(0, min(t.Captured, t.Authorized)-t.Refunded-t.Refunding-t.Disputed)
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
		if t := other.Totals; other != payment && !other.replaceable() && t.Captured+t.Capturing > t.Refunded {
			return refuseState(payment, fmt.Sprintf("%s has also taken money for the order: cancel this hold, or refund that payment first", other.ID))
		}
	}
	return checkAmount(payment, intent, capturable(payment.Totals))
}

func checkRefund(payment *Operation, intent events.Intent) error {
	if payment.State != events.StateSucceeded {
		return refuseState(payment, "only captured money can be refunded")
	}
	return checkAmount(payment, intent, Refundable(payment.Totals))
}

func checkAmount(payment *Operation, intent events.Intent, left events.Amount) error {
	if intent.Amount > left {
		return refuse(CodeAmountExceeded, "amount", fmt.Sprintf("only %s is left to %s, counting what is in flight or unknown",
			events.Money{Amount: left, Currency: payment.Currency}, intent.Type))
	}
	if payment.ProviderReference() == "" {
		return refuseState(payment, "the provider's reference for it is not known yet")
	}
	return nil
}

func (d *Decision) checkCancel(payment *Operation) error {
	switch {
	case payment.State == events.StateCanceled, payment.State.Open() && payment.unsent():
		return nil
	case d.order.hasCancel(payment, events.State.Open):
		return refuseState(payment, "a cancel is already under way")
	case payment.Totals.Capturing > 0:
		return refuseState(payment, "a capture is under way")
	case payment.State == events.StatePending:
		return refuseState(payment, "it is being sent; cancel it once it has left pending")
	case payment.State == events.StateSucceeded:
		return refuseState(payment, "refund it instead")
	case !payment.State.Open() && !payment.paid() && !d.order.confirmable(payment):
		return refuseState(payment, "there is nothing to cancel")
	case payment.ProviderReference() != "":
		return nil
	}
	execute := payment.Call(events.CallID{Step: events.StepExecute})
	switch {
	case execute == nil || !d.env.Now.Before(execute.FirstAt.Add(d.policy(payment).CancelWindow)):
		return refuseState(payment, "it is too late to cancel it without the provider's reference")
	case execute.inFlight() || execute.sendable():
		// The cancel could overtake the resend, and find nothing to cancel.
		return refuseState(payment, "it is being resent")
	}
	return nil
}
