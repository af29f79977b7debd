package streams

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/events"
)

const (
	// headerReplaces begins a history anew, and counts the entity's earlier messages in the segment.
	headerReplaces = "Ledger-Replaces"
	// headerBack says how far back in its batch a reinstated record's predecessor is.
	headerBack = "Ledger-Back"
)

// ErrReinstated comes with ErrDamaged to a reader whose tip is in a history that has been replaced. It must load from the start.
var ErrReinstated = fmt.Errorf("%w: the history was reinstated", ErrDamaged)

// Reinstate appends, all or none, whole histories that take the place of damaged
// ones. Each entity's writes begin with version 1, and their After is not used.
//
// No guard is possible, since the server cannot read what it would check. If two
// ledgers reinstate an entity at once, or one writes to it meanwhile, its count
// of messages is wrong and it stays damaged.
func (l *Log) Reinstate(ctx context.Context, writes ...Write) error {
	if len(writes) == 0 || len(writes) > maxBatchMessages {
		return fmt.Errorf("%w: 1 to %d records can be reinstated at once, not %d", ErrInvalid, maxBatchMessages, len(writes))
	}
	last, after, err := l.storeUnguarded(ctx, func(head segment) ([]*nats.Msg, error) { return l.reinstating(ctx, head, writes) })
	if err != nil {
		return err
	}
	return l.witness.advance(anchor{Last: last, Hash: writes[len(writes)-1].Hash, StoredBy: after.LastTime})
}

func (l *Log) reinstating(ctx context.Context, head segment, writes []Write) ([]*nats.Msg, error) {
	messages := make([]*nats.Msg, len(writes))
	latest := map[events.EntityID]int{}
	for i, write := range writes {
		entity, header := write.Record.Entity, nats.Header{}
		previous, begun := latest[entity]
		var tip Tip
		if begun {
			tip = writes[previous].Tip(0)
			header.Set(headerBack, decimal(Sequence(i-previous)))
		}
		if err := checkChain(tip, []Stored{{Record: write.Record}}); err != nil || !entity.Valid() {
			return nil, fmt.Errorf("%w: the records of %q are not a whole history", ErrInvalid, entity)
		}
		if !begun {
			index, err := l.witness.look(ctx, entity, false)
			if err != nil {
				return nil, err
			} else if index.segment.number != head.number {
				return nil, errRolled
			}
			header.Set(headerReplaces, decimal(index.indexed))
		}
		messages[i], latest[entity] = &nats.Msg{Subject: head.subject(entity), Header: header, Data: write.Data}, i
	}
	return messages, nil
}

// Count returns how many messages an entity has had, readable or not. It is not exact once the server
// has dropped messages, or the archive has been left without one, since nothing says whose they were.
func (l *Log) Count(ctx context.Context, entity events.EntityID) (count int, exact bool, err error) {
	err = l.steadily(ctx, func(now *series) (Sequence, error) {
		count, exact = 0, false
		if whole := now.whole(entity) == nil; !whole {
			return 0, nil
		}
		archived, err := l.segments.archivedHistory(ctx, now, entity, 0)
		if err != nil {
			return 0, err
		}
		count, exact = len(archived), true
		for _, seg := range now.unarchived() {
			index, err := l.witness.lookAt(ctx, seg, entity)
			if err != nil {
				return 0, err
			}
			// A void message makes the count too high, which only errs on the safe side.
			count, exact = count+int(index.indexed), exact && index.missing() == 0
		}
		return 0, nil
	})
	return count, exact, err
}
