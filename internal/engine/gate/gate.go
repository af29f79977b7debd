// Package gate tells whether a provider account is up or down, holds its work
// while it is down, and picks one probe at a time to test it. It starts no
// goroutine and owns no timer, so the engine and the simulator run the same code.
package gate

import (
	"cmp"
	"container/list"
	"slices"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

const (
	// An account is down after this many failures with no answer between them.
	failuresToClose = 5
	// Timeouts and errors can be one operation's own, so they must come from this many.
	operationsToClose = 3
	// idleProbes is how many of the longest waits pass with no job to probe with before a ping takes its place.
	idleProbes = 3
	// graceProbes is for how many of the first waits an untried job is spared, so that its caller can still cancel it and pay elsewhere.
	graceProbes = 4
	// Every blindProbe-th probe may be an untried job although no ping is answered, in case only the ping is broken.
	blindProbe = 60
)

// Ping stands in for the operation of a probe that is only a read of the account.
const Ping events.OperationID = "ping"

// Job is an operation's work that is due.
type Job struct {
	Operation events.OperationID
	// Sequence is the record that called for the work.
	Sequence streams.Sequence
	// Untried means that nothing was sent for the operation yet.
	Untried bool
}

type entry struct {
	Job
	heldAt time.Time
}

// Options configures a Gate. Changed is optional.
type Options struct {
	Now func() time.Time
	// The time from one probe to the next doubles from FirstProbe to LongestProbe.
	FirstProbe, LongestProbe time.Duration
	// Changed is told when the account goes down, has another cause, or comes up. It must not call the gate.
	Changed func(events.Trouble)
}

// Gate is one account's, in one process. It is safe for concurrent use.
type Gate struct {
	options Options

	mu sync.Mutex
	// trouble is why the account is down, and since is when it went down or came up.
	trouble events.Trouble
	since   time.Time
	// failures counts those since the last answer, and failed has the first few of their operations.
	failures int
	failed   []events.OperationID

	// tried and untried hold the jobs, oldest first.
	tried, untried list.List
	held           map[events.OperationID]*list.Element
	// probe is the operation that may pass, and probes counts those of this outage.
	probe    events.OperationID
	probes   int
	probedAt time.Time
	// pinged means that the latest probe was a ping, and was answered.
	pinged bool
}

// New returns the gate of an account that is taken to be up.
func New(options Options) *Gate {
	return &Gate{options: options, since: options.Now(), held: map[events.OperationID]*list.Element{}}
}

// Condition says why the account is down, if it is, and since when it has been down or up.
func (g *Gate) Condition() (events.Trouble, time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.trouble, g.since
}

// Down reports whether the account is down.
func (g *Gate) Down() bool {
	trouble, _ := g.Condition()
	return trouble.Cause != ""
}

// Passes reports whether an operation may call the provider.
func (g *Gate) Passes(id events.OperationID) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.trouble.Cause == "" || g.probe == id
}

// Observe takes in how a request went that began at a time. An answer opens the gate.
func (g *Gate) Observe(id events.OperationID, began time.Time, trouble events.Trouble) {
	g.mu.Lock()
	defer g.mu.Unlock()
	down := g.trouble.Cause != ""
	// A key can lack one permission, and work for everything else.
	answered := trouble.Cause == "" || trouble.Cause == events.CauseForbidden
	switch {
	case answered && id == Ping && len(g.held) > 0:
		// Reads can work while payments fail, so one of the jobs goes ahead of the rest.
		g.pinged = true
	case answered:
		g.failures, g.failed = 0, nil
		g.become(events.Trouble{})
	case down:
		if g.probe == id {
			g.probe, g.probes = "", g.probes+1
		}
		g.become(trouble)
	case began.Before(g.since.Truncate(time.Millisecond)):
		// The request belongs to the outage that has just ended.
	default:
		if g.failures++; len(g.failed) < operationsToClose && !slices.Contains(g.failed, id) {
			g.failed = append(g.failed, id)
		}
		if g.failures >= failuresToClose && (len(g.failed) >= operationsToClose || hitsEveryone(trouble.Cause)) {
			g.become(trouble)
		}
	}
}

func hitsEveryone(cause events.Cause) bool {
	return slices.Contains([]events.Cause{
		events.CauseDNS, events.CauseNoConnection, events.CauseCertificate, events.CauseHandshake, events.CauseUnauthorized,
	}, cause)
}

