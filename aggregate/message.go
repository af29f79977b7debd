package aggregate

import "github.com/opledger/opledger/events"

const (
	messageConfirming = "We're confirming your payment"
	messageProcessing = "We're processing your payment"
	messageComplete   = "Your payment is complete"
	messageCanceled   = "Your payment was canceled"
)

// CustomerMessage returns words that are safe to show the shopper. They never
// hold a provider's text, and never invite a payment that would be refused.
func CustomerMessage(kind events.Kind, state events.State, mayPayAgain bool) string {
	switch kind {
	case events.KindRefund:
		return changeMessage(state, "We're processing your refund", "We're confirming your refund", "Your refund is on its way", "Your refund didn't go through")
	case events.KindCapture:
		return changeMessage(state, messageProcessing, messageConfirming, messageComplete, "We couldn't complete your payment")
	case events.KindCancel:
		return changeMessage(state, "We're canceling your payment", "We're confirming your cancellation", messageCanceled, "We couldn't cancel your payment")
	}
	if mayPayAgain {
		return paymentMessage(state) + ". You can try again"
	}
	return paymentMessage(state)
}

func paymentMessage(state events.State) string {
	switch state {
	case events.StatePending, events.StateProcessing:
		return messageProcessing
	case events.StateRequiresAction:
		return "Please complete your payment"
	case events.StateAuthorized:
		return "Your payment is authorized"
	case events.StateSucceeded:
		return messageComplete
	case events.StateRejected, events.StateFailed:
		return "Your payment didn't go through"
	case events.StateCanceled:
		return messageCanceled
	case events.StateReversed:
		return "Your payment was reversed"
	default:
		return messageConfirming
	}
}

func changeMessage(state events.State, open, unknown, succeeded, failed string) string {
	switch {
	case state == events.StateUnknown:
		return unknown
	case state.Open():
		return open
	case state == events.StateSucceeded:
		return succeeded
	default:
		return failed + ". Please contact us"
	}
}
