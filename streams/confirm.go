package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// minPagedCheck is the number of new entities from which reading the other
// ledgers' records is cheaper than asking about each entity.
const minPagedCheck = 4

// confirm checks that decisions, which are in the order stored, went to a log
// that had lost nothing. The server judged their guards by the same files whose
// damage it may have just come upon, so until then nothing may rest on them.
// It finishes those that came after a closing record, and returns the others.
func (l *Log) confirm(before standing, stored []*decision) ([]*decision, error) {
	now, first := stored[0].series, stored[0].first
	if before.on && first <= before.known.Last {
		_, err := l.witness.look(l.life, "", true)
		return stored, errors.Join(fmt.Errorf("%w: the server gave out sequence %d again", ErrUnavailable, first), err)
	}
	var records, begun int
	for _, d := range stored {
		records, begun = records+len(d.writes), begun+d.begins()
	}
	last := anchorAfter(stored)
	// With no other writer, a guard that names a record has proved all that the decision assumed.
	if (begun == 0 || !before.on) && l.segments.undisturbed(now.head) {
		if int(last.Last-first)+1 == records {
			l.witness.extend(first, last.Last)
		}
		return stored, l.witness.advance(last)
	}
	after, err := l.witness.look(l.life, "", false)
	if err != nil {
		return stored, err
	}
	end, err := l.endOf(now, after)
	if err != nil {
		return stored, err
	}
	if stored = dropIf(stored, errRolled, func(d *decision) bool { return end > 0 && d.first > end }); len(stored) == 0 {
		return nil, nil
	}
	if last = anchorAfter(stored); Sequence(after.Last) < last.Last {
		return stored, fmt.Errorf("%w: %s has not reached record %d", ErrUnavailable, after.Node, last.Last)
	}
	if before.on && begun > 0 && (end > 0 || !l.allNew(before.seen, after, records, begun)) {
		each(stored, func(_ int, d *decision) { d.err = unconfirmed(l.checkNew(l.life, d)) })
	}
	last.StoredBy = after.LastTime
	return stored, l.witness.advance(last)
}

// errUnconfirmed keeps what went wrong after a write from passing for a refusal, after which it could be sent again.
var errUnconfirmed = errors.New("the write was acknowledged, but could not be confirmed")

func unconfirmed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errUnconfirmed, err)
}

func anchorAfter(stored []*decision) anchor {
	end := stored[len(stored)-1]
	return anchor{Last: end.first + Sequence(len(end.writes)-1), Hash: end.writes[len(end.writes)-1].Hash, StoredBy: time.Now()}
}

// allNew reports whether the server's index gained a subject for each history
// that began between two looks. A flipped subject or sequence hides records
// from a guard, but leaves them in the index.
func (l *Log) allNew(before, after extent, records, begun int) bool {
	if before.segment != after.segment {
		return false
	}
	grown := Sequence(after.Last - before.Last)
	if grown != Sequence(records) {
		if begun < minPagedCheck || grown > pageRecords {
			return false
		}
		page, err := l.checking.fetch(l.life, Sequence(before.Last), grown)
		if page = unbroken(page, Sequence(before.Last)); err != nil || Sequence(len(page)) != grown {
			return false
		}
		begun = len(slices.DeleteFunc(page, func(m message) bool { return !m.begins }))
	}
	return after.Subjects-before.Subjects == begun
}

// checkNew fails with ErrDamaged if an entity that a decision began has older records.
func (l *Log) checkNew(ctx context.Context, d *decision) error {
	for _, write := range d.writes {
		if write.Guard(d.series.head.first) != 0 {
			continue
		}
		index, err := l.witness.lookAt(ctx, d.series.head, write.Record.Entity)
		if err == nil && (index.indexed > 1 || index.segment.number != d.series.head.number) {
			_, err = l.Load(ctx, write.Record.Entity, Tip{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
