package console

import (
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

// answer says whether an operation moved money. Tone is a class of the style sheet.
type answer struct{ Tone, Headline, Detail string }

var effects = map[events.Kind]struct{ done, undone string }{
	events.KindPayment: {"Yes, the payment was taken", "No, nothing was taken"},
	events.KindCapture: {"Yes, it was captured", "No, nothing was captured"},
	events.KindRefund:  {"Yes, it was refunded", "No, nothing was refunded"},
	events.KindCancel:  {"No, the payment was canceled", "The cancel had no effect"},
}

func moneyAnswer(operation client.Operation) answer {
	found := answerByState(operation.State, operation.Type)
	if hasOpenDiscrepancy(operation) {
		found.Tone, found.Detail = "bad", "But the provider's facts differ: read the discrepancy first."
	}
	return found
}

func answerByState(state events.State, kind events.Kind) answer {
	switch state {
	case events.StatePending:
		return answer{"", "Not known yet", "It is waiting to be sent, or for the provider's reply."}
	case events.StateRequiresAction:
		return answer{"", "Not so far", "The shopper has yet to complete it."}
	case events.StateProcessing:
		return answer{"", "Not known yet", "The provider has accepted it, and the outcome follows."}
	case events.StateAuthorized:
		return answer{"s-authorized", "Held, not taken", "The money is reserved until it is captured or released."}
	case events.StateSucceeded:
		return answer{"good", effects[kind].done, "The timeline shows the evidence."}
	case events.StateRejected:
		return answer{"", effects[kind].undone, "It never started at the provider."}
	case events.StateFailed:
		return answer{"", effects[kind].undone, "It was declined, or proved not to have run."}
	case events.StateCanceled:
		return answer{"", effects[kind].undone, "It was canceled, or it expired."}
	case events.StateReversed:
		return answer{"bad", "Yes, and then it was undone", "The provider reversed it after it had succeeded."}
	default:
		return answer{"warn", "It may have", "Until there is evidence the amount counts as spent. Do not repeat it elsewhere."}
	}
}
