package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// CloseDamage follows a reinstatement, a salvage or a write-off, and returns the histories that still lack a record. An unreadable
// record does not say whose it was, so only when there are none does it note that every such record is mended.
func CloseDamage(ctx context.Context, log *streams.Log) ([]events.EntityID, error) {
	damage, err := log.SurveyDamage(ctx)
	if err != nil {
		return nil, fmt.Errorf("look for the damage that is left: %w", err)
	}
	if len(damage.Unmended) == 0 || len(damage.Quarantined) > 0 {
		return damage.Quarantined, nil
	}
	mended := mendedAt(damage.Unmended)
	_, err = New(Config{Log: log}).Update(ctx, mendingID("log"), itself, func(events.Record) []events.Event { return []events.Event{mended} })
	return nil, err
}

// WithWhatIsLeft closes the damage, and adds each history that still lacks a record to the results of a
// reinstatement. It names the order of each if the log or a copy does.
func WithWhatIsLeft(ctx context.Context, log *streams.Log, results []Reinstated, copies ...Records) ([]Reinstated, error) {
	left, err := CloseDamage(ctx, log)
	if err != nil {
		return results, err
	}
	for _, entity := range left {
		if !slices.ContainsFunc(results, func(r Reinstated) bool { return r.Entity == entity }) {
			results = append(results, Reinstated{Entity: entity, Problem: CopyLacksRecord(entity)})
		}
	}
	names := orderNames{shards: map[string]bool{}, orders: map[events.EntityID]events.OrderID{}, roots: map[events.EntityID]events.EntityID{}}
	for _, result := range results {
		if result.OrderID == "" && result.Entity.Kind() == events.EntityOperation {
			names.shards[result.Entity.Shard()] = true
		}
	}
	if len(names.shards) == 0 {
		return results, nil
	}
	for _, records := range append(copies, recordsOf(ctx, log)) {
		if err := records(names.visit); err != nil {
			return results, err
		}
	}
	for i, result := range results {
		results[i].OrderID = cmp.Or(result.OrderID, names.of(result.Entity))
	}
	return results, nil
}

// orderNames finds the orders of the operations in some shards. All of an order's operations share one.
type orderNames struct {
	shards map[string]bool
	// orders has those whose own records name theirs, and roots those that a root links.
	orders map[events.EntityID]events.OrderID
	roots  map[events.EntityID]events.EntityID
}

func (n orderNames) visit(stored streams.Stored) error {
	entity := stored.Record.Entity
	if entity.Kind() != events.EntityOperation || !n.shards[entity.Shard()] {
		return nil
	}
	// A record that only lacks the rest of its decision can still be read.
	record := stored.Record
	if stored.Damage != nil {
		var err error
		if record, err = events.Decode(stored.Data); err != nil {
			return nil //nolint:nilerr // Another record may name the order.
		}
	}
	n.orders[entity] = cmp.Or(n.orders[entity], orderIn(record))
	for _, event := range record.Events {
		if link, ok := event.(events.OperationLinked); ok {
			n.roots[link.Operation.Entity()] = entity
		}
	}
	return nil
}

func (n orderNames) of(entity events.EntityID) events.OrderID {
	order := cmp.Or(n.orders[entity], n.orders[n.roots[entity]])
	for linked, root := range n.roots {
		if root == entity {
			order = cmp.Or(order, n.orders[linked])
		}
	}
	return order
}

// reinstateMending stores histories that begin anew, and with them a note of the damage that is known to be theirs.
func (l *Ledger) reinstateMending(ctx context.Context, log WholeLog, caller Caller, writes []streams.Write, damage []streams.Sequence) error {
	if len(damage) > 0 {
		note, err := l.mendingNote(caller, mendedAt(damage))
		if err != nil {
			return err
		}
		writes = append(writes, note)
	}
	return log.Reinstate(ctx, writes...)
}
