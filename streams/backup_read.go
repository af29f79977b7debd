package streams

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server/archive"

	"github.com/opledger/opledger/events"
)

// BackupInfo says what a backup holds, by a reading of all of it.
type BackupInfo struct {
	// Began is when the backup was started. It has all that was recorded before then.
	Began time.Time
	// Records counts the log's records in it.
	Records int
	// Lacks says what the store could not give. The backup is whole if it is empty.
	Lacks []string
	// Damaged are the entities whose histories could not be loaded. A restore keeps them quarantined.
	Damaged []events.EntityID
	// Keyless means that the first release's command took it of an upgraded store, and so left out the data keys.
	Keyless bool
}

// CheckBackup reads a whole backup. It fails if a file is missing or was altered since it was written.
func CheckBackup(dir string) (BackupInfo, error) {
	index, err := readBackup(dir)
	if err != nil {
		return BackupInfo{}, err
	}
	info := BackupInfo{Began: index.Time, Lacks: index.Lacks, Damaged: index.Damaged}
	// A restored feed is mended from the log, and the queue's gaps are intents that were recorded, so these need only be readable.
	for _, stream := range index.streams() {
		if segmentNumber(stream) > 0 {
			continue
		}
		if err := readSnapshot(snapshotPath(dir, stream), func(message) error { return nil }); err != nil {
			return info, err
		}
	}
	end, err := index.end()
	if err != nil {
		return info, err
	}
	held, last := &stock{}, message{}
	if err := index.readLog(context.Background(), dir, func(msg message) error { held.add(msg); info.Records++; last = msg; return nil }); err != nil {
		return info, err
	}
	held.skipTo(end)
	info.Keyless = index.DataKeys == "" && info.Records > 0 && last.decode().Record.Revision > 1
	if gaps := newGaps(held.gaps, index.Gaps); len(gaps) > 0 {
		info.Lacks = append(info.Lacks, describeGaps(gaps)+" of the log")
	}
	return info, nil
}

// ReadBackup visits the records of a backup's log, in order. Those that it lacks are left out.
func ReadBackup(dir string, visit func(Stored) error) error {
	index, err := readBackup(dir)
	if err != nil {
		return err
	}
	return index.readLog(context.Background(), dir, func(msg message) error { return visit(msg.decode()) })
}

// readSnapshot visits the messages in the server's archive of a stream.
func readSnapshot(path string, visit func(message) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for entries := archive.NewReader(s2.NewReader(file)); ; {
		entry, err := entries.Next()
		if err != nil {
			return fmt.Errorf("%s cannot be read to its end: %w", path, err)
		}
		if entry.Name == "" {
			return nil
		}
		// The stream's state and its consumers have no sequence.
		if entry.Sequence == 0 {
			continue
		}
		content, err := io.ReadAll(entries)
		if err != nil || entry.HeaderSize > int64(len(content)) {
			return fmt.Errorf("%s cannot be read at message %d: %w", path, entry.Sequence, errors.Join(err, io.ErrUnexpectedEOF))
		}
		msg := message{
			Subject: entry.Name, Sequence: entry.Sequence, Time: time.Unix(0, entry.Timestamp).UTC(),
			Headers: content[:entry.HeaderSize], Data: content[entry.HeaderSize:],
		}
		if err := visit(msg.parsed()); err != nil {
			return err
		}
	}
}

// appraise reads the copy of the log back, and notes in the index what only the store can say of its gaps.
func (index *backupIndex) appraise(ctx context.Context, l *Log, dir string, known reach) error {
	end, err := index.end()
	if err != nil {
		return err
	}
	index.Gaps, index.Reached = known.Gaps, known.anchor
	if end < known.Last {
		index.Lacks = append(index.Lacks, describeGaps([]Gap{{end + 1, known.Last}})+", which the log has lost from its end")
	}
	held := &stock{}
	read := func() error {
		return index.readLog(ctx, dir, func(msg message) error {
			if held.add(msg); Sequence(msg.Sequence) == known.Last && known.Hash != "" && events.Sum(msg.Data) != known.Hash && held.bySubject == nil {
				index.Lacks = append(index.Lacks, fmt.Sprintf("records up to %d, whose places others have taken", known.Last))
			}
			return nil
		})
	}
	if err := read(); err != nil {
		return err
	}
	if held.skipTo(end); len(held.gaps) == 0 {
		return nil
	}
	index.Gaps = slices.Concat(index.Gaps, held.mendedGaps())
	// Counting by subject takes memory, so it waits until there is a gap to explain.
	held = newStock()
	if err := read(); err != nil {
		return err
	}
	index.Damaged, err = l.lacking(ctx, held)
	return err
}

// appraiseQueue notes in the index what the queue has lost that no ledger has told of yet.
func (index *backupIndex) appraiseQueue(ctx context.Context, l *Log, dir string) error {
	what, err := (&queueWatch{log: l}).unreported(ctx)
	if _, copied := index.Streams[streamIntents]; copied && what == "" && err == nil {
		what, err = index.skippedIntents(ctx, l.wire, dir)
	}
	if what != "" {
		index.Lacks = append(index.Lacks, "published intents that the queue has lost ("+what+")")
	}
	return err
}

// skippedIntents tells of messages that the queue still counts, though the server left them out of its copy.
func (index *backupIndex) skippedIntents(ctx context.Context, w *wire, dir string) (string, error) {
	then, err := index.Streams[streamIntents].counts()
	if err != nil {
		return "", err
	}
	var copied uint64
	if err := readSnapshot(snapshotPath(dir, streamIntents), func(message) error { copied++; return nil }); err != nil {
		return "", err
	}
	known, _, err := readMark[queueState](ctx, w, queueMark)
	if err != nil {
		return "", err
	}
	now, err := w.extent(ctx, streamIntents, "")
	// Intents come and go meanwhile, so this is the most that a whole queue can hold.
	most := copied + known.Stranded + now.Last - min(then.Last, now.Last)
	if err != nil || now.Messages <= most {
		return "", err
	}
	return fmt.Sprintf("%d of its messages cannot be read", now.Messages-most), nil
}

// Fault returns nil for a whole backup, and otherwise says what it lacks.
func (b BackupInfo) Fault() error {
	const shown = 5
	lacks := slices.Clone(b.Lacks)
	for _, entity := range b.Damaged[:min(len(b.Damaged), shown)] {
		lacks = append(lacks, "part of the history of "+string(entity))
	}
	if len(b.Damaged) > shown {
		lacks = append(lacks, fmt.Sprintf("part of %d more histories", len(b.Damaged)-shown))
	}
	if len(lacks) == 0 {
		return nil
	}
	return fmt.Errorf("the backup is not whole: it lacks %s", strings.Join(lacks, "; "))
}
