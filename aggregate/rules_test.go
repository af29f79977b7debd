package aggregate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

func TestRule01OneOperationPerIntent(t *testing.T) {
	w := newWorld(t)
	id := w.paid(events.CaptureAutomatic)
	records := len(w.log)
	w.now = w.now.AddDate(10, 0, 0)

	assert.Equal(t, id, w.submit(payment(oneStep)))
	assert.Equal(t, "account", w.refuses(aggregate.Submit{Intent: payment(twoStep)}, aggregate.CodeParametersChanged).Field)
	assert.Len(t, w.log, records)
	assert.NotEqual(t, w.submit(change(events.KindRefund, "a", 2000)), w.submit(change(events.KindRefund, "b", 2000)))
}

func TestRule02TheKeyBelongsToTheOperation(t *testing.T) {
	w, restored := newWorld(t), newWorld(t)
	restored.now = restored.now.Add(time.Hour)
	first := w.submit(payment(oneStep))
	again := restored.submit(payment(twoStep))
	assert.Equal(t, first, again)
	assert.Equal(t, w.op(first).Key, restored.op(again).Key)

	w.attempt(first, refused)
	second := w.submit(successor(first, oneStep))
	assert.NotEqual(t, w.op(first).Key, w.op(second).Key)
	assert.NotEqual(t, first, aggregate.RootID("another", "A-1"))
}

func TestRule03NothingChangesUnderAKey(t *testing.T) {
	w := newWorld(t)
	id := w.submit(payment(oneStep))
	w.attempt(id, ambiguous)
	for field, alter := range map[string]func(*events.Intent){
		"amount":          func(i *events.Intent) { i.Amount++ },
		"currency":        func(i *events.Intent) { i.Currency = "USD" },
		"customer":        func(i *events.Intent) { i.Customer = "other" },
		"destination":     func(i *events.Intent) { i.Destination = "other" },
		"payment_method":  func(i *events.Intent) { i.PaymentMethod = "other" },
		"return_url":      func(i *events.Intent) { i.ReturnURL = "other" },
		"capture":         func(i *events.Intent) { i.Capture = events.CaptureManual },
		"provider_params": func(i *events.Intent) { i.ProviderParams = `{"a":1}` },
	} {
		intent := payment(oneStep)
		alter(&intent)
		assert.Equal(t, field, w.refuses(aggregate.Submit{Intent: intent}, aggregate.CodeParametersChanged).Field)
	}
	w.refuses(aggregate.Freeze{Operation: id, Request: events.Request{Body: "other"}}, aggregate.CodeInvalidState)

	w.policy.Scope = "another account"
	w.start(id)
	assert.Equal(t, 1, w.op(id).Attempts())
	assert.Equal(t, events.ReasonAccountChanged, w.op(id).Reason)
}

func TestRule04WriteThenSend(t *testing.T) {
	w := newWorld(t)
	id := w.submit(payment(oneStep))
	execute := events.CallID{Step: events.StepExecute}
	w.refuses(aggregate.Classify{Operation: id, Call: execute, Attempt: 1, Classification: notSent}, aggregate.CodeInvalidState)
	w.start(id)
	w.refuses(aggregate.StartAttempt{Operation: id}, aggregate.CodeInvalidState)
	assert.Equal(t, aggregate.Work{Kind: aggregate.WorkAwait, At: epoch.Add(30 * time.Second), Call: execute}, w.next(id))

	lost := events.Classification{Class: events.ClassAmbiguous, Rule: events.RuleResultLost}
	w.do(aggregate.Classify{Operation: id, Call: execute, Attempt: 1, Classification: lost})
	w.attempt(id, notSent, notSent)
	assert.Equal(t, events.StateUnknown, w.op(id).State)

	w.do(aggregate.Classify{Operation: id, Call: execute, Attempt: 1, Classification: answer(ofPayment(id, "P", events.StatusAuthorized))})
	assert.Equal(t, events.StateSucceeded, w.op(id).State, "a result that comes late still counts")
}

