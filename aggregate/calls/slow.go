package calls

import (
	"time"

	"github.com/opledger/opledger/events"
)

const (
	// A slow resend waits a share of its call's age, so that a short outage is
	// noticed to have ended soon, and one of a week costs a few hundred attempts.
	slowShare   = 8
	slowWaitMax = 30 * time.Minute
	// attemptsMax bounds a call's history under any settings.
	attemptsMax = 1000
	// lingerTimeouts is for how many timeouts an attempt that was given up may still be on its way.
	lingerTimeouts = 10
	// rollForward is for how long a provider that failed in the middle of a request may still complete it.
	rollForward = time.Hour
	// statusInternalError tells of such a failure even if the reply's body was lost.
	statusInternalError = 500
)

// SlowWait returns the least wait after the latest attempt, before jitter. It is zero among the quick attempts.
func (c *Call) SlowWait(limits Limits, now time.Time) time.Duration {
	if !c.quickSpent(limits) {
		return 0
	}
	return min(max(now.Sub(c.FirstAt), 0)/slowShare, slowWaitMax)
}

func (c *Call) quickSpent(limits Limits) bool {
	return limits.MaxAttempts == 0 && len(c.attempts) >= limits.QuickAttempts
}

// Slow returns the event that gives up hope of a quick answer, or nil if the
// call is not in doubt or has had it.
func (c *Call) Slow(reason events.Reason) events.Event {
	if c.slowed != "" || c.Stopped != "" || c.Answered || !c.InDoubt() {
		return nil
	}
	return events.SendingSlowed{CallID: c.CallID, Reason: reason}
}

// Resting reports whether the call is in doubt, and waits for its next slow resend.
func (c *Call) Resting() bool { return c.Sendable() && c.slowed != "" && !c.resend }

// Active reports whether an attempt is in flight, or follows shortly.
func (c *Call) Active() bool { return c.InFlight() || (c.Sendable() && !c.Resting()) }

// QuietAt returns the time after which no attempt so far can still reach the provider, or take effect there.
func (c *Call) QuietAt() time.Time {
	quiet := c.Deadline.Add(lingerTimeouts * c.Deadline.Sub(c.LatestAt))
	if c.halfDone {
		return quiet.Add(rollForward)
	}
	return quiet
}
