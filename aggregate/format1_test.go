package aggregate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// stored adds a webhook as format 1 recorded it, with whatever its rules concluded.
func (w *world) stored(id events.OperationID, findings []events.Finding, conclusions ...events.Event) {
	heard := events.WebhookReceived{Account: w.op(id).Account, Receipt: events.Receipt{Findings: findings}}
	w.order = w.order.Clone()
	w.order.Evolve(events.Record{Revision: 1, Entity: id.Entity(), Time: w.now, Events: append([]events.Event{heard}, conclusions...)})
}

func (w *world) reconsider() bool {
	d := aggregate.NewDecision(w.order, aggregate.Env{Namespace: namespace, Now: w.now, Policy: w.policyOf})
	changed := d.Reconsider()
	w.order = d.Order()
	return changed
}

func (w *world) twoStepPaid(capture events.CaptureMode) events.OperationID {
	intent := payment(twoStep)
	intent.Capture = capture
	id := w.submit(intent)
	w.attempt(id, answer(ofPayment(id, "P", events.StatusCreated)), answer(ofPayment(id, "P", events.StatusAuthorized)))
	return id
}

func TestFormat1sLostAndWonMeanWhatEachProviderMeant(t *testing.T) {
	t.Parallel()
	for want, pay := range map[events.State]func(*world, events.CaptureMode) events.OperationID{
		events.StateSucceeded: (*world).twoStepPaid, events.StateReversed: (*world).paid,
	} {
		w := newWorld(t)
		id := pay(w, events.CaptureAutomatic)
		w.stored(id, []events.Finding{ofDispute("A", 10000, events.StatusLost), ofDispute("A", 10000, events.StatusUndone)},
			events.StateChanged{From: events.StateSucceeded, To: events.StateReversed},
			events.DiscrepancyRaised{Kind: events.DiscrepancyDispute, Reference: "P"},
			events.OperationResolved{Resolution: events.Resolution{Verdict: events.VerdictReviewed}})
		assert.Equal(t, want == events.StateReversed, w.order.MayPayAgain(w.op(id)), "even before the order is reconsidered")
		require.True(t, w.reconsider())
		assert.Equal(t, want, w.op(id).State)
		assert.Len(t, w.op(id).Discrepancies, 1, "a dispute that was reviewed is not raised again")
		assert.False(t, w.reconsider())
	}
}

func TestFormat1sPartialCaptureKeepsOrReleasesItsRest(t *testing.T) {
	t.Parallel()
	for _, held := range []bool{true, false} {
		w := newWorld(t)
		id := w.twoStepPaid(events.CaptureManual)
		found := []events.Finding{worth(ofPayment(id, "P", events.StatusSucceeded), 6000), worth(ofPayment(id, "P", events.StatusAuthorized), 10000)}
		want := events.Totals{Authorized: 10000, Captured: 6000, Released: 4000}
		if held {
			found[0], found[1], want.Held, want.Released = found[1], found[0], 4000, 0
		} else {
			found = append(found, worth(ofChange(events.KindRefund, "", "re_rest", events.StatusSucceeded), 4000))
		}
		w.stored(id, found)
		w.reconsider()
		assert.Equal(t, want, w.op(id).Totals)
	}
}

func TestFormat1sFraudCancelIsFinal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.unknown()
	canceled := ofPayment(id, "P", events.StatusAbandoned)
	canceled.Reason = "cancelled_22"
	w.stored(id, []events.Finding{canceled})
	w.tell(id, ofPayment(id, "P", events.StatusAuthorized))
	assert.Equal(t, events.StateCanceled, w.op(id).State)
	assert.Nil(t, w.order.Fulfilment)
}

func TestARefundThatFailedInFormat1CanBeMadeAgain(t *testing.T) {
	t.Parallel()
	for after, want := range map[time.Duration]events.State{-time.Hour: events.StateReversed, time.Hour: events.StateSucceeded} {
		w := newWorld(t)
		w.paid(events.CaptureAutomatic)
		refund := w.submit(change(events.KindRefund, "r", 2000))
		done := ofChange(events.KindRefund, refund, "R", events.StatusSucceeded)
		w.attempt(refund, answer(done))
		w.stored(refund, []events.Finding{ofChange(events.KindRefund, refund, "R", events.StatusUndone)})
		done.At = w.now.Add(after)
		w.tell(refund, done)
		assert.Equal(t, want, w.op(refund).State)
	}
}

func TestAnOrdinaryOrderOfFormat1HasNothingToReconsider(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.paid(events.CaptureManual)
	w.stored(id, nil, events.TotalsChanged{Totals: events.Totals{Authorized: 10000}})
	assert.False(t, w.reconsider())
	assert.EqualValues(t, 10000, w.order.Summary().Held)
}
