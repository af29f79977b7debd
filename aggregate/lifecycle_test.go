package aggregate_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// tell delivers each finding as a webhook of its own.
func (w *world) tell(id events.OperationID, findings ...events.Finding) {
	for _, f := range findings {
		w.hear(id, events.ReceiptID(fmt.Sprintf("%#v", f)), f)
	}
}

func (w *world) review(id events.OperationID) {
	w.do(aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictReviewed}})
}

// inBrowser returns a two-step payment of 100.00 that waits for its shopper as P.
func (w *world) inBrowser() events.OperationID {
	intent := payment(twoStep)
	intent.PaymentMethod = ""
	id := w.submit(intent)
	w.attempt(id, answer(ofPayment(id, "P", events.StatusCreated)))
	return id
}

// inEveryOrder checks a situation after each order of arrival of some findings.
func inEveryOrder(t *testing.T, start *world, id events.OperationID, findings []events.Finding, check func(w *world)) {
	t.Helper()
	permute(findings, 0, func() {
		w := *start
		w.log = nil
		w.tell(id, findings...)
		check(&w)
	})
}

func ofTry(id events.OperationID, status events.Status, method, charge events.Reference) events.Finding {
	f := ofPayment(id, "P", status)
	f.Try = events.Try{Method: method, Charge: charge}
	return f
}

func statuses(w *world) []events.DisputeStatus {
	var all []events.DisputeStatus
	for _, dispute := range w.order.Disputes() {
		all = append(all, dispute.Status)
	}
	return all
}

func TestEachDisputeHasItsOwnCourse(t *testing.T) {
	t.Parallel()
	const taken, conceded, back, lost, won = events.StatusSucceeded, events.StatusConceded, events.StatusUndone, events.StatusLost, events.StatusWon
	for name, c := range map[string]struct {
		heard    []events.Finding
		disputed events.Amount
		want     []events.DisputeStatus
	}{
		"two at once":                              {[]events.Finding{ofDispute("A", 3000, taken), ofDispute("B", 4000, taken)}, 7000, []events.DisputeStatus{"open", "open"}},
		"one after a win":                          {[]events.Finding{ofDispute("A", 10000, taken), ofDispute("A", 10000, won), ofDispute("B", 10000, taken)}, 10000, []events.DisputeStatus{"won", "open"}},
		"a late win":                               {[]events.Finding{ofDispute("A", 10000, taken), ofDispute("A", 10000, conceded), ofDispute("A", 10000, back)}, 0, []events.DisputeStatus{"won"}},
		"a second chargeback":                      {[]events.Finding{ofDispute("A", 10000, taken), ofDispute("A", 10000, back), ofDispute("A", 10000, lost)}, 10000, []events.DisputeStatus{"lost"}},
		"steps under the payment's id":             {[]events.Finding{ofDispute("A", 3000, taken), ofDispute("B", 4000, taken), ofDispute("P", 4000, back)}, 3000, []events.DisputeStatus{"open", "won"}},
		"steps under new ids":                      {[]events.Finding{ofDispute("A", 3000, taken), ofDispute("B", 3000, back), ofDispute("C", 3000, lost)}, 3000, []events.DisputeStatus{"lost"}},
		"heard with and without its id":            {[]events.Finding{ofDispute("A", 3000, taken), ofDispute("", 3000, taken)}, 3000, []events.DisputeStatus{"open"}},
		"an inquiry that ends beside a chargeback": {[]events.Finding{ofDispute("A", 3000, taken), ofDispute("B", 3000, events.StatusProcessing), ofDispute("B", 3000, conceded)}, 3000, []events.DisputeStatus{"open", "closed"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start := newWorld(t)
			id := start.paid(events.CaptureAutomatic)
			inEveryOrder(t, start, id, c.heard, func(w *world) {
				require.Equal(t, c.want, statuses(w))
				require.Equal(t, c.disputed, w.op(id).Totals.Disputed)
				require.Equal(t, c.disputed == 10000, w.op(id).State == events.StateReversed)
				require.Equal(t, 10000-c.disputed, w.order.Summary().Refundable)
			})
		})
	}
}

