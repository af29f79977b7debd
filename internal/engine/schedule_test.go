package engine

import (
	"context"
	"log/slog"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

const testAccount events.AccountName = "main"

// idle is an engine that was never started, so its tests move each job by hand.
type idle struct {
	*Engine
	lane *lane
}

func newIdle(t *testing.T) idle {
	e := New(Options{Logger: slog.New(slog.DiscardHandler), Accounts: map[events.AccountName]Account{
		testAccount: {Account: ledger.Account{InitialBackoff: time.Hour, MaxBackoff: time.Hour}, Rate: 10, Concurrency: 2},
	}})
	t.Cleanup(e.stopWork)
	return idle{e, e.lanes[testAccount]}
}

func (e idle) takeDown() {
	for range 5 {
		e.lane.gate.Observe("other", e.Now().Add(time.Second), events.Trouble{Cause: events.CauseNoConnection})
	}
}

// fire returns the jobs whose timers are due by a time.
func (e idle) fire(by time.Time) (due []job) {
	for j, sleep := e.timers.next(by); sleep == 0; j, sleep = e.timers.next(by) {
		due = append(due, j)
	}
	return due
}

func operation(n int) events.EntityID {
	return events.NewOperationID("test", events.OrderID(strconv.Itoa(n)), events.KindPayment, "", 0).Entity()
}

func TestOnlyWorkThatACallerMayWaitForGoesFirst(t *testing.T) {
	t.Parallel()
	now := time.Now()
	for name, c := range map[string]struct {
		caller     ledger.Caller
		watch      events.Watch
		background bool
	}{
		"a submitted payment":    {ledger.Caller{Actor: "shop"}, events.Watch{State: events.StatePending, Due: now}, false},
		"a quick retry":          {ledger.Caller{Actor: events.ActorLedger}, events.Watch{State: events.StatePending, Due: now.Add(time.Second)}, false},
		"an operator's resend":   {ledger.Caller{Actor: "operator"}, events.Watch{State: events.StateUnknown, Due: now}, false},
		"a published payment":    {ledger.Caller{Actor: "shop", Background: true}, events.Watch{State: events.StatePending, Due: now}, true},
		"a payment that is held": {ledger.Caller{Actor: "shop"}, events.Watch{State: events.StatePending, Due: now, Held: true}, true},
		"a slow resend":          {ledger.Caller{Actor: events.ActorLedger}, events.Watch{State: events.StateUnknown, Due: now}, true},
		"a later query":          {ledger.Caller{Actor: "webhook"}, events.Watch{State: events.StateProcessing, Due: now.Add(time.Minute)}, true},
	} {
		e := newIdle(t)
		c.watch.Account = testAccount
		e.committed(ledger.Commit{
			Caller: c.caller, Sequences: []streams.Sequence{1},
			Writes: []streams.Write{{Record: events.Record{Entity: operation(1), Time: now, Watch: &c.watch}}},
		})
		due := e.fire(c.watch.Due)
		require.Len(t, due, 1, name)
		assert.Equal(t, c.background, due[0].background, name)
	}
}

func TestWorkThatWaitsIsWokenAtItsDeadline(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(idle){"down": idle.takeDown, "paused": func(e idle) { e.lane.setPaused(true, 1) }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				e := newIdle(t)
				stop(e)
				watch := events.Watch{Account: testAccount, State: events.StatePending, Held: name == "down", Deadline: e.Now().Add(time.Minute)}
				e.enqueue(jobFor(operation(1), &watch, 2))
				assert.Empty(t, takeAll(e.lane), "there is nothing to read it for")
				assert.Equal(t, 1, e.AccountStatus(testAccount).Backlog)
				assert.Empty(t, e.fire(e.Now()))

				time.Sleep(time.Minute)
				for _, j := range e.fire(e.Now()) {
					e.enqueue(j)
				}
				assert.Equal(t, string(operation(1)), takeAll(e.lane))
			})
		})
	}
}

func TestAPauseHidesAnOutageFromDeadlines(t *testing.T) {
	t.Parallel()
	e := newIdle(t)
	e.takeDown()
	seen := laneGate{e.lane.gate, e.lane, ledger.SystemClock{}}
	trouble, _ := seen.Condition()
	assert.Equal(t, events.CauseNoConnection, trouble.Cause)
	e.lane.setPaused(true, 1)
	trouble, _ = seen.Condition()
	assert.Empty(t, trouble)
	assert.Equal(t, events.CauseNoConnection, e.AccountStatus(testAccount).Trouble.Cause, "an operator still sees it")
}

