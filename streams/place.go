package streams

import (
	"context"
	"errors"
	"fmt"

	"github.com/opledger/opledger/events"
)

// MovedOn reports whether the closed segments hold a record of an entity that comes after a sequence.
type MovedOn func(entity events.EntityID, after Sequence) (bool, error)

// Place readies writes for the segment that begins at a sequence. It fails with ErrConflict if a closed segment has overtaken one.
//
// The server guards a write only against its own segment, in which every older history is empty. Closed
// segments no longer change, so together the two checks say that the history still ends where the write expects.
func Place(writes []Write, first Sequence, movedOn MovedOn) error {
	for i := range writes {
		write := &writes[i]
		if first == 1 || write.After >= first {
			continue
		}
		if moved, err := movedOn(write.Record.Entity, write.After); errors.Is(err, ErrDamaged) {
			// The history may have been reinstated since, which only loading it shows.
			return fmt.Errorf("%w: %w", ErrConflict, err)
		} else if err != nil {
			return err
		} else if moved {
			return ErrConflict
		}
		if write.messages != 1 {
			write.messages = 1
		}
	}
	return nil
}

// Guard returns the last sequence that the write's entity must have in the segment that begins at a sequence.
func (w Write) Guard(first Sequence) Sequence {
	if w.After < first {
		return 0
	}
	return w.After
}

// movedOn asks the previous segment's stream until the archive's index has it, and from then on nothing but that index.
func (l *Log) movedOn(ctx context.Context, now *series) MovedOn {
	return func(entity events.EntityID, after Sequence) (bool, error) {
		if len(now.unarchived()) > 1 {
			index, err := l.witness.lookAt(ctx, now.previous, entity)
			if err != nil {
				return false, err
			}
			if index.indexed > 0 || after >= now.previous.first {
				// Read from its start, the history also shows whether the server hides any of it.
				part, err := l.loadPart(ctx, now.previous, entity, Tip{})
				if err != nil || len(part.records) > 0 {
					return err == nil && part.records[len(part.records)-1].Sequence != after, err
				}
				if after >= now.previous.first {
					return false, damaged(entity, after, "is missing")
				}
			}
		}
		later, err := l.segments.archivedHistory(ctx, now, entity, after)
		return len(later) > 0, err
	}
}