func TestRule06ARefusalSpeaksOnlyForItsOwnAttempt(t *testing.T) {
	for _, later := range []events.Classification{refused, notSent} {
		w := newWorld(t)
		id := w.submit(payment(oneStep))
		w.attempt(id, ambiguous, later, later)
		assert.Equal(t, events.StateUnknown, w.op(id).State)
		assert.False(t, w.order.MayPayAgain(w.op(id)))
	}
	w := newWorld(t)
	id := w.submit(payment(oneStep))
	w.attempt(id, refused)
	assert.Equal(t, events.StateRejected, w.op(id).State)
	assert.True(t, w.order.MayPayAgain(w.op(id)))
}

func TestRule07RetriesAreBounded(t *testing.T) {
	w := newWorld(t)
	id := w.unknown()
	assert.Equal(t, events.ReasonBudgetSpent, w.op(id).Reason)
	assert.Equal(t, aggregate.WorkNone, w.next(id).Kind)

	w = newWorld(t)
	id = w.submit(payment(oneStep))
	w.attempt(id, notSent, notSent, notSent)
	assert.Equal(t, events.StateRejected, w.op(id).State)

	w = newWorld(t)
	id = w.submit(payment(oneStep))
	w.attempt(id, ambiguous)
	w.refuses(aggregate.StartAttempt{Operation: id}, aggregate.CodeInvalidState)
	w.now = w.now.Add(61 * time.Minute)
	w.start(id)
	assert.Equal(t, 1, w.op(id).Attempts())
	assert.Equal(t, events.StateUnknown, w.op(id).State)
}

func TestRule08NoSendAfterTheKeyMayBeForgotten(t *testing.T) {
	for age, attempts := range map[time.Duration]int{22*time.Hour - time.Millisecond: 4, 22 * time.Hour: 3} {
		w := newWorld(t)
		id := w.unknown()
		w.do(aggregate.Resend{Operation: id, Reason: "ordered in time"})
		// A longer retention in the settings does not lengthen a key that has been sent.
		w.now, w.policy.KeyRetention = epoch.Add(age), 48*time.Hour
		w.start(id)
		assert.Equal(t, attempts, w.op(id).Attempts())
	}
	w := newWorld(t)
	id := w.unknown()
	w.now = epoch.Add(22 * time.Hour)
	w.refuses(aggregate.Resend{Operation: id, Reason: "too late"}, aggregate.CodeInvalidState)
}

func TestRule09UnknownEndsOnEvidenceOnly(t *testing.T) {
	w := newWorld(t)
	id := w.unknown()
	w.now = w.now.AddDate(1, 0, 0)
	w.do(aggregate.RecordQuery{Operation: id, Answer: events.StatusQueried{Result: events.QueryNotFound}})
	require.Equal(t, events.StateUnknown, w.op(id).State)
	w.refuses(aggregate.Submit{Intent: successor(id, oneStep)}, aggregate.CodeNotSupersedable)

	verdict := aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictNotCharged, Reason: "not in the portal"}}
	w.actor = "operator1"
	w.refuses(verdict, aggregate.CodeInvalidState)
	verdict.Override = true
	w.do(verdict)
	w.refuses(verdict, aggregate.CodeForbidden)
	require.Equal(t, events.StateUnknown, w.op(id).State)
	w.actor = "operator2"
	w.do(verdict)
	assert.Equal(t, events.StateFailed, w.op(id).State)

	w.hear(id, "late", ofPayment(id, "P", events.StatusAuthorized))
	assert.Equal(t, events.StateSucceeded, w.op(id).State)
	assert.Equal(t, []events.DiscrepancyKind{events.DiscrepancyContradiction}, w.discrepancies(id))
}

func TestResolvingACancelDoesNotBypassTheSecondApprover(t *testing.T) {
	w := newWorld(t)
	id := w.unknown()
	cancel := w.submit(change(events.KindCancel, "", 0))
	w.attempt(cancel, ambiguous, ambiguous, ambiguous)
	w.refuses(aggregate.Resolve{Operation: cancel, Resolution: events.Resolution{Verdict: events.VerdictCharged}, CoveredUntil: w.now.Add(time.Hour)}, aggregate.CodeInvalidState)
	assert.Equal(t, events.StateUnknown, w.op(id).State)
}

