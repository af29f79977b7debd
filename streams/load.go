package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/events"
)

// Load returns an entity's records after a tip, as the log's leader has them.
// It fails with ErrDamaged unless they continue the tip's versions and hashes,
// and in a ledger unless they are all that the server's index counts.
func (l *Log) Load(ctx context.Context, entity events.EntityID, after Tip) ([]Stored, error) {
	history, err := l.load(ctx, entity, after)
	if gone := codeOf(err) == jetstream.JSErrCodeStreamNotFound; !gone && !errors.Is(err, ErrDamaged) || errors.Is(err, ErrReinstated) {
		return history, err
	}
	// A loss looks like damage, and so does the answer of a deposed leader or of one bad copy.
	leader, lost := l.witness.look(ctx, "", false)
	if lost != nil || !l.wire.replicated() {
		return nil, cmp.Or(lost, err)
	}
	if err := pause(ctx, StepDown); err != nil {
		return nil, classify(err)
	}
	if history, err = l.load(ctx, entity, after); !errors.Is(err, ErrDamaged) || !l.witness.standing().on || !l.secondOpinions.allow(entity) {
		return history, err
	}
	if l.leave(ctx, streamLog, leader) != nil {
		return nil, err
	}
	history, again := l.load(ctx, entity, after)
	if again == nil {
		l.faults.raise(badCopy(streamLog, leader.Node, "it cannot read the history of "+string(entity)), lingering)
	}
	return history, again
}

// secondOpinions limits how often damage moves a cluster's lead, since every copy may have it.
type secondOpinions struct {
	mu    sync.Mutex
	last  time.Time
	asked map[events.EntityID]bool
}

// allow is true once for an entity, and once a minute.
func (s *secondOpinions) allow(entity events.EntityID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked[entity] || time.Since(s.last) < time.Minute {
		return false
	}
	if s.asked == nil {
		s.asked = map[events.EntityID]bool{}
	}
	s.asked[entity], s.last = true, time.Now()
	return true
}

// load walks a history, and then asks the index whether that was all of it.
// A flipped subject or sequence hides a record from every read, but not from the index.
func (l *Log) load(ctx context.Context, entity events.EntityID, after Tip) ([]Stored, error) {
	if !entity.Valid() {
		return nil, fmt.Errorf("%w: %q is not an entity's id", ErrInvalid, entity)
	}
	history, err := l.walk(ctx, entity, after)
	// With no other writer, nothing can follow a tip unknown to the process that holds it.
	if err != nil || len(history) == 0 && after.Sequence > 0 && l.wire.alone() {
		return history, err
	}
	if len(history) > 0 {
		if after = history[len(history)-1].Tip(); !l.counts() {
			return history, nil
		}
	}
	subject := entitySubject(entity)
	index, err := l.witness.look(ctx, subject, false)
	if err != nil || !after.counted() || tally(index.BySubject[subject]) <= after.messages {
		return history, err
	}
	// Another writer may have come between the two reads.
	more, err := l.walk(ctx, entity, after)
	if err != nil {
		return nil, err
	}
	if history = append(history, more...); len(more) > 0 {
		after = more[len(more)-1].Tip()
	}
	return history, l.accountFor(ctx, entity, tally(index.BySubject[subject]), after.messages)
}

// counts reports whether this process may read the marks that explain the index.
func (l *Log) counts() bool { return l.readsMarks || l.witness.standing().on }

// accountFor fails if the index has more of an entity's messages than were read or are known to be lost.
func (l *Log) accountFor(ctx context.Context, entity events.EntityID, indexed, read tally) error {
	if indexed <= read || !l.counts() && read > 0 {
		return nil
	}
	if l.counts() {
		forgotten, _, err := readMark[map[events.EntityID]tally](ctx, l.wire, forgottenMark(entity.Shard()))
		if err != nil || indexed <= read+forgotten[entity] {
			return err
		}
	}
	return fmt.Errorf("%w: the server cannot read %d of the %d records of %s", ErrDamaged, indexed-read, indexed, entity)
}

