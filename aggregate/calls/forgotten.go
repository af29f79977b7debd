package calls

import (
	"time"

	"github.com/opledger/opledger/events"
)

// KeySafeUntil returns when sending must stop under a key that may have been first sent at a time.
func (l Limits) KeySafeUntil(firstSend time.Time) time.Time { return firstSend.Add(l.sendingPeriod()) }

// StartInDoubt is Start for a first attempt whose key a lost attempt may have used
// since a time (rule 16). The key's life counts from then, and if that is over it must wait.
func (c *Call) StartInDoubt(limits Limits, now, since time.Time) events.Event {
	event := c.Start(limits, now)
	started, starts := event.(events.AttemptStarted)
	switch {
	case !starts, now.Before(since):
		return event
	case !now.Before(limits.KeySafeUntil(since)):
		return events.KeyDoubted{}
	}
	started.KeyExpiresAt, started.SendBefore = since.Add(limits.KeyRetention), limits.KeySafeUntil(since)
	return started
}