func TestRule10ASuccessorIsDeliberateAndLinked(t *testing.T) {
	w := newWorld(t)
	old := w.submit(payment(twoStep))
	w.attempt(old, answer(ofPayment(old, "P", events.StatusCreated)), answer(ofPayment(old, "P", events.StatusFailed)))

	w.do(aggregate.Submit{Intent: successor(old, twoStep)})
	require.Len(t, w.order.Operations, 1, "a declined payment can be confirmed again until it is closed")
	assert.Equal(t, events.StepClose, w.next(old).Call.Step)
	w.attempt(old, answer(ofPayment(old, "P", events.StatusCanceled)))

	id := w.submit(successor(old, twoStep))
	assert.Equal(t, id, w.op(old).SupersededBy)
	assert.Equal(t, events.StateFailed, w.op(old).State)
	assert.False(t, w.order.MayPayAgain(w.op(old)))
	w.refuses(aggregate.Submit{Intent: successor(old, oneStep)}, aggregate.CodeParametersChanged)
	w.refuses(aggregate.Submit{Intent: successor(id, twoStep)}, aggregate.CodeNotSupersedable)
}

func TestRule11AmountsAddUp(t *testing.T) {
	w := newWorld(t)
	id := w.paid(events.CaptureManual)
	w.refuses(aggregate.Submit{Intent: change(events.KindRefund, "early", 1)}, aggregate.CodeInvalidState)
	capture := w.submit(change(events.KindCapture, "first", 6000))
	w.refuses(aggregate.Submit{Intent: change(events.KindCapture, "second", 4001)}, aggregate.CodeAmountExceeded)
	w.attempt(capture, answer(ofChange(events.KindCapture, capture, "C", events.StatusSucceeded)))

	doubtful := w.submit(change(events.KindRefund, "a", 3000))
	w.attempt(doubtful, ambiguous, ambiguous, ambiguous)
	outside := ofChange(events.KindRefund, "", "X", events.StatusSucceeded)
	outside.Money = events.Money{Amount: 1000, Currency: "EUR"}
	w.hear(id, "outside", outside)
	assert.Equal(t, events.Totals{Authorized: 10000, Released: 4000, Captured: 6000, Refunded: 1000, Refunding: 3000}, w.op(id).Totals)
	w.refuses(aggregate.Submit{Intent: change(events.KindRefund, "b", 2001)}, aggregate.CodeAmountExceeded)

	w.hear(doubtful, "failed", ofChange(events.KindRefund, doubtful, "R", events.StatusFailed))
	w.submit(change(events.KindRefund, "b", 5000))
	assert.Equal(t, []events.DiscrepancyKind{events.DiscrepancyOutside}, w.discrepancies(id))
}

func TestRule13OneFulfilmentDecisionPerOrder(t *testing.T) {
	w := newWorld(t)
	old := w.submit(payment(oneStep))
	w.attempt(old, answer(ofPayment(old, "P", events.StatusFailed)))
	id := w.submit(successor(old, oneStep))
	w.attempt(id, answer(ofPayment(id, "Q", events.StatusAuthorized)))
	w.hear(old, "late", ofPayment(old, "P", events.StatusAuthorized))

	assert.Equal(t, 1, count[events.FulfilmentDecided](w))
	assert.Equal(t, id, w.order.Fulfilment.Operation)
	assert.Equal(t, events.NewFulfilmentID(namespace, "A-1"), w.order.Fulfilment.ID)
	assert.Equal(t, []events.DiscrepancyKind{events.DiscrepancyDuplicateCharge}, w.discrepancies(old))
}

