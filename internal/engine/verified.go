package engine

import (
	"context"
	"sync/atomic"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// whenVerified makes an account unreachable until its key is known to be the pinned account's.
// Under another account's key a resend would charge again, and an empty search would prove nothing.
type whenVerified struct {
	wire     providers.Transport
	verified *atomic.Bool
}

func (t whenVerified) Send(ctx context.Context, request providers.Outgoing) providers.Reply {
	if t.verified != nil && !t.verified.Load() {
		return providers.Reply{Failure: providers.FailureNotSent, Unconnected: events.Trouble{
			Cause: events.CauseNoConnection, Detail: "the key is not yet known to be this account's; /readyz says why",
		}}
	}
	return t.wire.Send(ctx, request)
}
