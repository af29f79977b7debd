package aggregate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// changeRules is what a capture, a cancel and a refund share: each acts on one of the order's payments.
type changeRules struct{}

func (changeRules) withDefaults(intent events.Intent, payment *Operation) events.Intent {
	intent.Account = cmp.Or(intent.Account, payment.Account)
	intent.Currency = cmp.Or(intent.Currency, payment.Currency)
	return intent
}

func (changeRules) firstStep(Policy) events.Step { return events.StepExecute }

// conclude has nothing to do, since a change is concluded with its payment.
func (changeRules) conclude(*Decision, *Operation) {}

// submitChange records a change to the payment that it names or else to the usual one, if
// check allows it. Its reservation reaches the payment's totals in the same decision (rule 11).
func (d *Decision) submitChange(intent events.Intent, usual, predecessor *Operation, check func(*Operation, events.Intent) error) error {
	named, err := d.order.namedPayment(intent)
	if err != nil {
		return err
	}
	payment := cmp.Or(named, usual)
	if payment == nil {
		return refuse(CodeNotFound, "order_id", fmt.Sprintf("the order has no payment to %s", intent.Type))
	}
	intent = rulesOf(intent.Type).withDefaults(intent, payment)
	switch {
	case payment.withdrawn():
		return refuse(CodeInvalidState, "order_id", fmt.Sprintf("the adoption %s was withdrawn, so there is nothing to %s", payment.ID, intent.Type))
	case payment.disowned():
		return refuse(CodeInvalidState, "order_id", fmt.Sprintf("%s was adopted by mistake: its discrepancy names the payment to %s instead", payment.ID, intent.Type))
	case intent.Account != payment.Account:
		return refuse(CodeInvalidRequest, "account", fmt.Sprintf("the payment was made on account %s", payment.Account))
	case intent.Currency != payment.Currency:
		return refuse(CodeInvalidRequest, "currency", fmt.Sprintf("the payment is in %s", payment.Currency))
	}
	if err := check(payment, intent); err != nil {
		return err
	}
	if other := d.mayHaveRunOn(intent, payment); other != nil {
		return refuse(CodeInvalidState, "", fmt.Sprintf("this %s may have been made on %s before the log lost records", intent.Type, other.ID))
	}
	d.request(intent, predecessor, payment.ID)
	return nil
}

// lastPayment returns the latest payment that matches, or nil.
func (o *Order) lastPayment(matches func(*Operation) bool) *Operation {
	for _, op := range slices.Backward(o.Operations) {
		if op.Type == events.KindPayment && matches(op) {
			return op
		}
	}
	return nil
}

func (o *Order) latestPayment() *Operation {
	return o.lastPayment(func(*Operation) bool { return true })
}

// payingPayment is the latest payment, unless a late success left the money with an earlier one.
func (o *Order) payingPayment() *Operation {
	return cmp.Or(o.lastPayment((*Operation).paid), o.latestPayment())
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

// changeMessages are the shopper's words for a capture, cancel or refund.
type changeMessages struct{ open, unknown, succeeded, failed string }

func (m changeMessages) in(state events.State) string {
	switch {
	case state == events.StateUnknown:
		return m.unknown
	case state.Open():
		return m.open
	case state == events.StateSucceeded:
		return m.succeeded
	default:
		return m.failed + ". Please contact us"
	}
}
