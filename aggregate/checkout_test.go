package aggregate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// checkout returns a hosted payment whose checkout is open. That of the one-step provider runs out.
func (w *world) checkout(account events.AccountName, capture events.CaptureMode) events.OperationID {
	intent := payment(account)
	intent.Flow, intent.PaymentMethod, intent.Capture = events.FlowHosted, "", capture
	id := w.submit(intent)
	opened := events.Checkout{ID: "CS", Status: events.CheckoutOpen, OpenedAt: w.now, ExpiresAt: w.now.Add(time.Hour), RunsOut: account == oneStep}
	w.attempt(id, answer(opened.Finding(id, "")))
	return id
}

func ofCheckout(id events.OperationID, status events.CheckoutStatus, ref events.Reference) events.Finding {
	return events.Checkout{ID: "CS", Status: status}.Finding(id, ref)
}

func covering(id events.OperationID) aggregate.CoverCheckout {
	return aggregate.CoverCheckout{Operation: id, From: epoch, To: epoch.Add(2 * time.Hour)}
}

func triesAtOneIntent(w *world) []news {
	id := w.checkout(twoStep, events.CaptureAutomatic)
	return about(id,
		ofTry(id, events.StatusFailed, "pm_1", "ch_1"), ofTry(id, events.StatusRequiresAction, "pm_2", ""),
		ofTry(id, events.StatusProcessing, "pm_2", "ch_2"), ofTry(id, events.StatusFailed, "pm_2", "ch_2"),
		ofPayment(id, "P", events.StatusSucceeded), ofPayment(id, "P", events.StatusCanceled), ofCheckout(id, events.CheckoutOpen, ""),
		ofCheckout(id, events.CheckoutComplete, "P"), ofCheckout(id, events.CheckoutFailed, "P"), ofCheckout(id, events.CheckoutExpired, ""))
}

func triesOfTheirOwn(w *world) []news {
	id := w.checkout(oneStep, events.CaptureManual)
	w.do(covering(id))
	return about(id,
		ofPayment(id, "A", events.StatusFailed), ofPayment(id, "A", events.StatusProcessing), ofPayment(id, "B", events.StatusAbandoned),
		ofPayment(id, "B", events.StatusProcessing), ofPayment(id, "P", events.StatusProcessing), ofPayment(id, "P", events.StatusAuthorized),
		ofPayment(id, "P", events.StatusCanceled), ofPayment(id, "A", events.StatusAuthorized))
}

func TestACompleteCheckoutIsNotFailedByAnEarlierDecline(t *testing.T) {
	w := newWorld(t)
	id := w.checkout(twoStep, events.CaptureAutomatic)
	w.hear(id, "1", ofTry(id, events.StatusFailed, "pm_1", "ch_1"))
	w.hear(id, "2", ofCheckout(id, events.CheckoutComplete, "P"))
	require.Equal(t, events.StateProcessing, w.op(id).State)
	require.Equal(t, aggregate.WorkQuery, w.next(id).Kind)
}

func TestTimeAloneNeverEndsACheckout(t *testing.T) {
	w := newWorld(t)
	id := w.checkout(oneStep, events.CaptureAutomatic)
	w.now = w.next(id).At
	w.do(aggregate.Close{Operation: id})
	w.now = w.now.Add(1000 * time.Hour)
	require.Equal(t, aggregate.WorkNone, w.next(id).Kind)
	w.refuses(aggregate.Submit{Intent: successor(id, oneStep)}, aggregate.CodeNotSupersedable)

	w.do(aggregate.CoverCheckout{Operation: id, From: epoch.Add(time.Second), To: w.now}, aggregate.CoverCheckout{Operation: id, From: epoch, To: epoch.Add(time.Minute)})
	w.policy.Recovery = aggregate.Recovery{HadLoss: true, UnderWay: true}
	w.do(covering(id))
	require.Equal(t, events.StateProcessing, w.op(id).State)

	w.policy.Recovery.UnderWay = false
	w.do(covering(id))
	require.Equal(t, events.StateCanceled, w.op(id).State)
	w.hear(id, "late", ofPayment(id, "P", events.StatusAuthorized))
	require.Equal(t, []events.DiscrepancyKind{events.DiscrepancyLateSuccess}, w.discrepancies(id))
}

