package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/archive"
)

const (
	rollCheck = 250 * time.Millisecond
	// archiveGrace gives the ledger that closed a segment the first go at archiving it. It only spares effort.
	archiveGrace     = 30 * time.Second
	archiveScrubRest = 10 * time.Minute
	// maxQuarantined keeps a heading well within the server's limit on metadata.
	maxQuarantined = 500
)

// SegmentStatus says where the log's records are.
type SegmentStatus struct {
	// Current is the number of the segment that takes new records.
	Current int
	// Live and LiveBytes measure what JetStream holds. Unarchived counts the records that only it holds.
	Live, LiveBytes, Unarchived uint64
	Archived                    archive.Segment
}

// Segments says where the log's records are.
func (l *Log) Segments(ctx context.Context) (SegmentStatus, error) {
	head, err := l.segments.extent(ctx, "")
	if err != nil {
		return SegmentStatus{}, err
	}
	now := l.segments.known.Load()
	archived, recorded, err := l.segments.recordedArchive(ctx, now)
	if err != nil {
		return SegmentStatus{}, err
	} else if !recorded {
		archived = now.archived
	}
	status := SegmentStatus{
		Current: head.segment.number, Live: head.Last - uint64(head.segment.first-1), LiveBytes: head.Bytes,
		Unarchived: head.Last - min(head.Last, archived.Last), Archived: filesOf(archived),
	}
	if now.previous.number == 0 {
		return status, nil
	}
	previous, err := l.segments.measure(ctx, now.previous, "")
	if gone(err) {
		return status, nil
	}
	status.Live, status.LiveBytes = status.Live+uint64(now.previous.last-now.previous.first+1), status.LiveBytes+previous.Bytes
	return status, err
}

// Roll closes the current segment and archives it, while appends go on. It needs Guard first.
// The segment's stream stays until the next roll.
func (l *Log) Roll(ctx context.Context) (archive.Segment, error) {
	if l.segments.archive == nil {
		return archive.Segment{}, fmt.Errorf("%w: the settings name no archive: set url under [archive]", ErrInvalid)
	}
	if !l.witness.standing().on {
		return archive.Segment{}, fmt.Errorf("%w: only a running ledger can archive", ErrInvalid)
	}
	if err := l.archiving.take(ctx); err != nil {
		return archive.Segment{}, err
	}
	defer l.archiving.give()
	var closing int
	var firstFailure time.Time
	for {
		now, err := l.tidy(ctx, true)
		if err == nil {
			// A try that failed may have closed the segment all the same.
			if closing = cmp.Or(closing, now.head.number); now.head.number == closing {
				now, err = l.roll(ctx, now)
			}
		}
		if err == nil {
			return filesOf(now.archived), nil
		}
		// A cluster may have to elect a leader for each new stream.
		firstFailure = cmp.Or(firstFailure, time.Now())
		if !l.wire.replicated() || !transient(err) || ofArchive(err) || time.Since(firstFailure) > setupPatience || pause(ctx, retryPause) != nil {
			return archive.Segment{}, err
		}
	}
}

func ofArchive(err error) bool {
	return archive.NotWhole(err) || errors.Is(err, archive.ErrUnavailable) || errors.Is(err, archive.ErrBehind)
}

func (l *Log) roll(ctx context.Context, now *series) (*series, error) {
	if err := l.closeHead(ctx, now); err != nil {
		return nil, fmt.Errorf("close segment %d: %w", now.head.number, err)
	}
	return l.tidy(ctx, true)
}

// KeepRolling rolls the log whenever the current segment has a number of records, or never if that is zero,
// until the context ends. It also indexes what other ledgers archive, and finishes what they leave undone. It needs Guard first.
func (l *Log) KeepRolling(ctx context.Context, records uint64) error {
	var waiting int
	var due time.Time
	// Ledgers that restart often still reach every segment, since each starts somewhere else.
	scrub := archiveScrub{log: l, due: time.Now().Add(rand.N(archiveScrubRest)), next: rand.Int()}
	for {
		scrub.round(ctx)
		scrub.afterFailure(ctx)
		// With no other ledger, or none that is still at work, a closed segment is this one's to archive.
		if now := l.segments.known.Load(); now != nil && now.head.number != waiting {
			waiting, due = now.head.number, time.Now().Add(archiveGrace+rand.N(archiveGrace))
		}
		err := l.rollRound(ctx, records, func(now *series) bool {
			return l.wire.alone() || int(l.segments.closing.Load()) == now.previous.number || now.head.number == waiting && time.Now().After(due)
		})
		if ctx.Err() != nil {
			return nil //nolint:nilerr // The round was cut short.
		}
		l.report("check_archive", err)
		wait := rollCheck + rand.N(rollCheck)
		if err != nil {
			wait = censusInterval
		}
		_ = pause(ctx, wait) // The next round sees an ended context.
	}
}

