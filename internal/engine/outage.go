package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/engine/gate"
	"github.com/opledger/opledger/internal/ledger"
)

// GateOptions times an account's probes by its backoff: with the defaults, from half a second to ten seconds apart.
func GateOptions(account ledger.Account, now func() time.Time) gate.Options {
	return gate.Options{Now: now, FirstProbe: account.InitialBackoff, LongestProbe: max(account.InitialBackoff, account.MaxBackoff/3)}
}

func (e *Engine) newGate(name events.AccountName, account ledger.Account, l *lane) *gate.Gate {
	options := GateOptions(account, e.options.Clock.Now)
	options.Changed = func(trouble events.Trouble) {
		if trouble.Cause == "" {
			e.options.Logger.Info("account up", "account", name)
		} else {
			e.options.Logger.Warn("account down", "account", name, "cause", trouble.Cause, "why", trouble.Explain())
		}
		signal(l.gateChanged)
	}
	return gate.New(options)
}

// laneGate is an account's gate as the ledger sees it. A pause hides an outage, so that its time counts towards no deadline.
type laneGate struct {
	*gate.Gate
	lane  *lane
	clock ledger.Clock
}

func (g laneGate) Condition() (events.Trouble, time.Time) {
	trouble, since := g.Gate.Condition()
	if trouble.Cause != "" && g.lane.isPaused() {
		return events.Trouble{}, g.clock.Now()
	}
	return trouble, since
}

// hold leaves a job with its account's gate, or reports that the account is up.
func (e *Engine) hold(l *lane, j job) bool {
	if l.gate == nil || !l.gate.Hold(gate.Job{Operation: events.OperationID(j.entity), Sequence: j.sequence, Untried: j.untried}) {
		return false
	}
	signal(l.gateChanged)
	e.wakeAtDeadline(j)
	return true
}

// park keeps a job until its account is resumed, or reports that it is not paused.
func (e *Engine) park(l *lane, j job) bool {
	if !l.park(j) {
		return false
	}
	e.wakeAtDeadline(j)
	return true
}

func (e *Engine) wakeAtDeadline(j job) {
	if !j.deadline.IsZero() && !j.overdue(e.Now()) {
		e.timers.replace(j, j.deadline)
	}
}

// keepGate probes an account while it is down, and returns its work to the backlog once it is up.
func (e *Engine) keepGate(ctx context.Context, account events.AccountName, l *lane) error {
	asJob := func(held gate.Job) job {
		return job{entity: held.Operation.Entity(), account: account, sequence: held.Sequence, background: true, untried: held.Untried}
	}
	for ctx.Err() == nil {
		for _, held := range l.gate.Released() {
			j := asJob(held)
			j.held = held.Untried
			l.add(j)
		}
		if held, due := l.gate.Probe(); due && l.acquire(ctx) {
			go func(began time.Time) {
				defer l.release()
				if held.Operation == gate.Ping {
					if trouble := e.Ping(ctx, account); ctx.Err() == nil {
						l.gate.Observe(gate.Ping, began, trouble)
					}
				} else {
					e.advance(l, asJob(held), true)
				}
				l.gate.Probed(held.Operation, began)
				signal(l.gateChanged)
			}(e.Now())
		}
		var alarm <-chan time.Time
		if at := l.gate.ProbeAt(); !at.IsZero() {
			alarm = time.After(min(at.Sub(e.Now()), clockCheck))
		}
		select {
		case <-alarm:
		case <-l.gateChanged:
		case <-ctx.Done():
		}
	}
	return nil
}

// AccountStatus is how an account fares in this process.
type AccountStatus struct {
	Account events.AccountName
	Paused  bool
	// Trouble is why the account is down, and Since is when it went down or came up.
	Trouble events.Trouble
	Since   time.Time
	// Backlog counts the work that is due and has not started.
	Backlog int
}

// AccountStatus returns how an account fares: the zero status if it is not configured.
func (e *Engine) AccountStatus(account events.AccountName) AccountStatus {
	l, configured := e.lanes[account]
	if !configured {
		return AccountStatus{}
	}
	status := AccountStatus{Account: account, Paused: l.isPaused(), Backlog: l.waiting()}
	status.Trouble, status.Since = l.gate.Condition()
	return status
}

// AccountStatuses returns how every configured account fares, by name.
func (e *Engine) AccountStatuses() []AccountStatus {
	var all []AccountStatus
	for _, account := range slices.Sorted(maps.Keys(e.lanes)) {
		all = append(all, e.AccountStatus(account))
	}
	return all
}

// signal wakes a loop, unless it already has a signal waiting.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
