// Package calls is the machine of calls, attempts and keys (rules 3 to 8). It
// knows nothing of orders or money, so every type of operation shares it.
//
// A call is one frozen request under one idempotency key. An attempt is one
// send of it. Like package aggregate, this one does no I/O and reads no clock.
package calls

import (
	"cmp"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// Call is one frozen request under one key, with its attempts.
type Call struct {
	events.RequestFrozen
	// FirstAt and LatestAt are when those attempts started.
	FirstAt, LatestAt time.Time
	// Deadline is when the latest attempt is given up.
	Deadline     time.Time
	KeyExpiresAt time.Time
	// RetryAt is the earliest time of the next attempt.
	RetryAt time.Time
	// EndedAt is when the call was last classified or stopped.
	EndedAt time.Time
	// Answered means that the provider gave its answer, which a resend would only repeat.
	Answered bool
	// Stopped is why the attempts ended without an answer, or empty.
	Stopped events.Reason

	attempts   []attempt
	sendBefore time.Time
	// refusal is the provider's code on the latest attempt that it refused.
	refusal events.Reason
	// halfDone means that the provider itself reported a failure that leaves the outcome open.
	halfDone bool
	// slowed is why the call, while in doubt, came to expect no quick answer.
	slowed events.Reason
	// resend grants a stopped call one more attempt, and brings a slow one's forward.
	resend bool
}

type attempt struct {
	// class is empty while the attempt is under way.
	class events.Class
	// lost means that class is only presumed, so the real result may replace it.
	lost bool
}

func (a attempt) inDoubt() bool { return a.class == "" || a.class == events.ClassAmbiguous }

func (c *Call) started(event events.AttemptStarted, at time.Time) {
	if len(c.attempts) == 0 {
		c.FirstAt, c.KeyExpiresAt, c.sendBefore = at, event.KeyExpiresAt, event.SendBefore
	}
	c.attempts = append(c.attempts, attempt{})
	c.LatestAt, c.Deadline, c.resend = at, event.Deadline, false
}

func (c *Call) classified(event events.AttemptClassified, at time.Time) {
	if !c.HasAttempt(event.Attempt) {
		return
	}
	c.attempts[event.Attempt-1] = attempt{class: event.Class, lost: event.Rule == events.RuleResultLost}
	c.EndedAt, c.Answered = at, c.Answered || event.Class.Answered()
	if !event.RetryAt.IsZero() {
		c.RetryAt = event.RetryAt
	}
	c.halfDone = c.halfDone || (event.Class == events.ClassAmbiguous && (event.Advice == events.AdviceStop || event.HTTPStatus == statusInternalError))
	if event.Class == events.ClassRejected {
		c.refusal = event.Reason
	}
}

// Attempts counts the call's attempts.
func (c *Call) Attempts() int { return len(c.attempts) }

// HasAttempt reports whether the attempt of a number, counted from one, was started.
func (c *Call) HasAttempt(number int) bool { return number >= 1 && number <= len(c.attempts) }

// InFlight reports whether the latest attempt has no result yet.
func (c *Call) InFlight() bool {
	return len(c.attempts) > 0 && c.attempts[len(c.attempts)-1].class == ""
}

// InDoubt reports whether any attempt may have taken effect. Later refusals do
// not lift the doubt (rule 6).
func (c *Call) InDoubt() bool { return slices.ContainsFunc(c.attempts, attempt.inDoubt) }

// MayHaveRun reports whether the provider has performed the call, or may have.
func (c *Call) MayHaveRun() bool { return c.Answered || c.InDoubt() }

// Sendable reports whether the call is waiting for its next attempt.
func (c *Call) Sendable() bool {
	return !c.Answered && !c.InFlight() && (c.Stopped == "" || c.resend)
}

// Standing is where the call leaves an operation of whose effect nothing else
// is known: unknown if any attempt may have had one, never failed (rule 7).
func (c *Call) Standing() (events.State, events.Reason) {
	switch {
	case c.Answered:
		return events.StateUnknown, events.ReasonUnexpectedReply
	case c.Stopped == "" && c.slowed != "" && c.InDoubt():
		return events.StateUnknown, c.slowed
	case c.Stopped == "":
		return events.StatePending, ""
	case c.InDoubt():
		return events.StateUnknown, c.Stopped
	case c.Stopped == events.ReasonRefused:
		return events.StateRejected, cmp.Or(c.refusal, c.Stopped)
	default:
		return events.StateRejected, c.Stopped
	}
}
