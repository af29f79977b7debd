package aggregate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// lose starts a recovery whose window began some time ago.
func (w *world) lose(ago time.Duration) {
	w.policy.Recovery = aggregate.Recovery{HadLoss: true, UnderWay: true, From: w.now.Add(-ago)}
	w.do(aggregate.Recall{})
}

func (w *world) endRecovery() {
	w.policy.Recovery.UnderWay = false
	w.do(aggregate.Recall{})
}

func keptFor(id events.OperationID, account events.AccountName, findings ...events.Finding) aggregate.Recall {
	receipt := events.Receipt{ID: events.ReceiptID("kept " + id), Name: "test", Operation: id, Findings: findings}
	return aggregate.Recall{Kept: map[events.OperationID]aggregate.Kept{id: {Evidence: []aggregate.KeptEvidence{
		{Account: account, Receipt: receipt, Event: events.ReportMatched{Account: account, Receipt: receipt}},
	}}}}
}

func TestRule16AbsenceIsProofOnlyWhileTheLogIsWhole(t *testing.T) {
	t.Parallel()
	t.Run("a key's life counts from the window's start", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		w.lose(20 * time.Hour)
		id := w.submit(payment(oneStep))
		w.start(id)
		require.Equal(t, epoch.Add(2*time.Hour), w.op(id).MainCall().SendBefore(w.policy.Limits))
	})
	t.Run("a key that may be dead waits for the recovery", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		w.lose(22 * time.Hour)
		id := w.submit(payment(oneStep))
		w.start(id)
		require.Zero(t, w.op(id).Attempts())
		require.True(t, w.op(id).AwaitsRecovery())
		require.Equal(t, aggregate.WorkNone, w.next(id).Kind)
		w.endRecovery()
		w.start(id)
		require.Equal(t, epoch.Add(22*time.Hour), w.op(id).MainCall().SendBefore(w.policy.Limits))
	})
	t.Run("a cancel does not rest on never sent", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		id := w.submit(payment(twoStep))
		w.lose(time.Hour)
		cancel := w.submit(change(events.KindCancel, "", 0))
		next := w.submit(successor(id, oneStep))
		require.Equal(t, events.StateUnknown, w.op(id).State)
		require.Equal(t, aggregate.WorkQuery, w.next(id).Kind)
		require.True(t, w.op(cancel).Waits() && w.op(next).Waits())
		w.refuses(aggregate.Resend{Operation: id}, aggregate.CodeInvalidState)

		w.endRecovery()
		require.Equal(t, events.StateCanceled, w.op(id).State)
		require.Equal(t, events.StateSucceeded, w.op(cancel).State)
		require.Equal(t, next, w.op(id).SupersededBy)
	})
	t.Run("a deadline does not rest on it", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		w.lose(30 * time.Hour)
		intent := payment(oneStep)
		intent.SendWithin = events.Duration(time.Minute)
		id := w.submit(intent)
		w.now = w.now.Add(time.Minute)
		w.do(aggregate.Expire{Operation: id})
		require.Equal(t, events.StateUnknown, w.op(id).State)
		w.endRecovery()
		require.Equal(t, events.StateCanceled, w.op(id).State)
	})
	t.Run("a refusal does not speak for the lost attempts", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		w.lose(time.Hour)
		id := w.submit(payment(oneStep))
		w.attempt(id, refused)
		require.Equal(t, events.StateUnknown, w.op(id).State)
		w.endRecovery()
		require.Equal(t, events.StateRejected, w.op(id).State)
	})
}

func TestAPaymentInDoubtIsCancelledBlindOnlyWithinTheWindowOfItsEarliestSend(t *testing.T) {
	t.Parallel()
	for ago, want := range map[time.Duration]aggregate.WorkKind{time.Hour: aggregate.WorkPrepare, 23 * time.Hour: aggregate.WorkNone} {
		w := newWorld(t)
		w.lose(ago)
		id := w.submit(payment(oneStep))
		w.submit(change(events.KindCancel, "", 0))
		require.Equal(t, want, w.next(id).Kind)
	}
}

