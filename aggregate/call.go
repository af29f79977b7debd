package aggregate

import (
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

	attempts   []attempt
	sendBefore time.Time
	retryAt    time.Time
	// endedAt is when the call was last classified or stopped.
	endedAt   time.Time
	answered  bool
	reference events.Reference
	// refusal is the provider's code on the latest attempt that it refused.
	refusal events.Reason
	stopped events.Reason
	// resend grants a stopped call one more attempt.
	resend bool
}

type attempt struct {
	// class is empty while the attempt is under way.
	class events.Class
	// lost means that class is only presumed, so the real result may replace it.
	lost bool
}

func (c *Call) start(event events.AttemptStarted, at time.Time) {
	if len(c.attempts) == 0 {
		c.FirstAt, c.KeyExpiresAt, c.sendBefore = at, event.KeyExpiresAt, event.SendBefore
	}
	c.attempts = append(c.attempts, attempt{})
	c.LatestAt, c.Deadline, c.resend = at, event.Deadline, false
}

func (c *Call) classify(event events.AttemptClassified, at time.Time) {
	if event.Attempt < 1 || event.Attempt > len(c.attempts) {
		return
	}
	c.attempts[event.Attempt-1] = attempt{class: event.Class, lost: event.Rule == events.RuleResultLost}
	c.endedAt = at
	if !event.RetryAt.IsZero() {
		c.retryAt = event.RetryAt
	}
	if event.Class == events.ClassRejected {
		c.refusal = event.Reason
	}
	if !event.Class.Answered() {
		return
	}
	c.answered = true
	for _, f := range event.Findings {
		if f.Kind == events.KindPayment && c.reference == "" {
			c.reference = f.Reference
		}
	}
}

// Attempts counts the call's attempts.
func (c *Call) Attempts() int { return len(c.attempts) }

// SendBefore returns when sending must stop (rule 8). Shortening an account's
// retention shortens it; lengthening does not extend it.
func (c *Call) SendBefore(policy Policy) time.Time {
	if current := c.FirstAt.Add(policy.sendingPeriod()); current.Before(c.sendBefore) {
		return current
	}
	return c.sendBefore
}

func (c *Call) inFlight() bool {
	return len(c.attempts) > 0 && c.attempts[len(c.attempts)-1].class == ""
}

// inDoubt reports whether any attempt may have taken effect. Later refusals do
// not lift the doubt (rule 6).
func (c *Call) inDoubt() bool {
	return slices.ContainsFunc(c.attempts, func(a attempt) bool {
		return a.class == "" || a.class == events.ClassAmbiguous
	})
}

// sendable reports whether the call is waiting for its next attempt.
func (c *Call) sendable() bool {
	return !c.answered && !c.inFlight() && (c.stopped == "" || c.resend)
}

// unsafeBecause says why the key must not be sent at a time, or is empty.
func (c *Call) unsafeBecause(policy Policy, at time.Time) events.Reason {
	switch {
	case c.Scope != policy.Scope:
		return events.ReasonAccountChanged
	case len(c.attempts) > 0 && !at.Before(c.SendBefore(policy)):
		return events.ReasonKeyExpired
	default:
		return ""
	}
}

// stopBecause says why no attempt may start at a time, or is empty.
func (c *Call) stopBecause(policy Policy, at time.Time) events.Reason {
	if reason := c.unsafeBecause(policy, at); reason != "" || c.resend || len(c.attempts) == 0 {
		return reason
	}
	if len(c.attempts) >= policy.MaxAttempts || at.After(c.FirstAt.Add(policy.Budget)) {
		return events.ReasonBudgetSpent
	}
	return ""
}