func (l *Log) rollRound(ctx context.Context, records uint64, mine func(*series) bool) error {
	if err := l.archiving.take(ctx); err != nil {
		return err
	}
	defer l.archiving.give()
	// The index comes first, since it may be what ends a shortfall in the previous segment's stream.
	if now := l.segments.known.Load(); now != nil && l.witness.standing().lacking != nil {
		_, _ = l.indexPrevious(ctx, now)
	}
	head, err := l.witness.look(ctx, "", false)
	if err != nil {
		return err
	}
	size := head.Last - uint64(head.segment.first-1)
	full := records > 0 && size >= records
	now, err := l.tidy(ctx, records > 0 && size >= 2*records || mine(l.segments.known.Load()))
	if err != nil || !full || now.head.number != head.segment.number || len(now.unarchived()) > 1 {
		return err
	}
	_, err = l.roll(ctx, now)
	return err
}

// tidy does all that a roll leaves to do: it finishes it, retires the stream that is no longer
// needed, and indexes the previous segment if that is archived. With write, it archives it first.
func (l *Log) tidy(ctx context.Context, write bool) (*series, error) {
	for range maxRolls {
		if _, err := l.witness.look(ctx, "", false); err != nil {
			return nil, err
		}
		now, err := l.writable(ctx)
		if err != nil {
			return nil, err
		}
		if err := l.retire(ctx, now); err != nil {
			return nil, err
		}
		recorded, err := l.indexPrevious(ctx, now)
		if err == nil && !recorded && write {
			err = l.archivePrevious(ctx, now)
		}
		if err != nil && !l.overtaken(ctx, now, err) {
			return nil, err
		}
		if now = l.segments.known.Load(); err == nil && now.writable() && (!write || len(now.unarchived()) == 1) && l.retired >= now.head.number {
			return now, nil
		}
	}
	return nil, errRolling
}

// indexPrevious has this process read the previous segment from the archive, if the log says that it is there.
func (l *Log) indexPrevious(ctx context.Context, now *series) (recorded bool, err error) {
	archived, recorded, err := l.segments.recordedArchive(ctx, now)
	if err != nil || !recorded || archived.Last == now.archived.Last {
		return recorded, err
	}
	index := func(a *archive.Archive) error {
		if err := a.Cover(ctx, filesOf(archived)); err != nil {
			return err
		}
		return a.ReadKept(ctx, filesOf(archived))
	}
	if err = l.segments.fromArchive(index); archive.NotWhole(err) && l.keepWhole(ctx, archived) == nil {
		err = l.segments.fromArchive(index)
	}
	if err != nil {
		return true, fmt.Errorf("index segment %d: %w", archived.Segment, err)
	}
	return true, l.segments.noteArchived(ctx, archived)
}

// archivePrevious copies the previous segment, and records that in the log.
func (l *Log) archivePrevious(ctx context.Context, now *series) error {
	seg, held := now.previous, &stock{through: now.previous.first - 1}
	files, err := l.segments.archive.Write(ctx, filesOf(now.archived), uint64(seg.last), l.messagesOf(ctx, seg, held))
	if err != nil {
		return fmt.Errorf("archive segment %d: %w", seg.number, err)
	}
	// What the server dropped would pass, in the archive, for something that never was.
	if _, err := l.witness.look(ctx, "", true); err != nil {
		return err
	}
	archived := events.SegmentArchived{Segment: seg.number, First: files.First, Last: files.Last, Digest: files.Digest}
	if archived.Quarantined, err = l.quarantinedIn(ctx, now, len(held.gaps) > 0); err != nil {
		return err
	}
	write, err := l.stepWrite(seg, stepArchived, archived)
	if err != nil {
		return err
	}
	if _, err = l.Append(ctx, write); !errors.Is(err, ErrConflict) && !errors.Is(err, ErrDamaged) {
		return err
	}
	// Another ledger was first, unless its record can no longer be read.
	if _, _, err = l.Latest(ctx, write.Record.Entity); errors.Is(err, ErrDamaged) {
		return l.Reinstate(ctx, write)
	}
	return err
}

// messagesOf yields all of a closed segment's messages that any copy can read, and adds them to a stock.
func (l *Log) messagesOf(ctx context.Context, seg segment, held *stock) iter.Seq2[archive.Message, error] {
	return func(yield func(archive.Message, error) bool) {
		c, before := l.cursor(seg.first-1, nil), message{}
		defer c.close()
		for c.at < seg.last {
			page, err := c.await(ctx, min(seg.last-c.at, pageRecords))
			if err != nil {
				yield(archive.Message{}, err)
				return
			}
			for _, msg := range page {
				if c.at = Sequence(msg.Sequence); msg.Subject == "" {
					held.skipTo(c.at)
					continue
				}
				if held.through = c.at; !yield(msg.archived(before), nil) {
					return
				}
				before = msg
			}
		}
	}
}

