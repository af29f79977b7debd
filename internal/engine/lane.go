package engine

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/time/rate"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/engine/gate"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

const (
	choreRate        = 500
	choreConcurrency = 8
	// maxBacklog bounds an account's waiting work, at about 150 MiB.
	maxBacklog = 250_000
	// liveSeconds is how much of an account's rate may wait before callers are turned away.
	liveSeconds = 60
)

// urgency says in which of a lane's queues a job waits.
type urgency int

const (
	// awaited work has a request open that waits for its outcome.
	awaited urgency = iota
	live
	backlog
	urgencies
)

// turns says which queue goes first, job after job, so that each drains under any load.
var turns = [...]urgency{awaited, awaited, live, backlog}

func (j *job) urgency() urgency {
	switch {
	case j.background:
		return backlog
	case j.awaited:
		return awaited
	default:
		return live
	}
}

// lane paces one account, so that a slow provider holds up no other.
type lane struct {
	limiter *rate.Limiter
	// refreshes bounds the queries that callers ask for, leaving most of the rate to payments.
	refreshes *rate.Limiter
	slots     chan struct{}
	arrived   chan struct{}
	// gate is nil on the lane that calls no account.
	gate        *gate.Gate
	gateChanged chan struct{}

	mu     sync.Mutex
	queues [urgencies][]events.EntityID
	// queued holds the jobs in the queues. An entity missing here is skipped there.
	queued map[events.EntityID]job
	// running has each entity whose job is under way, with the job that is to follow it, if any.
	running map[events.EntityID]*job
	// parked holds the jobs that wait for a resume.
	parked   map[events.EntityID]job
	paused   bool
	pausedAt streams.Sequence
	taken    int
}

func newLane(perSecond, concurrency int) *lane {
	return &lane{
		limiter:   rate.NewLimiter(rate.Limit(perSecond), max(1, perSecond/10)),
		refreshes: rate.NewLimiter(rate.Limit(perSecond)/5, max(5, perSecond/5)),
		slots:     make(chan struct{}, concurrency), arrived: make(chan struct{}, 1), gateChanged: make(chan struct{}, 1),
		queued: map[events.EntityID]job{}, parked: map[events.EntityID]job{}, running: map[events.EntityID]*job{},
	}
}

func (l *lane) add(j job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addLocked(j)
}

func (l *lane) addLocked(j job) {
	// Two jobs at once would ask the provider the same question twice.
	if next, running := l.running[j.entity]; running {
		if next == nil || next.sequence <= j.sequence {
			l.running[j.entity] = &j
		}
		return
	}
	old, waiting := l.queued[j.entity]
	if waiting && old.urgency() <= j.urgency() {
		j.background, j.awaited = old.background, old.awaited
	} else {
		l.queues[j.urgency()] = append(l.queues[j.urgency()], j.entity)
	}
	if old.sequence > j.sequence {
		old.background, old.awaited = j.background, j.awaited
		j = old
	}
	l.queued[j.entity] = j
	signal(l.arrived)
}