// walk reads a history backwards. Each record's guard names the one before it,
// so it reads only the blocks that hold the entity, however long ago it began.
func (l *Log) walk(ctx context.Context, entity events.EntityID, after Tip) ([]Stored, error) {
	msg, _, err := l.wire.get(ctx, streamLog, query{LastOf: entitySubject(entity)})
	if err != nil {
		return nil, err
	}
	if Sequence(msg.Sequence) < after.Sequence {
		return nil, l.shortened(ctx, entity, after.Sequence)
	}
	var history []Stored
	for at := Sequence(msg.Sequence); at > after.Sequence; {
		stored := msg.decode()
		switch {
		case stored.Damage != nil:
			return nil, stored.Damage
		case msg.reinstated && msg.previous == 0 && after.Sequence > 0:
			return nil, fmt.Errorf("%s: %w", entity, ErrReinstated)
		case !msg.linked || msg.previous < after.Sequence:
			return nil, damaged(entity, at, "does not name the record before it")
		}
		history = append(history, stored)
		if at = msg.previous; at > after.Sequence {
			// Asked by sequence alone, the server would pin the whole block in memory.
			if msg, _, err = l.wire.get(ctx, streamLog, query{Sequence: uint64(at), NextOf: msg.Subject}); err != nil {
				return nil, err
			}
			if Sequence(msg.Sequence) != at {
				return nil, damaged(entity, at, "is missing")
			}
		}
	}
	slices.Reverse(history)
	for i := range history {
		if after.counted() {
			history[i].messages = after.messages + tally(msg.replaces) + tally(i+1)
		}
	}
	if err := checkChain(after, history); err != nil {
		return nil, err
	}
	return history, nil
}

// shortened explains a history that ends before a record that was seen in it.
func (l *Log) shortened(ctx context.Context, entity events.EntityID, seen Sequence) error {
	last, err := l.Last(ctx)
	if err != nil {
		return err
	}
	if last < seen {
		return fmt.Errorf("%w: the server has not reached record %d", ErrUnavailable, seen)
	}
	return damaged(entity, seen, "is missing")
}

func checkChain(tip Tip, history []Stored) error {
	for _, stored := range history {
		record := stored.Record
		if record.Version != tip.Version+1 {
			return damaged(record.Entity, stored.Sequence, fmt.Sprintf("has version %d after %d", record.Version, tip.Version))
		}
		if record.Previous != tip.Hash {
			return damaged(record.Entity, stored.Sequence, "does not carry the hash of the record before it")
		}
		tip = stored.Tip()
	}
	return nil
}

// Latest returns an entity's last record, or ErrDamaged if that is unreadable.
func (l *Log) Latest(ctx context.Context, entity events.EntityID) (Stored, bool, error) {
	if !entity.Valid() {
		return Stored{}, false, fmt.Errorf("%w: %q is not an entity's id", ErrInvalid, entity)
	}
	msg, found, err := l.wire.get(ctx, streamLog, query{LastOf: entitySubject(entity)})
	if err != nil {
		return Stored{}, false, err
	}
	if !found {
		// The server also says "not found" of a record that fails its checksum.
		history, err := l.Load(ctx, entity, Tip{})
		if len(history) == 0 {
			return Stored{}, false, err
		}
		return history[len(history)-1], true, nil
	}
	if l.witness.standing().on {
		if _, err := l.witness.look(ctx, "", false); err != nil {
			return Stored{}, false, err
		}
	}
	stored := msg.decode()
	return stored, true, stored.Damage
}

// At returns the record at a sequence. An unreadable one has Damage set.
func (l *Log) At(ctx context.Context, at Sequence) (Stored, bool, error) {
	if at == 0 {
		return Stored{}, false, nil
	}
	msg, found, err := l.wire.get(ctx, streamLog, query{Sequence: uint64(at)})
	if !found {
		return Stored{}, false, err
	}
	return msg.decode(), true, nil
}

func damaged(entity events.EntityID, at Sequence, fault string) error {
	return fmt.Errorf("%w: record %d of %s %s", ErrDamaged, at, entity, fault)
}
