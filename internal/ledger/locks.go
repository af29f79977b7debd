package ledger

import (
	"context"
	"sync"

	"github.com/opledger/opledger/events"
)

// Locks is a mutex for each entity. The zero value is ready for use.
type Locks struct {
	mu   sync.Mutex
	held map[events.EntityID]*turn
}

type turn struct {
	token chan struct{}
	users int
}

// Lock waits for an entity's turn, and returns what ends it.
func (l *Locks) Lock(ctx context.Context, entity events.EntityID) (func(), error) {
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

// turn waits until no other goroutine of this process is deciding on an entity, and returns what ends the turn.
func (l *Ledger) turn(ctx context.Context, entity events.EntityID) (func(), error) {
	if l.config.Unlocked {
		return func() {}, nil
	}
	return l.locks.Lock(ctx, entity)
}

// AwaitWriter returns once this process has no decision on an order under way.
func (l *Ledger) AwaitWriter(ctx context.Context, root events.OperationID) {
	if unlock, err := l.locks.Lock(ctx, root.Entity()); err == nil {
		unlock()
	}
}