func (g *Gate) become(trouble events.Trouble) {
	was := g.trouble.Cause
	if g.trouble = trouble; was == trouble.Cause {
		return
	}
	if was == "" || trouble.Cause == "" {
		g.since = g.options.Now()
		g.probe, g.probes, g.probedAt, g.pinged = "", 0, g.since, false
	}
	if g.options.Changed != nil {
		g.options.Changed(trouble)
	}
}

// Hold keeps a job until Due hands it back, or reports that the account is up.
func (g *Gate) Hold(job Job) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.trouble.Cause == "" {
		return false
	}
	if old := g.held[job.Operation]; old != nil {
		if entryOf(old).Sequence >= job.Sequence {
			return true
		}
		g.remove(old)
	}
	g.held[job.Operation] = g.queueOf(job).PushBack(entry{job, g.options.Now()})
	return true
}

// Forget drops an operation's job, if a later record has made it needless.
func (g *Gate) Forget(id events.OperationID, sequence streams.Sequence) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if held := g.held[id]; held != nil && entryOf(held).Sequence < sequence {
		g.remove(held)
	}
}

// Len counts the jobs that are held.
func (g *Gate) Len() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.held)
}

// Released hands back every held job, in the order of the log, once the account is up.
func (g *Gate) Released() []Job {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.trouble.Cause != "" {
		return nil
	}
	var jobs []Job
	for _, held := range g.held {
		jobs = append(jobs, g.remove(held))
	}
	slices.SortFunc(jobs, func(a, b Job) int {
		return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Operation, b.Operation))
	})
	return jobs
}

// ProbeAt returns when the next probe is due: zero while the account is up, or a probe is under way.
func (g *Gate) ProbeAt() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.probeAt()
}

func (g *Gate) probeAt() time.Time {
	if g.trouble.Cause == "" || g.probe != "" {
		return time.Time{}
	}
	if len(g.held) == 0 {
		return g.probedAt.Add(idleProbes * g.options.LongestProbe)
	}
	wait := g.options.FirstProbe
	for n := 0; n < g.probes && wait < g.options.LongestProbe; n++ {
		wait *= 2
	}
	at := g.probedAt.Add(min(wait, g.options.LongestProbe))
	if g.tried.Len() == 0 && g.untriedAt().After(at) {
		return g.untriedAt()
	}
	return at
}

// untriedAt returns when the oldest untried job may be a probe. There must be one.
func (g *Gate) untriedAt() time.Time {
	return entryOf(g.untried.Front()).heldAt.Add(min(graceProbes*g.options.FirstProbe, g.options.LongestProbe))
}

// Probe hands back the job that is to test the account, if one is due. The
// caller runs it, and then calls Probed.
func (g *Gate) Probe() (Job, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.options.Now()
	if at := g.probeAt(); at.IsZero() || now.Before(at) {
		return Job{}, false
	}
	// A probe can put an untried operation in doubt, so the tried ones go first, and a ping goes before an untried one.
	// But the tried ones may be failing for reasons of their own, so they never take every turn.
	queue := &g.tried
	if queue.Len() == 0 || (g.probes%2 == 1 && g.untried.Len() > 0 && !now.Before(g.untriedAt())) {
		queue = &g.untried
	}
	if queue.Len() == 0 || (queue == &g.untried && !g.pinged && g.probes%blindProbe != blindProbe-1) {
		g.probe = Ping
		return Job{Operation: Ping}, true
	}
	g.pinged = false
	job := g.remove(queue.Front())
	g.probe = job.Operation
	return job, true
}

// Probed ends a probe that began at a time. If its job had no call to make, the next probe is due at once.
func (g *Gate) Probed(id events.OperationID, began time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.probe == id {
		g.probe = ""
	} else if began.After(g.probedAt) {
		g.probedAt = began
	}
}

func (g *Gate) queueOf(job Job) *list.List {
	if job.Untried {
		return &g.untried
	}
	return &g.tried
}

func (g *Gate) remove(held *list.Element) Job {
	job := entryOf(held).Job
	g.queueOf(job).Remove(held)
	delete(g.held, job.Operation)
	return job
}

func entryOf(held *list.Element) entry {
	e, _ := held.Value.(entry)
	return e
}
