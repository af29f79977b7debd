package aggregate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

func TestAHoldIsNotCapturedOnceAnotherPaymentHasTheMoney(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := w.submit(payment(oneStep))
	w.attempt(first, answer(ofPayment(first, "P", events.StatusFailed)))
	hold := successor(first, oneStep)
	hold.Capture = events.CaptureManual
	second := w.submit(hold)
	w.attempt(second, answer(ofPayment(second, "Q", events.StatusAuthorized)))
	w.hear(first, "late", ofPayment(first, "P", events.StatusAuthorized))

	refusal := w.refuses(aggregate.Submit{Intent: change(events.KindCapture, "", 0)}, aggregate.CodeInvalidState)
	require.Contains(t, refusal.Message, first)

	refund := w.submit(change(events.KindRefund, "duplicate", 10000))
	w.refuses(aggregate.Submit{Intent: change(events.KindCapture, "", 0)}, aggregate.CodeInvalidState)
	w.attempt(refund, answer(ofChange(events.KindRefund, refund, "R", events.StatusSucceeded)))
	require.Equal(t, second, w.op(w.submit(change(events.KindCapture, "", 0))).Payment)
}

// restored returns a two-step payment whose confirmation the log has lost, as after a restore.
func (w *world) restored(status events.Status) events.OperationID {
	id := w.submit(payment(twoStep))
	w.attempt(id, answer(ofPayment(id, "P", events.StatusCreated)))
	w.hear(id, "news", ofPayment(id, "P", status))
	return id
}

func TestAPaymentThatTheProviderShowsAsSentIsNotClosedAsUnsent(t *testing.T) {
	t.Parallel()
	for _, status := range []events.Status{events.StatusProcessing, events.StatusRequiresAction} {
		w := newWorld(t)
		id := w.restored(status)
		cancel := w.submit(change(events.KindCancel, "", 0))
		require.Equal(t, aggregate.WorkPrepare, w.next(cancel).Kind, "only the provider can cancel it")
		w.refuses(aggregate.Submit{Intent: successor(id, twoStep)}, aggregate.CodeNotSupersedable)
	}

	w := newWorld(t)
	id := w.restored(events.StatusFailed)
	w.do(aggregate.Submit{Intent: successor(id, twoStep)})
	require.Empty(t, w.op(id).SupersededBy)
	require.Equal(t, events.StepClose, w.next(id).Call.Step)
}

// The date that makes a success a recovery is not signed.
func TestARecoveredCaptureIsRaisedInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, mode := range []events.CaptureMode{events.CaptureManual, events.CaptureAutomatic} {
		for _, arrival := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 2, 0}, {2, 1, 0}} {
			w := newWorld(t)
			id := w.paid(mode)
			if mode == events.CaptureManual {
				id = w.submit(change(events.KindCapture, "", 0))
			}
			for _, i := range arrival {
				status := []events.Status{events.StatusSucceeded, events.StatusUndone, events.StatusSucceeded}[i]
				finding := ofChange(events.KindCapture, id, "C", status)
				finding.At = epoch.Add(time.Duration(i) * time.Hour)
				w.hear(id, events.ReceiptID(finding.At.String()), finding)
			}
			require.Equal(t, events.StateSucceeded, w.op(id).State)
			raised := 0
			for _, kind := range w.discrepancies(id) {
				if kind == events.DiscrepancyReversal {
					raised++
				}
			}
			require.Equal(t, 1, raised, "%s capture, arriving as %v", mode, arrival)
		}
	}
}

// The shopper's form is still open after a decline, and would take another card.
func TestADeclinedSuccessorIsClosedOnceItsPredecessorPays(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := w.submit(payment(oneStep))
	w.attempt(first, answer(ofPayment(first, "P", events.StatusFailed)))
	inBrowser := successor(first, twoStep)
	inBrowser.PaymentMethod = ""
	second := w.submit(inBrowser)
	w.attempt(second, answer(ofPayment(second, "Q", events.StatusCreated)))
	w.hear(second, "decline", ofPayment(second, "Q", events.StatusFailed))
	require.Equal(t, aggregate.WorkNone, w.next(second).Kind)

	w.hear(first, "late", ofPayment(first, "P", events.StatusAuthorized))
	require.Equal(t, events.StepClose, w.next(second).Call.Step)
	w.attempt(second, answer(ofPayment(second, "Q", events.StatusCanceled)))
	require.Equal(t, events.ReasonOrderAlreadyPaid, w.op(second).Reason)
}

func TestAnAuthorisationOutweighsAShopperWhoGaveUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.submit(payment(oneStep))
	w.attempt(id, answer(ofPayment(id, "P", events.StatusAbandoned)))
	require.Equal(t, events.StateCanceled, w.op(id).State)
	w.hear(id, "late", ofPayment(id, "P", events.StatusAuthorized))
	require.Equal(t, events.StateSucceeded, w.op(id).State)
	require.Equal(t, []events.DiscrepancyKind{events.DiscrepancyLateSuccess}, w.discrepancies(id))
	w.refuses(aggregate.Submit{Intent: successor(id, oneStep)}, aggregate.CodeNotSupersedable)

	w = newWorld(t)
	id = w.paid(events.CaptureAutomatic)
	w.hear(id, "stale", ofPayment(id, "P", events.StatusAbandoned))
	require.Equal(t, events.StateSucceeded, w.op(id).State)
	require.Empty(t, w.discrepancies(id))
}

func TestACaptureOfNoStatedSizeIsTheOneAskedFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.paid(events.CaptureManual)
	w.attempt(w.submit(change(events.KindCapture, "", 6000)), ambiguous, ambiguous, ambiguous)
	w.hear(id, "report", ofPayment(id, "P", events.StatusSucceeded))
	require.EqualValues(t, 6000, w.op(id).Totals.Captured)
	require.Empty(t, w.discrepancies(id))
}
