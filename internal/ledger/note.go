package ledger

import (
	"context"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// entitySubject is an entity that is not an operation, such as an account's pauses.
type entitySubject struct {
	ledger *Ledger
	entity events.EntityID
	caller Caller
	// lastOnly leaves history at the entity's last record, which costs the same at any length.
	lastOnly bool
	history  []streams.Stored
	next     func(history []streams.Stored) (events.Record, error)
}

func (s *entitySubject) read(ctx context.Context) error {
	if s.lastOnly {
		last, found, err := s.ledger.config.Log.Latest(ctx, s.entity)
		if found && err == nil {
			s.history = []streams.Stored{last}
		}
		return err
	}
	news, err := s.ledger.config.Log.Load(ctx, s.entity, s.tip(s.entity))
	s.history = append(s.history, news...)
	return err
}

func (s *entitySubject) decide(context.Context) ([]events.Record, error) {
	record, err := s.next(s.history)
	if err != nil || len(record.Events) == 0 {
		return nil, err
	}
	record.Entity, record.Time, record.Actor, record.Trace = s.entity, s.ledger.now(), s.caller.Actor, s.caller.Trace
	return []events.Record{record}, nil
}

func (s *entitySubject) tip(events.EntityID) streams.Tip {
	if len(s.history) == 0 {
		return streams.Tip{}
	}
	return s.history[len(s.history)-1].Tip()
}

func (s *entitySubject) stored(commit *Commit) {
	write := commit.Writes[0]
	s.history = append(s.history, streams.Stored{Sequence: commit.Sequences[0], Record: write.Record, Hash: write.Hash})
}

// note adds a record to an entity that is not an operation. next sets its
// Events and Watch from the entity's history; with no events, nothing is stored.
func (l *Ledger) note(ctx context.Context, entity events.EntityID, caller Caller, next func(history []streams.Stored) (events.Record, error)) error {
	return l.write(ctx, entity, caller, &entitySubject{ledger: l, entity: entity, caller: caller, next: next}, false)
}

// Update adds the events that next makes of an entity's last record, if it
// makes any, and returns the record that is last afterwards.
func (l *Ledger) Update(ctx context.Context, entity events.EntityID, caller Caller, next func(last events.Record) []events.Event) (events.Record, error) {
	return l.noteOnLast(ctx, entity, caller, func(last events.Record) (events.Record, error) { return events.Record{Events: next(last)}, nil })
}

// noteOnLast is note for an entity whose last record says all that matters. It returns the record that is last afterwards.
func (l *Ledger) noteOnLast(ctx context.Context, entity events.EntityID, caller Caller, next func(last events.Record) (events.Record, error)) (events.Record, error) {
	s := &entitySubject{ledger: l, entity: entity, caller: caller, lastOnly: true, next: func(history []streams.Stored) (events.Record, error) {
		return next(lastRecord(history))
	}}
	if err := l.write(ctx, entity, caller, s, false); err != nil {
		return events.Record{}, err
	}
	return lastRecord(s.history), nil
}

func lastRecord(history []streams.Stored) events.Record {
	if len(history) == 0 {
		return events.Record{}
	}
	return history[len(history)-1].Record
}
