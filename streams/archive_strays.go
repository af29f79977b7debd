package streams

import (
	"context"
	"fmt"
	"slices"

	"github.com/opledger/opledger/streams/archive"
)

// strays returns those of the archive's segments that are no part of the log: they lie beyond its
// end, or a copy of the store wrote them, as when a disk comes back after a backup has taken its place.
func (l *Log) strays(ctx context.Context, listed []archive.Segment) (strays []archive.Segment, err error) {
	if len(listed) == 0 {
		return nil, nil
	}
	now := l.segments.known.Load()
	newest := filesOf(now.archived)
	own := slices.DeleteFunc(slices.Clone(listed), func(files archive.Segment) bool { return files.First > newest.Last })
	// One history needs no look at its thousands of manifests.
	if !endsOneHistory(own, newest) {
		if err := l.segments.fromArchive(func(a *archive.Archive) (err error) { own, err = a.Segments(ctx, newest); return err }); err != nil {
			return nil, err
		}
	}
	own = append(own, archive.Segment{First: uint64(now.previous.first), Last: uint64(now.previous.last)})
	for _, files := range listed {
		if slices.Contains(own, files) {
			continue
		}
		// A copy that was never recorded, as after a kill, is still this log's.
		same := slices.ContainsFunc(own, func(o archive.Segment) bool { return o.First == files.First && o.Last == files.Last })
		if same {
			if same, err = l.closedAlike(ctx, files); err != nil {
				return nil, err
			}
		}
		if !same {
			strays = append(strays, files)
		}
	}
	return strays, nil
}

// endsOneHistory reports whether no two segments overlap, and the last is the newest. They are in the order of their ends.
func endsOneHistory(listed []archive.Segment, newest archive.Segment) bool {
	var last archive.Segment
	for _, files := range listed {
		if files.First <= last.Last {
			return false
		}
		last = files
	}
	return last == newest
}

// closedAlike is false if a segment ends with another record than the log has there.
func (l *Log) closedAlike(ctx context.Context, files archive.Segment) (bool, error) {
	theirs, found, err := l.segments.recordIn(ctx, files, files.Last)
	if err != nil || !found {
		return true, err
	}
	ours, found, err := l.At(ctx, Sequence(files.Last))
	return !found || ours.Damage != nil || ours.Hash == theirs.Hash, err
}

func describeStray(stray archive.Segment, end uint64) string {
	if stray.Last > end {
		return fmt.Sprintf("it ends at record %d, and the archive reaches record %d", end, stray.Last)
	}
	return fmt.Sprintf("another copy of this store has archived other records as %d to %d", stray.First, stray.Last)
}
