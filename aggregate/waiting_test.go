package aggregate_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

func (w *world) publish(intent events.Intent, paused bool) events.OperationID {
	w.do(aggregate.Submit{Intent: intent, InOrder: true, Paused: paused})
	return w.order.Match(intent).ID
}

func manualPayment() events.Intent {
	intent := payment(oneStep)
	intent.Capture = events.CaptureManual
	return intent
}

func TestPublishedIntentsActInTheOrderPublished(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	paid := w.publish(manualPayment(), false)
	capture := w.publish(change(events.KindCapture, "", 0), false)
	refund := w.publish(change(events.KindRefund, "a", 3000), false)
	cancel := w.publish(change(events.KindCancel, "", 0), false)
	require.Equal(t, capture, w.publish(change(events.KindCapture, "", 0), false), "a repeat is the same operation")
	require.Zero(t, w.op(paid).Totals, "what waits reserves nothing")
	w.refuses(aggregate.Submit{Intent: change(events.KindRefund, "b", 1)}, aggregate.CodeInvalidState)

	w.attempt(paid, answer(ofPayment(paid, "P", events.StatusAuthorized)))
	require.Equal(t, []bool{false, true, true}, []bool{w.op(capture).Waits(), w.op(refund).Waits(), w.op(cancel).Waits()})
	w.attempt(capture, answer(ofChange(events.KindCapture, capture, "C", events.StatusSucceeded)))
	require.Equal(t, aggregate.WorkPrepare, w.next(refund).Kind)
	require.Equal(t, []any{events.StateRejected, events.Reason(aggregate.CodeInvalidState)}, []any{w.op(cancel).State, w.op(cancel).Reason})
	require.Contains(t, w.op(cancel).Refusal, "refund it instead")
	require.EqualValues(t, 3000, w.op(paid).Totals.Refunding)
}

func TestWhatWaitsDoesNotHoldUpACancelThatCouldWaitForEver(t *testing.T) {
	t.Parallel()
	t.Run("unsent", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		paid := w.publish(manualPayment(), true)
		capture := w.publish(change(events.KindCapture, "", 0), true)
		w.publish(change(events.KindCancel, "", 0), true)
		require.Equal(t, []events.State{events.StateCanceled, events.StateRejected}, []events.State{w.op(paid).State, w.op(capture).State})
	})
	t.Run("unsent, and asked for again directly", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		paid := w.publish(manualPayment(), false)
		w.publish(change(events.KindCapture, "", 0), false)
		require.True(t, w.op(w.publish(change(events.KindCancel, "", 0), false)).Waits())
		w.submit(change(events.KindCancel, "", 0))
		require.Equal(t, events.StateCanceled, w.op(paid).State)
	})
	t.Run("unknown", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		paid := w.publish(manualPayment(), false)
		w.publish(change(events.KindCapture, "", 0), false)
		cancel := w.publish(change(events.KindCancel, "", 0), false)
		w.attempt(paid, ambiguous, ambiguous, ambiguous)
		require.Equal(t, aggregate.WorkPrepare, w.next(cancel).Kind)
	})
}

func TestAWaitingSuccessorThatIsRefusedCanBeSuperseded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := w.publish(manualPayment(), false)
	second := w.publish(successor(first, oneStep), false)
	w.attempt(first, answer(ofPayment(first, "P", events.StatusAuthorized)))
	require.Equal(t, events.StateRejected, w.op(second).State)
	w.refuses(aggregate.Submit{Intent: successor(second, oneStep)}, aggregate.CodeNotSupersedable)

	w.hear(first, "expired", ofPayment(first, "P", events.StatusCanceled))
	third := w.submit(successor(second, oneStep))
	require.Equal(t, []events.OperationID{second, third}, []events.OperationID{w.op(first).SupersededBy, w.op(second).SupersededBy})
}

func TestAHoldCanBeCancelledOnAFullOrder(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	paid := w.paid(events.CaptureManual)
	for i := range 249 {
		d := aggregate.NewDecision(w.order, aggregate.Env{Namespace: namespace, Now: w.now, Policy: w.policyOf})
		intent := change(events.KindCapture, strconv.Itoa(i), 1)
		require.NoError(t, d.Decide(aggregate.Submit{Intent: intent}))
		id := d.Order().Match(intent).ID
		receipt := events.Receipt{ID: events.ReceiptID(id), Operation: id, Findings: []events.Finding{ofChange(events.KindCapture, id, "", events.StatusFailed)}}
		require.NoError(t, d.Decide(aggregate.ReceiveWebhook{Account: oneStep, Receipt: receipt}))
		d.Records()
		w.order = d.Order()
	}
	w.refuses(aggregate.Submit{Intent: change(events.KindCapture, "one more", 1)}, aggregate.CodeInvalidState)
	cancel := w.submit(change(events.KindCancel, "", 0))
	w.attempt(cancel, answer(ofChange(events.KindCancel, cancel, "X", events.StatusSucceeded)))
	require.Equal(t, events.StateCanceled, w.op(paid).State)
}

func TestAWaitingReversalHoldsUpNoCancelThatItsTransferWaitsFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	first := w.submit(payment(oneStep))
	w.start(first)
	transfer := w.publish(moneyOut(events.KindTransfer, "share", 5000), false)
	w.publish(reversalOf(transfer, "back", 1000), false)
	cancel, second := w.publish(change(events.KindCancel, "", 0), false), w.publish(successor(first, oneStep), false)
	w.hear(first, "paid", ofPayment(first, "P", events.StatusSucceeded))
	w.endRecovery()
	require.Equal(t, []events.State{events.StateRejected, events.StateRejected}, []events.State{w.op(cancel).State, w.op(second).State})
	require.False(t, w.op(transfer).Waits())
}

func TestAnAuditAcceptsASuccessorWhosePredecessorIsFoundInTheSameDecision(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	first := w.submit(payment(oneStep))
	w.attempt(first, answer(ofPayment(first, "P", events.StatusSucceeded)))
	refund := change(events.KindRefund, "a", 1000)
	old := w.submit(refund)
	w.start(old)
	refund.Supersedes = old
	next := w.publish(refund, false)
	require.True(t, w.op(next).Waits())

	failed := ofChange(events.KindRefund, old, "R", events.StatusFailed)
	made := worth(ofChange(events.KindRefund, old, "S", events.StatusSucceeded), 1000)
	w.do(aggregate.ReceiveWebhook{Account: oneStep, Receipt: events.Receipt{ID: "1", Operation: old, Findings: []events.Finding{failed}}},
		aggregate.ReceiveWebhook{Account: oneStep, Receipt: events.Receipt{ID: "2", Operation: old, Findings: []events.Finding{made}}})
	require.Equal(t, next, w.op(old).SupersededBy)
	require.Contains(t, w.discrepancies(old), events.DiscrepancyDuplicateCharge)
}
