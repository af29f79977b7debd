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
func (l *Log) confirm(before standing, stored []*decision) error {
	first, end := stored[0].first, stored[len(stored)-1]
	last := anchor{Last: end.first + Sequence(len(end.writes)-1), Hash: end.writes[len(end.writes)-1].Hash, StoredBy: time.Now()}
	if first <= before.known.Last {
		_, err := l.witness.look(l.life, "", true)
		return errors.Join(fmt.Errorf("%w: the server gave out sequence %d again", ErrUnavailable, first), err)
	}
	var records, begun int
	for _, d := range stored {
		records, begun = records+len(d.writes), begun+d.begins()
	}
	// With no other writer, a guard that names a record has proved all that the decision assumed.
	if begun == 0 && l.wire.alone() {
		if int(last.Last-first)+1 == records {
			l.witness.extend(first, last.Last)
		}
		return l.witness.advance(last)
	}
	after, err := l.witness.look(l.life, "", false)
	if err != nil {
		return err
	}
	if Sequence(after.Last) < last.Last {
		return fmt.Errorf("%w: %s has not reached record %d", ErrUnavailable, after.Node, last.Last)
	}
	if begun > 0 && !l.allNew(before.seen, after, records, begun) {
		each(stored, func(_ int, d *decision) { d.err = l.checkNew(l.life, d) })
	}
	last.StoredBy = after.LastTime
	return l.witness.advance(last)
}

// begins counts the entities that a decision takes to have no history.
func (d *decision) begins() (count int) {
	for _, write := range d.writes {
		if write.After == 0 {
			count++
		}
	}
	return count
}

// allNew reports whether the server's index gained a subject for each history
// that began between two looks. A flipped subject or sequence hides records
// from a guard, but leaves them in the index.
func (l *Log) allNew(before, after extent, records, begun int) bool {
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
		if write.After != 0 {
			continue
		}
		subject := entitySubject(write.Record.Entity)
		index, err := l.witness.look(ctx, subject, false)
		if err == nil && index.BySubject[subject] > 1 {
			_, err = l.Load(ctx, write.Record.Entity, Tip{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
