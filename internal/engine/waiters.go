package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// waiters are the requests that wait for an operation to move on.
type waiters struct {
	mu       sync.Mutex
	byEntity map[events.EntityID][]*waiter
}

type waiter struct {
	entity events.EntityID
	woken  chan struct{}
	// sequence is the latest record known. order is the order as of then, or
	// nil if another process wrote it. Both are guarded by waiters.mu.
	sequence streams.Sequence
	order    *aggregate.Order
}

func (w *waiters) add(view ledger.View) *waiter {
	added := &waiter{entity: view.Operation.ID.Entity(), woken: make(chan struct{}, 1), sequence: view.Sequence}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byEntity == nil {
		w.byEntity = map[events.EntityID][]*waiter{}
	}
	w.byEntity[added.entity] = append(w.byEntity[added.entity], added)
	return added
}

func (w *waiters) remove(removed *waiter) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if rest := slices.DeleteFunc(w.byEntity[removed.entity], func(other *waiter) bool { return other == removed }); len(rest) > 0 {
		w.byEntity[removed.entity] = rest
	} else {
		delete(w.byEntity, removed.entity)
	}
}

func (w *waiters) wake(entity events.EntityID, sequence streams.Sequence, order *aggregate.Order) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, each := range w.byEntity[entity] {
		if sequence > each.sequence || (sequence == each.sequence && order != nil) {
			each.sequence, each.order = sequence, order
			each.nudge()
		}
	}
}

func (w *waiters) latest(of *waiter) (*aggregate.Order, streams.Sequence) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return of.order, of.sequence
}

func (w *waiter) nudge() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// Await returns an operation once done accepts it or, failing that, as it is when the time is up.
func (e *Engine) Await(ctx context.Context, view ledger.View, wait time.Duration, done func(*aggregate.Operation) bool) ledger.View {
	// An intent that is set aside has no order to hear from.
	if wait <= 0 || done(view.Operation) || view.Order.Root() == nil {
		return view
	}
	w := e.waiters.add(view)
	// The operation may have moved on before the waiter was there to hear of it.
	w.nudge()
	return e.await(ctx, w, view, wait, done)
}

func (e *Engine) await(ctx context.Context, w *waiter, view ledger.View, wait time.Duration, done func(*aggregate.Operation) bool) ledger.View {
	defer e.waiters.remove(w)
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for id := view.Operation.ID; !done(view.Operation); {
		select {
		case <-w.woken:
		case <-ctx.Done():
			return view
		case <-e.working.Done():
			return view
		}
		order, sequence := e.waiters.latest(w)
		if order == nil {
			// The follower can outrun this process's own writer, whose word saves a read.
			e.AwaitWriter(ctx, view.Order.Root().ID)
			order, sequence = e.waiters.latest(w)
		}
		if order != nil {
			view = ledger.View{Order: order, Operation: order.Find(id), Sequence: sequence}
		} else if fresh, err := e.Get(ctx, id); err == nil {
			view = fresh
		}
	}
	return view
}
