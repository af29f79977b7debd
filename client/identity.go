package client

import (
	"context"

	"github.com/opledger/opledger/events"
)

// Ledger says which ledger answers on a connection.
type Ledger struct {
	Namespace events.Namespace `json:"namespace"`
	// StoreID is absent for a store that the first release created.
	StoreID events.StoreID `json:"store_id,omitempty"`
	// Accounts says of each account whether it is live or test.
	Accounts map[events.AccountName]events.Mode `json:"accounts"`
}

// Identity returns that of the ledger's store.
func (l Ledger) Identity() events.Identity {
	return events.Identity{Namespace: l.Namespace, Store: l.StoreID}
}

// Ledger asks which ledger this is. A service can check that at its start, before it moves money.
func (c *Client) Ledger(ctx context.Context) (Ledger, error) {
	var reply struct {
		Ledger Ledger `json:"ledger"`
	}
	err := c.Call(ctx, "whoami", struct{}{}, &reply)
	return reply.Ledger, err
}

// Pinning is what an account's name stands for.
type Pinning struct {
	Account events.AccountName `json:"account"`
	// Pin is the pin in force.
	Pin events.Pin `json:"pin"`
	// Proposed is a pin that waits for a second operator.
	Proposed *events.Pin `json:"proposed,omitempty"`
}
