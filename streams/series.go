package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/archive"
)

// maxRolls bounds how often one request starts again because the log has rolled under it.
const maxRolls = 16

var errRolling = fmt.Errorf("%w: it keeps moving to a new segment", ErrUnavailable)

// series is the log's segments as they were at one moment. It is never changed once shared.
type series struct {
	// head is the newest segment. previous is zero if that is the first.
	head, previous segment
	// created tells the head's stream from one of the same name that was made after it was retired.
	created int64
	// opened means that the head has its first record, and sealed that the server refuses it any more.
	opened, sealed bool
	origin         events.LedgerInitialized
	// archived is what this process reads from the archive: all before the previous segment and, once it is indexed here, that too.
	archived events.SegmentArchived
}

func (s *series) writable() bool { return s.opened && !s.head.closed() }

// unarchived returns the segments whose streams count as the log, the newest first.
func (s *series) unarchived() []segment {
	if s.previous.last > Sequence(s.archived.Last) {
		return []segment{s.head, s.previous}
	}
	return []segment{s.head}
}

// holding returns the segment that has a sequence, unless that is read from the archive.
func (s *series) holding(at Sequence) (segment, bool) {
	if at >= s.head.first {
		return s.head, true
	}
	return s.previous, at > Sequence(s.archived.Last)
}

// segments keeps track of the series. What it knows may be out of date:
// an append finds that out by its refusal, and a read by the look that follows it.
type segments struct {
	wire *wire
	// archive is nil if there is none.
	archive *archive.Archive
	// known is nil until the server has been asked.
	known atomic.Pointer[series]
	// closing is the last segment that this process set out to close.
	closing     atomic.Int64
	discovering turn
	// surveys counts those that were begun, and surveyed, which discovering guards, is the last that succeeded.
	surveys  atomic.Uint64
	surveyed uint64
}

func newSegments(w *wire) *segments { return &segments{wire: w, discovering: newTurn()} }

// turn is a lock for which one can give up waiting.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return classify(ctx.Err())
	}
}

func (t turn) give() { <-t }

// current returns the series. It asks the server only at first, and in the middle of a roll.
func (s *segments) current(ctx context.Context) (*series, error) {
	now := s.known.Load()
	if now != nil && !now.head.closed() {
		return now, nil
	}
	return s.discover(ctx, now)
}

// undisturbed reports whether a segment is certain to have no closing record, without asking.
func (s *segments) undisturbed(seg segment) bool {
	return s.wire.alone() && !seg.closed() && int(s.closing.Load()) < seg.number
}

// discover asks the server for the series, unless a caller's has been replaced meanwhile.
// It returns the very same one if nothing has changed.
func (s *segments) discover(ctx context.Context, seen *series) (*series, error) {
	arrived := s.surveys.Load()
	if err := s.discovering.take(ctx); err != nil {
		return nil, err
	}
	defer s.discovering.give()
	// All who waited share one survey, or the readers would hold up a roll.
	if now := s.known.Load(); now != seen || s.surveyed > arrived {
		return now, nil
	}
	number := s.surveys.Add(1)
	found, err := s.survey(ctx, seen)
	if err != nil {
		return nil, err
	}
	s.surveyed = number
	if seen != nil && seen.head.number == found.head.number && seen.created == found.created {
		if seen.head == found.head && seen.opened == found.opened && seen.sealed == found.sealed {
			return seen, nil
		}
		found.archived = seen.archived
	}
	s.known.Store(found)
	return found, nil
}

func (s *segments) survey(ctx context.Context, seen *series) (*series, error) {
	// A log that has never rolled needs no list, nor the right to ask for one.
	if seen == nil || seen.head.number == 1 {
		found, err := s.describe(ctx, 1)
		if !gone(err) && (err != nil || !found.head.closed()) {
			return found, err
		}
	}
	for try := 1; ; try++ {
		numbers, err := s.list(ctx)
		if err != nil {
			return nil, err
		}
		found, err := s.describe(ctx, slices.Max(append(numbers, 1)))
		if len(numbers) == 0 || !gone(err) || try == maxRolls {
			return found, err
		}
	}
}