// quarantinedIn returns the histories that will lack a record once the previous segment's stream, whose index shows that, is gone.
func (l *Log) quarantinedIn(ctx context.Context, now *series, gaps bool) ([]events.EntityID, error) {
	suspects := now.archived.Quarantined
	if gaps {
		held, err := l.takeStock(ctx, now.previous.first-1, now.previous.last)
		if err != nil {
			return nil, err
		}
		if suspects, err = l.suspects(ctx, held, suspects, now.previous); err != nil {
			return nil, err
		}
	}
	entities, err := l.unloadable(ctx, suspects)
	if len(entities) > maxQuarantined {
		return nil, fmt.Errorf("%d histories are damaged, and a segment is archived with at most %d; reinstate them first", len(entities), maxQuarantined)
	}
	return entities, err
}

// retire deletes the streams of the segments before the previous one, each after a last check of its files in the archive.
func (l *Log) retire(ctx context.Context, now *series) error {
	if l.retired >= now.head.number {
		return nil
	}
	var numbers []int
	var err error
	if now.head.number > 2 {
		if numbers, err = l.segments.list(ctx); err != nil {
			return err
		}
	}
	for _, number := range numbers {
		if number >= now.previous.number {
			break
		}
		err := l.checkArchived(ctx, now.archived, number)
		if err == nil {
			err = l.wire.deleteStream(ctx, segment{number: number}.stream())
		}
		if err != nil {
			return fmt.Errorf("retire segment %d: %w", number, err)
		}
	}
	l.retired = now.head.number
	return nil
}

// checkArchived fails unless the archive and its index can stand in for a segment's stream.
func (l *Log) checkArchived(ctx context.Context, newest events.SegmentArchived, number int) error {
	if number == newest.Segment {
		if err := l.keepWhole(ctx, newest); err != nil {
			return err
		}
	}
	var chain []archive.Segment
	err := l.segments.fromArchive(func(a *archive.Archive) (err error) {
		if chain, err = a.Segments(ctx, filesOf(newest)); err != nil {
			return err
		} else if len(chain) < number {
			return fmt.Errorf("the archive has only %d segments", len(chain))
		}
		return a.Cover(ctx, filesOf(newest))
	})
	if err != nil || number == newest.Segment {
		return err
	}
	files := chain[number-1]
	return l.keepWhole(ctx, events.SegmentArchived{Segment: number, First: files.First, Last: files.Last, Digest: files.Digest})
}

// archiveScrub checks the archive's files against their digests, a segment at a time, so that damage shows while a backup can mend it.
type archiveScrub struct {
	log  *Log
	due  time.Time
	next int
	// failures is the archive's count of them when the newest segment was last checked, which may be again at retry.
	failures uint64
	retry    time.Time
}

// afterFailure checks the newest segment once a request has failed, since its stream can still mend it.
func (s *archiveScrub) afterFailure(ctx context.Context) {
	a := s.log.segments.archive
	if a == nil || a.Stats().Failures == s.failures || time.Now().Before(s.retry) {
		return
	}
	if now := s.log.segments.known.Load(); now != nil {
		_ = s.log.keepWhole(ctx, now.archived) // The request has shown the fault, and so does the next roll.
	}
	s.failures, s.retry = a.Stats().Failures, time.Now().Add(time.Minute)
}

func (s *archiveScrub) round(ctx context.Context) {
	newest := s.log.Archived()
	if time.Now().Before(s.due) || newest.Last == 0 {
		return
	}
	err := s.log.segments.fromArchive(func(a *archive.Archive) error {
		chain, err := a.Segments(ctx, newest)
		if err != nil {
			return err
		}
		s.next %= len(chain)
		return a.Verify(ctx, chain[s.next])
	})
	// A segment that fails is tried until it is mended, so the fault goes on showing.
	if s.due = time.Now().Add(time.Minute); err == nil {
		s.due, s.next = time.Now().Add(archiveScrubRest), s.next+1
	}
	if ctx.Err() == nil {
		s.log.report("check_archive_files", err)
	}
}

// readyArchive indexes the archive for a ledger that starts. It fails if that cannot be done.
func (l *Log) readyArchive(ctx context.Context) error {
	var now *series
	err := l.patiently(ctx, func(ctx context.Context) (err error) {
		now, err = l.segments.discover(ctx, l.segments.known.Load())
		return err
	})
	if err != nil || now.head.number == 1 {
		return err
	}
	// What cannot be mended stops the start only if that needs it.
	if archived, recorded, _ := l.segments.recordedArchive(ctx, now); recorded {
		_ = l.keepWhole(ctx, archived)
	} else {
		_ = l.keepWhole(ctx, now.archived)
	}
	if err := l.segments.fromArchive(func(a *archive.Archive) error { return a.Cover(ctx, filesOf(now.archived)) }); err != nil {
		return err
	}
	_, _ = l.indexPrevious(ctx, now) // Its stream is still there, and KeepRolling reports what is wrong.
	return nil
}