// forget drops a waiting job that a later record has made needless.
func (l *lane) forget(entity events.EntityID, sequence streams.Sequence) {
	if l.gate != nil {
		l.gate.Forget(events.OperationID(entity), sequence)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if j, ok := l.queued[entity]; ok && j.sequence < sequence {
		delete(l.queued, entity)
	}
	if j, ok := l.parked[entity]; ok && j.sequence < sequence {
		delete(l.parked, entity)
	}
}

func (l *lane) take() (job, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := turns[l.taken%len(turns)]
	l.taken++
	for _, urgency := range [...]urgency{first, awaited, live, backlog} {
		for queue := &l.queues[urgency]; len(*queue) > 0; {
			entity := (*queue)[0]
			*queue = (*queue)[1:]
			if j, ok := l.queued[entity]; ok {
				delete(l.queued, entity)
				l.running[entity] = nil
				return j, true
			}
		}
	}
	return job{}, false
}

// forCallers counts the jobs that are not of the backlog.
func (l *lane) forCallers() int { return len(l.queues[awaited]) + len(l.queues[live]) }

// finish ends the job that take returned.
func (l *lane) finish(entity events.EntityID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := l.running[entity]
	if delete(l.running, entity); next != nil {
		l.addLocked(*next)
	}
}

// dispatch runs jobs within the lane's limits. It picks each only once it may
// start, so live work never waits behind a queue of reservations.
func (l *lane) dispatch(ctx context.Context, run func(l *lane, j job, prepaid bool)) error {
	for ctx.Err() == nil {
		if queued, _ := l.size(); queued == 0 {
			select {
			case <-l.arrived:
			case <-ctx.Done():
			}
			continue
		}
		if !l.acquire(ctx) {
			return nil
		}
		// While the account is down a job calls no provider, so it needs no share of the rate.
		j, ok, prepaid := job{}, false, l.gate == nil || !l.gate.Down()
		if !prepaid || l.limiter.Wait(ctx) == nil {
			j, ok = l.take()
		}
		if !ok {
			l.release()
			continue
		}
		go func() {
			defer l.release()
			defer l.finish(j.entity)
			run(l, j, prepaid)
		}()
	}
	return nil
}

// tryStart takes a slot and a share of the rate, if that jumps no queue.
func (l *lane) tryStart() bool {
	l.mu.Lock()
	free := !l.paused && l.forCallers() == 0
	l.mu.Unlock()
	if !free {
		return false
	}
	select {
	case l.slots <- struct{}{}:
	default:
		return false
	}
	if !l.limiter.Allow() {
		l.release()
		return false
	}
	return true
}

// acquire waits for a slot, unless the context ends first.
func (l *lane) acquire(ctx context.Context) bool {
	select {
	case l.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (l *lane) release() { <-l.slots }

// drain waits for every job under way, by taking all the slots.
func (l *lane) drain(ctx context.Context) error {
	for range cap(l.slots) {
		if !l.acquire(ctx) {
			return fmt.Errorf("attempts were still under way: %w", ctx.Err())
		}
	}
	return nil
}

func (l *lane) size() (queued, parked int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queued), len(l.parked)
}

// waiting counts the jobs that are queued, parked or held by the gate.
func (l *lane) waiting() int {
	queued, parked := l.size()
	if l.gate == nil {
		return queued + parked
	}
	return queued + parked + l.gate.Len()
}

// checkRoom refuses new work that could not start in reasonable time.
func (l *lane) checkRoom(background bool) error {
	waiting := l.waiting()
	l.mu.Lock()
	defer l.mu.Unlock()
	if waiting >= maxBacklog || (!background && !l.paused && l.forCallers() >= liveSeconds*int(l.limiter.Limit())) {
		return fmt.Errorf("the account has too much work waiting: %w", ErrOverloaded)
	}
	return nil
}

func (l *lane) isPaused() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.paused
}

func (l *lane) setPaused(paused bool, at streams.Sequence) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at < l.pausedAt {
		return
	}
	if l.paused, l.pausedAt = paused, at; !paused {
		for _, j := range inLogOrder(l.parked) {
			l.addLocked(j)
		}
		clear(l.parked)
	}
}

// park keeps a job until the account is resumed, or reports that it is not paused.
func (l *lane) park(j job) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.paused {
		j.background = true
		l.parked[j.entity] = j
	}
	return l.paused
}

// paced makes each read-only request wait for its share of the account's rate.
type paced struct {
	lane      *lane
	transport providers.Transport
}

func (p paced) Send(ctx context.Context, request providers.Outgoing) providers.Reply {
	if p.lane.limiter.Wait(ctx) != nil {
		return providers.Reply{Failure: providers.FailureNotSent}
	}
	return p.transport.Send(ctx, request)
}