func TestARefundThatItsOwnWebhookOutranMeetsItsEffect(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	paid := w.paid(events.CaptureAutomatic)
	w.lose(time.Hour)
	id := events.NewOperationID(namespace, "A-1", events.KindRefund, "all", 0)
	w.hear(paid, "refund", worth(ofChange(events.KindRefund, id, "R", events.StatusSucceeded), 10000))
	w.endRecovery()
	require.Equal(t, id, w.submit(change(events.KindRefund, "all", 10000)))
	require.Equal(t, events.StateSucceeded, w.op(id).State)
	require.EqualValues(t, 10000, w.op(paid).Totals.Refunded)
}

func TestARefundThatResemblesOneOfNoOwnerIsNotSentAfterALoss(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	paid := w.paid(events.CaptureAutomatic)
	w.lose(time.Hour)
	w.hear(paid, "refund", worth(ofChange(events.KindRefund, paid, "R", events.StatusSucceeded), 3000))
	w.endRecovery()
	same, other := w.submit(change(events.KindRefund, "a", 3000)), w.submit(change(events.KindRefund, "b", 2000))
	w.start(same)
	w.start(other)
	require.Equal(t, []int{0, 1}, []int{w.op(same).Attempts(), w.op(other).Attempts()})
	require.Equal(t, events.StateUnknown, w.op(same).State)
}

func TestAForgottenRefundWaitsForItsOwnPayment(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := w.submit(payment(twoStep))
	w.lose(time.Hour)
	refund := w.submit(change(events.KindRefund, "a", 3000))
	second := w.submit(successor(first, oneStep))

	recall := keptFor(second, oneStep, ofPayment(second, "P", events.StatusAuthorized))
	recall.Kept[refund] = keptFor(refund, oneStep, ofChange(events.KindRefund, refund, "R", events.StatusSucceeded)).Kept[refund]
	w.do(recall)
	require.Equal(t, events.StateSucceeded, w.op(refund).State)
	require.Equal(t, []any{second, oneStep}, []any{w.op(refund).Payment, w.op(refund).Account})
	require.Equal(t, events.StateUnknown, w.op(first).State, "it had ended, so it is not sent")
	w.endRecovery()
	require.Equal(t, events.StateCanceled, w.op(first).State)
	require.False(t, w.order.MayPayAgain(w.op(first)))
	require.Equal(t, 1, count[events.FulfilmentDecided](w))
}

func TestAPaymentThatAnotherAccountHasIsNeverSent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	id := w.submit(payment(twoStep))
	w.attempt(id, ambiguous)
	w.do(keptFor(id, oneStep, ofPayment(id, "P", events.StatusAuthorized)))
	w.endRecovery()
	require.Equal(t, []any{events.StateUnknown, events.ReasonOtherAccount}, []any{w.op(id).State, w.op(id).Reason})
	require.Equal(t, []events.DiscrepancyKind{events.DiscrepancyDuplicateCharge}, w.discrepancies(id))
}

func TestADeclineAtASecondAccountDoesNotFreeAnOrderThatTheFirstHas(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	id := w.submit(payment(oneStep))
	w.attempt(id, answer(ofPayment(id, "Q", events.StatusFailed)))
	w.do(keptFor(id, twoStep, ofPayment(id, "P", events.StatusSucceeded)))
	w.endRecovery()
	require.Equal(t, []any{events.StateUnknown, events.ReasonOtherAccount}, []any{w.op(id).State, w.op(id).Reason})
	w.refuses(aggregate.Submit{Intent: successor(id, oneStep)}, aggregate.CodeNotSupersedable)

	w.do(aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictCharged}})
	require.Equal(t, events.StateSucceeded, w.op(id).State)
	require.Equal(t, w.op(id).Amount, w.op(id).Totals.Captured)
}

