package projections

import (
	"context"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// attentionView holds the rare things that a person should see.
var attentionView = view{
	tables: []*table{discrepanciesTable, disputesTable, unmatchedTable, lastWebhooksTable, refusalsTable, pausesTable, recoveriesTable, damageTable},
	fold:   foldAttention,
}

// Discrepancy is a difference between the provider's facts and what the ledger believed.
type Discrepancy struct {
	Operation  events.OperationID `db:"operation_id"`
	Kind       events.DiscrepancyKind
	Reference  events.Reference `db:"provider_reference"`
	Detail     string
	Sequence   streams.Sequence
	RaisedAt   time.Time    `db:"raised_at"`
	ReviewedAt time.Time    `db:"reviewed_at"`
	ReviewedBy events.Actor `db:"reviewed_by"`
}

var discrepanciesTable = &table{
	name:    "discrepancies",
	columns: columnsOf[Discrepancy](),
	key:     []string{"operation_id", "kind", "provider_reference"},
	indexes: []index{{name: "open", on: "(sequence, operation_id) WHERE reviewed_at IS NULL"}},
}

// RefusedIntent is a published intent that could not become an operation.
type RefusedIntent struct {
	Sequence             streams.Sequence
	Source               string
	MessageID            string         `db:"message_id"`
	OrderID              events.OrderID `db:"order_id"`
	Code, Field, Message string
	RefusedAt            time.Time `db:"refused_at"`
}

var refusalsTable = &table{
	name:    "refused_intents",
	columns: columnsOf[RefusedIntent](),
	key:     []string{"sequence"},
	indexes: []index{{name: "order", on: "(order_id)"}, {name: "time", on: "(refused_at)"}},
}

// Pause is an account whose calls are not being sent.
type Pause struct {
	Account events.AccountName
	Reason  string
	By      events.Actor `db:"paused_by"`
	At      time.Time    `db:"paused_at"`
	// ProposedBy wants to resume it before every account has recovered, and awaits a second person.
	ProposedBy     events.Actor `db:"resume_proposed_by"`
	ProposalReason string       `db:"resume_reason"`
}

var pausesTable = &table{
	name:    "paused_accounts",
	columns: columnsOf[Pause](),
	key:     []string{"account"},
}

// Recovery is an account of which the log may have forgotten payments, from From up to To.
type Recovery struct {
	Account events.AccountName
	Cause   events.LossCause
	From    time.Time `db:"lost_from"`
	To      time.Time `db:"lost_to"`
	// ProposedBy wants to end it without evidence, and awaits a second person.
	ProposedBy events.Actor `db:"proposed_by"`
}

var recoveriesTable = &table{name: "recoveries", columns: columnsOf[Recovery](), key: []string{"account"}}

// DamagedRecord is a record of the log that is missing or cannot be trusted.
type DamagedRecord struct {
	Sequence streams.Sequence
	Entity   events.EntityID `db:"entity_id"`
	Cause    string
	// Mended means that its history has been reinstated or salvaged or, if that is not known, that the recovery from its loss has ended.
	Mended bool
}

var damageTable = &table{
	name:    "damaged_records",
	columns: columnsOf[DamagedRecord](),
	key:     []string{"sequence"},
	indexes: []index{{name: "open", on: "(entity_id) WHERE NOT mended", forFold: true}},
}

func foldAttention(ctx context.Context, db session, batch []streams.Stored) error {
	for i := range batch {
		stored := &batch[i]
		if stored.Damage != nil {
			if err := insert(ctx, db, damageTable, damageTable.keeping(), []*DamagedRecord{{stored.Sequence, stored.Record.Entity, stored.Damage.Error(), false}}); err != nil {
				return err
			}
			continue
		}
		if mended, ok := mends(stored); ok {
			if err := db.exec(ctx, "UPDATE damaged_records SET mended = true WHERE entity_id = ? AND NOT mended", mended); err != nil {
				return err
			}
		}
		for _, event := range stored.Record.Events {
			if err := noteEvent(ctx, db, stored, event); err != nil {
				return err
			}
		}
	}
	return saveLastWebhooks(ctx, db, batch)
}

// mends returns the entity whose damage a record makes up for. It is empty for records that are gone without trace.
func mends(stored *streams.Stored) (events.EntityID, bool) {
	if stored.Reinstated {
		return stored.Record.Entity, stored.Record.Version == 1
	}
	return "", slices.ContainsFunc(stored.Record.Events, func(event events.Event) bool {
		_, ended := event.(events.RecoveryEnded)
		return ended
	})
}

func noteEvent(ctx context.Context, db session, stored *streams.Stored, event events.Event) error {
	record := &stored.Record
	switch e := event.(type) {
	case events.DiscrepancyRaised:
		return db.put(ctx, discrepanciesTable, &Discrepancy{
			Operation: events.OperationID(record.Entity), Kind: e.Kind, Reference: e.Reference, Detail: e.Detail,
			Sequence: stored.Sequence, RaisedAt: record.Time,
		})
	case events.OperationResolved:
		if e.Verdict == events.VerdictReviewed {
			return db.exec(ctx, "UPDATE discrepancies SET reviewed_at = ?, reviewed_by = ? WHERE operation_id = ? AND reviewed_at IS NULL",
				record.Time, record.Actor, record.Entity)
		}
	case events.WebhookReceived:
		if record.Entity.Kind() == events.EntityUnmatched {
			return saveUnmatched(ctx, db, stored, e)
		}
	case events.WebhookMatched:
		return db.exec(ctx, "UPDATE unmatched_webhooks SET matched_at = ?, operation_id = ? WHERE entity_id = ? AND matched_at IS NULL",
			record.Time, e.Operation, record.Entity)
	case events.BreakExplained:
		return db.exec(ctx, "UPDATE unmatched_webhooks SET closed_at = ?, closed_by = ?, explanation = ? WHERE break_id = ?",
			record.Time, record.Actor, e.Reason, record.Entity)
	case events.DisputesChanged:
		return replaceDisputes(ctx, db, record.Entity, e.Disputes)
	case events.IntentRefused:
		refused := &RefusedIntent{stored.Sequence, e.Source, e.MessageID, bounded(e.OrderID), e.Code, e.Field, e.Message, record.Time}
		return db.put(ctx, refusalsTable, refused)
	case events.AccountPaused:
		return db.put(ctx, pausesTable, &Pause{Account: e.Account, Reason: e.Reason, By: record.Actor, At: record.Time})
	case events.ResumeProposed:
		return db.exec(ctx, "UPDATE paused_accounts SET resume_proposed_by = ?, resume_reason = ? WHERE account = ?", record.Actor, e.Reason, e.Account)
	case events.DamageMended:
		for _, at := range e.Sequences {
			if err := db.exec(ctx, "UPDATE damaged_records SET mended = true WHERE sequence = ?", streams.Sequence(at)); err != nil {
				return err
			}
		}
	case events.LossRecorded:
		return db.put(ctx, recoveriesTable, &Recovery{Account: e.Account, Cause: e.Cause, From: e.From, To: e.To})
	case events.RecoveryProposed:
		return db.put(ctx, recoveriesTable, &Recovery{e.Account, e.Cause, e.From, e.To, record.Actor})
	case events.RecoveryEnded:
		return db.exec(ctx, "DELETE FROM recoveries WHERE account = ?", e.Account)
	case events.AccountResumed:
		return db.exec(ctx, "DELETE FROM paused_accounts WHERE account = ?", e.Account)
	default:
	}
	return nil
}

// bounded cuts text that nothing has validated to what PostgreSQL can index.
func bounded[T ~string](text T) T {
	const maxIndexedBytes = 800
	return text[:min(len(text), maxIndexedBytes)]
}
