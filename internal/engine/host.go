package engine

import (
	"context"
	"sync"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
)

// host is the engine as package ledger sees it.
type host struct{ *Engine }

func (h host) Lock(ctx context.Context, entity events.EntityID) (func(), error) {
	return h.locks.lock(ctx, entity)
}

func (h host) Watches(entity events.EntityID) bool { return h.board.has(entity) }

func (h host) Lookup(account events.AccountName, ref events.Reference) (events.OperationID, bool) {
	return h.references.find(account, ref)
}

// Committed acts on this process's own records at once, ahead of the follower.
func (h host) Committed(commit ledger.Commit) {
	for i := range commit.Writes {
		record, sequence := &commit.Writes[i].Record, commit.Sequences[i]
		switch watch := record.Watch; {
		case record.Entity.Kind() == events.EntityAccount:
			h.notePause(record, sequence)
		case watch != nil && !watch.Due.IsZero() && !watch.InFlight:
			h.timers.replace(job{record.Entity, watch.Account, sequence, commit.Caller.Background}, watch.Due)
		}
		h.waiters.wake(record.Entity, sequence, commit.Order)
		h.logRecord(record)
	}
	if h.options.Observer != nil {
		h.options.Observer.Committed(commit)
	}
}

func (h host) logRecord(record *events.Record) {
	logger := h.options.Logger
	for _, event := range record.Events {
		switch event := event.(type) {
		case events.StateChanged:
			if event.To == events.StateUnknown {
				logger.Warn("outcome unknown", "operation", record.Entity, "account", event.Account, "reason", event.Reason, "trace", record.Trace)
			}
		case events.AttemptClassified:
			if !event.Class.Answered() {
				logger.Info("attempt unanswered", "operation", record.Entity, "call", event.String(), "attempt", event.Attempt,
					"class", event.Class, "rule", event.Rule, "trace", record.Trace)
			}
		case events.DiscrepancyRaised:
			logger.Warn("discrepancy raised", "operation", record.Entity, "kind", event.Kind, "detail", event.Detail)
		case events.IntentRefused:
			logger.Warn("published intent refused", "source", event.Source, "code", event.Code, "field", event.Field)
		case events.AccountPaused:
			logger.Warn("account paused", "account", event.Account, "actor", record.Actor, "reason", event.Reason)
		case events.AccountResumed:
			logger.Info("account resumed", "account", event.Account, "actor", record.Actor, "reason", event.Reason)
		}
	}
}

// locks is a mutex for each entity that is being written.
type locks struct {
	mu   sync.Mutex
	held map[events.EntityID]*turn
}

type turn struct {
	token chan struct{}
	users int
}

func (l *locks) lock(ctx context.Context, entity events.EntityID) (func(), error) {
	l.mu.Lock()
	t := l.held[entity]
	if t == nil {
		if t = (&turn{token: make(chan struct{}, 1)}); l.held == nil {
			l.held = map[events.EntityID]*turn{}
		}
		l.held[entity] = t
	}
	t.users++
	l.mu.Unlock()
	leave := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if t.users--; t.users == 0 {
			delete(l.held, entity)
		}
	}
	select {
	case t.token <- struct{}{}:
		return func() { <-t.token; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}
