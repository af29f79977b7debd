package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/events"
)

// Load returns an entity's records after a tip, as the log's leader has them.
// It fails with ErrDamaged unless they continue the tip's versions and hashes.
func (l *Log) Load(ctx context.Context, entity events.EntityID, after Tip) ([]Stored, error) {
	history, err := l.load(ctx, entity, after)
	if !errors.Is(err, ErrDamaged) || !l.wire.replicated() {
		return history, err
	}
	if err := pause(ctx, StepDown); err != nil {
		return nil, classify(err)
	}
	return l.load(ctx, entity, after)
}

func (l *Log) load(ctx context.Context, entity events.EntityID, after Tip) ([]Stored, error) {
	msg, _, err := l.lastOf(ctx, entity)
	if err != nil {
		return nil, err
	}
	if Sequence(msg.Sequence) < after.Sequence {
		return nil, l.shortened(ctx, entity, after.Sequence)
	}
	// Each record's guard names the one before it, so the walk reads only the
	// blocks that hold the entity, however long ago it began.
	var history []Stored
	for at := Sequence(msg.Sequence); at > after.Sequence; {
		stored := msg.decode()
		if stored.Damage != nil {
			return nil, stored.Damage
		}
		history = append(history, stored)
		guard, err := strconv.ParseUint(msg.header(jetstream.ExpectedLastSubjSeqHeader), 10, 64)
		if err != nil || guard >= msg.Sequence || Sequence(guard) < after.Sequence {
			return nil, damaged(entity, at, "does not name the record before it")
		}
		if at = Sequence(guard); at > after.Sequence {
			// Asked by sequence alone, the server would pin the whole block in memory.
			if msg, _, err = l.wire.get(ctx, streamLog, query{Sequence: guard, NextOf: msg.Subject}); err != nil {
				return nil, err
			}
			if msg.Sequence != guard {
				return nil, damaged(entity, at, "is missing")
			}
		}
	}
	slices.Reverse(history)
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
	msg, found, err := l.lastOf(ctx, entity)
	if !found {
		return Stored{}, false, err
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

func (l *Log) lastOf(ctx context.Context, entity events.EntityID) (message, bool, error) {
	if !entity.Valid() {
		return message{}, false, fmt.Errorf("%w: %q is not an entity's id", ErrInvalid, entity)
	}
	subject := entitySubject(entity)
	msg, found, err := l.wire.get(ctx, streamLog, query{LastOf: subject})
	if found || err != nil {
		return msg, found, err
	}
	// The server also says "not found" of a record that fails its checksum,
	// but its index of subjects still counts that one.
	if used, err := l.wire.holds(ctx, streamLog, subject); err != nil || !used {
		return message{}, false, err
	}
	if msg, found, err = l.wire.get(ctx, streamLog, query{LastOf: subject}); !found && err == nil {
		err = fmt.Errorf("%w: the server cannot read the last record of %s", ErrDamaged, entity)
	}
	return msg, found, err
}

// decode reads a message of the log. One without a subject stands for a missing record.
func (m message) decode() Stored {
	stored := Stored{Sequence: Sequence(m.Sequence), Data: m.Data, StoredAt: m.Time}
	if m.Subject == "" {
		stored.Damage = fmt.Errorf("%w: record %d is missing", ErrDamaged, m.Sequence)
		return stored
	}
	stored.Hash = events.Sum(m.Data)
	record, err := events.Decode(m.Data)
	if err == nil && m.Subject != entitySubject(record.Entity) {
		err = fmt.Errorf("it belongs to %s", record.Entity)
	}
	if err != nil {
		record = events.Record{Entity: subjectEntity(m.Subject)}
		stored.Damage = fmt.Errorf("%w: record %d of %s: %w", ErrDamaged, m.Sequence, record.Entity, err)
	}
	stored.Record = record
	return stored
}

func damaged(entity events.EntityID, at Sequence, fault string) error {
	return fmt.Errorf("%w: record %d of %s %s", ErrDamaged, at, entity, fault)
}
