package aggregate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// The simulator found each of these.

func TestAnExpiryDoesNotFreeTheOrderWhileACaptureIsOpen(t *testing.T) {
	t.Parallel()
	for outcome, want := range map[events.Status]events.State{
		events.StatusSucceeded: events.StateSucceeded,
		events.StatusFailed:    events.StateCanceled,
	} {
		w := newWorld(t)
		id := w.paid(events.CaptureManual)
		capture := w.submit(change(events.KindCapture, "", 4000))
		w.attempt(capture, answer(ofChange(events.KindCapture, capture, "C", events.StatusProcessing)))
		w.hear(id, "expiry", ofPayment(id, "P", events.StatusCanceled))
		w.refuses(aggregate.Submit{Intent: successor(id, oneStep)}, aggregate.CodeNotSupersedable)

		w.hear(capture, "outcome", ofChange(events.KindCapture, capture, "C", outcome))
		require.Equal(t, want, w.op(id).State)
		require.Empty(t, w.discrepancies(id))
	}
}

func TestACaptureHeardUnderTwoReferencesCannotBeRefundedTwice(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.paid(events.CaptureManual)
	w.hear(id, "capture", ofChange(events.KindCapture, id, "C1", events.StatusSucceeded))
	w.hear(id, "recovery", ofChange(events.KindCapture, id, "C2", events.StatusSucceeded))
	w.submit(change(events.KindRefund, "all", 10000))
	w.refuses(aggregate.Submit{Intent: change(events.KindRefund, "more", 1)}, aggregate.CodeAmountExceeded)
}

func TestALateSuccessIsRaisedEvenWhileACancelIsOpen(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.unknown()
	w.submit(change(events.KindCancel, "", 0))
	w.hear(id, "decline", ofPayment(id, "P", events.StatusFailed))
	w.hear(id, "authorisation", ofPayment(id, "P", events.StatusAuthorized))
	w.hear(id, "settlement", ofPayment(id, "P", events.StatusSucceeded))
	require.Equal(t, events.StateSucceeded, w.op(id).State)
	require.Equal(t, []events.DiscrepancyKind{events.DiscrepancyLateSuccess}, w.discrepancies(id))
}

func TestARefusedCreateDoesNotReopenTheCancelThatOvertookIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.submit(payment(twoStep))
	w.start(id)
	cancel := w.submit(change(events.KindCancel, "", 0))
	w.do(aggregate.Classify{
		Operation: id, Call: events.CallID{Step: events.StepCreate}, Attempt: 1,
		Classification: answer(ofPayment(id, "", events.StatusFailed)),
	})
	require.Equal(t, events.StateSucceeded, w.op(cancel).State)
	require.Equal(t, events.StateCanceled, w.op(id).State)
	require.Equal(t, aggregate.WorkNone, w.next(cancel).Kind)
}

func TestAForgottenRefundComesBackThoughItUsedUpItsPredecessorsAmount(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	paid := w.paid(events.CaptureAutomatic)
	w.lose(time.Hour)
	first, second := events.NewOperationID(namespace, "A-1", events.KindRefund, "all", 0), events.NewOperationID(namespace, "A-1", events.KindRefund, "all", 1)
	w.hear(paid, "refund", worth(ofChange(events.KindRefund, second, "R", events.StatusSucceeded), 10000))
	w.endRecovery()

	intent := change(events.KindRefund, "all", 10000)
	w.do(aggregate.Recall{Kept: map[events.OperationID]aggregate.Kept{first: {Superseded: true}}}, aggregate.Submit{Intent: intent})
	require.Equal(t, events.StateRejected, w.op(first).State)
	intent.Supersedes = first
	require.Equal(t, events.StateSucceeded, w.op(w.submit(intent)).State)
	require.EqualValues(t, 10000, w.op(paid).Totals.Refunded)
}

func TestAForgottenPartThatComesBackLargerThanItsEmptyOrderIsRefused(t *testing.T) {
	t.Parallel()
	w, part := newWorld(t), payment(oneStep)
	part.Reference, part.OrderAmount = "deposit", part.Amount-1
	kept := map[events.OperationID]aggregate.Kept{events.NewOperationID(namespace, "A-1", events.KindPayment, "deposit", 0): {Superseded: true}}
	require.ErrorContains(t, w.try(aggregate.Recall{Kept: kept}, aggregate.Submit{Intent: part}), "larger than order_amount")
}

