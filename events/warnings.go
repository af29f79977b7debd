package events

import "time"

// How long before a Watch's deadline an operation needs a person's attention.
const (
	// KeyWarning precedes SendBefore.
	KeyWarning = 4 * time.Hour
	// HoldWarning precedes HoldExpiresAt.
	HoldWarning = 24 * time.Hour
)
