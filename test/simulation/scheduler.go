package simulation

import (
	"iter"
	"time"
)

// instant is true time, counted from the start of a run.
type instant = time.Duration

const day = 24 * time.Hour

var epoch = time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC)

// scheduler runs one thing at a time, in order of simulated time and then of
// arrival, so a run depends on its seed alone.
type scheduler struct {
	now     instant
	queue   []alarm // a binary heap; container/heap would box every alarm
	added   uint64
	running *coroutine
	idle    []*coroutine
	all     []*coroutine
}

type alarm struct {
	at     instant
	serial uint64
	ring   func()
}

func (a *alarm) before(b *alarm) bool { return a.at < b.at || (a.at == b.at && a.serial < b.serial) }

func (s *scheduler) time() time.Time { return epoch.Add(s.now) }

func (s *scheduler) after(d time.Duration, ring func()) {
	s.added++
	s.queue = append(s.queue, alarm{s.now + max(d, 0), s.added, ring})
	for q, i := s.queue, len(s.queue)-1; i > 0 && q[i].before(&q[(i-1)/2]); i = (i - 1) / 2 {
		q[i], q[(i-1)/2] = q[(i-1)/2], q[i]
	}
}

// step rings the next alarm, unless it is past a limit.
func (s *scheduler) step(limit instant) bool {
	if len(s.queue) == 0 || s.queue[0].at > limit {
		s.now = limit
		return false
	}
	first, last := s.queue[0], len(s.queue)-1
	s.queue[0], s.queue[last] = s.queue[last], alarm{}
	s.queue = s.queue[:last]
	for q, i, child := s.queue, 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && q[child+1].before(&q[child]) {
			child++
		}
		if !q[child].before(&q[i]) {
			break
		}
		q[i], q[child] = q[child], q[i]
	}
	s.now = first.at
	first.ring()
	return true
}

// coroutine runs one job after another, which spares growing a stack for each.
type coroutine struct {
	job    func()
	resume func()
	yield  func(struct{}) bool
	stop   func()
}

// killed unwinds a job whose process has died, or whose run is over.
type killed struct{}

// spawn starts a job, which must recover from killed.
func (s *scheduler) spawn(job func()) {
	if len(s.idle) == 0 {
		s.idle = append(s.idle, s.newCoroutine())
	}
	c := s.idle[len(s.idle)-1]
	s.idle, c.job = s.idle[:len(s.idle)-1], job
	s.after(0, c.resume)
}

func (s *scheduler) newCoroutine() *coroutine {
	c := &coroutine{}
	next, stop := iter.Pull(func(yield func(struct{}) bool) {
		for c.yield = yield; ; {
			c.job()
			if s.idle = append(s.idle, c); !yield(struct{}{}) {
				return
			}
		}
	})
	c.stop, c.resume = stop, func() {
		s.running = c
		next()
	}
	s.all = append(s.all, c)
	return c
}

// sleep suspends the running job.
func (s *scheduler) sleep(d time.Duration) {
	c := s.running
	if s.after(d, c.resume); !c.yield(struct{}{}) {
		panic(killed{})
	}
}

func (s *scheduler) close() {
	for _, c := range s.all {
		c.stop()
	}
}
