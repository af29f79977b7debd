package projections

import (
	"context"
	"errors"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

const (
	retryPause = time.Second
	// damageSample is how many of the newest damaged records are read again at each check of the log.
	damageSample = 4
)

var errRestored = errors.New("the log no longer holds what the views were built from")

// Log is what the views need of a *streams.Log.
type Log interface {
	Last(ctx context.Context) (streams.Sequence, error)
	At(ctx context.Context, sequence streams.Sequence) (streams.Stored, bool, error)
	Read(ctx context.Context, after, through streams.Sequence, visit func([]streams.Stored) error) error
	Follow(ctx context.Context, after streams.Sequence, visit func([]streams.Stored) error) error
}

// Progress is told how far the views have come, after each transaction.
type Progress func(done, total streams.Sequence)

// Rebuild empties the views and folds the whole log into them. If it is
// interrupted, the next CatchUp or Follow carries on. progress may be nil.
func (s *Store) Rebuild(ctx context.Context, log Log, progress Progress) error {
	// Views that cannot be refilled are better left as they are.
	if _, err := log.Last(ctx); err != nil {
		return err
	}
	if err := s.reset(ctx); err != nil {
		return err
	}
	return s.CatchUp(ctx, log, progress)
}

// CatchUp folds all that the log holds now, starting afresh if the log was
// restored behind the views. progress may be nil.
func (s *Store) CatchUp(ctx context.Context, log Log, progress Progress) error {
	const maxRestarts = 3
	err := s.catchUp(ctx, log, progress)
	for range maxRestarts {
		if errors.Is(err, errRestored) {
			if err := s.reset(ctx); err != nil {
				return err
			}
		} else if !errors.Is(err, errMoved) {
			break
		}
		err = s.catchUp(ctx, log, progress)
	}
	return err
}

// Follow keeps the views current until ctx ends, through outages of the log and
// of the database. It gives up only when a later release has written to either.
func (s *Store) Follow(ctx context.Context, log Log) error {
	for {
		err := s.follow(ctx, log)
		if errors.Is(err, errRestored) {
			s.Logger.Warn("rebuilding the views", "cause", err)
			err = s.reset(ctx)
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errSchemaChanged) || errors.Is(err, events.ErrNewerFormat):
			return err
		case err == nil || errors.Is(err, errMoved):
			continue
		}
		s.Report(err)
		select {
		case <-ctx.Done():
		case <-time.After(retryPause):
		}
	}
}

func (s *Store) reset(ctx context.Context) error {
	return s.write(ctx, func(db session) error { return reset(ctx, db) })
}

func (s *Store) catchUp(ctx context.Context, log Log, progress Progress) error {
	state, err := s.verified(ctx, log)
	if err != nil {
		return err
	}
	last, err := log.Last(ctx)
	if err != nil {
		return err
	}
	if last < state.Sequence {
		return errRestored
	}
	if last > state.Sequence {
		run := pump{store: s, log: log, after: state.Sequence, gather: idleCheck, total: last, progress: progress}
		err := run.from(ctx, func(ctx context.Context, visit func([]streams.Stored) error) error {
			return log.Read(ctx, state.Sequence, last, visit)
		})
		if err != nil {
			return err
		}
		last = run.after
	}
	return s.write(ctx, func(db session) error { return finishRebuild(ctx, db, last) })
}

func (s *Store) follow(ctx context.Context, log Log) error {
	if err := s.catchUp(ctx, log, nil); err != nil {
		return err
	}
	state, err := s.state(ctx)
	if err != nil {
		return err
	}
	s.Report(nil)
	run := pump{store: s, log: log, after: state.Sequence, gather: gatherTime, live: true}
	return run.from(ctx, func(ctx context.Context, visit func([]streams.Stored) error) error {
		return log.Follow(ctx, state.Sequence, visit)
	})
}

// verified returns the views' state if the log is still the one that they were built from.
func (s *Store) verified(ctx context.Context, log Log) (current *state, err error) {
	var damaged []streams.Sequence
	err = s.read(ctx, func(db session) (err error) {
		if current, err = loadState(ctx, db); err == nil {
			damaged, err = list[streams.Sequence](ctx, db, "SELECT sequence FROM damaged_records ORDER BY sequence DESC LIMIT ?", damageSample)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if current.AnchorSequence > 0 {
		stored, found, err := log.At(ctx, current.AnchorSequence)
		if err != nil {
			return nil, err
		}
		if !found || stored.Hash != current.AnchorHash {
			return nil, errRestored
		}
	}
	if current.Sequence > current.AnchorSequence { // No hash vouches for the records after the anchor.
		last, err := log.Last(ctx)
		if err != nil {
			return nil, err
		}
		if last < current.Sequence {
			return nil, errRestored
		}
	}
	return current, stillDamaged(ctx, log, damaged)
}

// stillDamaged notices a log that was mended, or that has given a lost record's sequence out again.
func stillDamaged(ctx context.Context, log Log, damaged []streams.Sequence) error {
	for _, sequence := range damaged {
		stored, found, err := log.At(ctx, sequence)
		if err != nil {
			return err
		}
		// A record whose decision lost its end is whole by itself, and proves nothing.
		if found && stored.Damage == nil && !stored.Record.Continued {
			return errRestored
		}
	}
	return nil
}
