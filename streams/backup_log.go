package streams

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/archive"
)

// backupArchiveDir holds a backup's own copy of the archive.
const backupArchiveDir = "archive"

// Option says more of the store that is backed up or restored.
type Option func(*Log)

// WithArchive names the store's archive, which one that has rolled needs. With nil there is none.
func WithArchive(a *archive.Archive) Option { return func(l *Log) { l.UseArchive(a) } }

func openWith(l *Log, options []Option) *Log {
	for _, option := range options {
		option(l)
	}
	return l
}

// savedSegment is a segment of which a backup has a snapshot. Last is zero if it was open.
type savedSegment struct {
	Number int      `json:"number"`
	First  Sequence `json:"first"`
	Last   Sequence `json:"last,omitempty"`
}

// segments returns those that have snapshots, the oldest first.
func (index *backupIndex) segments() []segment {
	if len(index.Segments) == 0 {
		return []segment{firstSegment}
	}
	var all []segment
	for _, saved := range index.Segments {
		all = append(all, segment{saved.Number, saved.First, saved.Last})
	}
	return all
}

// streams names those that the backup should have, in the order in which they were copied.
func (index *backupIndex) streams() (names []string) {
	for _, name := range backedUp() {
		if name == streamLog {
			for _, seg := range index.segments() {
				names = append(names, seg.stream())
			}
		} else if _, ok := index.Streams[name]; ok { // An earlier release lacks the streams that were added since.
			names = append(names, name)
		}
	}
	return names
}

// copyLog copies both homes of the log. It starts again if a stream is retired before it has been copied.
func (index *backupIndex) copyLog(ctx context.Context, l *Log, dir string) error {
	for try := 1; ; try++ {
		now, err := l.segments.discover(ctx, l.segments.known.Load())
		if err != nil {
			return err
		}
		if l.segments.lookElsewhere(ctx, now) {
			now = l.segments.known.Load()
		}
		if err = index.copySegments(ctx, l, now, dir); err == nil {
			break
		} else if !gone(err) || try == maxRolls {
			return err
		}
		for _, seg := range now.unarchived() {
			delete(index.Streams, seg.stream())
			if err := os.RemoveAll(snapshotPath(dir, seg.stream())); err != nil {
				return err
			}
		}
	}
	if index.Archive.Last == 0 {
		return nil
	}
	return l.segments.fromArchive(func(a *archive.Archive) error {
		return a.CopyTo(ctx, index.Archive, archive.Directory(filepath.Join(dir, backupArchiveDir)))
	})
}

func (index *backupIndex) copySegments(ctx context.Context, l *Log, now *series, dir string) (err error) {
	index.Segments = nil
	for _, seg := range slices.Backward(now.unarchived()) {
		if index.Streams[seg.stream()], err = copyStream(ctx, l.wire, seg.stream(), snapshotPath(dir, seg.stream())); err != nil {
			return err
		}
		held, err := l.segments.measure(ctx, seg, "")
		if err != nil {
			return err
		}
		// The first release must not restore a log that has begun to roll.
		if held.segment != firstSegment {
			index.Format, index.Segments = rolledBackupFormat, append(index.Segments, savedSegment{seg.number, seg.first, held.segment.last})
		}
	}
	// The head's snapshot may already say that the previous segment is archived.
	archived, recorded, err := l.segments.recordedArchive(ctx, now)
	if index.Archive = filesOf(now.archived); recorded {
		index.Archive = filesOf(archived)
	}
	return err
}

func openBackupArchive(dir string) *archive.Archive {
	return archive.Open(archive.Directory(filepath.Join(dir, backupArchiveDir)), "")
}

// end returns the sequence at which the backup's log should end.
func (index *backupIndex) end() (Sequence, error) {
	all := index.segments()
	head := all[len(all)-1]
	state, err := index.Streams[head.stream()].counts()
	if head.void(Sequence(state.Last)) {
		return head.last, err
	}
	return max(Sequence(state.Last), head.first-1), err
}

// readLog visits the messages of the backup's log, from both its homes.
func (index *backupIndex) readLog(ctx context.Context, dir string, visit func(message) error) error {
	all := index.segments()
	if all[0].first > 1 {
		copied := openBackupArchive(dir)
		defer copied.Close()
		if err := copied.Read(ctx, index.Archive, 0, uint64(all[0].first-1), func(page []archive.Message) error {
			for _, kept := range page {
				if err := visit(unarchive(kept)); err != nil {
					return err
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	for _, seg := range all {
		if err := readSnapshot(snapshotPath(dir, seg.stream()), func(msg message) error {
			if seg.void(Sequence(msg.Sequence)) {
				return nil
			}
			return visit(msg)
		}); err != nil {
			return err
		}
	}
	return nil
}

// checkArchive reads every file of the backup's archive.
func (index *backupIndex) checkArchive(ctx context.Context, dir string) error {
	copied := openBackupArchive(dir)
	defer copied.Close()
	chain, err := copied.Segments(ctx, index.Archive)
	for _, files := range chain {
		err = errors.Join(err, copied.Verify(ctx, files))
	}
	if err != nil {
		return fmt.Errorf("%s is not a whole backup: %w", dir, err)
	}
	return nil
}

// restoreArchive gives the store's archive the files of the backup's that it lacks. It removes none.
func (index *backupIndex) restoreArchive(ctx context.Context, l *Log, dir string) error {
	if origin, ok := index.origin(ctx, dir); ok {
		if err := l.segments.checkOwner(ctx, origin.Identity()); err != nil {
			return err
		}
	}
	if len(index.Segments) == 0 {
		return nil
	}
	copied := openBackupArchive(dir)
	defer copied.Close()
	return l.segments.fromArchive(func(a *archive.Archive) error { return copied.CopyTo(ctx, index.Archive, a.Files()) })
}

// origin returns the first event of the backup's log, if that can be read.
func (index *backupIndex) origin(ctx context.Context, dir string) (origin events.LedgerInitialized, ok bool) {
	_ = index.readLog(ctx, dir, func(first message) error {
		origin, ok = originOf(first.decode())
		return io.EOF // Nothing more is needed.
	})
	return origin, ok
}
