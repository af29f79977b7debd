package aggregate

import "github.com/opledger/opledger/events"

// CustomerMessage returns a sentence that is safe to show the shopper. It
// never holds a provider's text, and never invites a payment that would be refused.
func (o *Order) CustomerMessage(op *Operation) string {
	switch op.Type {
	case events.KindRefund:
		return refundMessage(op.State)
	case events.KindCapture, events.KindCancel:
		// To the shopper these are steps of the payment.
		op = o.PaymentOf(op)
	}
	again := ""
	if o.MayPayAgain(op) {
		again = ". You can try again"
	}
	switch op.State {
	case events.StatePending, events.StateProcessing:
		return "We're processing your payment"
	case events.StateRequiresAction:
		return "Please complete your payment"
	case events.StateAuthorized:
		return "Your payment is authorized"
	case events.StateSucceeded:
		return "Your payment is complete"
	case events.StateRejected, events.StateFailed:
		return "Your payment didn't go through" + again
	case events.StateCanceled:
		return "Your payment was canceled" + again
	case events.StateReversed:
		return "Your payment was reversed. Please contact us"
	default:
		return "We're confirming your payment"
	}
}

func refundMessage(state events.State) string {
	switch state {
	case events.StatePending, events.StateProcessing, events.StateRequiresAction:
		return "We're processing your refund"
	case events.StateUnknown:
		return "We're confirming your refund"
	case events.StateSucceeded:
		return "Your refund is on its way"
	default:
		return "Your refund didn't go through. Please contact us"
	}
}
