package projections

import (
	"context"
	"errors"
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
	RecordedAt time.Time
	// Rebuilding means that the views were emptied and have not caught up yet.
	Rebuilding bool
}

// anchor is the last intact record. A log that no longer holds it is another log.
type anchor struct {
	sequence streams.Sequence
	hash     events.Hash
}

type state struct {
	version, objects string
	Position
	anchor anchor
}

var stateTable = &table{
	name: "projection_state",
	columns: []string{
		"schema_version TEXT", "objects TEXT", "sequence BIGINT", "recorded_at TIMESTAMP", "rebuilding BOOLEAN",
		"anchor_sequence BIGINT", "anchor_hash TEXT",
	},
	key: []string{"schema_version"},
}

func (s *state) fields() []any {
	return []any{&s.version, &s.objects, &s.Sequence, &s.RecordedAt, &s.Rebuilding, &s.anchor.sequence, &s.anchor.hash}
}

func loadState(ctx context.Context, db session) (*state, error) {
	var s state
	if err := db.one(ctx, s.fields(), stateTable.selectAll()); err != nil {
		return nil, err
	}
	if s.version != schemaVersion {
		return nil, errSchemaChanged
	}
	return &s, nil
}

func (s *state) save(ctx context.Context, db session) error {
	return insert(ctx, db, stateTable, stateTable.replacing(), []*state{s})
}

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

// apply folds the records that follow after, and moves the position in the
// same transaction. It skips those that another projector has folded already.
func (s *Store) apply(ctx context.Context, after streams.Sequence, batch []streams.Stored) error {
	return s.write(ctx, func(db session) error {
		state, err := loadState(ctx, db)
		if err != nil {
			return err
		}
		if state.Sequence < after {
			return errMoved
		}
		first := slices.IndexFunc(batch, func(stored streams.Stored) bool { return stored.Sequence > state.Sequence })
		if first < 0 {
			return nil
		}
		for _, v := range views {
			if err := v.fold(ctx, db, batch[first:]); err != nil {
				return err
			}
		}
		for _, stored := range batch[first:] {
			state.Sequence = stored.Sequence
			if stored.Damage == nil {
				state.RecordedAt, state.anchor = stored.Record.Time, anchor{stored.Sequence, stored.Hash}
			}
		}
		return state.save(ctx, db)
	})
}
