package gate_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/engine/gate"
)

type account struct {
	*gate.Gate
	now     time.Time
	changes []events.Cause
}

func newAccount() *account {
	a := &account{now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}
	a.Gate = gate.New(gate.Options{
		Now: func() time.Time { return a.now }, FirstProbe: time.Second, LongestProbe: 10 * time.Second,
		Changed: func(trouble events.Trouble) { a.changes = append(a.changes, trouble.Cause) },
	})
	return a
}

// meet has each operation, named by one letter, meet a cause in turn.
func (a *account) meet(cause events.Cause, operations string) {
	for _, name := range operations {
		a.Observe(events.OperationID(name), a.now, events.Trouble{Cause: cause})
	}
}

func down() *account {
	a := newAccount()
	a.meet(events.CauseServerError, "abcde")
	return a
}

// probe waits for the next probe, which meets a cause, and returns its operation and the wait.
func (a *account) probe(t *testing.T, cause events.Cause) (events.OperationID, time.Duration) {
	t.Helper()
	wait := a.ProbeAt().Sub(a.now)
	a.now = a.ProbeAt().Add(-time.Millisecond)
	_, due := a.Probe()
	require.False(t, due)
	a.now = a.ProbeAt()
	job, due := a.Probe()
	require.True(t, due)
	require.True(t, a.Passes(job.Operation))
	a.Observe(job.Operation, a.now, events.Trouble{Cause: cause})
	a.Probed(job.Operation, a.now)
	return job.Operation, wait
}

// ping has the next probe, which must be a ping, answered. That does not open a gate that holds work.
func (a *account) ping(t *testing.T) {
	t.Helper()
	id, _ := a.probe(t, "")
	require.Equal(t, gate.Ping, id)
	require.True(t, a.Down())
}

func TestOnlyFailuresThatOperationsShareCloseTheGate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cause      events.Cause
		operations string
		down       bool
	}{
		"errors of many":                {events.CauseServerError, "abcab", true},
		"rate limits of many":           {events.CauseRateLimited, "abcde", true},
		"too few failures":              {events.CauseTimeout, "abcd", false},
		"timeouts of two operations":    {events.CauseTimeout, "abababababab", false},
		"a wrong key, seen by one":      {events.CauseUnauthorized, "aaaaa", true},
		"a bad certificate, by one":     {events.CauseCertificate, "aaaaa", true},
		"a key that lacks a permission": {events.CauseForbidden, "abcdefgh", false},
	} {
		a := newAccount()
		a.meet(c.cause, c.operations)
		assert.Equal(t, c.down, a.Down(), name)
		assert.Equal(t, !c.down, a.Passes("z"), name)
		assert.Equal(t, c.down, a.Hold(gate.Job{Operation: "z"}), name)
	}
}

func TestAnAnswerBetweenFailuresKeepsTheGateOpen(t *testing.T) {
	t.Parallel()
	a := newAccount()
	for range 10 {
		a.meet(events.CauseServerError, "abcd")
		a.meet("", "e")
	}
	assert.Empty(t, a.changes)
}

func TestProbesGoOneAtATimeAndEverMoreSlowly(t *testing.T) {
	t.Parallel()
	a := down()
	for n := range 20 {
		require.True(t, a.Hold(gate.Job{Operation: events.OperationID(strconv.Itoa(n))}))
	}
	var waits []time.Duration
	for range 6 {
		_, wait := a.probe(t, events.CauseTimeout)
		waits = append(waits, wait/time.Second)
	}
	assert.Equal(t, []time.Duration{1, 2, 4, 8, 10, 10}, waits)

	a.now = a.now.Add(time.Hour)
	job, due := a.Probe()
	require.True(t, due)
	_, due = a.Probe()
	assert.False(t, due, "a probe is under way")
	assert.False(t, a.Passes("19"))

	a.Probed(job.Operation, a.now)
	_, due = a.Probe()
	assert.True(t, due, "a job that had no call to make tested nothing")
	assert.Equal(t, []events.Cause{events.CauseServerError, events.CauseTimeout}, a.changes)
}

func TestOperationsThatKeepFailingNeverTakeEveryProbe(t *testing.T) {
	t.Parallel()
	a := down()
	for _, name := range "xyz" {
		a.Hold(gate.Job{Operation: events.OperationID(name), Untried: true})
	}
	for _, name := range "abc" {
		a.Hold(gate.Job{Operation: events.OperationID(name)})
	}
	a.now = a.now.Add(4 * time.Second)
	a.Probed("an earlier probe", a.now)
	var order events.OperationID
	for turn := range 6 {
		if turn%2 == 1 {
			a.ping(t)
		}
		id, _ := a.probe(t, events.CauseServerError)
		order += id
	}
	assert.EqualValues(t, "axbycz", order)
}

func TestAnAnswerReleasesWhatWasHeldInTheOrderOfTheLog(t *testing.T) {
	t.Parallel()
	a := down()
	for _, job := range []gate.Job{
		{Operation: "probe", Sequence: 9}, {Operation: "c", Sequence: 1}, {Operation: "b", Sequence: 3}, {Operation: "done", Sequence: 4},
		{Operation: "a", Sequence: 2, Untried: true}, {Operation: "c", Sequence: 5}, {Operation: "c", Sequence: 1},
	} {
		a.Hold(job)
	}
	a.Forget("done", 6)
	a.Forget("b", 3)
	require.Empty(t, a.Released())

	a.probe(t, "")
	assert.Equal(t, []gate.Job{{Operation: "a", Sequence: 2, Untried: true}, {Operation: "b", Sequence: 3}, {Operation: "c", Sequence: 5}}, a.Released())
	assert.Zero(t, a.Len())
	trouble, since := a.Condition()
	assert.Empty(t, trouble)
	assert.Equal(t, a.now, since)
}

func TestTimeoutsFromTheOutageDoNotBeginAnother(t *testing.T) {
	t.Parallel()
	a := down()
	began := a.now
	a.Hold(gate.Job{Operation: "z"})
	a.probe(t, "")
	for _, name := range "fghijk" {
		a.Observe(events.OperationID(name), began, events.Trouble{Cause: events.CauseTimeout})
	}
	assert.False(t, a.Down())
}

func TestAnAccountWithNoWorkIsPinged(t *testing.T) {
	t.Parallel()
	a := down()
	id, wait := a.probe(t, "")
	assert.Equal(t, gate.Ping, id)
	assert.Equal(t, 30*time.Second, wait)
	assert.False(t, a.Down())
}

func TestANewOperationCanStillBeCancelledUnsentBeforeItBecomesAProbe(t *testing.T) {
	t.Parallel()
	a := down()
	a.now = a.now.Add(20 * time.Second)
	a.Hold(gate.Job{Operation: "new", Untried: true})
	assert.Equal(t, a.now.Add(4*time.Second), a.ProbeAt())
	a.ping(t)
	id, wait := a.probe(t, "")
	assert.EqualValues(t, "new", id)
	assert.Zero(t, wait)
}

func TestAnUntriedOperationIsRarelyPutInDoubtWhilePingsFail(t *testing.T) {
	t.Parallel()
	a := down()
	a.Hold(gate.Job{Operation: "new", Untried: true})
	for range 59 {
		id, _ := a.probe(t, events.CauseTimeout)
		require.Equal(t, gate.Ping, id)
	}
	id, _ := a.probe(t, "")
	assert.EqualValues(t, "new", id)
	assert.False(t, a.Down())
}
