package calls

import (
	"cmp"
	"time"

	"github.com/opledger/opledger/events"
)

// Limits bound the sending of an account's calls.
type Limits struct {
	// Scope names the place where the account's keys are remembered. It is
	// empty for an account that is not configured.
	Scope        string
	KeyRetention time.Duration
	// QuickAttempts is how many attempts a call gets before slow resends take over.
	QuickAttempts int
	// MaxAttempts and Budget, unless zero, end the sending of one call before its
	// key does. With MaxAttempts, every attempt is a quick one.
	MaxAttempts int
	Budget      time.Duration
	// Timeout bounds one attempt.
	Timeout time.Duration
}

// sendingPeriod leaves a twelfth of the key's life as a margin for clock skew
// and for a request that is slow to arrive.
func (l Limits) sendingPeriod() time.Duration { return l.KeyRetention - l.KeyRetention/12 }

// SendBefore returns when sending must stop (rule 8). Shortening an account's
// retention shortens it; lengthening does not extend it.
func (c *Call) SendBefore(limits Limits) time.Time {
	if current := c.FirstAt.Add(limits.sendingPeriod()); current.Before(c.sendBefore) {
		return current
	}
	return c.sendBefore
}

// UnsafeBecause says why the key must not be sent at a time, or is empty.
func (c *Call) UnsafeBecause(limits Limits, at time.Time) events.Reason {
	switch {
	case c.Scope != limits.Scope:
		return events.ReasonAccountChanged
	case len(c.attempts) > 0 && !at.Before(c.SendBefore(limits)):
		return events.ReasonKeyExpired
	default:
		return ""
	}
}

// stopBecause says why no attempt may start at a time, or is empty.
func (c *Call) stopBecause(limits Limits, at time.Time) events.Reason {
	if reason := c.UnsafeBecause(limits, at); reason != "" || c.resend || len(c.attempts) == 0 {
		return reason
	}
	if len(c.attempts) >= cmp.Or(limits.MaxAttempts, attemptsMax) || (limits.Budget > 0 && at.After(c.FirstAt.Add(limits.Budget))) {
		return events.ReasonBudgetSpent
	}
	return ""
}
