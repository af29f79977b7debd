package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

const (
	// passingPause follows a failure that should pass, and lastingPause one that needs a person.
	passingPause = time.Second
	lastingPause = time.Minute
)

func (e *Engine) laneOf(entity events.EntityID, account events.AccountName) *lane {
	if lane, ok := e.lanes[account]; ok && entity.Kind() == events.EntityOperation {
		return lane
	}
	return e.chores
}

func (e *Engine) enqueue(j job) {
	// Background work has not been sent yet, so while its account is paused there is nothing to do for it.
	if lane := e.laneOf(j.entity, j.account); !j.background || !lane.park(j) {
		lane.add(j)
	}
}

// advance runs a job whose slot, and first share of the rate, the lane has granted.
func (e *Engine) advance(lane *lane, j job) {
	admit, refused := e.admission(lane, true)
	next, err := e.Advance(e.working, j.entity, j.sequence, admit)
	if errors.Is(err, streams.ErrDamaged) {
		e.board.quarantine(j.entity)
	} else if err == nil {
		e.board.lift(j.entity)
	}
	if *refused && lane.park(j) {
		return
	}
	j.background = false
	e.schedule(j, next, err)
}

// admission lets a job that holds a slot start attempts while the account's rate allows.
func (e *Engine) admission(lane *lane, prepaid bool) (admit ledger.Admit, refused *bool) {
	refused = new(bool)
	return func(events.AccountName) bool {
		*refused = e.taking.Err() != nil || lane.isPaused() || (!prepaid && !lane.limiter.Allow())
		prepaid = false
		return !*refused
	}, refused
}

func (e *Engine) schedule(j job, next time.Time, err error) {
	if err != nil && e.working.Err() == nil {
		pause := passingPause
		if !ledger.Passing(err) {
			pause = lastingPause
			e.options.Logger.Error("work failed", "entity", j.entity, "error", err)
		}
		next = cmp.Or(next, e.options.Clock.Now().Add(pause))
	}
	if !next.IsZero() {
		e.timers.hasten(j, next)
	}
}

func (e *Engine) notePause(record *events.Record, sequence streams.Sequence) {
	for _, event := range record.Events {
		switch event := event.(type) {
		case events.AccountPaused:
			e.setLanePaused(event.Account, true, sequence)
		case events.AccountResumed:
			e.setLanePaused(event.Account, false, sequence)
		}
	}
}

func (e *Engine) setLanePaused(account events.AccountName, paused bool, at streams.Sequence) {
	if lane, ok := e.lanes[account]; ok {
		lane.setPaused(paused, at)
	}
}

// Now returns the ledger's time.
func (e *Engine) Now() time.Time { return e.options.Clock.Now() }

// Paused reports whether an account's sending is paused.
func (e *Engine) Paused(account events.AccountName) bool {
	lane, ok := e.lanes[account]
	return ok && lane.isPaused()
}

func inLogOrder(jobs map[events.EntityID]job) []job {
	return slices.SortedFunc(maps.Values(jobs), func(a, b job) int { return cmp.Compare(a.sequence, b.sequence) })
}
