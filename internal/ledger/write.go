package ledger

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

const (
	// maxDecisions bounds how often one request decides anew after losing a race.
	maxDecisions = 32
	// maxAppends bounds how often one decision is offered to a log that does not answer.
	maxAppends   = 4
	appendPause  = 25 * time.Millisecond
	contendedFor = 4
)

var errContended = fmt.Errorf("too many writers at once: %w", streams.ErrOverloaded)

// subject is what a decision is about: an order, or another entity of the log.
type subject interface {
	// read brings the subject up to date with the log.
	read(ctx context.Context) error
	// decide returns the records to store, or a refusal. The last record is the guarded entity's.
	decide(ctx context.Context) ([]events.Record, error)
	// tip returns where an entity's history ended when it was read.
	tip(entity events.EntityID) streams.Tip
	// stored takes in the decision that the log accepted.
	stored(commit *Commit)
}

// write is the only way in which the log grows. It appends a subject's
// decision, and decides anew whenever another writer was first.
//
// A cached subject is tried without a read, since the append's guard checks it.
// A decision that appends nothing has no guard, so it counts only after a read.
func (l *Ledger) write(ctx context.Context, entity events.EntityID, caller Caller, s subject, cached bool) error {
	unlock, err := l.turn(ctx, entity)
	if err != nil {
		return err
	}
	defer unlock()
	read := false
	for round := range maxDecisions {
		fresh := round > 0 || !cached
		if fresh && !read {
			if err := s.read(ctx); err != nil {
				return err
			}
		}
		records, refusal := s.decide(ctx)
		if read = refusal != nil || len(records) == 0; read {
			if fresh {
				return refusal
			}
			if stands, err := unchanged(ctx, entity, s); err != nil || (stands && !Transient(refusal)) {
				return cmp.Or(err, refusal)
			}
			continue
		}
		if err := l.commit(ctx, caller, s, records); !errors.Is(err, streams.ErrConflict) {
			return err
		}
		forgetIfContended(s, round)
		if err := l.yield(ctx, round); err != nil {
			return err
		}
	}
	return errContended
}

// forgetIfContended has an order read whole, since a read of its root does not show that another of its histories was reinstated.
func forgetIfContended(s subject, round int) {
	if order, ok := s.(*orderSubject); ok && round == contendedFor {
		order.snapshot = emptySnapshot(order.root)
	}
}

// unchanged reads a subject, and reports whether the log had nothing new.
func unchanged(ctx context.Context, entity events.EntityID, s subject) (bool, error) {
	before := s.tip(entity)
	err := s.read(ctx)
	return err == nil && s.tip(entity) == before, err
}

func (l *Ledger) commit(ctx context.Context, caller Caller, s subject, records []events.Record) (err error) {
	commit := Commit{Caller: caller, Writes: make([]streams.Write, len(records))}
	for i, record := range records {
		if err := checkEncrypted(record); err != nil {
			return err
		}
		record.ID = l.newRecordID()
		if commit.Writes[i], err = s.tip(record.Entity).Next(record); err != nil {
			return err
		}
	}
	if commit.Sequences, err = l.store(ctx, s.tip(records[len(records)-1].Entity), commit.Writes); err != nil {
		return err
	}
	if s.stored(&commit); l.config.Committed != nil {
		l.config.Committed(commit)
	}
	return nil
}

// store appends, and ends any doubt about whether that worked: a timeout or
// a duplicate acknowledgement proves nothing, so it looks for its own record.
// The last write's history ended at tip.
func (l *Ledger) store(ctx context.Context, tip streams.Tip, writes []streams.Write) ([]streams.Sequence, error) {
	last := writes[len(writes)-1].Record
	var doubt error
	for try := range maxAppends {
		sequences, err := l.config.Log.Append(ctx, writes...)
		if errors.Is(err, streams.ErrUnavailable) {
			doubt = err
		} else if err == nil || doubt == nil {
			return sequences, err
		}
		news, err := l.config.Log.Load(ctx, last.Entity, tip)
		if err != nil && ctx.Err() != nil {
			break // The append's error says what took the time.
		} else if err != nil {
			return nil, err
		}
		if len(news) > 0 {
			if news[0].Record.ID != last.ID {
				return nil, streams.ErrConflict
			}
			return adjacent(news[0].Sequence, len(writes)), nil
		}
		if l.config.Clock.Sleep(ctx, appendPause<<try) != nil {
			break
		}
	}
	return nil, doubt
}

// adjacent returns the sequences of an atomic append that ends at last.
func adjacent(last streams.Sequence, count int) []streams.Sequence {
	sequences := make([]streams.Sequence, count)
	for i := range slices.Backward(sequences) {
		sequences[i], last = last, last-1
	}
	return sequences
}

// yield lets a rival finish, once retrying at once has failed a few times.
func (l *Ledger) yield(ctx context.Context, round int) error {
	if round < contendedFor {
		return nil
	}
	return l.config.Clock.Sleep(ctx, l.jitter(time.Duration(round)*time.Millisecond))
}

func (l *Ledger) newRecordID() string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:8], l.config.Random())
	binary.BigEndian.PutUint64(id[8:], l.config.Random())
	return base64.RawURLEncoding.EncodeToString(id[:])
}
