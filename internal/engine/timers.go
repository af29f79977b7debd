package engine

import (
	"container/heap"
	"context"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// clockCheck bounds a sleep, so that a wall clock that jumps is noticed.
const clockCheck = 250 * time.Millisecond

// timers holds at most one job for each entity, until it is due.
type timers struct {
	mu       sync.Mutex
	byEntity map[events.EntityID]*timer
	queue    timerQueue
	changed  chan struct{}
}

type timer struct {
	job
	at    time.Time
	index int
}

func newTimers() *timers {
	return &timers{byEntity: map[events.EntityID]*timer{}, changed: make(chan struct{}, 1)}
}

// replace sets an entity's timer from one of its records, unless a later record has set it.
func (t *timers) replace(j job, at time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.byEntity[j.entity]; old == nil || j.sequence > old.sequence || (j.sequence == old.sequence && at.Before(old.at)) {
		t.put(j, at)
	}
}

// hasten makes sure that an entity's timer fires no later than a time.
func (t *timers) hasten(j job, at time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.byEntity[j.entity]; old == nil {
		t.put(j, at)
	} else if at.Before(old.at) {
		t.put(old.job, at)
	}
}

// clear drops an entity's timer, unless a later record has set it.
func (t *timers) clear(entity events.EntityID, sequence streams.Sequence) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.byEntity[entity]; old != nil && sequence >= old.sequence {
		heap.Remove(&t.queue, old.index)
		delete(t.byEntity, entity)
	}
}

func (t *timers) put(j job, at time.Time) {
	set := t.byEntity[j.entity]
	if set == nil {
		set = &timer{job: j, at: at}
		t.byEntity[j.entity] = set
		heap.Push(&t.queue, set)
	} else {
		set.job, set.at = j, at
		heap.Fix(&t.queue, set.index)
	}
	if set.index == 0 {
		signal(t.changed)
	}
}

// next returns a job that is due, or how long to sleep.
func (t *timers) next(now time.Time) (job, time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.queue) == 0 {
		return job{}, clockCheck
	}
	first := t.queue[0]
	if first.at.After(now) {
		return job{}, min(first.at.Sub(now), clockCheck)
	}
	heap.Pop(&t.queue)
	delete(t.byEntity, first.entity)
	return first.job, 0
}

func (t *timers) run(ctx context.Context, clock ledger.Clock, fire func(job)) error {
	alarm := time.NewTimer(clockCheck)
	defer alarm.Stop()
	for ctx.Err() == nil {
		due, sleep := t.next(clock.Now().Truncate(time.Millisecond))
		if sleep == 0 {
			fire(due)
			continue
		}
		alarm.Reset(sleep)
		select {
		case <-alarm.C:
		case <-t.changed:
		case <-ctx.Done():
		}
	}
	return nil
}

// timerQueue is a heap.Interface, earliest first.
type timerQueue []*timer //nolint:recvcheck // Push and Pop need the pointer.

func (q timerQueue) Len() int { return len(q) }

func (q timerQueue) Less(i, j int) bool {
	if order := q[i].at.Compare(q[j].at); order != 0 {
		return order < 0
	}
	return q[i].sequence < q[j].sequence
}

func (q timerQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *timerQueue) Push(item any) {
	added, _ := item.(*timer)
	added.index = len(*q)
	*q = append(*q, added)
}

func (q *timerQueue) Pop() any {
	last := len(*q) - 1
	removed := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return removed
}