func TestAnUnsentSuccessorIsHeldBackOnceItsPredecessorPays(t *testing.T) {
	w := newWorld(t)
	old := w.submit(payment(oneStep))
	w.attempt(old, answer(ofPayment(old, "P", events.StatusFailed)))
	id := w.submit(successor(old, oneStep))
	w.hear(old, "late", ofPayment(old, "P", events.StatusAuthorized))

	assert.Equal(t, events.StateCanceled, w.op(id).State)
	assert.Equal(t, aggregate.WorkNone, w.next(id).Kind)
	assert.False(t, w.order.MayPayAgain(w.op(id)))
	assert.Equal(t, old, w.order.Fulfilment.Operation)
}

func TestAShortPaymentIsNotFulfilledUntilItIsReviewed(t *testing.T) {
	w := newWorld(t)
	id := w.submit(payment(oneStep))
	short := ofPayment(id, "P", events.StatusAuthorized)
	short.Money = events.Money{Amount: 100, Currency: "EUR"}
	w.attempt(id, answer(short))
	require.Nil(t, w.order.Fulfilment)

	w.do(aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictReviewed, Reason: "agreed"}})
	assert.Equal(t, short.Money, w.order.Fulfilment.Money)
}

func TestRule14LookingNeverCharges(t *testing.T) {
	w := newWorld(t)
	id := w.submit(payment(twoStep))
	created := ofPayment(id, "P", events.StatusCreated)
	w.attempt(id, answer(created), ambiguous, ambiguous, ambiguous)
	w.do(aggregate.RecordQuery{Operation: id, Answer: events.StatusQueried{Result: events.QueryFound, Findings: []events.Finding{created}}})
	w.hear(id, "created", created)
	w.do(aggregate.MatchReport{Account: twoStep, Receipt: events.Receipt{ID: "line", Operation: id, Findings: []events.Finding{created}}})

	assert.Equal(t, 4, count[events.AttemptStarted](w))
	assert.Equal(t, aggregate.WorkQuery, w.next(id).Kind)
	assert.Zero(t, count[events.ReportMatched](w), "a line that tells nothing new is not recorded")
}

func TestRule15TheLogIsTheTruth(t *testing.T) {
	w := newWorld(t)
	id := w.paid(events.CaptureManual)
	before, records := w.order, len(w.log)
	capture := w.submit(change(events.KindCapture, "", 0))
	assert.Len(t, before.Operations, 1, "a decision leaves the order that it started from as it was")
	assert.Zero(t, before.Find(id).Totals.Capturing)

	decision := w.log[records:]
	require.Len(t, decision, 2)
	assert.Equal(t, []bool{true, false}, []bool{decision[0].Continued, decision[1].Continued})
	assert.Contains(t, decision[1].Events, events.OperationLinked{Operation: capture, Kind: events.KindCapture, Version: 1, State: events.StatePending})

	var replayed aggregate.Order
	for _, record := range w.log {
		replayed.Evolve(record)
	}
	assert.Equal(t, w.order.Operations, replayed.Operations)
}

func TestAPaymentClosedAsUnsentReopensIfTheProviderHasIt(t *testing.T) {
	w := newWorld(t)
	id := w.submit(payment(oneStep))
	w.submit(change(events.KindCancel, "", 0))
	require.True(t, w.order.MayPayAgain(w.op(id)))

	w.hear(id, "sent before a restore", ofPayment(id, "P", events.StatusProcessing))
	assert.Equal(t, events.StateProcessing, w.op(id).State)
	assert.False(t, w.order.MayPayAgain(w.op(id)))
}

func TestAFullHistoryTakesNewsButNoRedatedRepeat(t *testing.T) {
	w := newWorld(t)
	id := w.paid(events.CaptureAutomatic)
	captured := ofChange(events.KindCapture, id, "C", events.StatusSucceeded)
	w.hear(id, "first", captured)
	w.op(id).Version = 20_000

	captured.At = epoch.Add(time.Hour)
	w.hear(id, "redated", captured)
	assert.Equal(t, 1, count[events.WebhookReceived](w))
	w.hear(id, "chargeback", ofDispute("D", 10000, events.StatusLost))
	assert.Equal(t, events.StateReversed, w.op(id).State)
}
