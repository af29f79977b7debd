package aggregate

import (
	"cmp"

	"github.com/opledger/opledger/events"
)

type cancelRules struct{ changeRules }

func (cancelRules) submit(d *Decision, intent events.Intent, predecessor *Operation) error {
	payment := d.order.latestPayment()
	if payment != nil && payment.State.Void() {
		payment = d.order.payingPayment()
	}
	check := func(payment *Operation, intent events.Intent) error {
		return cmp.Or(d.checkCancel(payment), d.checkWhoseCancel(payment, intent))
	}
	if err := d.submitChange(intent, payment, predecessor, check); err != nil {
		return err
	}
	if payment = d.order.PaymentOf(d.order.Match(intent)); payment.State.Open() && payment.unsent() {
		d.emit(payment.ID, events.ClosingRequested{Reason: events.ReasonCancelRequested, Unsent: true})
	} else if payment.State.Open() && payment.closing == nil && d.order.family(payment).atCheckout {
		d.emit(payment.ID, events.ClosingRequested{Reason: events.ReasonCancelRequested})
	}
	return nil
}

func (cancelRules) movesMoney() bool { return false }

func (cancelRules) message(state events.State) string {
	return changeMessages{
		"We're canceling your payment", "We're confirming your cancellation", messageCanceled, "We couldn't cancel your payment",
	}.in(state)
}

// audit allows any cancel, since whether one is in time depends on settings.
func (cancelRules) audit(*Order, events.OperationRequested) error { return nil }

func (d *Decision) checkCancel(payment *Operation) error {
	switch {
	case payment.Waits():
		return refuseState(payment, "it is still waiting for an earlier operation or a recovery")
	case payment.State == events.StateCanceled, payment.State.Open() && payment.unsent():
		return nil
	case d.order.hasCancel(payment, events.State.Open):
		return refuseState(payment, "a cancel is already under way")
	case payment.Totals.Capturing > 0:
		return refuseState(payment, "a capture is under way")
	case payment.State == events.StatePending:
		return refuseState(payment, "it is being sent; cancel it once it has left pending")
	case payment.Totals.Captured > 0 && d.order.uncaptured(payment) > 0:
		return nil
	case payment.State == events.StateSucceeded:
		return refuseState(payment, "refund it instead")
	case !payment.State.Open() && !payment.paid() && !d.order.confirmable(payment):
		return refuseState(payment, "there is nothing to cancel")
	case payment.hosted() && d.order.family(payment).tooLateToClose():
		return refuseState(payment, "its shopper has completed the checkout; refund it once it has succeeded")
	case payment.ProviderReference() != "", payment.hosted() && payment.State.Open():
		return nil
	}
	execute := payment.Call(events.CallID{Step: events.StepExecute})
	switch {
	case execute == nil || !d.env.Now.Before(execute.FirstAt.Add(d.policy(payment).CancelWindow)):
		return refuseState(payment, "it is too late to cancel it without the provider's reference")
	case execute.Active():
		// The cancel could overtake the resend, and find nothing to cancel.
		return refuseState(payment, "it is being resent")
	}
	return nil
}
