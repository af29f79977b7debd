package aggregate

import (
	"fmt"

	"github.com/opledger/opledger/events"
)

// rules are all that differs between the types of operation. A type has them
// in one file, kind_<type>.go, and a line in rulesOf.
type rules interface {
	// withDefaults fills in what an intent may leave out, from the payment or transfer that it
	// acts on. They never depend on a state, so a repeat reads the same at any age.
	withDefaults(intent events.Intent, subject *Operation) events.Intent
	// submit records a new intent, or refuses it before it emits anything.
	submit(d *Decision, intent events.Intent, predecessor *Operation) error
	// firstStep is the step of the operation's first call.
	firstStep(policy Policy) events.Step
	// conclude records the states and totals that follow from the evidence, for
	// the operation and for those that act on it.
	conclude(d *Decision, op *Operation)
	// movesMoney is false for a type that only keeps money from moving.
	movesMoney() bool
	// message returns words for the shopper.
	message(state events.State) string
	// audit returns why a recorded request should have been refused, or nil. It may use no setting.
	audit(o *Order, requested events.OperationRequested) error
}

// rulesOf returns nil for what is no type of operation.
func rulesOf(kind events.Kind) rules {
	switch kind {
	case events.KindPayment:
		return paymentRules{}
	case events.KindCapture:
		return captureRules{}
	case events.KindCancel:
		return cancelRules{}
	case events.KindRefund:
		return refundRules{}
	case events.KindTransfer:
		return transferRules{}
	case events.KindTransferReversal:
		return reversalRules{}
	case events.KindPayout:
		return payoutRules{}
	case events.KindDispute:
	}
	return nil
}

// rules never returns nil: neither Submit nor events.Decode lets in an operation of another type.
func (op *Operation) rules() rules { return rulesOf(op.Type) }

func refuseKind(kind events.Kind) error {
	return refuse(CodeInvalidRequest, "type", fmt.Sprintf("%q is not a type of operation", kind))
}

// CustomerMessage returns words that are safe to show the shopper. They never
// hold a provider's text, and never invite a payment that would be refused.
func CustomerMessage(kind events.Kind, state events.State, reason events.Reason, mayPayAgain bool) string {
	if message := checkoutMessages[reason]; message != "" {
		return message
	}
	message := rulesOf(kind).message(state)
	if mayPayAgain {
		return message + ". You can try again"
	}
	return message
}