func TestAPartThatOnlyItsCancelShowsComesBackBesideItsReplacement(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	first := payment(oneStep)
	first.Reference, first.OrderAmount = "a", first.Amount
	second := first
	second.Reference = "b"
	w.submit(second)
	id := w.submit(first)
	require.True(t, w.op(id).Waits())
	w.do(keptFor(id, oneStep, ofChange(events.KindCancel, "", "X", events.StatusSucceeded)))
	require.Equal(t, events.StateCanceled, w.op(id).State)
}

func TestAPaymentThatReachedNoProviderMeetsItsEffectAtAnotherAccount(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	id := w.submit(payment(twoStep))
	w.attempt(id, notSent)
	w.do(keptFor(id, oneStep, ofPayment(id, "P", events.StatusAuthorized)))
	require.Equal(t, []any{events.StateSucceeded, oneStep}, []any{w.op(id).State, w.op(id).Account})
	require.Empty(t, w.discrepancies(id))
}

func TestACancelledHoldIsNotReplacedWhileItsCaptureMayBeForgotten(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	held := w.paid(events.CaptureManual)
	w.lose(time.Hour)
	cancel := w.submit(change(events.KindCancel, "", 0))
	w.attempt(cancel, answer(ofChange(events.KindCancel, cancel, "X", events.StatusSucceeded)))
	next := w.submit(successor(held, twoStep))
	require.True(t, w.op(next).Waits())
	w.endRecovery()
	require.Equal(t, aggregate.WorkPrepare, w.next(next).Kind)
}

func TestAHoldThatOnlyItsCancelShowsIsNotReplacedEither(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	intent := payment(oneStep)
	intent.Capture = events.CaptureManual
	held := w.submit(intent)
	w.hear(held, "cancel", ofChange(events.KindCancel, held, "X", events.StatusSucceeded))
	require.Equal(t, events.StateCanceled, w.op(held).State)
	require.True(t, w.op(w.submit(successor(held, oneStep))).Waits())
}

func TestAForgottenDeclineIsClosedBeforeItsSuccessor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	id := w.submit(payment(twoStep))
	w.do(keptFor(id, twoStep, ofPayment(id, "P", events.StatusFailed)))
	next := w.submit(successor(id, twoStep))
	require.True(t, w.op(next).Waits())
	require.Equal(t, events.StepClose, w.next(id).Call.Step)
	w.hear(id, "closed", ofPayment(id, "P", events.StatusCanceled))
	require.Equal(t, aggregate.WorkPrepare, w.next(next).Kind)
}

func TestWhatHasRunIsCountedBeforeWhatOnlyWaitedLonger(t *testing.T) {
	t.Parallel()
	for name, retried := range map[string]bool{"a refund": false, "the successor of a refund": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			first := w.submit(payment(oneStep))
			w.lose(time.Hour)
			earlier, intent := w.submit(change(events.KindRefund, "a", 6000)), change(events.KindRefund, "b", 6000)
			ran := w.submit(intent)
			second := w.submit(successor(first, oneStep))
			recall := keptFor(second, oneStep, ofPayment(second, "P", events.StatusAuthorized))
			if retried {
				recall.Kept[ran], intent.Supersedes = aggregate.Kept{Superseded: true}, ran
				ran = w.submit(intent)
			}
			recall.Kept[ran] = keptFor(ran, oneStep, worth(ofChange(events.KindRefund, ran, "R", events.StatusSucceeded), 6000)).Kept[ran]

			w.do(recall)
			require.Equal(t, events.StateSucceeded, w.op(ran).State)
			require.True(t, w.op(earlier).Waits())
			w.endRecovery()
			require.Equal(t, events.StateRejected, w.op(earlier).State)
			require.Equal(t, events.Totals{Authorized: 10000, Captured: 10000, Refunded: 6000}, w.op(second).Totals)
		})
	}
}
