package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// takeoverGrace gives the process that wrote a record the first go at the work
// that follows from it. It only spares effort: attempt.started decides who sends.
// takeoverSpread keeps the other ledgers from racing each other for the same
// work in the same order, which would fail their appends' batches again and again.
const (
	takeoverGrace  = 3 * time.Second
	takeoverSpread = 4 * time.Second
)

// catchUp folds the log from the last checkpoint to its end, and arms the timers.
func (e *Engine) catchUp(ctx context.Context) error {
	if err := e.RecordMissedLoss(ctx); err != nil {
		return err
	}
	if err := e.LoadRecoveries(ctx); err != nil {
		return err
	}
	if err := e.restoreCheckpoint(ctx); err != nil {
		return err
	}
	last, err := e.options.Log.Last(ctx)
	if err != nil {
		return err
	}
	from, _ := e.board.position()
	if err := e.options.Log.Read(ctx, from, last, func(batch []streams.Stored) error { return e.digest(ctx, batch, false) }); err != nil {
		return err
	}
	board, _ := e.board.snapshot(e.options.Clock.Now())
	for entity, watched := range board.Watches {
		if entity.Kind() == events.EntityAccount {
			e.setLanePaused(watched.Account, true, watched.Sequence)
		}
		if watched.InFlight && e.options.Exclusive {
			watched.Due = watched.Since
		}
		e.arm(entity, watched, 0)
	}
	for sequence, entity := range board.Damaged {
		e.options.Logger.Error("the log has a damaged record", "sequence", sequence, "entity", entity)
	}
	e.board.mu.Lock()
	defer e.board.mu.Unlock()
	e.board.ready = true
	return nil
}

func (e *Engine) follow(ctx context.Context) error {
	from, _ := e.board.position()
	return e.options.Log.Follow(ctx, from, func(batch []streams.Stored) error { return e.digest(ctx, batch, true) })
}

// digest announces records before it folds them, so that a checkpoint never
// covers a notice that has not been offered.
func (e *Engine) digest(ctx context.Context, batch []streams.Stored, live bool) error {
	for i := range batch {
		if errors.Is(batch[i].Damage, events.ErrNewerFormat) {
			return fmt.Errorf("record %d: upgrade this ledger: %w", batch[i].Sequence, batch[i].Damage)
		}
	}
	if err := e.announce(ctx, batch); err != nil {
		return err
	}
	e.references.trim(e.options.Log.Archived())
	for i := range batch {
		stored := &batch[i]
		e.references.fold(stored)
		old, had := e.board.fold(stored)
		if stored.Record.Entity.Kind() == events.EntityRecovery && stored.Damage == nil {
			e.followRecovery(stored, live)
		}
		switch {
		case !live:
		case stored.Damage != nil:
			e.options.Logger.Error("the log has a damaged record", "sequence", stored.Sequence, "entity", stored.Record.Entity, "error", stored.Damage)
		default:
			if had {
				e.laneOf(stored.Record.Entity, old.Account).forget(stored.Record.Entity, stored.Sequence)
			}
			e.react(&stored.Record, stored.Sequence)
		}
	}
	return nil
}

func (e *Engine) react(record *events.Record, sequence streams.Sequence) {
	if record.Entity.Kind() == events.EntityAccount {
		e.notePause(record, sequence)
	}
	if record.Watch == nil || (record.Watch.Due.IsZero() && !e.recovered(record.Watch)) {
		e.timers.clear(record.Entity, sequence)
	} else {
		e.arm(record.Entity, Watched{Watch: *record.Watch, Sequence: sequence}, takeoverGrace+rand.N(takeoverSpread))
	}
	e.waiters.wake(record.Entity, sequence, nil)
	if !e.board.hasUnmatched() && !e.HadLoss() {
		return
	}
	for _, event := range record.Events {
		switch event := event.(type) {
		case events.OperationRequested:
			e.rematch(event.Account, string(record.Entity))
			e.wake(ledger.EarlyID(event.OrderID), "")
		case events.WaitEnded:
			e.rematch(event.Account, string(record.Entity))
		default:
		}
	}
	for account, reference := range record.IndexedReferences() {
		e.rematch(account, string(reference))
	}
}

func (e *Engine) arm(entity events.EntityID, watched Watched, grace time.Duration) {
	if e.recovered(&watched.Watch) {
		e.timers.replace(job{entity: entity, account: watched.Account, sequence: watched.Sequence, background: true}, e.Now().Add(grace))
	} else if !watched.Due.IsZero() {
		j := jobFor(entity, &watched.Watch, watched.Sequence)
		// No caller of this process waits for an operation that another accepted and never sent.
		j.background = j.background || (j.untried && watched.Due.Equal(watched.Since))
		e.timers.replace(j, watched.Due.Add(grace))
	}
}

// rematch wakes the webhooks that were waiting for an id or a reference.
func (e *Engine) rematch(account events.AccountName, awaited string) {
	e.wake(ledger.UnmatchedID(account, awaited), account)
}

func (e *Engine) wake(entity events.EntityID, account events.AccountName) {
	if e.board.has(entity) {
		e.timers.hasten(job{entity: entity, account: account}, e.options.Clock.Now())
	}
}
