package client

import (
	"context"
	"time"

	"github.com/opledger/opledger/events"
)

// ExistingPayment names a payment that was made without the ledger.
type ExistingPayment struct {
	OrderID           events.OrderID     `json:"order_id"`
	Account           events.AccountName `json:"account"`
	ProviderReference events.Reference   `json:"provider_reference"`
	// Amount is what was authorized. With Currency it is required where the provider cannot be asked, and otherwise checked if given.
	Amount   events.Amount   `json:"amount,omitempty"`
	Currency events.Currency `json:"currency,omitempty"`
	// Uncaptured is the part of the amount that has not been captured. It is stated where the provider cannot be asked.
	Uncaptured events.Amount `json:"uncaptured,omitempty"`
	// Refunded is what has been refunded so far. It is stated where the provider cannot be asked.
	Refunded events.Amount `json:"refunded,omitempty"`
	// PaidAt is when the payment was made. It may be stated where the provider cannot be asked.
	PaidAt time.Time `json:"paid_at,omitzero"`
	// Reference and OrderAmount make it one part of an order that is paid in parts.
	Reference   string        `json:"reference,omitempty"`
	OrderAmount events.Amount `json:"order_amount,omitempty"`
	// DryRun makes every check and records nothing.
	DryRun bool `json:"dry_run,omitempty"`
}

// Adopted is the reply of the verb adopt.
type Adopted struct {
	Operation
	// Totals are the order's.
	Totals Totals `json:"totals"`
	// Repeat means that the order had adopted the payment already.
	Repeat bool `json:"repeat"`
}

// Adoption says how a payment that the ledger did not make is known.
type Adoption struct {
	// PaidAt is when it was made, if that is known.
	PaidAt time.Time `json:"paid_at,omitzero"`
	// Confirmed is false while its figures are only somebody's statement.
	Confirmed bool `json:"confirmed"`
}

// adoptWait allows for a provider that is read at its own rate.
const adoptWait = time.Minute

// Adopt makes an existing payment an order's own. Repeating it is always safe.
func (c *Client) Adopt(ctx context.Context, payment ExistingPayment) (reply Adopted, err error) {
	err = c.call(ctx, "adopt", adoptWait, payment, &reply)
	return reply, err
}

// WithdrawAdoption takes back a stated adoption that the provider has not confirmed. Repeating it is always safe.
func (c *Client) WithdrawAdoption(ctx context.Context, id events.OperationID, reason string) (Operation, error) {
	return c.operation(ctx, "withdraw_adoption", 0, byID{ID: id, Reason: reason})
}
