package simulation

import (
	"cmp"
	"context"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// This file stands in for package engine, whose goroutines cannot be scheduled
// by a seed. It sets the same timers from the same records.

const takeoverGrace = 3 * time.Second

type timer struct {
	at       time.Time
	sequence streams.Sequence
}

func (p *process) catchUp() {
	for _, history := range p.w.log.entities {
		if last := history.last(); last.Record.Watch != nil && !last.Record.Watch.Due.IsZero() {
			watch := last.Record.Watch
			due := watch.Due
			if watch.InFlight && len(p.w.processes) == 1 {
				due = watch.Since
			}
			p.arm(last.Record.Entity, timer{due, last.Sequence})
		}
	}
}

func (p *process) committed(commit ledger.Commit) {
	for i := range commit.Writes {
		record := &commit.Writes[i].Record
		if watch := record.Watch; watch != nil && !watch.Due.IsZero() && !watch.InFlight {
			p.replace(record.Entity, timer{watch.Due, commit.Sequences[i]})
		}
	}
}

// follow is told of every record, whoever wrote it.
func (p *process) follow(stored *streams.Stored) {
	record := &stored.Record
	for _, g := range p.gates {
		g.Forget(events.OperationID(record.Entity), stored.Sequence)
	}
	if watch := record.Watch; watch == nil || watch.Due.IsZero() {
		delete(p.timers, record.Entity)
	} else {
		p.replace(record.Entity, timer{watch.Due.Add(takeoverGrace), stored.Sequence})
	}
	if p.w.losses != nil {
		p.followLosses(stored)
	}
}

func (p *process) rematch(account events.AccountName, awaited string) {
	if entity := ledger.UnmatchedID(account, awaited); p.Watches(entity) {
		p.hasten(entity, timer{at: p.Now()})
	}
}

func (p *process) replace(entity events.EntityID, t timer) {
	if old, set := p.timers[entity]; !set || t.sequence > old.sequence || (t.sequence == old.sequence && t.at.Before(old.at)) {
		p.arm(entity, t)
	}
}

func (p *process) hasten(entity events.EntityID, t timer) {
	if old, set := p.timers[entity]; !set {
		p.arm(entity, t)
	} else if t.at.Before(old.at) {
		p.arm(entity, timer{t.at, old.sequence})
	}
}

func (p *process) arm(entity events.EntityID, t timer) {
	p.timers[entity] = t
	p.w.after(max(t.at.Sub(p.Now()), 0)+time.Millisecond+p.w.latency(), func() {
		if !p.dead && p.timers[entity] == t {
			if delete(p.timers, entity); p.setsAside(entity) {
				return
			}
			p.advance(entity, t.sequence, func() {})
		}
	})
}

func (p *process) advance(entity events.EntityID, sequence streams.Sequence, then func()) {
	var next time.Time
	p.start(p.w.orderOf(events.OperationID(entity)), func(ctx context.Context) (err error) {
		switch entity.Kind() {
		case events.EntityUnmatched:
			next, _, err = p.Rematch(ctx, entity, sequence)
		case events.EntityEarly:
			err = p.TakeUp(ctx, entity, sequence)
		default:
			next, err = p.Advance(ctx, events.OperationID(entity), sequence, p)
		}
		return err
	}, func(err error) {
		defer then()
		if err == nil {
			p.w.observeTimer(entity, sequence, next, p.Now())
		}
		if err == nil && p.parks(entity, next) {
			return
		}
		if err != nil || !p.hold(entity, timer{next, sequence}) {
			p.schedule(entity, timer{next, sequence}, err)
		}
	})
}

func (p *process) schedule(entity events.EntityID, next timer, err error) {
	if ledger.Transient(err) {
		next.at = cmp.Or(next.at, p.Now().Add(time.Second))
	} else if err != nil {
		next.at = cmp.Or(next.at, p.Now().Add(time.Minute))
	}
	if !p.dead && !next.at.IsZero() {
		p.hasten(entity, next)
	}
}

// launch performs a submission's attempt apart from its request.
func (p *process) launch(o *order, submission ledger.Submission) {
	p.start(o, func(ctx context.Context) error {
		_, err := p.Perform(ctx, submission.Attempt, p)
		return err
	}, func(err error) {
		p.schedule(submission.Operation.ID.Entity(), timer{sequence: submission.Sequence}, err)
	})
}
