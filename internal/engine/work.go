package engine

import (
	"cmp"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

const (
	// transientPause follows a failure that should pass, and lastingPause one that needs a person.
	transientPause = time.Second
	lastingPause   = time.Minute
)

func (e *Engine) laneOf(entity events.EntityID, account events.AccountName) *lane {
	if lane, ok := e.lanes[account]; ok && entity.Kind() == events.EntityOperation {
		return lane
	}
	return e.chores
}

func (e *Engine) enqueue(j job) {
	if lane := e.laneOf(j.entity, j.account); !e.setAside(lane, j) {
		lane.add(j)
	}
}

// setAside spares the read of a job that could only wait, for a resume or for the end of an outage.
func (e *Engine) setAside(lane *lane, j job) bool {
	if j.overdue(e.Now()) {
		return false
	}
	if j.held {
		return !lane.isPaused() && e.hold(lane, j)
	}
	return j.untried && e.park(lane, j)
}

// advance runs a job whose slot the lane has granted, and with prepaid its first share of the rate.
func (e *Engine) advance(lane *lane, j job, prepaid bool) {
	if e.setAside(lane, j) {
		return
	}
	pacer := &jobPacer{engine: e, lane: lane, prepaid: prepaid}
	var next time.Time
	err := survive(func() (err error) {
		switch j.entity.Kind() {
		case events.EntityUnmatched:
			next, err = e.deliver(j)
		case events.EntityEarly:
			err = e.TakeUp(e.working, j.entity, j.sequence)
		default:
			next, err = e.Advance(e.working, events.OperationID(j.entity), j.sequence, pacer)
		}
		return err
	})
	// Damage shows on the history that has it, which need not be the job's own.
	if !ledger.Quarantined(err) {
		e.due.Report(err)
	}
	if err == nil && j.entity.Kind() == events.EntityOperation {
		e.board.lift(j.entity)
	}
	stillDue := err == nil && !next.IsZero() && !next.After(e.Now())
	if (pacer.refused && e.park(lane, j)) || (stillDue && e.hold(lane, j)) {
		return
	}
	// What the record said of the job may no longer hold.
	j.untried, j.held = false, false
	e.schedule(j, next, err)
}

// deliver tries an unmatched entity's evidence again.
func (e *Engine) deliver(j job) (time.Time, error) {
	next, announced, err := e.Rematch(e.working, j.entity, j.sequence)
	if announced != nil {
		select {
		case e.announcements <- *announced:
		default: // It is offered again at next.
		}
	}
	return next, err
}

// survive turns a panic into an error. Otherwise one bad operation would take
// down this process, and then each one that takes its work over.
func survive(work func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("panic: %v\n%s", fault, debug.Stack())
		}
	}()
	return work()
}

func (e *Engine) schedule(j job, next time.Time, err error) {
	if err != nil && e.working.Err() == nil {
		pause := transientPause
		if !ledger.Transient(err) {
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
		default:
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
