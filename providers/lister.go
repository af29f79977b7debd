package providers

import (
	"context"
	"time"

	"github.com/opledger/opledger/events"
)

// Lister is a Provider that can be asked for everything that it did for us, which is how the
// ledger recovers from a loss by itself. Without it, recovery waits for the provider's reports.
type Lister interface {
	// ListSince visits the present state of each payment, refund, transfer, reversal and payout
	// created since a time, or ever if that is zero. It moves no money, and returns nil only if it left none out.
	ListSince(ctx context.Context, transport Transport, since time.Time, visit func(events.Receipt) error) error
}
