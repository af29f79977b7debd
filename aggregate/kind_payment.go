package aggregate

import (
	"cmp"

	"github.com/opledger/opledger/events"
)

const (
	messageConfirming = "We're confirming your payment"
	messageProcessing = "We're processing your payment"
	messageComplete   = "Your payment is complete"
	messageCanceled   = "Your payment was canceled"
)

type paymentRules struct{}

func (paymentRules) withDefaults(intent events.Intent, _ *Operation) events.Intent {
	intent.Capture = cmp.Or(intent.Capture, events.CaptureAutomatic)
	return intent
}

func (r paymentRules) submit(d *Decision, intent events.Intent, predecessor *Operation) error {
	if intent.Flow == events.FlowHosted && intent.PaymentMethod != "" {
		return refuse(CodeInvalidRequest, "payment_method", "a hosted payment names no payment_method: its shopper chooses one")
	}
	if err := d.order.checkPart(intent, predecessor); err != nil && !d.isForgottenRoot(intent) {
		return err
	}
	if predecessor != nil && d.order.confirmable(predecessor) {
		return d.closeForSuccessor(predecessor)
	}
	if intent.Reference != "" {
		d.open(intent.OrderID)
	}
	d.request(r.withDefaults(intent, nil), predecessor, "")
	return nil
}

func (paymentRules) firstStep(policy Policy) events.Step {
	if policy.TwoStep {
		return events.StepCreate
	}
	return events.StepExecute
}

func (paymentRules) conclude(d *Decision, payment *Operation) {
	f, known := d.order.family(payment), len(payment.providerReferences)
	if d.learnReferences(f); payment.verdict != nil && len(payment.providerReferences) > known {
		// A person's word for its reference can claim findings that other operations hold.
		f = d.order.family(payment)
	}
	// One change's outcome can decide an earlier one's, as a verdict on a cancel does.
	if d.concludeChanges(f) {
		d.concludeChanges(f)
	}
	before, totals := payment.Totals.In(payment.State), f.totals()
	d.enter(payment, f.outcomeOfPayment(totals), f.charge.reference)
	d.recordMoney(f, before, totals)
	d.recordMoneyOut(payment, f.passedOn())
	d.raiseStanding(f)
}

// concludeChanges reports whether any of them has changed.
func (d *Decision) concludeChanges(f *family) bool {
	before := d.emitted
	for i := range f.changes {
		if c := &f.changes[i]; c.op != nil {
			d.enter(c.op, f.outcomeOfChange(c), c.reference())
		}
	}
	return d.emitted > before
}

func (paymentRules) movesMoney() bool { return true }

func (paymentRules) message(state events.State) string {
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
	case events.StateUnknown:
	}
	return messageConfirming
}

func (paymentRules) audit(o *Order, requested events.OperationRequested) error {
	return o.checkPart(requested.Intent, o.Find(requested.Supersedes))
}
