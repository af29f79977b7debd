package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
)

// Load returns an entity's records after a tip, as the log's leader has them.
// It fails with ErrDamaged unless they continue the tip's versions and hashes,
// and in a ledger unless they are all that the server's index counts.
func (l *Log) Load(ctx context.Context, entity events.EntityID, after Tip) ([]Stored, error) {
	history, err := l.load(ctx, entity, after)
	if !gone(err) && !errors.Is(err, ErrDamaged) || errors.Is(err, ErrReinstated) {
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
	if l.leave(ctx, leader.segment.stream(), leader) != nil {
		return nil, err
	}
	history, again := l.load(ctx, entity, after)
	if again == nil {
		l.faults.raise(badCopy(leader.segment.stream(), leader.Node, "it cannot read the history of "+string(entity)), lingering)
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

// steadily has read use the series, and again if the log turns out to have rolled. read returns the highest sequence that it used.
func (l *Log) steadily(ctx context.Context, read func(*series) (Sequence, error)) error {
	for range maxRolls {
		now, err := l.segments.current(ctx)
		if err != nil {
			return err
		}
		used, err := read(now)
		if gone(err) && l.segments.lookElsewhere(ctx, now) {
			continue
		}
		// A message that nobody has vouched for may lie after a closing record.
		if used >= now.head.first && !now.head.closed() && used > l.witness.standing().known.Last && !l.segments.undisturbed(now.head) {
			held, failed := l.witness.look(ctx, "", false)
			if failed != nil {
				return failed
			} else if held.segment.closed() {
				continue
			}
		}
		if latest := l.segments.known.Load(); latest.head == now.head && latest.created == now.created {
			return err
		}
	}
	return errRolling
}

func (l *Log) load(ctx context.Context, entity events.EntityID, after Tip) (history []Stored, err error) {
	if !entity.Valid() {
		return nil, fmt.Errorf("%w: %q is not an entity's id", ErrInvalid, entity)
	}
	l.segments.keepIfOwn(entity)
	err = l.steadily(ctx, func(now *series) (_ Sequence, err error) {
		history, err = l.gather(ctx, now, entity, after)
		if errors.Is(err, ErrDamaged) {
			return anyLater, err
		} else if len(history) == 0 {
			return 0, err
		}
		return history[len(history)-1].Sequence, checkChain(after, history)
	})
	if err != nil {
		return nil, err
	}
	return history, nil
}

// anyLater stands for a sequence that a read may have used, and does not know.
const anyLater = ^Sequence(0)

// gather joins the parts of a history, from the newest segment back to the archive, until they reach a tip.
func (l *Log) gather(ctx context.Context, now *series, entity events.EntityID, after Tip) ([]Stored, error) {
	var history part
	join := func(earlier part) error {
		if len(earlier.records) == 0 {
			return nil
		}
		if len(history.records) > 0 && earlier.records[len(earlier.records)-1].Sequence != history.follows {
			return damaged(entity, history.follows, "is missing")
		}
		history.records, history.follows = append(earlier.records, history.records...), earlier.follows
		return nil
	}
	for _, seg := range now.unarchived() {
		p, err := l.loadPart(ctx, seg, entity, after)
		if err = cmp.Or(err, join(p)); err != nil {
			return nil, err
		}
		if after.Sequence >= seg.first || len(history.records) > 0 && history.follows == after.Sequence {
			return history.records, nil
		}
	}
	p, err := l.archivedPart(ctx, now, entity, after)
	if err = cmp.Or(err, join(p)); err != nil {
		return nil, err
	}
	if len(history.records) > 0 && history.follows != after.Sequence {
		return nil, damaged(entity, history.follows, "is missing")
	}
	return history.records, nil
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
	l.segments.keepIfOwn(entity)
	var last message
	err := l.steadily(ctx, func(now *series) (_ Sequence, err error) {
		last, err = l.latest(ctx, now, entity)
		return Sequence(last.Sequence), err
	})
	if gone(err) || errors.Is(err, ErrDamaged) {
		// Load tells damage from a loss, and from one bad copy.
		history, err := l.Load(ctx, entity, Tip{})
		if len(history) == 0 {
			return Stored{}, false, err
		}
		return history[len(history)-1], true, nil
	}
	if err != nil || last.Sequence == 0 {
		return Stored{}, false, err
	}
	stored := last.decode()
	return stored, true, stored.Damage
}

func (l *Log) latest(ctx context.Context, now *series, entity events.EntityID) (message, error) {
	for _, seg := range now.unarchived() {
		last, _, err := l.lastIn(ctx, seg, entity)
		if err == nil && last.Sequence == 0 {
			// The server also says "not found" of a record that fails its checksum.
			var p part
			if p, err = l.loadPart(ctx, seg, entity, Tip{}); err == nil && len(p.records) == 0 {
				continue
			} else if err == nil {
				last, _, err = l.lastIn(ctx, seg, entity)
			}
		}
		if err == nil && l.witness.standing().on {
			_, err = l.witness.lookAt(ctx, seg, "")
		}
		return last, err
	}
	last, _, err := l.segments.archivedLast(ctx, now, entity)
	return last, err
}

// At returns the record at a sequence. An unreadable one has Damage set.
func (l *Log) At(ctx context.Context, at Sequence) (Stored, bool, error) {
	if at == 0 {
		return Stored{}, false, nil
	}
	var page []message
	err := l.steadily(ctx, func(now *series) (_ Sequence, err error) {
		seg, live := now.holding(at)
		if page = nil; !live {
			page, err = l.segments.archivedPage(ctx, now.archived, at-1, at, 1)
			return at, err
		}
		msg, found, err := l.wire.get(ctx, seg.stream(), query{Sequence: uint64(at)})
		if found && !seg.void(at) {
			page = []message{msg}
		}
		return at, err
	})
	if err != nil || len(page) == 0 {
		return Stored{}, false, err
	}
	return page[0].decode(), true, nil
}

func damaged(entity events.EntityID, at Sequence, fault string) error {
	return fmt.Errorf("%w: record %d of %s %s", ErrDamaged, at, entity, fault)
}
