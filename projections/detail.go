package projections

import (
	"context"
	"io"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/report"
	"github.com/opledger/opledger/streams"
)

// maxRelated bounds each list in a Detail.
const maxRelated = 200

// Detail is all that the views hold about one operation.
type Detail struct {
	Operation
	// Order is the order's operations, oldest first, this one included.
	Order         []Operation
	Discrepancies []Discrepancy
	Duplicates    []DuplicateReference
	// Pause is set while the operation's account is paused.
	Pause *Pause
}

// Operation returns an operation with what surrounds it, or false if the views have none.
func (s *Store) Operation(ctx context.Context, id events.OperationID) (detail Detail, found bool, err error) {
	err = s.read(ctx, func(db session) (err error) {
		if detail.Operation, found, err = first[Operation](ctx, db, operationsTable.selectAll()+"WHERE id = ?", id); !found {
			return err
		}
		if detail.Order, err = list[Operation](ctx, db,
			operationsTable.selectAll()+"WHERE order_id = ? AND order_id <> '' ORDER BY sequence + 0 LIMIT ?", detail.OrderID, maxRelated); err != nil {
			return err
		}
		if detail.Discrepancies, err = list[Discrepancy](ctx, db,
			discrepanciesTable.selectAll()+"WHERE operation_id = ? ORDER BY sequence, kind LIMIT ?", id, maxRelated); err != nil {
			return err
		}
		if detail.Duplicates, err = list[DuplicateReference](ctx, db,
			duplicatesTable.selectAll()+"WHERE operation_id = ? ORDER BY provider_reference LIMIT ?", id, maxRelated); err != nil {
			return err
		}
		pauses, err := list[Pause](ctx, db, pausesTable.selectAll()+"WHERE account = ?", detail.Account)
		if len(pauses) > 0 {
			detail.Pause = &pauses[0]
		}
		return err
	})
	return detail, detail.ID != "", err
}

// Accounts returns the accounts that have operations, breaks or payouts, in order.
func (s *Store) Accounts(ctx context.Context) (accounts []events.AccountName, err error) {
	err = s.read(ctx, func(db session) error {
		var account events.AccountName
		return db.each(ctx, []any{&account}, func() error { accounts = append(accounts, account); return nil },
			`SELECT account FROM operation_totals WHERE account <> ''
			UNION SELECT account FROM break_totals UNION SELECT account FROM payouts ORDER BY account`)
	})
	return accounts, err
}

// UnmatchedWebhooks returns a page of the webhooks that still have no
// operation: all, or those that name one payment.
func (s *Store) UnmatchedWebhooks(ctx context.Context, payment events.Reference, before streams.Sequence) (Page[UnmatchedWebhook], error) {
	where := clause{sql: "matched_at IS NULL"}
	if payment != "" {
		where = clause{"provider_reference = ? AND operation_id = ''", []any{payment}}
	}
	return pageOf(ctx, s, unmatchedTable, where, before, func(w UnmatchedWebhook) streams.Sequence { return w.Sequence })
}

// CountUnmatchedWebhooks returns how many webhooks still have no operation.
func (s *Store) CountUnmatchedWebhooks(ctx context.Context) (int64, error) {
	return s.count(ctx, countUnmatched)
}

// WriteUnmatchedWebhooksCSV streams every webhook that still has no operation.
func (s *Store) WriteUnmatchedWebhooksCSV(ctx context.Context, w io.Writer) error {
	columns := []string{"account", "received_at", "name", "provider_reference", "amount", "currency", "receipt_id"}
	return s.read(ctx, func(db session) error {
		hooks, err := list[UnmatchedWebhook](ctx, db, unmatchedTable.selectAll()+"WHERE matched_at IS NULL ORDER BY sequence DESC")
		if err != nil {
			return err
		}
		rows := func(visit func(*UnmatchedWebhook) error) error { return visitAll(hooks, visit) }
		return report.WriteCSV(w, columns, rows, func(hook *UnmatchedWebhook) report.Cells {
			return report.Cells{}.Text("account", string(hook.Account)).Time("received_at", hook.ReceivedAt).
				Text("name", hook.Name).Text("provider_reference", string(hook.Payment)).Amount("amount", hook.Amount, hook.Currency).
				Text("currency", string(hook.Currency)).Text("receipt_id", string(hook.ReceiptID))
		})
	})
}

// RefusedIntents returns a page of the published intents that were refused: all, or one order's.
func (s *Store) RefusedIntents(ctx context.Context, order events.OrderID, before streams.Sequence) (Page[RefusedIntent], error) {
	where := clause{sql: "1 = 1"}
	if order != "" {
		where = clause{"order_id = ?", []any{order}}
	}
	return pageOf(ctx, s, refusalsTable, where, before, func(r RefusedIntent) streams.Sequence { return r.Sequence })
}

// DamagedRecords returns a page of the records that the views could not use.
func (s *Store) DamagedRecords(ctx context.Context, before streams.Sequence) (Page[DamagedRecord], error) {
	return pageOf(ctx, s, damageTable, clause{sql: "1 = 1"}, before, func(d DamagedRecord) streams.Sequence { return d.Sequence })
}

// CountDamagedRecords returns how many records the views could not use.
func (s *Store) CountDamagedRecords(ctx context.Context) (int64, error) {
	return s.count(ctx, countDamaged)
}

const (
	countUnmatched = "SELECT count(*) FROM unmatched_webhooks WHERE matched_at IS NULL"
	countDamaged   = "SELECT count(*) FROM damaged_records"
)

func (s *Store) count(ctx context.Context, query string) (count int64, err error) {
	err = s.read(ctx, func(db session) error { return db.one(ctx, []any{&count}, query) })
	return count, err
}

func pageOf[T any](
	ctx context.Context, s *Store, t *table, where clause, before streams.Sequence, sequence func(T) streams.Sequence,
) (page Page[T], err error) {
	err = s.read(ctx, func(db session) error {
		rows, err := list[T](ctx, db, t.selectAll()+"WHERE "+where.sql+" AND sequence < ? ORDER BY sequence DESC LIMIT ?",
			append(where.args, orNewest(before), pageSize+1)...)
		page = paged(rows, sequence)
		return err
	})
	return page, err
}

// Lag is how far the views are behind the log.
type Lag struct {
	Records uint64
	// Age is that of the oldest record that the views lack.
	Age time.Duration
}

// Lag compares the views with the log.
func (s *Store) Lag(ctx context.Context, log Log) (Lag, error) {
	position, err := s.Position(ctx)
	if err != nil {
		return Lag{}, err
	}
	last, err := log.Last(ctx)
	if err != nil || last <= position.Sequence {
		return Lag{}, err
	}
	lag := Lag{Records: uint64(last - position.Sequence)}
	next, found, err := log.At(ctx, position.Sequence+1)
	if found {
		lag.Age = max(0, time.Since(next.StoredAt))
	}
	return lag, err
}
