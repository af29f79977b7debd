package projections

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/opledger/opledger/streams"
)

const retryPause = time.Second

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
// of the database. It returns errSchemaChanged or the context's error.
func (s *Store) Follow(ctx context.Context, log Log, logger *slog.Logger) error {
	for {
		err := s.follow(ctx, log)
		if errors.Is(err, errRestored) {
			logger.Warn("rebuilding the views", "cause", err)
			err = s.reset(ctx)
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errSchemaChanged):
			return err
		case err == nil || errors.Is(err, errMoved):
			continue
		}
		logger.Error("the views are not being updated", "error", err)
		select {
		case <-ctx.Done():
		case <-time.After(retryPause):
		}
	}
}

// reset tries again after a deadlock: it locks every table, and a reader may
// take them in another order.
func (s *Store) reset(ctx context.Context) (err error) {
	const attempts, deadlockDetected = 3, "40P01"
	for range attempts {
		err = s.write(ctx, func(db session) error { return reset(ctx, db) })
		if refused, ok := errors.AsType[*pgconn.PgError](err); !ok || refused.Code != deadlockDetected {
			break
		}
	}
	return err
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
	run := pump{store: s, log: log, after: state.Sequence, gather: gatherTime, live: true}
	return run.from(ctx, func(ctx context.Context, visit func([]streams.Stored) error) error {
		return log.Follow(ctx, state.Sequence, visit)
	})
}

// verified returns the views' state if the log still holds their last record.
func (s *Store) verified(ctx context.Context, log Log) (*state, error) {
	state, err := s.state(ctx)
	if err != nil || state.anchor.sequence == 0 {
		return state, err
	}
	stored, found, err := log.At(ctx, state.anchor.sequence)
	if err != nil {
		return nil, err
	}
	if !found || stored.Hash != state.anchor.hash {
		return nil, errRestored
	}
	return state, nil
}