func TestASecondDisputeIsRaisedAfterTheFirstWasReviewed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.paid(events.CaptureAutomatic)
	w.tell(id, ofDispute("A", 10000, events.StatusSucceeded), ofDispute("A", 10000, events.StatusWon))
	w.review(id)
	w.tell(id, ofDispute("B", 10000, events.StatusSucceeded))
	last := w.op(id).Discrepancies[len(w.op(id).Discrepancies)-1]
	assert.Equal(t, events.DiscrepancyDispute, last.Kind)
	assert.EqualValues(t, "B", last.Reference)
	assert.False(t, last.Reviewed)
	w.refuses(aggregate.Submit{Intent: change(events.KindRefund, "r", 1)}, aggregate.CodeInvalidState)
}

func TestADisputeOfUnknownAmountIsNotTheWholePayment(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.paid(events.CaptureAutomatic)
	w.tell(id, ofDispute("A", 0, events.StatusSucceeded))
	assert.Equal(t, events.StateSucceeded, w.op(id).State)
	assert.Contains(t, w.op(id).Discrepancies[0].Detail, "has not named")
	w.refuses(aggregate.Submit{Intent: change(events.KindRefund, "r", 1)}, aggregate.CodeInvalidState)
	w.tell(id, ofDispute("A", 3000, events.StatusSucceeded))
	w.submit(change(events.KindRefund, "r", 7000))
}

func TestRule10MoneyThatCanComeBackBlocksASuccessor(t *testing.T) {
	t.Parallel()
	start := newWorld(t)
	id := start.paid(events.CaptureAutomatic)
	start.tell(id, ofDispute("A", 10000, events.StatusSucceeded))
	start.review(id)
	require.False(t, start.order.MayPayAgain(start.op(id)))
	start.refuses(aggregate.Submit{Intent: successor(id, oneStep)}, aggregate.CodeNotSupersedable)

	w := *start
	w.tell(id, ofDispute("A", 10000, events.StatusConceded))
	require.True(t, w.order.MayPayAgain(w.op(id)))
	w.tell(id, ofDispute("A", 10000, events.StatusWon))
	require.False(t, w.order.MayPayAgain(w.op(id)), "a late win pays the order again")

	w = *start
	writeOff := aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictNotCharged}, Override: true}
	for _, w.actor = range []events.Actor{"first", "second"} {
		require.False(t, w.order.MayPayAgain(w.op(id)))
		w.do(writeOff)
	}
	w.submit(successor(id, oneStep))
}

func TestASecondTryOutlivesTheFirstOnesDecline(t *testing.T) {
	t.Parallel()
	start := newWorld(t)
	id := start.inBrowser()
	declined := ofTry(id, events.StatusFailed, "pm_1", "ch_1")
	for want, heard := range map[events.State][]events.Finding{
		events.StateProcessing:     {declined, ofTry(id, events.StatusProcessing, "pm_1", "py_2"), ofTry(id, events.StatusFailed, "", "")},
		events.StateRequiresAction: {declined, ofTry(id, events.StatusRequiresAction, "pm_2", "")},
		events.StateSucceeded:      {declined, ofTry(id, events.StatusProcessing, "pm_2", "py_2"), ofPayment(id, "P", events.StatusSucceeded)},
		events.StateFailed: {
			declined, ofTry(id, events.StatusRequiresAction, "pm_2", ""), ofTry(id, events.StatusProcessing, "pm_2", "py_2"),
			ofTry(id, events.StatusFailed, "pm_2", "py_2"),
		},
	} {
		inEveryOrder(t, start, id, heard, func(w *world) {
			require.Equal(t, want, w.op(id).State, "after %+v", heard)
			require.Equal(t, want == events.StateFailed, w.order.MayPayAgain(w.op(id)))
			require.Empty(t, w.discrepancies(id))
		})
	}
}

func TestAStepThatTakesDaysIsWaitedFor(t *testing.T) {
	t.Parallel()
	for slow, wait := range map[bool]time.Duration{false: 12 * time.Hour, true: 70 * 24 * time.Hour} {
		w := newWorld(t)
		id := w.inBrowser()
		action := ofTry(id, events.StatusRequiresAction, "pm_1", "")
		action.Slow = slow
		for w.next(id).Kind == aggregate.WorkQuery {
			w.now = w.next(id).At
			w.do(aggregate.RecordQuery{Operation: id, Answer: events.StatusQueried{Result: events.QueryFound, Findings: []events.Finding{action}}})
		}
		assert.Equal(t, aggregate.Work{Kind: aggregate.WorkClose, At: epoch.Add(wait)}, w.next(id))
	}
}

