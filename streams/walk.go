package streams

import (
	"context"
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// part is the stretch of a history that one segment, or the archive, holds after a tip.
type part struct {
	records []Stored
	// follows is the sequence that the first record names as the one before it.
	follows Sequence
	// replaces counts the segment's messages that precede a history which begins anew.
	replaces tally
	// messages counts the entity's messages in the segment, as far as they were read. Only if counted is that all of them.
	messages tally
	counted  bool
}

// loadPart walks a history in one segment, and then asks the index whether that was all of it.
// A flipped subject or sequence hides a record from every read, but not from the index.
func (l *Log) loadPart(ctx context.Context, seg segment, entity events.EntityID, after Tip) (part, error) {
	p, err := l.walk(ctx, seg, entity, after)
	// With no other writer, nothing can follow a tip unknown to the process that holds it.
	if err != nil || len(p.records) == 0 && after.Sequence > 0 && l.wire.alone() || len(p.records) > 0 && !l.counts() {
		return p, err
	}
	index, err := l.witness.lookAt(ctx, seg, entity)
	if err != nil || !p.counted || index.indexed <= p.messages {
		return p, err
	}
	// Another writer may have come between the two reads.
	if p, err = l.walk(ctx, seg, entity, after); err != nil {
		return p, err
	}
	return p, l.accountFor(ctx, seg, entity, index.indexed, p.messages)
}

// CountRecords has a user who is no ledger, but may read the marks, load as a ledger does:
// only the count of a history's records shows that its last one is hidden. Call it before anything else.
func (l *Log) CountRecords() { l.readsMarks = true }

// counts reports whether this process may read the marks that explain the index.
func (l *Log) counts() bool { return l.readsMarks || l.witness.standing().on }

// accountFor fails if the index has more of an entity's messages than were read or are known to be lost.
func (l *Log) accountFor(ctx context.Context, seg segment, entity events.EntityID, indexed, read tally) error {
	if indexed <= read || !l.counts() && read > 0 {
		return nil
	}
	if l.counts() {
		forgotten, _, err := readMark[map[events.EntityID]tally](ctx, l.wire, forgottenMark(seg, entity.Shard()))
		if err != nil || indexed <= read+forgotten[entity] {
			return err
		}
	}
	return fmt.Errorf("%w: the server cannot read %d of the %d records of %s", ErrDamaged, indexed-read, indexed, entity)
}

// walk reads a history in one segment backwards. Each record's guard names the one
// before it, so it reads only the blocks that hold the entity, however long ago it began.
func (l *Log) walk(ctx context.Context, seg segment, entity events.EntityID, after Tip) (part, error) {
	last, void, err := l.lastIn(ctx, seg, entity)
	if err != nil {
		return part{}, err
	}
	inside := after.Sequence >= seg.first
	if inside && Sequence(last.Sequence) < after.Sequence {
		return part{}, l.shortened(ctx, entity, after.Sequence)
	}
	p, err := walkBack(entity, last, seg.first, after, func(at Sequence) (message, error) {
		// Asked by sequence alone, the server would pin the whole block in memory.
		msg, _, err := l.wire.get(ctx, seg.stream(), query{Sequence: uint64(at), NextOf: last.Subject})
		return msg, err
	})
	if p.counted, p.messages = !inside || after.counted(), p.replaces; inside {
		p.messages += after.messages
	}
	for i := range p.records {
		if p.messages++; p.counted {
			p.records[i].messages = p.messages
		}
	}
	p.messages += void
	return p, err
}

// lastIn returns an entity's last message in a segment, which is zero if it has none, and the number of void ones that follow it.
func (l *Log) lastIn(ctx context.Context, seg segment, entity events.EntityID) (last message, void tally, err error) {
	subject := seg.subject(entity)
	if last, _, err = l.wire.get(ctx, seg.stream(), query{LastOf: subject}); err != nil || !seg.void(Sequence(last.Sequence)) {
		return last, 0, err
	}
	last = message{}
	for from := uint64(seg.first); ; {
		msg, found, err := l.wire.get(ctx, seg.stream(), query{Sequence: from, NextOf: subject})
		if !found {
			return last, void, err
		}
		if from = msg.Sequence + 1; seg.void(Sequence(msg.Sequence)) {
			void++
		} else {
			last = msg
		}
	}
}

// archivedPart returns what the archive has of a history after a tip.
func (l *Log) archivedPart(ctx context.Context, now *series, entity events.EntityID, after Tip) (part, error) {
	held, err := l.segments.archivedHistory(ctx, now, entity, after.Sequence)
	if len(held) == 0 {
		return part{}, err
	}
	return walkBack(entity, held[len(held)-1], 1, after, func(at Sequence) (message, error) {
		for len(held) > 1 && Sequence(held[len(held)-1].Sequence) > at {
			held = held[:len(held)-1]
		}
		return held[len(held)-1], nil
	})
}

// walkBack follows a history's links from its last message, down to a tip or to the first link that leads below a sequence.
func walkBack(entity events.EntityID, msg message, floor Sequence, after Tip, get func(Sequence) (message, error)) (p part, err error) {
	for at := Sequence(msg.Sequence); at > after.Sequence && at >= floor; at = msg.previous {
		if len(p.records) > 0 {
			if msg, err = get(at); err != nil {
				return part{}, err
			}
			if Sequence(msg.Sequence) != at {
				return part{}, damaged(entity, at, "is missing")
			}
		}
		stored := msg.decode()
		switch {
		case stored.Damage != nil:
			return part{}, stored.Damage
		case msg.reinstated && msg.previous == 0 && after.Sequence > 0:
			return part{}, fmt.Errorf("%s: %w", entity, ErrReinstated)
		case !msg.linked || msg.previous < after.Sequence:
			return part{}, damaged(entity, at, "does not name the record before it")
		}
		p.records, p.follows, p.replaces = append(p.records, stored), msg.previous, tally(msg.replaces)
	}
	slices.Reverse(p.records)
	return p, nil
}
