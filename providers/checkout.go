package providers

import (
	"context"

	"github.com/opledger/opledger/events"
)

// CheckoutReader is a Provider that can be asked for a checkout's link again, so that the log need not have it.
type CheckoutReader interface {
	// CheckoutAction fetches what the shopper's browser needs for a hosted payment. It is empty once the checkout is not open.
	CheckoutAction(ctx context.Context, transport Transport, payment Payment) (events.JSON, error)
}