func TestRule13FulfilmentWaitsForAReview(t *testing.T) {
	t.Parallel()
	start := newWorld(t)
	id := start.unknown()
	start.hear(id, "authorised", ofPayment(id, "P", events.StatusAuthorized), ofPayment(id, "P", events.StatusInReview))
	require.Equal(t, events.StateProcessing, start.op(id).State)
	require.Equal(t, events.ReasonUnderReview, start.op(id).Reason)
	require.Nil(t, start.order.Fulfilment)

	w := *start
	w.tell(id, ofPayment(id, "P", events.StatusReviewAccepted))
	require.NotNil(t, w.order.Fulfilment)

	undone := worth(ofChange(events.KindRefund, id, "X", events.StatusSucceeded), 10000)
	undone.Reason = events.ReasonCancelOrRefund
	rejection := []events.Finding{ofPayment(id, "P", events.StatusReviewRejected), undone}
	for want, heard := range map[events.State][]events.Finding{
		events.StateCanceled: rejection,
		events.StateReversed: append([]events.Finding{ofPayment(id, "P", events.StatusSucceeded)}, rejection...),
	} {
		inEveryOrder(t, start, id, heard, func(w *world) {
			require.Equal(t, want, w.op(id).State)
			require.Zero(t, w.op(id).Totals.Net())
			require.Nil(t, w.order.Fulfilment)
		})
	}

	w = *start
	w.tell(id, ofPayment(id, "P", events.StatusSucceeded))
	require.Nil(t, w.order.Fulfilment)
	w.do(aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictCharged}})
	require.NotNil(t, w.order.Fulfilment, "an operator can vouch for a payment whose review is never heard to end")
}

func TestAReleasedHoldIsNoRefund(t *testing.T) {
	t.Parallel()
	start := newWorld(t)
	id := start.paid(events.CaptureManual)
	captured := worth(ofPayment(id, "P", events.StatusSucceeded), 6000)
	refund := worth(ofChange(events.KindRefund, "", "re_rest", events.StatusSucceeded), 4000)
	doubtful, release := refund, refund
	doubtful.MayBeRelease, release.Status = true, events.StatusReleased
	for name, c := range map[string]struct {
		heard    []events.Finding
		refunded events.Amount
	}{
		"by webhook":                 {heard: []events.Finding{captured, doubtful}},
		"by a report of the balance": {heard: []events.Finding{worth(captured, 10000), release}},
		"by both":                    {heard: []events.Finding{captured, doubtful, worth(captured, 10000), release}},
		"a true refund of that size": {heard: []events.Finding{captured, doubtful, refund}, refunded: 4000},
	} {
		inEveryOrder(t, start, id, c.heard, func(w *world) {
			require.Equal(t, events.Totals{Authorized: 10000, Captured: 6000, Released: 4000, Refunded: c.refunded}, w.op(id).Totals, name)
		})
	}
}

func TestTheRestOfAHold(t *testing.T) {
	t.Parallel()
	partly := func(rest events.Status) (*world, events.OperationID) {
		w := newWorld(t)
		id := w.paid(events.CaptureManual)
		w.now = w.now.Add(time.Hour)
		capture := w.submit(change(events.KindCapture, "first", 6000))
		w.attempt(capture, answer(ofChange(events.KindCapture, capture, "", events.StatusSucceeded)))
		w.tell(id, worth(ofPayment(id, "P", events.StatusSucceeded), 6000), worth(ofPayment(id, "P", rest), 6000))
		return w, id
	}
	w, id := partly(events.StatusHeld)
	require.Equal(t, events.Totals{Authorized: 10000, Captured: 6000, Held: 4000}, w.op(id).Totals)
	require.Equal(t, epoch.Add(w.policy.HoldLifetime), w.op(id).HoldExpiresAt(w.policy))
	cancel := w.submit(change(events.KindCancel, "", 0))
	w.attempt(cancel, ambiguous)
	require.Equal(t, events.StatePending, w.op(cancel).State)
	w.tell(id, ofPayment(id, "P", events.StatusReleased))
	require.Equal(t, events.StateSucceeded, w.op(cancel).State)
	require.Equal(t, events.StateSucceeded, w.op(id).State)
	require.Equal(t, events.Totals{Authorized: 10000, Captured: 6000, Released: 4000}, w.op(id).Totals)
	require.Zero(t, w.op(id).HoldExpiresAt(w.policy))

	w, _ = partly(events.StatusReleased)
	w.refuses(aggregate.Submit{Intent: change(events.KindCapture, "second", 4000)}, aggregate.CodeAmountExceeded)
	w.refuses(aggregate.Submit{Intent: change(events.KindCancel, "", 0)}, aggregate.CodeInvalidState)
}

