package streams

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/archive"
)

// CheckArchiveOwner fails if the log has archived nothing yet, and its archive is another store's.
// Once it has, it misses its own files in any other archive.
func (l *Log) CheckArchiveOwner(ctx context.Context) error {
	origin, err := l.Origin(ctx)
	if err != nil || l.Archived().Last > 0 {
		return err
	}
	return l.segments.checkOwner(ctx, origin.Identity())
}

func (s *segments) checkOwner(ctx context.Context, store events.Identity) error {
	if s.archive == nil {
		return nil
	}
	listed, err := s.archive.List(ctx)
	if err != nil {
		return err
	}
	var refusal error
	for _, files := range listed {
		if files.First != 1 {
			continue
		}
		first, found, err := s.recordIn(ctx, files, 1)
		if err != nil {
			return err
		}
		if owner, ok := originOf(first); found && ok && owner.Identity() == store {
			return nil
		} else if found && ok {
			refusal = fmt.Errorf("the archive belongs to another store, with the namespace %q and the id %s. "+
				"Check that this is the right store, and give each store an archive of its own", owner.Namespace, owner.Store)
		}
	}
	return refusal
}

func originOf(first Stored) (origin events.LedgerInitialized, ok bool) {
	if len(first.Record.Events) > 0 {
		origin, ok = first.Record.Events[0].(events.LedgerInitialized)
	}
	return origin, ok
}

// recordIn returns a record of any of the archive's segments, if it can be read.
func (s *segments) recordIn(ctx context.Context, files archive.Segment, at uint64) (stored Stored, found bool, err error) {
	page, err := s.archivedPage(ctx, events.SegmentArchived{First: files.First, Last: files.Last, Digest: files.Digest}, Sequence(at-1), Sequence(at), 1)
	if archive.NotWhole(err) {
		return stored, false, nil
	} else if err != nil || len(page) == 0 {
		return stored, false, err
	}
	stored = page[0].decode()
	return stored, stored.Damage == nil, nil
}
