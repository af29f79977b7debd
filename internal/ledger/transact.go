package ledger

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opledger/opledger/aggregate"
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

// transact is the one way in which an order changes. It runs decide on the
// order and appends the result, deciding anew whenever another writer was first.
// The cached order is trusted only when the decision ends in a guarded append.
func (l *Ledger) transact(ctx context.Context, root events.OperationID, caller Caller, decide func(*aggregate.Decision) error) (*snapshot, error) {
	unlock, err := l.config.Host.Lock(ctx, root.Entity())
	if err != nil {
		return nil, err
	}
	defer unlock()
	s, verified := l.cached(root), false
	for round := range maxDecisions {
		decision := aggregate.NewDecision(s.order, aggregate.Env{
			Namespace: l.config.Namespace, Now: l.now(), Actor: caller.Actor, Trace: caller.Trace, Policy: l.Policy,
		})
		var records []events.Record
		refusal := decide(decision)
		if refusal == nil {
			records = decision.Records()
		}
		if len(records) == 0 && verified {
			return s, refusal
		}
		if len(records) > 0 {
			stored, err := l.commit(ctx, s, decision.Order(), caller, records)
			if !errors.Is(err, streams.ErrConflict) {
				return stored, err
			}
			if err := l.yield(ctx, round); err != nil {
				return nil, err
			}
		}
		if s, err = l.refresh(ctx, s); err != nil {
			return nil, err
		}
		verified = true
	}
	return nil, errContended
}

// change is transact for the order of an operation that must exist.
func (l *Ledger) change(ctx context.Context, id events.OperationID, caller Caller, command aggregate.Command) (View, error) {
	s, err := l.current(ctx, id)
	if err != nil {
		return View{}, err
	}
	if s, err = l.transact(ctx, s.root, caller, func(d *aggregate.Decision) error { return d.Decide(command) }); err != nil {
		return View{}, err
	}
	return s.view(id), nil
}

func (l *Ledger) commit(ctx context.Context, s *snapshot, order *aggregate.Order, caller Caller, records []events.Record) (*snapshot, error) {
	writes := make([]streams.Write, len(records))
	for i, record := range records {
		record.ID = l.newRecordID()
		write, err := s.tipOf(events.OperationID(record.Entity)).Next(record)
		if err != nil {
			return nil, err
		}
		writes[i] = write
	}
	sequences, err := l.store(ctx, s.tip, writes)
	if err != nil {
		return nil, err
	}
	next := s.successor(order)
	for i, write := range writes {
		next.setTip(events.OperationID(write.Record.Entity), write.Tip(sequences[i]))
	}
	l.remember(next)
	l.config.Host.Committed(Commit{Caller: caller, Writes: writes, Sequences: sequences, Order: order})
	return next, nil
}

// store appends, and settles any doubt about whether that worked: a timeout or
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
		if err != nil {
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

// note is transact for an entity that is not an operation. decide sets a
// record's Events and Watch; with no events, nothing is stored.
func (l *Ledger) note(ctx context.Context, entity events.EntityID, caller Caller, decide func(history []streams.Stored) (events.Record, error)) error {
	unlock, err := l.config.Host.Lock(ctx, entity)
	if err != nil {
		return err
	}
	defer unlock()
	var history []streams.Stored
	var tip streams.Tip
	for round := range maxDecisions {
		news, err := l.config.Log.Load(ctx, entity, tip)
		if err != nil {
			return err
		}
		if history = append(history, news...); len(history) > 0 {
			tip = history[len(history)-1].Tip()
		}
		record, err := decide(history)
		if err != nil || len(record.Events) == 0 {
			return err
		}
		record.ID, record.Entity, record.Time, record.Actor, record.Trace = l.newRecordID(), entity, l.now(), caller.Actor, caller.Trace
		if err := l.storeNote(ctx, tip, caller, record); !errors.Is(err, streams.ErrConflict) {
			return err
		}
		if err := l.yield(ctx, round); err != nil {
			return err
		}
	}
	return errContended
}

func (l *Ledger) storeNote(ctx context.Context, tip streams.Tip, caller Caller, record events.Record) error {
	write, err := tip.Next(record)
	if err != nil {
		return err
	}
	writes := []streams.Write{write}
	sequences, err := l.store(ctx, tip, writes)
	if err == nil {
		l.config.Host.Committed(Commit{Caller: caller, Writes: writes, Sequences: sequences})
	}
	return err
}

func (l *Ledger) newRecordID() string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:8], l.config.Random())
	binary.BigEndian.PutUint64(id[8:], l.config.Random())
	return base64.RawURLEncoding.EncodeToString(id[:])
}
