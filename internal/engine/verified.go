package engine

import (
	"context"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// whenVerified makes an account unreachable until its key is known to be the pinned account's.
// Under another account's key a resend would charge again, and an empty search would prove nothing.
type whenVerified struct {
	wire       providers.Transport
	unverified func() events.Trouble
}

func (t whenVerified) Send(ctx context.Context, request providers.Outgoing) providers.Reply {
	if t.unverified != nil {
		if why := t.unverified(); why.Cause != "" {
			return providers.Reply{Failure: providers.FailureNotSent, Unconnected: why}
		}
	}
	return t.wire.Send(ctx, request)
}
