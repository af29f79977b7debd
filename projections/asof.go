package projections

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/opledger/opledger/projections/report"
	"github.com/opledger/opledger/streams"
)

// Past is the views as they were at one time, in a temporary file.
type Past struct {
	*Store
	asOf time.Time
	dir  string
}

// OpenPast folds the log up to its first decision at or after a time, which must have passed.
// progress may be nil.
func OpenPast(ctx context.Context, log Log, asOf time.Time, progress Progress) (*Past, error) {
	last, err := log.Last(ctx)
	if err != nil {
		return nil, err
	}
	past := &Past{asOf: asOf}
	if past.dir, err = os.MkdirTemp("", "opledger-as-of-"); err != nil {
		return nil, err
	}
	if past.Store, err = Open(ctx, filepath.Join(past.dir, "views.db")); err != nil {
		return nil, errors.Join(err, os.RemoveAll(past.dir))
	}
	run := pump{store: past.Store, log: log, gather: idleCheck, total: last, progress: progress}
	err = run.from(ctx, func(ctx context.Context, visit func([]streams.Stored) error) error {
		return readBefore(ctx, log, last, asOf, visit)
	})
	if err == nil {
		err = past.write(ctx, func(db session) error { return finishRebuild(ctx, db, run.after) })
	}
	if err != nil {
		return nil, errors.Join(err, past.Close())
	}
	return past, nil
}

var errReached = errors.New("the log has been read up to the time")

// readBefore stops at the first record that is not earlier than a time, so later appends never
// change what it reads. All of a decision's records have the same time.
func readBefore(ctx context.Context, log Log, last streams.Sequence, before time.Time, visit func([]streams.Stored) error) error {
	err := log.Read(ctx, 0, last, func(batch []streams.Stored) error {
		end := slices.IndexFunc(batch, func(stored streams.Stored) bool { return stored.Damage == nil && !stored.Record.Time.Before(before) })
		if end < 0 {
			return visit(batch)
		}
		if err := visit(batch[:end]); err != nil {
			return err
		}
		return errReached
	})
	if errors.Is(err, errReached) {
		return nil
	}
	return err
}

// WriteReport writes the reconciliation that was known then.
func (p *Past) WriteReport(ctx context.Context, w io.Writer, selection report.Selection, format report.Format) (report.Summary, error) {
	return p.writeReport(ctx, w, selection, format, p.asOf)
}

// Close removes the file.
func (p *Past) Close() error { return errors.Join(p.Store.Close(), os.RemoveAll(p.dir)) }