// list returns the numbers of the segments that have streams, in order.
func (s *segments) list(ctx context.Context) (numbers []int, err error) {
	names, err := s.wire.streamsOf(ctx, prefixEvents+">")
	for _, name := range names {
		if number := segmentNumber(name); number > 0 {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// describe returns the series that ends with a segment.
func (s *segments) describe(ctx context.Context, number int) (*series, error) {
	found := &series{head: segment{number: number, first: 1}}
	if number > 1 {
		held, err := s.wire.extentBy(ctx, found.head.stream(), infoRequest{})
		if err != nil {
			return nil, err
		}
		h, err := parseHeading(found.head.stream(), held.metadata[metaHeading])
		if err != nil {
			return nil, err
		}
		found.head.first, found.previous = h.First, segment{number - 1, h.PreviousFirst, h.First - 1}
		found.origin, found.archived = h.Origin, h.Archived
	}
	held, err := s.measure(ctx, found.head, "")
	if err != nil {
		return nil, err
	}
	found.head, found.created, found.sealed = held.segment, held.created, held.metadata[metaNext] != ""
	found.opened = number == 1 || Sequence(held.Last) >= found.head.first
	return found, nil
}

// measure returns how much of the log, up to its end, a segment's leader has, and its count of an entity's
// messages if one is given. Without one, it also finds a closing record that has not yet led to a seal.
func (s *segments) measure(ctx context.Context, seg segment, entity events.EntityID) (extent, error) {
	subject := seg.closingSubject()
	if entity != "" {
		subject = seg.subject(entity)
	}
	held, err := s.wire.extent(ctx, seg.stream(), subject)
	if err != nil {
		return extent{}, err
	}
	if next := held.metadata[metaNext]; !seg.closed() && next != "" {
		h, err := parseHeading(seg.stream(), next)
		if err != nil {
			return extent{}, err
		}
		seg.last = h.First - 1
	} else if !seg.closed() && entity == "" && held.BySubject[subject] > 0 {
		closing, _, err := s.closingOf(ctx, seg)
		if err != nil {
			return extent{}, err
		}
		seg.last = closing
		return s.measure(ctx, seg, "")
	}
	held.indexed = tally(held.BySubject[subject])
	return held.of(seg), nil
}

// of turns the counts of a segment's stream into a measure of the log.
func (e extent) of(seg segment) extent {
	e.segment, e.term.segment = seg, seg.number
	e.Last = max(e.Last, uint64(seg.first-1))
	e.Messages += uint64(seg.first - 1)
	if seg.closed() {
		void := e.Last - min(e.Last, uint64(seg.last))
		e.Last, e.Messages = uint64(seg.last), e.Messages-min(e.Messages, void)
	}
	return e
}

// closingOf reads a segment's closing record.
func (s *segments) closingOf(ctx context.Context, seg segment) (Sequence, events.SegmentClosed, error) {
	msg, found, err := s.wire.get(ctx, seg.stream(), query{LastOf: seg.closingSubject()})
	if err != nil {
		return 0, events.SegmentClosed{}, err
	}
	closed, ok := soleEvent[events.SegmentClosed](msg)
	if !found || !ok {
		return 0, closed, fmt.Errorf("%w: the record that closes stream %s cannot be read", ErrUnavailable, seg.stream())
	}
	return Sequence(msg.Sequence), closed, nil
}

func soleEvent[E events.Event](msg message) (event E, ok bool) {
	if stored := msg.decode(); len(stored.Record.Events) == 1 {
		event, ok = stored.Record.Events[0].(E)
	}
	return event, ok
}

// extent measures the head, having moved on to a newer one if there is any.
func (s *segments) extent(ctx context.Context, entity events.EntityID) (extent, error) {
	now, err := s.current(ctx)
	if err != nil {
		return extent{}, err
	}
	if entity == "" && now.writable() && s.undisturbed(now.head) {
		if held, err := s.wire.extent(ctx, now.head.stream(), ""); err == nil && s.undisturbed(now.head) {
			return held.of(now.head), nil
		}
	}
	for range maxRolls {
		// The end is asked for anew, since a loss may have taken the closing record.
		held, err := s.measure(ctx, segment{number: now.head.number, first: now.head.first}, entity)
		if !gone(err) && (err != nil || held.created == now.created && !held.segment.closed() && now.writable()) {
			return held, err
		}
		next, failed := s.discover(ctx, now)
		if failed != nil || next == now {
			return held, errors.Join(failed, err)
		}
		now = next
	}
	return extent{}, errRolling
}

// noteArchived has reads of the previous segment go to the archive.
func (s *segments) noteArchived(ctx context.Context, archived events.SegmentArchived) error {
	if err := s.discovering.take(ctx); err != nil {
		return err
	}
	defer s.discovering.give()
	if next := *s.known.Load(); next.previous.last == Sequence(archived.Last) && next.archived.Last < archived.Last {
		next.archived = archived
		s.known.Store(&next)
	}
	return nil
}

// lookElsewhere is for a read that a stream could not answer. It reports whether the records
// have another home than in a series: the log has rolled, or the archive has the previous segment.
func (s *segments) lookElsewhere(ctx context.Context, seen *series) bool {
	now, err := s.discover(ctx, seen)
	if err != nil || now != seen || s.archive == nil {
		return err == nil && now != seen
	}
	archived, recorded, _ := s.recordedArchive(ctx, now)
	return recorded && s.noteArchived(ctx, archived) == nil && s.known.Load() != seen
}

// recordedArchive returns the record that says that the previous segment is archived, if there is one that can be read.
func (s *segments) recordedArchive(ctx context.Context, now *series) (events.SegmentArchived, bool, error) {
	if now.previous.number == 0 || len(now.unarchived()) == 1 {
		return now.archived, true, nil
	}
	msg, _, err := s.wire.get(ctx, now.head.stream(), query{LastOf: now.head.subject(now.previous.entity(stepArchived))})
	archived, ok := soleEvent[events.SegmentArchived](msg)
	// A void one does as well: the copy that it speaks of was made all the same.
	return archived, ok, err
}

// rows returns the layout, with the segments that have streams in the log's place.
func (s *segments) rows(ctx context.Context) ([]stream, error) {
	now, err := s.discover(ctx, s.known.Load())
	if gone(err) || err == nil && now.head.number == 1 {
		return layout, nil
	} else if err != nil {
		return nil, err
	}
	numbers, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	var rows []stream
	for _, row := range layout {
		if row.role != roleLog {
			rows = append(rows, row)
			continue
		}
		for _, number := range numbers {
			if seg := (segment{number: number}); number >= now.previous.number {
				rows = append(rows, stream{seg.stream(), seg.prefix(), roleLog, row.description})
			}
		}
	}
	return rows, nil
}
