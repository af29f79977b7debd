package projections

import (
	"context"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
	"github.com/opledger/opledger/streams"
)

// correctionRow is a row of corrections.
type correctionRow struct {
	Sequence streams.Sequence
	// Done says whether the operation came to count in the totals, or ceased to.
	Done bool
	report.Correction
}

var correctionsTable = &table{
	name:    "corrections",
	columns: columnsOf[correctionRow](),
	key:     []string{"operation_id", "sequence"},
	indexes: []index{{name: "learned", on: "(learned_at)"}, {name: "created", on: "(created_at)"}},
}

// sameDayEverywhere reports whether no time zone has a midnight between two times. It spares most operations a row.
func sameDayEverywhere(a, b time.Time) bool {
	const finestOffset = 15 * time.Minute
	return a.Truncate(finestOffset).Equal(b.Truncate(finestOffset))
}

// stateChange is one that may change a total.
type stateChange struct {
	events.StateChanged
	operation events.OperationID
	stored    *streams.Stored
}

// afterSuccess reports whether the operation had succeeded before. It may have been undone since.
func (c stateChange) afterSuccess() bool {
	return c.From == events.StateSucceeded || c.From == events.StateReversed
}

func stateChanges(batch []streams.Stored) (changes []stateChange) {
	created := map[events.OperationID]time.Time{}
	for i := range batch {
		record := &batch[i].Record
		id := events.OperationID(record.Entity)
		for _, event := range record.Events {
			switch e := event.(type) {
			case events.OperationRequested:
				created[id] = record.Time
			case events.StateChanged:
				if change := (stateChange{e, id, &batch[i]}); change.afterSuccess() || reconcile.Done(e.To, e.Reason) && !sameDayEverywhere(created[id], record.Time) {
					changes = append(changes, change)
				}
			default:
			}
		}
	}
	return changes
}

// foldCorrections keeps each time that an operation was undone, or took effect later than it was created.
func foldCorrections(ctx context.Context, db session, batch []streams.Stored) error {
	changes := stateChanges(batch)
	var ids orderedSet[events.OperationID]
	for _, change := range changes {
		ids.add(change.operation)
	}
	operations, err := listIn[reconcile.Operation](ctx, db, selectOperations+"WHERE id IN", ids.members)
	if err != nil {
		return err
	}
	byID := make(map[events.OperationID]reconcile.Operation, len(operations))
	for _, op := range operations {
		byID[op.ID] = op
	}
	for _, change := range changes {
		if err := saveCorrection(ctx, db, byID[change.operation], change); err != nil {
			return err
		}
	}
	return nil
}

func saveCorrection(ctx context.Context, db session, op reconcile.Operation, change stateChange) error {
	at, done := change.stored.Record.Time, reconcile.Done(change.To, change.Reason)
	if op.State = events.StateSucceeded; !op.Moves() || !change.afterSuccess() && sameDayEverywhere(op.CreatedAt, at) {
		return nil
	}
	wasDone := change.From == events.StateSucceeded
	if change.From == events.StateReversed {
		// Every undoing has a row, so a reversal without one was a dispute, which leaves the totals alone.
		last, found, err := first[bool](ctx, db, "SELECT done FROM corrections WHERE operation_id = ? ORDER BY sequence DESC LIMIT 1", op.ID)
		if err != nil {
			return err
		}
		wasDone = last || !found
	}
	if done == wasDone {
		return nil
	}
	money := reconcile.Signed(op.Kind, op.Money)
	if !done {
		money.Amount = -money.Amount
	}
	return db.put(ctx, correctionsTable, &correctionRow{change.stored.Sequence, done, report.Correction{
		Account: op.Account, Operation: op.ID, OrderID: op.Order, Type: op.Kind, CreatedAt: op.CreatedAt, LearnedAt: at, State: change.To, Money: money,
	}})
}

// loadCorrections returns those learned in a period of earlier operations, and those of its own learned after it.
func loadCorrections(ctx context.Context, db session, selection report.Selection) (within, later []report.Correction, err error) {
	load := func(condition func(from, to time.Time) (string, []any)) ([]report.Correction, error) {
		where, args := eachPeriod(selection, condition)
		rows, err := list[correctionRow](ctx, db, correctionsTable.selectAll()+where+"ORDER BY sequence", args...)
		found := make([]report.Correction, len(rows))
		for i, row := range rows {
			found[i] = row.Correction
		}
		return found, err
	}
	// An open end is NULL, with which no comparison holds.
	within, err = load(func(from, to time.Time) (string, []any) {
		learned, args := between("learned_at", from, to)
		return learned + " AND created_at < ?", append(args, from)
	})
	if err != nil {
		return nil, nil, err
	}
	later, err = load(func(from, to time.Time) (string, []any) {
		created, args := between("created_at", from, to)
		return created + " AND learned_at >= ?", append(args, to)
	})
	return within, later, err
}
