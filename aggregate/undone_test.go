package aggregate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

func atMinute(minute time.Duration, f events.Finding) events.Finding {
	f.At = epoch.Add(minute * time.Minute)
	return f
}

func madeOutside(minute time.Duration, kind events.Kind, ref events.Reference, status events.Status, amount events.Amount) events.Finding {
	return atMinute(minute, worth(ofChange(kind, "", ref, status), amount))
}

func TestAHoldReportedAfterItsCancelStands(t *testing.T) {
	t.Parallel()
	start := newWorld(t)
	intent := payment(oneStep)
	intent.Capture = events.CaptureManual
	id := start.submit(intent)
	start.attempt(id, answer(ofPayment(id, "P", events.StatusRequiresAction)))
	cancel := start.submit(change(events.KindCancel, "first", 0))
	start.attempt(cancel, answer(ofChange(events.KindCancel, cancel, "X", events.StatusProcessing)))
	row, webhook := atMinute(2, ofPayment(cancel, "P", events.StatusCanceled)), ofChange(events.KindCancel, cancel, "X", events.StatusSucceeded)
	early, late := atMinute(1, ofPayment(id, "P", events.StatusAuthorized)), atMinute(3, ofPayment(id, "P", events.StatusAuthorized))

	inEveryOrder(t, start, id, []events.Finding{row, webhook, early}, func(w *world) {
		require.Equal(t, events.StateCanceled, w.op(id).State)
	})
	for _, heard := range [][]events.Finding{{row, late}, {row, webhook, late}} {
		inEveryOrder(t, start, id, heard, func(w *world) {
			require.Equal(t, events.StateAuthorized, w.op(id).State)
			require.Equal(t, events.Totals{Authorized: 10000, Held: 10000}, w.op(id).Totals)
			require.Equal(t, events.StateSucceeded, w.op(cancel).State)
			again := w.submit(change(events.KindCancel, "second", 0))
			w.attempt(again, answer(ofChange(events.KindCancel, again, "Y", events.StatusProcessing)))
			w.hear(again, "again", ofChange(events.KindCancel, again, "Y", events.StatusSucceeded))
			require.Equal(t, events.StateCanceled, w.op(id).State)
		})
	}

	start.hear(cancel, "webhook", webhook)
	for day, found := range []events.Finding{row, late} {
		start.do(aggregate.MatchReport{Account: oneStep, Receipt: events.Receipt{
			ID: []events.ReceiptID{"monday", "tuesday"}[day], Name: "test", Operation: found.Operation, Findings: []events.Finding{found},
		}})
	}
	require.Equal(t, events.StateAuthorized, start.op(id).State, "the rows may be in two reports")
}

func TestARejectedReviewRefundsOnlyWhatWasCapturedThen(t *testing.T) {
	t.Parallel()
	start := newWorld(t)
	id := start.paid(events.CaptureManual)
	for minute, refunded := range map[time.Duration]events.Amount{2: 10000, 4: 0} {
		either := madeOutside(minute, events.KindRefund, "X", events.StatusSucceeded, 10000)
		either.Reason = events.ReasonCancelOrRefund
		inEveryOrder(t, start, id, []events.Finding{
			madeOutside(1, events.KindCapture, "C", events.StatusSucceeded, 10000), madeOutside(3, events.KindCapture, "C", events.StatusUndone, 10000),
			ofPayment(id, "P", events.StatusReviewRejected), either,
		}, func(w *world) {
			require.Equal(t, events.Totals{Authorized: 10000, Released: 10000, Refunded: refunded}, w.op(id).Totals)
		})
	}
}

func TestAFailureUnderANewReferenceUndoesOneOutsideRefund(t *testing.T) {
	t.Parallel()
	start := newWorld(t)
	id := start.paid(events.CaptureAutomatic)
	first, second := madeOutside(1, events.KindRefund, "A", events.StatusSucceeded, 3000), madeOutside(2, events.KindRefund, "B", events.StatusSucceeded, 3000)
	failure, row := madeOutside(3, events.KindRefund, "N", events.StatusUndone, 3000), madeOutside(3, events.KindRefund, "B", events.StatusUndone, 3000)
	for _, heard := range [][]events.Finding{{first, second, failure}, {first, second, failure, row}} {
		inEveryOrder(t, start, id, heard, func(w *world) { require.EqualValues(t, 3000, w.op(id).Totals.Refunded) })
	}

	own := start.submit(change(events.KindRefund, "own", 3000))
	start.attempt(own, answer(ofChange(events.KindRefund, own, "O", events.StatusSucceeded)))
	inEveryOrder(t, start, id, []events.Finding{first, failure}, func(w *world) {
		require.EqualValues(t, 6000, w.op(id).Totals.Refunded, "either may have failed")
	})
}

func TestOneOfSeveralCapturesIsHeldAgainWhenItFails(t *testing.T) {
	t.Parallel()
	start := newWorld(t)
	start.policy.MultipleCaptures = true
	id := start.paid(events.CaptureManual)
	for minute, want := range map[time.Duration]events.Totals{
		2: {Authorized: 10000, Captured: 4000, Released: 6000}, // The hold had ended.
		4: {Authorized: 10000, Captured: 4000, Held: 6000},
	} {
		inEveryOrder(t, start, id, []events.Finding{
			madeOutside(1, events.KindCapture, "A", events.StatusSucceeded, 6000), madeOutside(3, events.KindCapture, "A", events.StatusUndone, 6000),
			madeOutside(minute, events.KindCapture, "B", events.StatusSucceeded, 4000),
		}, func(w *world) { require.Equal(t, want, w.op(id).Totals) })
	}
}

func TestAnUnknownCancelEndsWhenItsPaymentIsDeclined(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.unknown()
	cancel := w.submit(change(events.KindCancel, "", 0))
	w.attempt(cancel, ambiguous, ambiguous, ambiguous)
	require.Equal(t, events.StateUnknown, w.op(cancel).State)
	w.hear(id, "declined", ofPayment(id, "P", events.StatusFailed))
	require.Equal(t, events.StateFailed, w.op(id).State)
	require.Equal(t, events.StateFailed, w.op(cancel).State)
	require.Empty(t, w.discrepancies(cancel))
}
