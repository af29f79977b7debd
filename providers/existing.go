package providers

import (
	"time"

	"github.com/opledger/opledger/events"
)

// Existing is a payment that was made without the ledger.
type Existing struct {
	// Reference is the id under which the provider will tell of it, which may not be the one that was asked for.
	Reference events.Reference
	// Findings are its state, refunds and disputes. They are empty, as is the rest, if the provider cannot be asked.
	Findings []events.Finding
	// Money is what was authorised.
	events.Money
	Captured events.Amount
	Capture  events.CaptureMode
	Customer string
	PaidAt   time.Time
	// Operation is set if the payment carries the id of some ledger's operation.
	Operation events.OperationID
}
