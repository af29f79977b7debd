package calls

import (
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// Start returns the event of the call's next attempt (rule 4), or the one that
// stops the call if its budget is spent or its key is no longer safe (rules 7 and 8).
func (c *Call) Start(limits Limits, now time.Time) events.Event {
	if reason := c.stopBecause(limits, now); reason != "" {
		return events.SendingStopped{CallID: c.CallID, Reason: reason}
	}
	started := events.AttemptStarted{CallID: c.CallID, Attempt: c.Attempts() + 1, Deadline: now.Add(limits.Timeout)}
	if started.Attempt == 1 {
		started.KeyExpiresAt, started.SendBefore = now.Add(limits.KeyRetention), now.Add(limits.sendingPeriod())
	}
	return started
}

// Classify returns the events of a started attempt's result: the result itself,
// and either a retry no earlier than retryAt or the end of the call. It returns
// none if the attempt already has a real result.
func (c *Call) Classify(number int, result events.Classification, limits Limits, retryAt time.Time) []events.Event {
	if known := c.attempts[number-1]; known.class != "" && (!known.lost || result.Rule == events.RuleResultLost) {
		return nil
	}
	classified := events.AttemptClassified{CallID: c.CallID, Attempt: number, Classification: result}
	if result.Class.Answered() || c.Answered || c.Stopped != "" || number < c.Attempts() {
		return []events.Event{classified}
	}
	if reason := c.stopAfter(result, limits, retryAt); reason != "" {
		return []events.Event{classified, events.SendingStopped{CallID: c.CallID, Reason: reason}}
	}
	classified.RetryAt = retryAt
	if c.slowed == "" && c.quickSpent(limits) && (result.Class == events.ClassAmbiguous || c.doubtBeforeLatest()) {
		return []events.Event{classified, events.SendingSlowed{CallID: c.CallID, Reason: events.ReasonBudgetSpent}}
	}
	return []events.Event{classified}
}

// stopAfter says why no attempt follows the latest one, which has no answer, or is empty.
func (c *Call) stopAfter(result events.Classification, limits Limits, retryAt time.Time) events.Reason {
	// A refusal that has a cause, such as a wrong API key, is of the account and not of this request.
	refused := result.Class == events.ClassRejected && result.Advice != events.AdviceRetry && result.Cause == ""
	switch {
	case refused && !c.doubtBeforeLatest():
		return events.ReasonRefused
	case result.Class == events.ClassAmbiguous && result.Advice == events.AdviceStop:
		return events.ReasonStoredError
	default:
		// A refusal after doubt is retried: only a replayed answer can lift the doubt.
		return c.stopBecause(limits, retryAt)
	}
}

func (c *Call) doubtBeforeLatest() bool {
	return slices.ContainsFunc(c.attempts[:len(c.attempts)-1], attempt.inDoubt)
}
