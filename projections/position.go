package projections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// errSchemaChanged means that another release has laid the views out its own way.
var errSchemaChanged = errors.New("another release of the projector has taken over the views' database")

// errMoved means that another projector emptied the views.
var errMoved = errors.New("the views' position moved back")

// Position is how much of the log the views hold.
type Position struct {
	Sequence streams.Sequence
	// RecordedAt is the time of the last intact record.
	RecordedAt time.Time `db:"recorded_at"`
	// Rebuilding means that the views were emptied and have not caught up yet.
	Rebuilding bool
}

// anchor is the last intact record. A log that no longer holds it is another log.
type anchor struct {
	AnchorSequence streams.Sequence `db:"anchor_sequence"`
	AnchorHash     events.Hash      `db:"anchor_hash"`
}

type state struct {
	Version string `db:"schema_version"`
	// Objects lists what this release created in the database.
	Objects string
	Position
	anchor
}

var stateTable = &table{name: "projection_state", columns: columnsOf[state](), key: []string{"schema_version"}}

func loadState(ctx context.Context, db session) (*state, error) {
	s, _, err := first[state](ctx, db, stateTable.selectAll())
	if err != nil {
		return nil, err
	}
	if s.Version != schemaVersion {
		return nil, errSchemaChanged
	}
	return &s, nil
}

func (s *state) save(ctx context.Context, db session) error { return db.put(ctx, stateTable, s) }

func (s *Store) state(ctx context.Context) (found *state, err error) {
	err = s.read(ctx, func(db session) error {
		found, err = loadState(ctx, db)
		return err
	})
	return found, err
}

// Position returns how much of the log the views hold.
func (s *Store) Position(ctx context.Context) (Position, error) {
	state, err := s.state(ctx)
	if err != nil {
		return Position{}, err
	}
	return state.Position, nil
}

// readable returns the decisions that come before the first record of a later release, and that record's error.
func readable(batch []streams.Stored) ([]streams.Stored, error) {
	end := slices.IndexFunc(batch, func(stored streams.Stored) bool { return errors.Is(stored.Damage, events.ErrNewerFormat) })
	if end < 0 {
		return batch, nil
	}
	newer := fmt.Errorf("the views stop before record %d until the projector is upgraded: %w", batch[end].Sequence, batch[end].Damage)
	for end > 0 && batch[end-1].Record.Continued {
		end--
	}
	return batch[:end], newer
}

// tellsOfAGap finds the ledger's word that the log lost records. Their place may be far before the anchor, which then still holds.
func tellsOfAGap(stored streams.Stored) bool {
	return !stored.Reinstated && slices.ContainsFunc(stored.Record.Events, func(event events.Event) bool {
		loss, ok := event.(events.LossRecorded)
		return ok && loss.Cause == events.LossDamage
	})
}

// apply folds the records that follow after, and moves the position in the
// same transaction. It skips those that another projector has folded already.
func (s *Store) apply(ctx context.Context, after streams.Sequence, batch []streams.Stored) error {
	batch, newer := readable(batch)
	err := s.write(ctx, func(db session) error {
		state, err := loadState(ctx, db)
		if err != nil {
			return err
		}
		if state.Sequence < after {
			return errMoved
		}
		start := slices.IndexFunc(batch, func(stored streams.Stored) bool { return stored.Sequence > state.Sequence })
		if start < 0 {
			return nil
		}
		if !state.Rebuilding && slices.ContainsFunc(batch[start:], tellsOfAGap) {
			return errRestored
		}
		for _, v := range views {
			if err := v.fold(ctx, db, batch[start:]); err != nil {
				return err
			}
		}
		for _, stored := range batch[start:] {
			state.Sequence = stored.Sequence
			if stored.Damage == nil {
				state.RecordedAt, state.anchor = stored.Record.Time, anchor{stored.Sequence, stored.Hash}
			}
		}
		return state.save(ctx, db)
	})
	return cmp.Or(err, newer)
}
