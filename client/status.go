package client

import (
	"context"
	"time"

	"github.com/opledger/opledger/events"
)

// ListRequest picks a page of the open operations. Every field is optional.
type ListRequest struct {
	Account events.AccountName `json:"account,omitempty"`
	// State is one of the open states, or authorized for the holds. Without it, every open operation matches.
	State events.State `json:"state,omitempty" enum:"pending,requires_action,processing,unknown,authorized"`
	// After is the next of the page before.
	After events.OperationID `json:"after,omitempty"`
	// Limit is 100 unless it is given.
	Limit int `json:"limit,omitempty" min:"1" max:"1000"`
}

// Page is some of the open operations, in the order of their ids.
type Page struct {
	Operations []Operation `json:"operations"`
	// Total counts the operations that match, on all pages.
	Total int `json:"total"`
	// Next, if not empty, is the after of the next page. A page can be short, or empty, and still have one.
	Next events.OperationID `json:"next,omitempty"`
}

// List returns a page of the open operations.
func (c *Client) List(ctx context.Context, request ListRequest) (Page, error) {
	var page Page
	err := c.Call(ctx, "list", request, &page)
	return page, err
}

// AccountState says whether an account's calls are being sent.
type AccountState string

// The states of an account.
const (
	AccountUp     AccountState = "up"
	AccountDown   AccountState = "down"
	AccountPaused AccountState = "paused"
	// AccountUnconfigured has open operations, but is not in the settings.
	AccountUnconfigured AccountState = "unconfigured"
)

// Status is how the accounts fare, as the ledger that answered sees them.
type Status struct {
	Accounts []AccountStatus `json:"accounts"`
	// Stopped, if set, says why the ledger can record nothing, whatever the state of its accounts.
	Stopped string `json:"stopped,omitempty"`
	// Log is left out while the ledger is stopped.
	Log LogStatus `json:"log,omitzero"`
}

// AccountStatus is how one account fares.
type AccountStatus struct {
	Account events.AccountName `json:"account"`
	// State is up, down, paused or unconfigured. A paused account that is also down has a cause.
	State AccountState `json:"state"`
	// Cause is why the account is down, and Why says that in words.
	Cause     events.Cause `json:"cause,omitempty"`
	Why       string       `json:"why,omitempty"`
	DownSince time.Time    `json:"down_since,omitzero"`
	// Backlog counts the work that is due and has not started.
	Backlog int `json:"backlog"`
	// Pending and Unknown count the account's operations in those states.
	Pending int `json:"pending"`
	Unknown int `json:"unknown"`
}

// Status returns how the accounts fare.
func (c *Client) Status(ctx context.Context) (Status, error) {
	var status Status
	err := c.Call(ctx, "status", struct{}{}, &status)
	return status, err
}
