package sandbox

import (
	"container/heap"
	"time"
)

const day = 24 * time.Hour

type clock struct {
	offset time.Duration
	now    time.Time // never goes back, so lists stay sorted by time
	timers schedule[func()]
}

// Now returns the sandbox's time.
func (s *Sandbox) Now() time.Time {
	s.lock()
	defer s.mu.Unlock()
	return s.clock.now
}

// Advance moves the clock forward and plays whatever falls due on the way. It ignores a negative duration.
func (s *Sandbox) Advance(d time.Duration) {
	s.lock()
	defer s.mu.Unlock()
	s.clock.offset += max(d, 0)
	s.catchUp()
}

// lock takes the mutex and brings the state up to the present, which is why no goroutine need watch the clock.
func (s *Sandbox) lock() {
	s.mu.Lock()
	s.catchUp()
}

func (s *Sandbox) catchUp() {
	present := s.options.Now().Add(s.clock.offset).UTC()
	for s.clock.timers.due(present) {
		timer := s.clock.timers.take()
		s.clock.now = timer.at
		timer.value()
	}
	if present.After(s.clock.now) {
		s.clock.now = present
	}
}

func (s *Sandbox) after(d time.Duration, action func()) {
	s.clock.timers.add(s.clock.now.Add(d), action)
}

// schedule orders values by time, and by arrival among equals.
type schedule[T any] struct {
	entries scheduleHeap[T]
	added   uint64
}

type scheduled[T any] struct {
	at    time.Time
	order uint64
	value T
}

func (q *schedule[T]) add(at time.Time, value T) {
	q.added++
	q.put(&scheduled[T]{at: at, order: q.added, value: value})
}

func (q *schedule[T]) put(entry *scheduled[T]) { heap.Push(&q.entries, entry) }

func (q *schedule[T]) due(now time.Time) bool {
	return len(q.entries) > 0 && !q.entries[0].at.After(now)
}

func (q *schedule[T]) take() *scheduled[T] {
	entry, _ := heap.Pop(&q.entries).(*scheduled[T])
	return entry
}

type scheduleHeap[T any] []*scheduled[T]

func (h *scheduleHeap[T]) Len() int      { return len(*h) }
func (h *scheduleHeap[T]) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *scheduleHeap[T]) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return a.at.Before(b.at) || a.at.Equal(b.at) && a.order < b.order
}

func (h *scheduleHeap[T]) Push(value any) {
	entry, _ := value.(*scheduled[T])
	*h = append(*h, entry)
}

func (h *scheduleHeap[T]) Pop() any {
	last := len(*h) - 1
	entry := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return entry
}
