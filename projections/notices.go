package projections

import (
	"context"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// noticesView holds the rare things that a person should see.
var noticesView = view{
	tables: []*table{discrepanciesTable, unmatchedTable, refusalsTable, pausesTable, damageTable},
	fold:   foldNotices,
}

// Discrepancy is a difference between the provider's facts and what the ledger believed.
type Discrepancy struct {
	Operation events.OperationID
	events.DiscrepancyRaised
	Sequence   streams.Sequence
	RaisedAt   time.Time
	ReviewedAt time.Time
	ReviewedBy events.Actor
}

var discrepanciesTable = &table{
	name: "discrepancies",
	columns: []string{
		"operation_id TEXT", "kind TEXT", "provider_reference TEXT", "detail TEXT",
		"sequence BIGINT", "raised_at TIMESTAMP", "reviewed_at TIMESTAMP", "reviewed_by TEXT",
	},
	key:     []string{"operation_id", "kind", "provider_reference"},
	indexes: []index{{name: "open", on: "(sequence, operation_id) WHERE reviewed_at IS NULL"}},
}

func (d *Discrepancy) fields() []any {
	return []any{&d.Operation, &d.Kind, &d.Reference, &d.Detail, &d.Sequence, &d.RaisedAt, &d.ReviewedAt, &d.ReviewedBy}
}

// UnmatchedWebhook is a verified event that named no operation known when it came.
type UnmatchedWebhook struct {
	Entity    events.EntityID
	ReceiptID events.ReceiptID
	Sequence  streams.Sequence
	Account   events.AccountName
	Name      string
	// Payment is the provider's id for the payment, and Money the first amount named.
	Payment events.Reference
	events.Money
	ReceivedAt time.Time
	MatchedAt  time.Time
	Operation  events.OperationID
}

var unmatchedTable = &table{
	name: "unmatched_webhooks",
	columns: []string{
		"entity_id TEXT", "receipt_id TEXT", "sequence BIGINT", "account TEXT", "name TEXT", "provider_reference TEXT",
		"amount BIGINT", "currency TEXT", "received_at TIMESTAMP", "matched_at TIMESTAMP", "operation_id TEXT",
	},
	key: []string{"entity_id", "receipt_id"},
	indexes: []index{
		{name: "open", on: "(sequence) WHERE matched_at IS NULL"},
		{name: "reference", on: "(provider_reference)"},
	},
}

func (w *UnmatchedWebhook) fields() []any {
	return []any{
		&w.Entity, &w.ReceiptID, &w.Sequence, &w.Account, &w.Name, &w.Payment,
		&w.Amount, &w.Currency, &w.ReceivedAt, &w.MatchedAt, &w.Operation,
	}
}

// RefusedIntent is a published intent that could not become an operation.
type RefusedIntent struct {
	Sequence                                streams.Sequence
	Source, MessageID, Code, Field, Message string
	OrderID                                 events.OrderID
	RefusedAt                               time.Time
}

var refusalsTable = &table{
	name: "refused_intents",
	columns: []string{
		"sequence BIGINT", "source TEXT", "message_id TEXT", "order_id TEXT", "code TEXT", "field TEXT", "message TEXT",
		"refused_at TIMESTAMP",
	},
	key:     []string{"sequence"},
	indexes: []index{{name: "order", on: "(order_id)"}, {name: "time", on: "(refused_at)"}},
}

func (r *RefusedIntent) fields() []any {
	return []any{&r.Sequence, &r.Source, &r.MessageID, &r.OrderID, &r.Code, &r.Field, &r.Message, &r.RefusedAt}
}

// Pause is an account whose calls are not being sent.
type Pause struct {
	Account events.AccountName
	Reason  string
	By      events.Actor
	At      time.Time
}

var pausesTable = &table{
	name:    "paused_accounts",
	columns: []string{"account TEXT", "reason TEXT", "paused_by TEXT", "paused_at TIMESTAMP"},
	key:     []string{"account"},
}

func (p *Pause) fields() []any { return []any{&p.Account, &p.Reason, &p.By, &p.At} }

// DamagedRecord is a record of the log that is missing or cannot be trusted.
type DamagedRecord struct {
	Sequence streams.Sequence
	Entity   events.EntityID
	Cause    string
}

var damageTable = &table{
	name:    "damaged_records",
	columns: []string{"sequence BIGINT", "entity_id TEXT", "cause TEXT"},
	key:     []string{"sequence"},
}

func (d *DamagedRecord) fields() []any { return []any{&d.Sequence, &d.Entity, &d.Cause} }

func foldNotices(ctx context.Context, db session, batch []streams.Stored) error {
	var damaged []*DamagedRecord
	for i := range batch {
		stored := &batch[i]
		if stored.Damage != nil {
			damaged = append(damaged, &DamagedRecord{stored.Sequence, stored.Record.Entity, stored.Damage.Error()})
			continue
		}
		for _, event := range stored.Record.Events {
			if err := foldNotice(ctx, db, stored, event); err != nil {
				return err
			}
		}
	}
	return insert(ctx, db, damageTable, damageTable.keeping(), damaged)
}

func foldNotice(ctx context.Context, db session, stored *streams.Stored, event events.Event) error {
	record := &stored.Record
	switch e := event.(type) {
	case events.DiscrepancyRaised:
		raised := &Discrepancy{Operation: events.OperationID(record.Entity), DiscrepancyRaised: e, Sequence: stored.Sequence, RaisedAt: record.Time}
		return db.put(ctx, discrepanciesTable, raised.fields())
	case events.OperationResolved:
		if e.Verdict == events.VerdictReviewed {
			return db.exec(ctx, "UPDATE discrepancies SET reviewed_at = ?, reviewed_by = ? WHERE operation_id = ? AND reviewed_at IS NULL",
				record.Time, record.Actor, record.Entity)
		}
	case events.WebhookReceived:
		if record.Entity.Kind() == events.EntityUnmatched {
			return db.put(ctx, unmatchedTable, newUnmatched(stored, e).fields())
		}
	case events.WebhookMatched:
		return db.exec(ctx, "UPDATE unmatched_webhooks SET matched_at = ?, operation_id = ? WHERE entity_id = ? AND operation_id = ''",
			record.Time, e.Operation, record.Entity)
	case events.IntentRefused:
		refused := &RefusedIntent{stored.Sequence, e.Source, e.MessageID, e.Code, e.Field, e.Message, bounded(e.OrderID), record.Time}
		return db.put(ctx, refusalsTable, refused.fields())
	case events.AccountPaused:
		return db.put(ctx, pausesTable, (&Pause{e.Account, e.Reason, record.Actor, record.Time}).fields())
	case events.AccountResumed:
		return db.exec(ctx, "DELETE FROM paused_accounts WHERE account = ?", e.Account)
	}
	return nil
}

func newUnmatched(stored *streams.Stored, e events.WebhookReceived) *UnmatchedWebhook {
	webhook := &UnmatchedWebhook{
		Entity: stored.Record.Entity, ReceiptID: bounded(e.ID), Sequence: stored.Sequence,
		Account: e.Account, Name: e.Name, Payment: bounded(e.Payment), ReceivedAt: stored.Record.Time,
	}
	for _, finding := range e.Findings {
		if webhook.Currency == "" {
			webhook.Money = finding.Money
		}
	}
	return webhook
}

// bounded cuts text that nothing has validated to what PostgreSQL can index.
func bounded[T ~string](text T) T {
	const maxIndexedBytes = 800
	return text[:min(len(text), maxIndexedBytes)]
}
