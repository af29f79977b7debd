package providers

import (
	"errors"

	"github.com/opledger/opledger/events"
)

// Why a webhook changes nothing.
var (
	// ErrBadSignature marks a delivery that no configured secret signed.
	ErrBadSignature = errors.New("webhook signature does not verify")
	// ErrNotOurs marks a signed event of another merchant or mode.
	ErrNotOurs = errors.New("webhook is for another merchant or mode")
)

// ForeignError is ErrNotOurs with the events that it is about. What they say
// must not be believed, but one that names an operation is recorded on it.
type ForeignError struct{ Webhooks []events.ForeignWebhook }

func (e *ForeignError) Error() string { return ErrNotOurs.Error() }

// Unwrap returns ErrNotOurs.
func (e *ForeignError) Unwrap() error { return ErrNotOurs }
