package client

import (
	"time"

	"github.com/opledger/opledger/events"
)

// Checkout is the provider's page or form for a hosted payment. Its link is in the operation's NextAction.
type Checkout struct {
	// ID is the provider's id for the session.
	ID events.Reference `json:"id"`
	// ExpiresAt is when the provider stops taking tries, if nothing ends the checkout sooner.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}
