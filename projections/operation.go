package projections

import (
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// Operation is a row of the operations table. docs/views.md explains the columns.
type Operation struct {
	// Sequence is the position of the operation's first record.
	Sequence    streams.Sequence
	ID          events.OperationID
	Key         events.Key
	Fingerprint events.Hash
	CreatedAt   time.Time
	OrderID     events.OrderID
	Type        events.Kind
	Reference   string
	Account     events.AccountName
	events.Money
	Capture      events.CaptureMode
	Payment      events.OperationID
	Generation   int
	Supersedes   events.OperationID
	SupersededBy events.OperationID

	State             events.State
	Reason            events.Reason
	MayPayAgain       bool
	ProviderReference events.Reference
	Attempts          int
	LastClass         events.Class
	LastRule          events.Rule
	Totals            events.Totals

	FulfilmentID events.FulfilmentID
	FulfilledBy  events.OperationID
	FulfilledAt  time.Time

	StateSince    time.Time
	UpdatedAt     time.Time
	KeyExpiresAt  time.Time
	SendBefore    time.Time
	DueAt         time.Time
	HoldExpiresAt time.Time
	Version       int
	Damaged       bool
}

var operationsTable = &table{
	name: "operations",
	columns: []string{
		"sequence BIGINT", "id TEXT", "idempotency_key TEXT", "fingerprint TEXT", "created_at TIMESTAMP",
		"order_id TEXT", "type TEXT", "reference TEXT", "account TEXT", "amount BIGINT", "currency TEXT",
		"capture TEXT", "payment_id TEXT", "generation BIGINT", "supersedes TEXT", "superseded_by TEXT",
		"state TEXT", "reason TEXT", "may_pay_again BOOLEAN", "provider_reference TEXT",
		"attempts BIGINT", "last_class TEXT", "last_rule TEXT",
		"authorized BIGINT", "captured BIGINT", "refunded BIGINT", "disputed BIGINT", "capturing BIGINT", "refunding BIGINT",
		"fulfilment_id TEXT", "fulfilled_by TEXT", "fulfilled_at TIMESTAMP",
		"state_since TIMESTAMP", "updated_at TIMESTAMP", "key_expires_at TIMESTAMP", "send_before TIMESTAMP",
		"due_at TIMESTAMP", "hold_expires_at TIMESTAMP", "version BIGINT", "damaged BOOLEAN",
	},
	key:    []string{"sequence"},
	frozen: []string{"id", "idempotency_key", "fingerprint", "created_at"},
	indexes: []index{
		{name: "id", on: "(id)", forFold: true},
		{name: "order", on: "(order_id)"},
		{name: "key", on: "(idempotency_key)"},
		{name: "fingerprint", on: "(fingerprint, sequence)"},
		{name: "provider_reference", on: "(provider_reference)"},
		{name: "group", on: "(state, account, type, sequence)"},
		{name: "created", on: "(created_at)"},
		// These stay so small that keeping them up is cheaper than a scan to build each.
		{name: "unknown", on: "(state_since, sequence) WHERE state = 'unknown'", forFold: true},
		{name: "send_before", on: "(send_before, sequence) WHERE send_before IS NOT NULL", forFold: true},
		{name: "hold", on: "(hold_expires_at, sequence) WHERE hold_expires_at IS NOT NULL", forFold: true},
	},
}

func (o *Operation) fields() []any {
	return []any{
		&o.Sequence, &o.ID, &o.Key, &o.Fingerprint, &o.CreatedAt,
		&o.OrderID, &o.Type, &o.Reference, &o.Account, &o.Amount, &o.Currency,
		&o.Capture, &o.Payment, &o.Generation, &o.Supersedes, &o.SupersededBy,
		&o.State, &o.Reason, &o.MayPayAgain, &o.ProviderReference,
		&o.Attempts, &o.LastClass, &o.LastRule,
		&o.Totals.Authorized, &o.Totals.Captured, &o.Totals.Refunded, &o.Totals.Disputed, &o.Totals.Capturing, &o.Totals.Refunding,
		&o.FulfilmentID, &o.FulfilledBy, &o.FulfilledAt,
		&o.StateSince, &o.UpdatedAt, &o.KeyExpiresAt, &o.SendBefore,
		&o.DueAt, &o.HoldExpiresAt, &o.Version, &o.Damaged,
	}
}

// orders is derived, so it costs no writes and cannot disagree with operations.
// An order's payment is the one that paid for it, or else its latest.
var orders = derived{name: "orders", query: `
SELECT f.order_id, p.id AS payment_id, p.state, p.may_pay_again, p.account, p.amount, p.currency,
	p.authorized, p.captured, p.refunded, p.disputed, f.fulfilment_id, f.fulfilled_at,
	(SELECT count(*) FROM operations o WHERE o.order_id = f.order_id) AS operations,
	f.created_at,
	(SELECT max(o.updated_at) FROM operations o WHERE o.order_id = f.order_id) AS updated_at
FROM operations f JOIN operations p ON p.order_id = f.order_id
WHERE f.type = 'payment' AND f.generation = 0 AND p.type = 'payment'
	AND (p.id = f.fulfilled_by OR f.fulfilled_by = '' AND p.superseded_by = '')`}