func TestTheBacklogOfAnOutageDrainsWithinTheRateAndBehindNewWork(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		e := newIdle(t)
		e.takeDown()
		for n := range 100 {
			e.enqueue(jobFor(operation(n), &events.Watch{Account: testAccount, State: events.StatePending, Held: true}, streams.Sequence(n+1)))
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		ran := make(chan events.EntityID, 101)
		go func() { _ = e.keepGate(ctx, testAccount, e.lane) }()
		go func() { _ = e.lane.dispatch(ctx, func(_ *lane, j job, _ bool) { ran <- j.entity }) }()
		time.Sleep(time.Minute)
		require.Empty(t, ran)

		e.lane.gate.Observe("other", e.Now(), events.Trouble{})
		time.Sleep(2050 * time.Millisecond)
		require.Len(t, ran, 21)
		for n := range 21 {
			assert.Equal(t, operation(n), <-ran)
		}
		e.lane.add(job{entity: "new"})
		time.Sleep(200 * time.Millisecond)
		assert.Contains(t, []events.EntityID{<-ran, <-ran}, events.EntityID("new"))
	})
}

func TestAnEntityRunsOneJobAtATime(t *testing.T) {
	t.Parallel()
	l := newLane(1, 1)
	l.add(job{entity: "a", sequence: 1})
	require.Equal(t, "a", takeAll(l))
	l.add(job{entity: "a", sequence: 3})
	l.add(job{entity: "a", sequence: 2})
	require.Empty(t, takeAll(l))
	l.finish("a")
	next, ok := l.take()
	require.True(t, ok)
	assert.EqualValues(t, 3, next.sequence)
	l.finish("a")
	assert.Empty(t, takeAll(l))
}

func TestATimerFollowsItsEntitysLatestRecord(t *testing.T) {
	t.Parallel()
	e, start := newIdle(t), time.Now()
	at := func(minutes time.Duration) time.Time { return start.Add(minutes * time.Minute) }
	e.timers.replace(job{entity: "later record", sequence: 2}, at(5))
	e.timers.replace(job{entity: "later record", sequence: 1}, at(1))
	e.timers.replace(job{entity: "hastened", sequence: 3}, at(9))
	e.timers.hasten(job{entity: "hastened"}, at(2))
	e.timers.hasten(job{entity: "hastened"}, at(7))
	e.timers.replace(job{entity: "cleared", sequence: 4}, at(1))
	e.timers.clear("cleared", 5)
	e.timers.replace(job{entity: "kept", sequence: 7}, at(3))
	e.timers.clear("kept", 6)

	assert.Empty(t, e.fire(at(1)))
	assert.Equal(t, []job{{entity: "hastened", sequence: 3}, {entity: "kept", sequence: 7}, {entity: "later record", sequence: 2}}, e.fire(at(5)))
	assert.Empty(t, e.fire(at(60)))
}

func TestTheBoardListsEachOpenOperationOnceAcrossPages(t *testing.T) {
	t.Parallel()
	b, states := newBoard(), []events.State{events.StatePending, events.StateUnknown, events.StateAuthorized, events.StateSucceeded}
	for n := range 40 {
		b.fold(&streams.Stored{Sequence: streams.Sequence(n + 1), Record: events.Record{Entity: operation(n), Watch: &events.Watch{Account: testAccount, State: states[n%4]}}})
	}
	b.fold(&streams.Stored{Sequence: 41, Record: events.Record{Entity: operation(0)}})

	var all []events.OperationID
	for page := b.list(Filter{}, "", 7); ; page = b.list(Filter{}, all[len(all)-1], 7) {
		require.Equal(t, 19, page.Total)
		if all = append(all, page.IDs...); !page.More {
			break
		}
	}
	assert.Len(t, all, 19)
	assert.IsIncreasing(t, all)
	assert.Equal(t, 10, b.list(Filter{State: events.StateAuthorized}, "", 1).Total)
	assert.Zero(t, b.list(Filter{Account: "other"}, "", 1).Total)
}
