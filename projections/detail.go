package projections

import (
	"context"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// maxRelated bounds each list in an Order. The ledger allows an order fewer operations.
const maxRelated = 1000

// Order is all that the views hold about an order's operations.
type Order struct {
	// Operations are oldest first.
	Operations    []Operation
	Discrepancies []Discrepancy
	Duplicates    []DuplicateReference
	Disputes      []Dispute
}

// Find returns one of the order's operations, or the zero Operation.
func (o Order) Find(id events.OperationID) Operation {
	if i := slices.IndexFunc(o.Operations, func(op Operation) bool { return op.ID == id }); i >= 0 {
		return o.Operations[i]
	}
	return Operation{}
}

// Operation returns an operation, or false if the views have none.
func (s *Store) Operation(ctx context.Context, id events.OperationID) (operation Operation, found bool, err error) {
	err = s.read(ctx, func(db session) (err error) {
		operation, found, err = first[Operation](ctx, db, operationsTable.selectAll()+"WHERE id = ?", id)
		return err
	})
	return operation, found, err
}

// Order returns an order, which has no operations if the views do not know it.
func (s *Store) Order(ctx context.Context, id events.OrderID) (order Order, err error) {
	const ofOrder = " IN (SELECT id FROM operations WHERE order_id = ?) "
	err = s.read(ctx, func(db session) (err error) {
		if order.Operations, err = list[Operation](ctx, db,
			operationsTable.selectAll()+"WHERE order_id = ? AND order_id <> '' ORDER BY sequence + 0 LIMIT ?", id, maxRelated); len(order.Operations) == 0 {
			return err
		}
		if order.Discrepancies, err = list[Discrepancy](ctx, db,
			discrepanciesTable.selectAll()+"WHERE operation_id"+ofOrder+"ORDER BY sequence + 0, kind LIMIT ?", id, maxRelated); err != nil {
			return err
		}
		if order.Disputes, err = list[Dispute](ctx, db, disputesTable.selectAll()+"WHERE payment_id"+ofOrder+"ORDER BY id LIMIT ?", id, maxRelated); err != nil {
			return err
		}
		order.Duplicates, err = list[DuplicateReference](ctx, db,
			duplicatesTable.selectAll()+"WHERE operation_id"+ofOrder+"ORDER BY provider_reference LIMIT ?", id, maxRelated)
		return err
	})
	return order, err
}

// Accounts returns the accounts that have operations, webhooks, breaks, payouts or a pause, in order.
func (s *Store) Accounts(ctx context.Context) (accounts []events.AccountName, err error) {
	err = s.read(ctx, func(db session) (err error) {
		accounts, err = list[events.AccountName](ctx, db, `SELECT account FROM operation_totals WHERE account <> ''
			UNION SELECT account FROM last_webhooks UNION SELECT account FROM paused_accounts
			UNION SELECT account FROM break_totals UNION SELECT account FROM payouts ORDER BY account`)
		return err
	})
	return accounts, err
}

// RefusedIntents returns a page of the published intents that were refused in a period.
func (s *Store) RefusedIntents(ctx context.Context, from, to time.Time, paging Paging) (Page[RefusedIntent], error) {
	return pageOf(ctx, s, refusalsTable, everyRow.during("refused_at", from, to), paging, func(r RefusedIntent) streams.Sequence { return r.Sequence })
}

// DamagedRecords returns a page of the records that the views could not use.
func (s *Store) DamagedRecords(ctx context.Context, paging Paging) (Page[DamagedRecord], error) {
	return pageOf(ctx, s, damageTable, everyRow, paging, func(d DamagedRecord) streams.Sequence { return d.Sequence })
}

// CountDamagedRecords returns how many records the views could not use, and nothing has made up for.
func (s *Store) CountDamagedRecords(ctx context.Context) (int64, error) {
	return s.count(ctx, "SELECT count(*) FROM damaged_records WHERE NOT mended")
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

// Await returns once the views hold all that the log holds now, which a projector must see to.
func (s *Store) Await(ctx context.Context, log Log) error {
	const poll = 20 * time.Millisecond
	last, err := log.Last(ctx)
	for err == nil {
		var position Position
		if position, err = s.Position(ctx); position.Sequence >= last {
			break
		}
		time.Sleep(poll)
	}
	return err
}