func TestAPublishedSuccessorThatNamesNoKnownPaymentIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.submit(payment(oneStep))
	intent := change(events.KindRefund, "a", 1000)
	w.do(aggregate.Submit{Intent: intent, InOrder: true})
	intent.Supersedes, intent.PaymentID = w.order.Match(intent).ID, events.NewOperationID(namespace, "B-2", events.KindPayment, "", 0)
	w.refuses(aggregate.Submit{Intent: intent, InOrder: true}, aggregate.CodeNotSupersedable)
}

func TestTheCancelOfAWaitingPartTakesEffectWhenThatIsAdmitted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := w.submit(part(oneStep, "card", 10000))
	next := part(twoStep, "card", 10000)
	next.Supersedes = first
	w.do(aggregate.Submit{Intent: next, InOrder: true})
	waiting := w.order.Match(next).ID
	cancel := changeOf(waiting, events.KindCancel, "c", 0)
	w.refuses(aggregate.Submit{Intent: cancel}, aggregate.CodeInvalidState)

	w.do(aggregate.Submit{Intent: cancel, InOrder: true})
	w.attempt(first, answer(ofPayment(first, "P", events.StatusFailed)))
	require.Equal(t, events.StateCanceled, w.op(waiting).State)
	require.Equal(t, events.StateSucceeded, w.order.Match(cancel).State)
}

func TestACancelAndTheSuccessorBehindItDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := w.submit(payment(oneStep))
	w.start(first)
	cancel, next := change(events.KindCancel, "", 0), successor(first, twoStep)
	w.do(aggregate.Submit{Intent: cancel, InOrder: true})
	w.do(aggregate.Submit{Intent: next, InOrder: true})
	w.do(aggregate.Classify{Operation: first, Call: w.next(first).Call, Attempt: 1, Classification: answer(ofPayment(first, "P", events.StatusFailed))})
	require.Equal(t, events.StateRejected, w.order.Match(cancel).State)
	require.Equal(t, aggregate.WorkPrepare, w.next(w.order.Match(next).ID).Kind)
}

func TestACapturedTotalThatAWaitingCaptureMatchesIsNotFlaggedAsOutside(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	intent := payment(twoStep)
	intent.Capture = events.CaptureManual
	id := w.submit(intent)
	w.attempt(id, answer(ofPayment(id, "P", events.StatusCreated)), answer(ofPayment(id, "P", events.StatusFailed)))
	w.lose(time.Hour)
	w.submit(change(events.KindCapture, "all", 10000))
	w.hear(id, "balance", ofPayment(id, "P", events.StatusSucceeded))
	require.NotContains(t, w.discrepancies(id), events.DiscrepancyOutside)

	w.endRecovery()
	require.Contains(t, w.discrepancies(id), events.DiscrepancyOutside, "no evidence came that it was ours")
}

func TestAReversalOfNoStatedKindIsNoRefundOfAPaymentThatWasCancelled(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.unknown()
	reversal := worth(ofChange(events.KindRefund, "", "X", events.StatusSucceeded), 10000)
	reversal.Reason, reversal.At = events.ReasonCancelOrRefund, epoch
	w.hear(id, "reversal", reversal)
	w.hear(id, "report", ofPayment(id, "P", events.StatusAuthorized), ofPayment(id, "P", events.StatusCanceled))
	require.Equal(t, events.Totals{Authorized: 10000, Released: 10000}, w.op(id).Totals)
}

func TestTheExpiryOfAHoldThatAPersonVouchedForWaitsForItsCapture(t *testing.T) {
	t.Parallel()
	for outcome, want := range map[events.Status]events.State{events.StatusSucceeded: events.StateSucceeded, events.StatusFailed: events.StateCanceled} {
		w := newWorld(t)
		id := w.checkout(oneStep, events.CaptureManual)
		w.now = w.now.Add(2 * time.Hour)
		w.do(charged(id, "P"))
		capture := w.submit(change(events.KindCapture, "", 4000))
		w.attempt(capture, ambiguous)
		w.hear(id, "expiry", ofPayment(id, "P", events.StatusCanceled))
		w.refuses(aggregate.Submit{Intent: successor(id, oneStep)}, aggregate.CodeNotSupersedable)

		w.hear(capture, "outcome", ofChange(events.KindCapture, capture, "C", outcome))
		require.Equal(t, want, w.op(id).State)
	}
}

func TestAVerdictOnACancelAlsoEndsAnEarlierOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.checkout(oneStep, events.CaptureManual)
	earlier, forgotten := w.submit(change(events.KindCancel, "a", 0)), change(events.KindCancel, "b", 0)
	w.lose(time.Hour)
	w.hear(id, "a try", ofPayment(idOf(forgotten), "P", events.StatusCanceled))
	later := w.submit(forgotten)
	w.now = w.now.Add(2 * time.Hour)
	for _, w.actor = range []events.Actor{"operator1", "operator2"} {
		w.do(aggregate.Resolve{Operation: later, Resolution: events.Resolution{Verdict: events.VerdictCharged}, Override: true})
	}
	require.Equal(t, events.StateSucceeded, w.op(earlier).State)
}

