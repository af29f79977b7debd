package client

import (
	"time"

	"github.com/opledger/opledger/events"
)

// Operation is one business operation, as the ledger's replies give it.
type Operation struct {
	ID        events.OperationID `json:"id"`
	OrderID   events.OrderID     `json:"order_id"`
	Type      events.Kind        `json:"type"`
	Reference string             `json:"reference"`
	Account   events.AccountName `json:"account"`
	Amount    events.Amount      `json:"amount"`
	Currency  events.Currency    `json:"currency"`
	Capture   events.CaptureMode `json:"capture,omitempty"`
	State     events.State       `json:"state"`
	Reason    events.Reason      `json:"reason"`

	IdempotencyKey events.Key `json:"idempotency_key"`
	// KeyExpiresAt is when the provider may forget the key. It is nil until the key is sent.
	KeyExpiresAt      *time.Time       `json:"key_expires_at"`
	Fingerprint       events.Hash      `json:"fingerprint"`
	ProviderReference events.Reference `json:"provider_reference"`
	// Attempts counts the sends of all the operation's calls.
	Attempts int `json:"attempts"`
	// Cause is why an open operation is held, or why its latest request failed, where that lay with the account or the network.
	Cause events.Cause `json:"cause,omitempty"`
	// InDoubt means that the log has lost records, and the operation may have been sent before that.
	InDoubt bool `json:"in_doubt,omitempty"`
	// Waiting means that the order's state does not allow the operation yet. It reserves nothing and is not sent.
	Waiting bool `json:"waiting,omitempty"`
	// Refusal says why an operation was rejected at the end of its wait.
	Refusal string `json:"refusal,omitempty"`
	// SendBy is an open payment's deadline, if its intent gave send_within.
	SendBy time.Time `json:"send_by,omitzero"`

	// OrderAmount is the total of the order of which a payment is a part.
	OrderAmount events.Amount `json:"order_amount,omitempty"`
	// SavedPaymentMethod is the provider's token for the card or mandate that a payment stored.
	SavedPaymentMethod string `json:"saved_payment_method,omitempty"`
	// HoldExpiresAt is when what a payment still holds is expected to lapse.
	HoldExpiresAt time.Time `json:"hold_expires_at,omitzero"`

	// Destination is the connected account that the operation concerns, and Transfer the one that a reversal takes back.
	Destination string             `json:"destination,omitempty"`
	Transfer    events.OperationID `json:"transfer,omitempty"`
	// MoneyOut is set on a transfer, a payout and a payment with a destination.
	events.MoneyOut
	// TransferReversal is set on a refund that reversed a transfer.
	TransferReversal *TransferReversal `json:"transfer_reversal,omitempty"`

	// PaymentID is the payment that a capture, cancel or refund acts on, or that a transfer is drawn on.
	PaymentID    events.OperationID `json:"payment_id,omitempty"`
	Supersedes   events.OperationID `json:"supersedes"`
	SupersededBy events.OperationID `json:"superseded_by"`

	// Adoption is set on a payment that was made without the ledger.
	Adoption *Adoption `json:"adoption,omitempty"`

	// Flow is "hosted" for a payment at the provider's checkout. Checkout is set once the provider has opened that.
	Flow     events.Flow `json:"flow,omitempty"`
	Checkout *Checkout   `json:"checkout,omitempty"`
	// NextAction is what the shopper's browser needs while the state is requires_action.
	NextAction      events.JSON `json:"next_action"`
	CustomerMessage string      `json:"customer_message"`
	MayPayAgain     bool        `json:"may_pay_again"`

	// NextStep is what happens next, for staff.
	NextStep      *NextStep     `json:"next_step,omitempty"`
	Discrepancies []Discrepancy `json:"discrepancies,omitempty"`
	// OverrideProposedBy is the first approver of an override that awaits its second.
	OverrideProposedBy events.Actor `json:"override_proposed_by,omitempty"`
	// Notice is a remark on this reply, for staff.
	Notice string `json:"notice,omitempty"`

	// Version counts the operation's events.
	Version   int       `json:"version"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Discrepancy is a fact at the provider that a person must look at.
type Discrepancy struct {
	Kind      events.DiscrepancyKind `json:"kind"`
	Reference events.Reference       `json:"reference,omitempty"`
	Detail    string                 `json:"detail"`
	RaisedAt  time.Time              `json:"raised_at"`
	Reviewed  bool                   `json:"reviewed"`
}

// Fulfilment is an order's one decision to deliver. Its ID never changes.
type Fulfilment struct {
	ID          events.FulfilmentID `json:"id"`
	OrderID     events.OrderID      `json:"order_id"`
	OperationID events.OperationID  `json:"operation_id"`
	Amount      events.Amount       `json:"amount"`
	Currency    events.Currency     `json:"currency"`
	DecidedAt   time.Time           `json:"decided_at"`
}

// History is one page of the events of an operation, or of a whole order.
type History struct {
	Events []Event `json:"events"`
	// State is the operation's state after the page's last event. An order's history has none.
	State events.State `json:"state,omitempty"`
	// Next, if not zero, is the `after` of the next page.
	Next int `json:"next,omitempty"`
	// AsOf is the moment at which the history stops, if one was asked for.
	AsOf time.Time `json:"as_of,omitzero"`
}

// Event is one step of a history.
type Event struct {
	// OperationID is absent from the events that belong to an order in parts itself.
	OperationID events.OperationID `json:"operation_id,omitempty"`
	// Version counts the events of that operation.
	Version int          `json:"version"`
	Type    events.Type  `json:"type"`
	Time    time.Time    `json:"time"`
	Actor   events.Actor `json:"actor"`
	Data    events.JSON  `json:"data"`
	// State is the operation's state after the event, and Summary tells the event in words.
	State   events.State `json:"state,omitempty"`
	Summary string       `json:"summary"`
}

// Outcome is a message on ledger.outcomes.<state>.<id>: one change of state.
type Outcome struct {
	ID                events.OperationID `json:"id"`
	OrderID           events.OrderID     `json:"order_id"`
	Type              events.Kind        `json:"type"`
	Reference         string             `json:"reference,omitempty"`
	Account           events.AccountName `json:"account"`
	Amount            events.Amount      `json:"amount"`
	Currency          events.Currency    `json:"currency"`
	State             events.State       `json:"state"`
	PreviousState     events.State       `json:"previous_state"`
	Reason            events.Reason      `json:"reason,omitempty"`
	ProviderReference events.Reference   `json:"provider_reference,omitempty"`
	CustomerMessage   string             `json:"customer_message"`
	MayPayAgain       bool               `json:"may_pay_again"`
	// SavedPaymentMethod is the token of what the payment stored, if that was known by then.
	SavedPaymentMethod string `json:"saved_payment_method,omitempty"`
	// Version rises with each of an operation's outcomes.
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
}

// Refusal is a message on ledger.outcomes.refused.<source>: the answer to a bad published intent.
type Refusal struct {
	Source string `json:"source"`
	// MessageID is the publisher's Nats-Msg-Id, and Sequence what its publish was acknowledged with.
	MessageID string         `json:"message_id,omitempty"`
	Sequence  uint64         `json:"sequence"`
	OrderID   events.OrderID `json:"order_id,omitempty"`
	Error     Error          `json:"error"`
	Time      time.Time      `json:"time"`
}
