package aggregate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

var outage = events.Trouble{Cause: events.CauseNoConnection}

// patientWorld has the default settings: no hard limits, and an hour's deadline.
func patientWorld(t *testing.T) *world {
	t.Parallel()
	w := newWorld(t)
	w.policy.MaxAttempts, w.policy.Budget, w.policy.QuickAttempts, w.policy.SendWithin = 0, 0, 2, time.Hour
	return w
}

func (w *world) deadline(id events.OperationID) time.Time {
	return w.op(id).Deadline(w.policyOf(w.op(id).Account))
}

func TestTheDefaultDeadlineCountsOutagesAndNotTheQueue(t *testing.T) {
	w := patientWorld(t)
	id := w.submit(payment(oneStep))
	w.now = w.now.Add(5 * time.Hour)
	assert.Zero(t, w.deadline(id))

	w.do(aggregate.Hold{Operation: id, Trouble: outage})
	assert.Equal(t, w.now.Add(time.Hour), w.deadline(id))
	cameUp := w.now.Add(40 * time.Minute)
	w.now = w.now.Add(3 * time.Hour)
	w.do(aggregate.Release{Operation: id, At: cameUp})
	assert.Zero(t, w.deadline(id), "it has been in a queue since")

	w.do(aggregate.Hold{Operation: id, Trouble: outage})
	require.Equal(t, w.now.Add(20*time.Minute), w.deadline(id))
	w.now = w.deadline(id).Add(-time.Millisecond)
	w.refuses(aggregate.Expire{Operation: id}, aggregate.CodeInvalidState)
	w.now = w.deadline(id)
	w.do(aggregate.Expire{Operation: id})
	assert.Equal(t, events.StateCanceled, w.op(id).State)
	assert.True(t, w.order.MayPayAgain(w.op(id)))
}

func TestProcessesThatDisagreeAboutAnAccountDoNotAnswerEachOtherForEver(t *testing.T) {
	w := patientWorld(t)
	id := w.submit(payment(oneStep))
	for range 3 {
		for _, upSince := range []time.Time{epoch.Add(time.Minute), epoch.Add(-time.Hour)} {
			w.do(aggregate.Hold{Operation: id, Trouble: outage})
			w.do(aggregate.Release{Operation: id, At: upSince})
		}
	}
	assert.Equal(t, []int{2, 1}, []int{count[events.SendingHeld](w), count[events.SendingReleased](w)})

	w.now = epoch.Add(10 * time.Minute)
	w.do(aggregate.Release{Operation: id, At: w.now})
	assert.False(t, w.op(id).Held, "the process that held it has seen the account come up")
}

func TestTimeInDoubtCountsWhateverTheAccountDoes(t *testing.T) {
	w := patientWorld(t)
	id := w.submit(payment(oneStep))
	w.attempt(id, ambiguous, notSent)
	assert.Equal(t, events.StateUnknown, w.op(id).State)
	assert.Equal(t, epoch.Add(time.Hour), w.deadline(id))
}

func TestACallThatIsAnsweredAtOnceUsesNoneOfTheDeadline(t *testing.T) {
	w := patientWorld(t)
	w.policy.SendWithin = time.Second
	id := w.submit(payment(twoStep))
	w.start(id)
	w.now = w.now.Add(5 * time.Second)
	w.do(aggregate.Classify{
		Operation: id, Call: events.CallID{Step: events.StepCreate}, Attempt: 1, Classification: answer(ofPayment(id, "P", events.StatusCreated)),
	})
	assert.Equal(t, aggregate.WorkPrepare, w.next(id).Kind)
	assert.Zero(t, w.deadline(id))
}

func TestAnAttemptThatWaitedPastTheDeadlineIsNotStarted(t *testing.T) {
	w := patientWorld(t)
	intent := payment(oneStep)
	intent.SendWithin = events.Duration(time.Minute)
	id := w.submit(intent)
	w.attempt(id, ambiguous)
	w.now = epoch.Add(time.Minute)
	w.do(aggregate.StartAttempt{Operation: id})
	assert.Equal(t, 1, w.op(id).Attempts())
	assert.Equal(t, events.ReasonDeadlinePassed, w.op(id).Reason)
	assert.Equal(t, aggregate.Work{Kind: aggregate.WorkClose, At: epoch.Add(330 * time.Second)}, w.next(id), "the attempt may still arrive until then")
}

func TestAPaymentOfFormat1GetsNoDeadline(t *testing.T) {
	w := patientWorld(t)
	id := w.submit(payment(oneStep))
	w.order = &aggregate.Order{}
	for _, record := range w.log {
		record.Revision = 1
		w.order.Evolve(record)
	}
	w.attempt(id, ambiguous, ambiguous)
	assert.Zero(t, w.deadline(id))
	assert.Equal(t, aggregate.WorkSend, w.next(id).Kind)
}