func TestForgottenCapturesOfNoKnownSizeAreNotFlaggedAsOutside(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.paid(events.CaptureManual)
	w.lose(time.Hour)
	w.endRecovery()
	captured := func(reference string, amount events.Amount) events.Finding {
		return worth(ofChange(events.KindCapture, idOf(change(events.KindCapture, reference, 0)), "", events.StatusSucceeded), amount)
	}
	w.hear(id, "first", worth(ofPayment(id, "P", events.StatusSucceeded), 3000), captured("a", 3000))
	w.hear(id, "both", worth(ofPayment(id, "P", events.StatusSucceeded), 7000), captured("a", 0), captured("b", 0))
	require.EqualValues(t, 7000, w.op(id).Totals.Captured)
	require.Empty(t, w.discrepancies(id))
}

func TestAForgottenPartOvertakesAPlainPaymentOfItsOrder(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	plain, intent := w.submit(payment(oneStep)), part(oneStep, "deposit", 4000)
	w.refuses(aggregate.Submit{Intent: intent}, aggregate.CodeInvalidState)

	w.do(keptFor(idOf(intent), oneStep, worth(ofPayment(idOf(intent), "P", events.StatusSucceeded), 4000)), aggregate.Submit{Intent: intent})
	require.Equal(t, events.StateSucceeded, w.op(idOf(intent)).State)
	require.Equal(t, events.StepClose, w.next(plain).Call.Step)

	w.endRecovery()
	require.Equal(t, events.StateCanceled, w.op(plain).State)
	require.False(t, w.order.MayPayAgain(w.op(plain)))
	w.refuses(aggregate.Submit{Intent: successor(plain, oneStep)}, aggregate.CodeInvalidState)
	w.refuses(aggregate.Submit{Intent: part(oneStep, "balance", 6001)}, aggregate.CodeAmountExceeded)
	balance := w.paidPart("balance", 6000)
	require.Equal(t, []any{balance, events.Amount(10000)}, []any{w.order.Fulfilment.Operation, w.order.Fulfilment.Amount})
}

func TestAHoldThatComesBackAsAnAutomaticPaymentIsNotCalledPaid(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	id := w.submit(payment(twoStep))
	w.do(keptFor(id, twoStep, ofPayment(id, "P", events.StatusAuthorized)))
	require.Equal(t, []any{events.StateProcessing, events.ReasonCapturePending}, []any{w.op(id).State, w.op(id).Reason})
	require.Nil(t, w.order.Fulfilment)

	w.hear(id, "captured", ofPayment(id, "P", events.StatusSucceeded))
	require.NotNil(t, w.order.Fulfilment)
}

func TestAPaymentThatOnlyAForgottenCancelShowsIsCanceled(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	id := w.submit(payment(oneStep))
	w.do(keptFor(id, oneStep, ofPayment(idOf(change(events.KindCancel, "lost", 0)), "P", events.StatusCanceled)))
	require.Equal(t, events.StateCanceled, w.op(id).State)
}

func TestAPaymentThatIsBeingClosedIsNotSentWhenItsDoubtEnds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	id := w.submit(payment(oneStep))
	w.submit(change(events.KindCancel, "", 0))
	w.hear(id, "a line", ofPayment(idOf(part(oneStep, "other", 1)), "Q", events.StatusAuthorized))
	w.endRecovery()
	require.Equal(t, events.StateUnknown, w.op(id).State)
}

func TestAPlainOrdersChangesComeBackThoughAPartHasBegunItAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.lose(time.Hour)
	w.submit(part(oneStep, "deposit", 4000))
	refund, plain := change(events.KindRefund, "a", 1000), payment(oneStep)
	w.do(aggregate.Recall{Kept: map[events.OperationID]aggregate.Kept{idOf(refund): {Superseded: true}}}, aggregate.Submit{Intent: refund})
	require.Equal(t, events.StateRejected, w.op(idOf(refund)).State, "it is on record, so that its successor can come back")

	w.do(keptFor(idOf(plain), oneStep, ofPayment(idOf(plain), "P", events.StatusSucceeded)), aggregate.Submit{Intent: plain})
	require.Equal(t, idOf(plain), w.op(w.submit(change(events.KindRefund, "b", 1000))).Payment)
}
