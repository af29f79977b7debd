package client

import (
	"context"
	"time"

	"github.com/opledger/opledger/events"
)

// Recovery is where the accounts stand since the log lost records.
type Recovery struct {
	// Accounts lists those that have ever had a loss.
	Accounts []AccountRecovery `json:"accounts"`
	// SetAside counts the orders with an intent that came back before its payment or predecessor, and still waits for that.
	SetAside int `json:"set_aside"`
	// QuarantinedRecords counts the damage that is not mended. Quarantined lists the first 100 histories that are known to have some.
	QuarantinedRecords int               `json:"quarantined_records"`
	Quarantined        []events.EntityID `json:"quarantined,omitempty"`
	// MendedRecords counts the damaged records that were reinstated or written off.
	MendedRecords int `json:"mended_records"`
}

// AccountRecovery is an account's latest loss, and what remains of it.
type AccountRecovery struct {
	Account events.AccountName `json:"account"`
	Cause   events.LossCause   `json:"cause"`
	Detail  string             `json:"detail,omitempty"`
	// From and To bound the window that the log may have forgotten. From is absent if it is not known.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to"`
	// EndedAt is absent while the recovery is under way.
	EndedAt time.Time `json:"ended_at,omitzero"`
	// ProposedBy and ApprovedBy are the two people of an override.
	ProposedBy events.Actor `json:"proposed_by,omitempty"`
	ApprovedBy events.Actor `json:"approved_by,omitempty"`
	Paused     bool         `json:"paused"`
	// KeysSafeUntil is how long a resumed account sends during its recovery. After that, operations wait for its end.
	KeysSafeUntil time.Time `json:"keys_safe_until,omitzero"`
	// InDoubt counts the operations that may have been sent before the loss, with no evidence yet.
	InDoubt int `json:"in_doubt"`
	// ForgottenCount counts the operations that the provider has and the log lacks. Forgotten lists the first 100.
	ForgottenCount int         `json:"forgotten_count"`
	Forgotten      []Forgotten `json:"forgotten,omitempty"`
	// NextSteps says, in order, what the ledger is doing and what is left for a person.
	NextSteps []string `json:"next_steps"`
}

// Forgotten is an operation that a provider has, and whose intent has not been submitted again.
type Forgotten struct {
	ID events.OperationID `json:"id"`
	// Findings are what the provider says of it.
	Findings []events.Finding `json:"findings"`
}

// Salvaged is the answer to a salvage.
type Salvaged struct {
	OrderID events.OrderID `json:"order_id"`
	// Salvaged is false while a second operator is awaited. ProposedBy is then the first.
	Salvaged   bool         `json:"salvaged"`
	ProposedBy events.Actor `json:"proposed_by,omitempty"`
}

// Salvage proposes to bring a quarantined order back, or approves another operator's proposal. intents are
// those whose own request is damaged. The ledger reads its whole log for this, so give ctx a deadline to match.
func (c *Client) Salvage(ctx context.Context, order events.OrderID, reason, evidence string, intents ...events.JSON) (reply Salvaged, err error) {
	err = c.Call(ctx, "salvage", struct {
		OrderID  events.OrderID `json:"order_id"`
		Reason   string         `json:"reason"`
		Evidence string         `json:"evidence"`
		Intents  []events.JSON  `json:"intents,omitempty"`
	}{order, reason, evidence, intents}, &reply)
	return reply, err
}

// Recovery returns where each account stands since the log lost records.
func (c *Client) Recovery(ctx context.Context) (reply Recovery, err error) {
	err = c.Call(ctx, "recovery", struct{}{}, &reply)
	return reply, err
}

// EndRecovery proposes to end an account's recovery without evidence, or approves another operator's proposal.
func (c *Client) EndRecovery(ctx context.Context, account events.AccountName, reason string) (reply Recovery, err error) {
	err = c.Call(ctx, "end_recovery", map[string]string{"account": string(account), "reason": reason}, &reply)
	return reply, err
}