func TestSlowResendsAreBoundedByTheKeysLife(t *testing.T) {
	w := patientWorld(t)
	w.paid(events.CaptureAutomatic)
	id := w.submit(change(events.KindRefund, "r", 100))
	for w.next(id).Kind != aggregate.WorkNone {
		w.start(id)
		call := w.op(id).MainCall()
		w.do(aggregate.Classify{
			Operation: id, Call: call.CallID, Attempt: call.Attempts(), Classification: ambiguous, Backoff: max(15*time.Second, call.SlowWait(w.policy.Limits, w.now)),
		})
	}
	call := w.op(id).MainCall()
	assert.Equal(t, events.StateUnknown, w.op(id).State)
	assert.Equal(t, events.ReasonKeyExpired, call.Stopped)
	assert.WithinRange(t, call.LatestAt, epoch.Add(21*time.Hour+30*time.Minute), epoch.Add(22*time.Hour))
	assert.Less(t, call.Attempts(), 100)
}

func TestAProposedVerdictStopsTheSlowResends(t *testing.T) {
	w := patientWorld(t)
	id := w.submit(payment(oneStep))
	w.attempt(id, ambiguous, ambiguous)
	w.actor = "operator1"
	w.do(aggregate.Resolve{Operation: id, Resolution: events.Resolution{Verdict: events.VerdictNotCharged}, Override: true})
	assert.False(t, w.op(id).MainCall().Sendable())
}

func TestATechnicalCancelWaitsLongerAfterAnInternalError(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]events.Classification{
		"that is stored":          {Class: events.ClassAmbiguous, Rule: "test.stored_error", Advice: events.AdviceStop},
		"whose body is cut short": {Class: events.ClassAmbiguous, Rule: "test.unavailable", Advice: events.AdviceRetry, HTTPStatus: 500},
	} {
		t.Run(name, func(t *testing.T) {
			w := patientWorld(t)
			id := w.submit(payment(oneStep))
			w.attempt(id, failure)
			w.now = w.deadline(id)
			w.do(aggregate.Expire{Operation: id})
			assert.Equal(t, epoch.Add(time.Hour+330*time.Second), w.next(id).At)
		})
	}
}

func TestATechnicalCancelThatAnOutageKeptBackIsNotSent(t *testing.T) {
	w := patientWorld(t)
	id := w.submit(payment(oneStep))
	w.attempt(id, ambiguous)
	w.now = w.deadline(id)
	w.do(aggregate.Expire{Operation: id})
	w.do(aggregate.Close{Operation: id})
	w.now = epoch.Add(23 * time.Hour)
	w.start(id)
	assert.Equal(t, 1, w.op(id).Attempts())
	assert.Equal(t, aggregate.WorkNone, w.next(id).Kind)
	assert.Equal(t, events.StateUnknown, w.op(id).State)
}

func TestACancelThatFoundNothingDoesNotCountOnceThePaymentTurnsUp(t *testing.T) {
	w := patientWorld(t)
	id := w.submit(payment(oneStep))
	w.attempt(id, events.Classification{Class: events.ClassAmbiguous, Rule: "test.stored_error", Advice: events.AdviceStop})
	cancel := w.submit(change(events.KindCancel, "", 0))
	w.attempt(cancel, answer(events.Finding{Kind: events.KindCancel, Status: events.StatusProcessing, Operation: cancel, Reference: "C1"}))
	w.hear(cancel, "found nothing", events.Finding{Kind: events.KindCancel, Status: events.StatusSucceeded, Reference: "C1"})
	require.Equal(t, events.StateUnknown, w.op(id).State)

	// The payment has run since, and is captured, so a second cancel fails and names it.
	w.hear(id, "too late", events.Finding{Kind: events.KindCancel, Status: events.StatusFailed, Reference: "C2", Payment: "P"})
	assert.Equal(t, events.StateUnknown, w.op(id).State)
	w.refuses(aggregate.Submit{Intent: successor(id, oneStep)}, aggregate.CodeNotSupersedable)
}

func TestACancelThatFoundNothingDoesNotEndAPaymentThatIsUnderWay(t *testing.T) {
	t.Parallel()
	for status, want := range map[events.Status]events.State{
		events.StatusProcessing: events.StateProcessing, events.StatusRequiresAction: events.StateRequiresAction,
	} {
		w := newWorld(t)
		id := w.submit(payment(oneStep))
		w.attempt(id, answer(ofPayment(id, "P", status)))
		w.hear(id, "found nothing", events.Finding{Kind: events.KindCancel, Status: events.StatusSucceeded, Reference: "C1"})
		assert.Equal(t, want, w.op(id).State)
		w.refuses(aggregate.Submit{Intent: successor(id, oneStep)}, aggregate.CodeNotSupersedable)
	}
}
