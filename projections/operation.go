package projections

import (
	"fmt"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// Operation is a row of the operations table. docs/views.md explains the columns.
type Operation struct {
	// Sequence is the position of the operation's first record.
	Sequence    streams.Sequence
	ID          events.OperationID
	Key         events.Key `db:"idempotency_key"`
	Fingerprint events.Hash
	CreatedAt   time.Time      `db:"created_at"`
	OrderID     events.OrderID `db:"order_id"`
	Type        events.Kind
	Reference   string
	Account     events.AccountName
	events.Money
	Customer    string
	Destination string
	// OrderAmount is set on the payments of an order that is paid in parts.
	OrderAmount  events.Amount `db:"order_amount"`
	Capture      events.CaptureMode
	Payment      events.OperationID `db:"payment_id"`
	Generation   int
	Supersedes   events.OperationID
	SupersededBy events.OperationID `db:"superseded_by"`

	State             events.State
	Reason            events.Reason
	MayPayAgain       bool             `db:"may_pay_again"`
	ProviderReference events.Reference `db:"provider_reference"`
	Attempts          int
	LastClass         events.Class `db:"last_class"`
	LastRule          events.Rule  `db:"last_rule"`
	events.Totals

	// Verdict is a person's, given by VerdictBy. Proposal is one that awaits a second
	// person. ProposedBy stays once that person has agreed.
	Verdict        events.Verdict
	VerdictBy      events.Actor `db:"verdict_by"`
	Proposal       events.Verdict
	ProposalReason string       `db:"proposal_reason"`
	ProposedBy     events.Actor `db:"proposed_by"`
	ProposedAt     time.Time    `db:"proposed_at"`

	FulfilmentID events.FulfilmentID `db:"fulfilment_id"`
	FulfilledBy  events.OperationID  `db:"fulfilled_by"`
	FulfilledAt  time.Time           `db:"fulfilled_at"`

	StateSince    time.Time `db:"state_since"`
	UpdatedAt     time.Time `db:"updated_at"`
	KeyExpiresAt  time.Time `db:"key_expires_at"`
	SendBefore    time.Time `db:"send_before"`
	DueAt         time.Time `db:"due_at"`
	HoldExpiresAt time.Time `db:"hold_expires_at"`
	Version       int
	Damaged       bool

	Method  events.Method
	Adopted bool
	PaidAt  time.Time `db:"paid_at"`
	// Waiting means that its work goes on once its account is up, or has recovered from a loss.
	Waiting    bool
	Milestones Milestones

	// Checkout is the provider's id for the session of a payment whose Flow is hosted.
	Flow              events.Flow
	Checkout          events.Reference `db:"checkout_id"`
	CheckoutExpiresAt time.Time        `db:"checkout_expires_at"`

	// DrawnOn is the payment that a transfer comes out of, and Transfer the one that a reversal takes back.
	DrawnOn  events.OperationID `db:"drawn_on"`
	Transfer events.OperationID `db:"transfer_id"`
	events.MoneyOut
}

var operationsTable = &table{
	name:    "operations",
	columns: columnsOf[Operation](),
	key:     []string{"sequence"},
	frozen:  []string{"id", "idempotency_key", "fingerprint", "created_at"},
	indexes: []index{
		{name: "id", on: "(id)", forFold: true},
		{name: "order", on: "(order_id)"},
		{name: "key", on: "(idempotency_key)"},
		{name: "fingerprint", on: "(fingerprint, sequence)"},
		{name: "provider_reference", on: "(provider_reference)"},
		{name: "group", on: "(state, account, type, sequence)"},
		{name: "created", on: "(created_at)"},
		{name: "amount", on: "(amount, sequence, currency)"},
		{name: "order_amount", on: "(order_amount, sequence, currency) WHERE order_amount > 0"},
		{name: "customer", on: "(customer, sequence) WHERE customer <> ''"},
		{name: "destination", on: "(destination, sequence) WHERE destination <> ''"},
		{name: "reference", on: "(reference, sequence) WHERE reference <> ''"},
		// These stay so small that keeping them up is cheaper than a scan to build each.
		{name: "unknown", on: "(state_since, sequence, proposal, waiting, due_at, send_before, key_expires_at) WHERE state = 'unknown'", forFold: true},
		{name: "proposed", on: "(proposed_at) WHERE proposal <> ''", forFold: true},
		{name: "send_before", on: "(send_before, sequence) WHERE send_before IS NOT NULL", forFold: true},
		{name: "hold", on: "(hold_expires_at, sequence) WHERE hold_expires_at IS NOT NULL", forFold: true},
	},
}

// orders is derived, so it costs no writes and cannot disagree with operations. An order's payment is
// the one that paid for it, or else its latest. A column may only be added at the end, or PostgreSQL
// cannot replace an earlier release's view.
var orders = derived{name: "orders", query: `
SELECT p.order_id, p.id AS payment_id, p.state, p.may_pay_again, p.account,
	CASE p.order_amount WHEN 0 THEN p.amount ELSE p.order_amount END AS amount, p.currency,
	` + ofAllParts("authorized") + ofAllParts("captured") + ofAllParts("refunded") + ofAllParts("disputed") + `
	coalesce(f.fulfilment_id, '') AS fulfilment_id, f.fulfilled_at,
	(SELECT count(*) FROM operations o WHERE o.order_id = p.order_id) AS operations,
	(SELECT min(o.created_at) FROM operations o WHERE o.order_id = p.order_id) AS created_at,
	(SELECT max(o.updated_at) FROM operations o WHERE o.order_id = p.order_id) AS updated_at,
	p.customer, p.destination
FROM operations p LEFT JOIN operations f ON f.order_id = p.order_id AND f.fulfilment_id <> ''
WHERE p.type = 'payment' AND (p.id = f.fulfilled_by OR f.id IS NULL AND NOT EXISTS
	(SELECT 1 FROM operations o WHERE o.order_id = p.order_id AND o.type = 'payment' AND o.sequence + 0 > p.sequence))`}

func ofAllParts(total string) string {
	return fmt.Sprintf("CASE p.order_amount WHEN 0 THEN p.%[1]s "+
		"ELSE (SELECT CAST(sum(o.%[1]s) AS BIGINT) FROM operations o WHERE o.order_id = p.order_id) END AS %[1]s, ", total)
}
