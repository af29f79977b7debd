package projections

import (
	"cmp"
	"context"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// UnmatchedWebhook is a verified event that named no operation known when it came.
type UnmatchedWebhook struct {
	Entity    events.EntityID  `db:"entity_id"`
	ReceiptID events.ReceiptID `db:"receipt_id"`
	Sequence  streams.Sequence
	Account   events.AccountName
	Name      string
	// Payment is the provider's id for the payment, and Money the first amount named.
	Payment events.Reference `db:"provider_reference"`
	events.Money
	ReceivedAt time.Time          `db:"received_at"`
	MatchedAt  time.Time          `db:"matched_at"`
	Operation  events.OperationID `db:"operation_id"`

	// Kind, Status and Reason are what it says happened, and Object is the provider's id for that.
	Kind   events.Kind `db:"type"`
	Status events.Status
	Reason events.Reason
	Object events.Reference `db:"object_reference"`
	// Other is a further id that it gave, such as the reference of the system that made the payment.
	Other events.Reference `db:"other_reference"`
	// Named is the operation id that it carries, and Report the file that it announces.
	Named  events.OperationID `db:"named_operation_id"`
	Report string

	// BreakID is the id under which the verb explain closes it.
	BreakID     events.BreakID `db:"break_id"`
	ClosedAt    time.Time      `db:"closed_at"`
	ClosedBy    events.Actor   `db:"closed_by"`
	Explanation string
}

const webhookIsOpen = "matched_at IS NULL AND closed_at IS NULL"

var unmatchedTable = &table{
	name:    "unmatched_webhooks",
	columns: columnsOf[UnmatchedWebhook](),
	key:     []string{"entity_id", "receipt_id"},
	indexes: []index{
		{name: "break", on: "(break_id)", forFold: true},
		{name: "open", on: "(sequence) WHERE " + webhookIsOpen},
		{name: "waiting", on: "(received_at, break_id) WHERE " + webhookIsOpen},
		{name: "closed", on: "(sequence) WHERE closed_at IS NOT NULL"},
		{name: "reference", on: "(provider_reference)"},
		{name: "object", on: "(object_reference)"},
		{name: "other", on: "(other_reference)"},
		{name: "amount", on: "(amount, received_at)"},
	},
}

// saveUnmatched passes over an event that names no payment and no report, such as one about a payout.
func saveUnmatched(ctx context.Context, db session, stored *streams.Stored, e events.WebhookReceived) error {
	if e.Payment == "" && e.Operation == "" && e.Report == "" && len(e.Findings)+len(e.Others) == 0 {
		return nil
	}
	entity := stored.Record.Entity
	w := &UnmatchedWebhook{
		Entity: entity, ReceiptID: bounded(e.ID), Sequence: stored.Sequence, Account: e.Account, Name: e.Name,
		Payment: bounded(e.Payment), ReceivedAt: stored.Record.Time, Named: e.Operation, Report: e.Report,
		Other:   bounded(cmp.Or(e.Others...)),
		BreakID: events.BreakID(events.NewEntityID(events.EntityBreak, "webhook", string(entity), string(e.ID))).Checked(),
	}
	for _, f := range e.Findings {
		if w.Currency == "" {
			w.Money = f.Money
		}
		if w.Kind == "" {
			w.Kind, w.Status, w.Reason, w.Object = f.Kind, f.Status, f.Reason, bounded(cmp.Or(f.Try.Charge, f.Reference))
		}
	}
	return db.put(ctx, unmatchedTable, w)
}

// WebhookFilter picks the webhooks that have no operation: the open ones, or else those that a person closed.
type WebhookFilter struct {
	Account  events.AccountName
	From, To time.Time
	Closed   bool
	Paging
}

// UnmatchedWebhooks returns a page of the webhooks that pass the filter.
func (s *Store) UnmatchedWebhooks(ctx context.Context, filter WebhookFilter) (Page[UnmatchedWebhook], error) {
	where := clause{sql: webhookIsOpen}
	if filter.Closed {
		where.sql = "closed_at IS NOT NULL AND matched_at IS NULL"
	}
	where = where.equal("account", string(filter.Account)).during("received_at", filter.From, filter.To)
	return pageOf(ctx, s, unmatchedTable, where, filter.Paging, func(w UnmatchedWebhook) streams.Sequence { return w.Sequence })
}

// CountUnmatchedWebhooks returns how many webhooks have no operation, and have not been closed.
func (s *Store) CountUnmatchedWebhooks(ctx context.Context) (int64, error) {
	return s.count(ctx, "SELECT count(*) FROM unmatched_webhooks WHERE "+webhookIsOpen)
}