func TestARefundThatFailsAndIsMadeAgainCannotBeSuperseded(t *testing.T) {
	t.Parallel()
	start := newWorld(t)
	id := start.paid(events.CaptureAutomatic)
	intent := change(events.KindRefund, "r", 2000)
	refund := start.submit(intent)
	start.attempt(refund, answer(ofChange(events.KindRefund, refund, "R", events.StatusProcessing)))
	at := func(ref events.Reference, status events.Status, hours time.Duration) events.Finding {
		f := ofChange(events.KindRefund, refund, ref, status)
		f.At = epoch.Add(hours * time.Hour)
		return f
	}
	intent.Supersedes = refund
	for _, again := range []events.Reference{"R", "S"} {
		heard := []events.Finding{at("R", events.StatusSucceeded, 1), at("R", events.StatusUndone, 2), at(again, events.StatusSucceeded, 3)}
		inEveryOrder(t, start, refund, heard, func(w *world) {
			require.EqualValues(t, 2000, w.op(id).Totals.Refunded)
			require.NotEmpty(t, w.discrepancies(refund))
			w.review(refund)
			w.refuses(aggregate.Submit{Intent: intent}, aggregate.CodeNotSupersedable)
		})
	}
}

func TestTheMostExactDeclineReasonWins(t *testing.T) {
	t.Parallel()
	declined := func(id events.OperationID, reason events.Reason) events.Finding {
		f := ofPayment(id, "P", events.StatusFailed)
		f.Reason = reason
		return f
	}
	w := newWorld(t)
	id := w.submit(payment(oneStep))
	w.start(id)
	w.tell(id, declined(id, events.ReasonDeclined))
	require.Equal(t, events.StatePending, w.op(id).State, "the outcome is announced once, with the reply's code")
	w.do(aggregate.Classify{Operation: id, Call: events.CallID{Step: events.StepExecute}, Attempt: 1, Classification: answer(declined(id, "refused_2"))})
	require.EqualValues(t, "refused_2", w.op(id).Reason)

	start := newWorld(t)
	id = start.unknown()
	inEveryOrder(t, start, id, []events.Finding{declined(id, events.ReasonDeclined), declined(id, "refused_2"), declined(id, events.ReasonChargeFailed)}, func(w *world) {
		require.EqualValues(t, "refused_2", w.op(id).Reason)
		require.Equal(t, 1, count[events.StateChanged](w))
	})
}

func TestEveryChangeOfMoneyIsAnnounced(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.paid(events.CaptureAutomatic)
	w.log = nil
	dispute := ofDispute("A", 9500, events.StatusSucceeded)
	dispute.Reason, dispute.Deadline = "fraudulent", epoch.Add(48*time.Hour)
	w.tell(id, worth(ofChange(events.KindRefund, "", "X", events.StatusSucceeded), 500), dispute, ofDispute("A", 9500, events.StatusConceded))
	assert.Zero(t, count[events.StateChanged](w))
	assert.Equal(t, 3, count[events.OrderChanged](w))
	summary := w.order.Summary()
	assert.Zero(t, summary.Net())
	assert.Equal(t, []events.Dispute{{
		ID: "A", Payment: id, Status: events.DisputeLost, Money: dispute.Money, Reason: "fraudulent", Deadline: dispute.Deadline,
	}}, summary.Disputes)
}

func TestADuplicateChargeHasTotalsOfItsOwn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.paid(events.CaptureAutomatic)
	refund := worth(ofChange(events.KindRefund, "", "X", events.StatusSucceeded), 2500)
	refund.Payment = "A"
	w.tell(id, ofPayment(id, "A", events.StatusAuthorized), refund)
	assert.EqualValues(t, "P", w.op(id).ProviderReference(), "the one that our own reply named")
	assert.Equal(t, events.Totals{Authorized: 10000, Captured: 10000, Duplicated: 10000, DuplicatesReturned: 2500}, w.op(id).Totals)
}

func TestEvidenceThatCannotBeReadIsFlaggedAndProvesNoAbsence(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.unknown()
	w.tell(id, events.Finding{Kind: events.KindPayment, Status: events.StatusUnrecognized, Operation: id, Reason: "NEW_CODE"})
	assert.Equal(t, []events.DiscrepancyKind{events.DiscrepancyUnrecognized}, w.discrepancies(id))
	w.refuses(aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictNotCharged}, CoveredUntil: w.now.Add(time.Hour)}, aggregate.CodeInvalidState)
}
