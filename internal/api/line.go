package api

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/streams"
)

// leastLineLimit is how many orders a line remembers before it first asks the queue anew.
const leastLineLimit = 4096

// queue is the part of streams.Log that a line reads.
type queue interface {
	NextQueued(ctx context.Context, from uint64) (streams.Queued, bool, error)
}

// line knows which orders have intents in the queue. The queue hands them to any ledger, and
// again after a failure, so this is what keeps one order's intents in the order published.
type line struct {
	queue queue
	seed  maphash.Seed
	// reading admits one reader of the queue at a time.
	reading sync.Mutex
	// limit is the size at which orders is built anew, as it hears nothing of what other ledgers answer.
	limit int

	mu sync.Mutex
	// orders holds the sequences that may still be queued, under a hash of their order's id.
	orders map[uint64][]uint64
	// Every queued intent up to known is in orders, and so is each of the latest unbroken run of deliveries.
	known, runFrom, runTo uint64
}

func newLine(queue queue) *line {
	return &line{queue: queue, seed: maphash.MakeSeed(), limit: leastLineLimit, orders: map[uint64][]uint64{}}
}

func (l *line) hash(order events.OrderID) uint64 { return maphash.Comparable(l.seed, order) }

// delivered notes an intent that this ledger was handed.
func (l *line) delivered(order events.OrderID, sequence uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(order, sequence)
	if sequence > l.runTo+1 {
		l.runFrom = sequence
	}
	l.runTo = max(l.runTo, sequence)
}

func (l *line) add(order events.OrderID, sequence uint64) {
	if hash := l.hash(order); !slices.Contains(l.orders[hash], sequence) {
		l.orders[hash] = append(l.orders[hash], sequence)
	}
}

// answered notes that an intent has left the queue.
func (l *line) answered(order events.OrderID, sequence uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	hash := l.hash(order)
	if l.orders[hash] = slices.DeleteFunc(l.orders[hash], func(other uint64) bool { return other == sequence }); len(l.orders[hash]) == 0 {
		delete(l.orders, hash)
	}
}

// first reports whether no earlier intent of an order is still in the queue.
func (l *line) first(ctx context.Context, order events.OrderID, sequence uint64) (bool, error) {
	earlier, err := l.before(ctx, order, sequence)
	if err != nil {
		return false, err
	}
	for _, other := range earlier {
		next, found, err := l.queue.NextQueued(ctx, other)
		if err != nil || (found && next.Sequence == other) {
			return false, err
		}
		l.answered(order, other)
	}
	return true, nil
}

// before returns an order's earlier intents that may still be queued. It reads those that other ledgers were handed.
func (l *line) before(ctx context.Context, order events.OrderID, sequence uint64) ([]uint64, error) {
	l.reading.Lock()
	defer l.reading.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	anew := len(l.orders) > l.limit
	if anew {
		l.orders, l.known, l.runFrom, l.limit = map[uint64][]uint64{}, 0, l.runTo+1, 2*len(l.orders)
	}
	for l.known+1 < sequence {
		if l.runFrom <= l.known+1 && l.known < l.runTo {
			l.known = l.runTo
			continue
		}
		l.mu.Unlock()
		next, found, err := l.queue.NextQueued(ctx, l.known+1)
		l.mu.Lock()
		if err != nil {
			return nil, err
		}
		if !found || next.Sequence >= sequence {
			l.known = sequence - 1
			break
		}
		intent, _, _ := request.Intent(next.Data) // One that names no order is ahead of none.
		l.add(intent.OrderID, next.Sequence)
		l.known = next.Sequence
	}
	if anew {
		l.limit = max(leastLineLimit, 2*len(l.orders))
	}
	return slices.DeleteFunc(slices.Clone(l.orders[l.hash(order)]), func(other uint64) bool { return other >= sequence }), nil
}