func TestATryThatRiskChecksCancelledLeavesItsCheckoutOpen(t *testing.T) {
	w := newWorld(t)
	id := w.checkout(oneStep, events.CaptureManual)
	held, released := ofPayment(id, "A", events.StatusAuthorized), ofPayment(id, "A", events.StatusCanceled)
	held.At, released.At = epoch, epoch
	w.hear(id, "report", held, released)
	require.Equal(t, events.StateRequiresAction, w.op(id).State)
	require.Equal(t, events.Totals{Authorized: 10000, Released: 10000}, w.op(id).Totals)
	w.hear(id, "paid", ofPayment(id, "P", events.StatusAuthorized))
	require.Equal(t, events.Reference("P"), w.op(id).ProviderReference())
	require.Empty(t, w.discrepancies(id))
}

func TestACheckoutIsClosedWhenAnEarlierPaymentPaysItsOrder(t *testing.T) {
	w := newWorld(t)
	first := w.submit(payment(oneStep))
	w.attempt(first, answer(ofPayment(first, "P", events.StatusFailed)))
	intent := successor(first, twoStep)
	intent.Flow, intent.PaymentMethod = events.FlowHosted, ""
	id := w.submit(intent)
	w.attempt(id, answer(ofCheckout(id, events.CheckoutOpen, "")))
	w.hear(first, "late", ofPayment(first, "P", events.StatusAuthorized))
	require.False(t, w.op(id).OffersAction())
	require.Equal(t, events.StepClose, w.next(id).Call.Step)
	w.attempt(id, answer(ofCheckout(id, events.CheckoutExpired, "")))
	require.Equal(t, events.ReasonOrderAlreadyPaid, w.op(id).Reason)
}

func TestACheckoutThatTookAnotherAmountFulfilsNothing(t *testing.T) {
	w := newWorld(t)
	id := w.checkout(oneStep, events.CaptureAutomatic)
	w.hear(id, "part", worth(ofPayment(id, "P", events.StatusAuthorized), 2500))
	require.Equal(t, []events.DiscrepancyKind{events.DiscrepancyAmount}, w.discrepancies(id))
	require.Nil(t, w.order.Fulfilment)
}

func TestAHoldThatAPersonVouchedForEndsWhenTheProviderEndsIt(t *testing.T) {
	for after, want := range map[time.Duration]events.State{time.Minute: events.StateRequiresAction, 2 * time.Hour: events.StateCanceled} {
		w := newWorld(t)
		id := w.checkout(oneStep, events.CaptureManual)
		w.now = w.now.Add(after)
		w.do(charged(id, "P"))
		w.hear(id, "another try", ofPayment(id, "A", events.StatusCanceled))
		require.Equal(t, events.StateAuthorized, w.op(id).State)

		w.hear(id, "expiry", ofPayment(id, "P", events.StatusCanceled))
		require.Equal(t, want, w.op(id).State)
		require.Zero(t, w.op(id).Totals.Held)
	}
}

func TestTheCancelOfAPaymentThatCameBackHostedDoesNotWaitForEver(t *testing.T) {
	w := newWorld(t)
	w.lose(time.Hour)
	intent, cancel := payment(oneStep), change(events.KindCancel, "", 0)
	intent.Flow, intent.PaymentMethod = events.FlowHosted, ""
	id := w.submit(intent)
	w.hear(id, "report", ofPayment(idOf(cancel), "P", events.StatusCanceled))
	w.endRecovery()
	require.False(t, w.op(w.submit(cancel)).Waits())
}

func TestACheckoutThatOnlyItsCancelHeardOfIsClosed(t *testing.T) {
	w := newWorld(t)
	w.lose(time.Hour)
	intent := payment(twoStep)
	intent.Flow, intent.PaymentMethod = events.FlowHosted, ""
	id := w.submit(intent)
	w.attempt(id, ambiguous, ambiguous, ambiguous)
	cancel := w.submit(change(events.KindCancel, "", 0))
	open := events.Checkout{ID: "CS", Status: events.CheckoutOpen, ExpiresAt: w.now.Add(time.Hour)}
	w.do(aggregate.RecordQuery{Operation: cancel, Answer: events.StatusQueried{Result: events.QueryFound, Findings: []events.Finding{open.Finding(id, "")}}})
	require.Equal(t, events.StepClose, w.next(id).Call.Step)
	require.Equal(t, open, w.order.CheckoutOf(w.op(id)))
	w.refuses(aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictNotCharged}, Override: true}, aggregate.CodeInvalidState)
}
