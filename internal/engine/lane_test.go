package engine

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
)

func takeAll(l *lane) (taken string) {
	for j, ok := l.take(); ok; j, ok = l.take() {
		taken += string(j.entity)
	}
	return taken
}

func TestLiveWorkGoesFirstAndTheBacklogKeepsItsTurn(t *testing.T) {
	t.Parallel()
	l := newLane(1, 1)
	for _, name := range "abc" {
		l.add(job{entity: events.EntityID(name), background: true})
	}
	for _, name := range "123456" {
		l.add(job{entity: events.EntityID(name)})
	}
	assert.Equal(t, "123a456bc", takeAll(l))
}

func TestACallerWhoWaitsPassesThoseWhoDidNot(t *testing.T) {
	t.Parallel()
	l := newLane(1, 1)
	for _, name := range "abc" {
		l.add(job{entity: events.EntityID(name)})
	}
	for _, name := range "12c34" {
		l.add(job{entity: events.EntityID(name), awaited: true})
	}
	l.add(job{entity: "1", sequence: 1})
	assert.Equal(t, "12ac34b", takeAll(l))
}

func TestAResumeReleasesParkedWorkInLogOrder(t *testing.T) {
	t.Parallel()
	l := newLane(1, 1)
	l.setPaused(true, 5)
	l.setPaused(false, 4)
	for _, j := range []job{{entity: "c", sequence: 3}, {entity: "a", sequence: 1}, {entity: "b", sequence: 2}} {
		require.True(t, l.park(j), "an older resume changes nothing")
	}
	l.forget("b", 6)
	assert.False(t, l.tryStart())
	l.setPaused(false, 7)
	assert.Equal(t, "ac", takeAll(l))
}

func TestAFullBacklogRefusesEvenPublishedIntents(t *testing.T) {
	t.Parallel()
	l := newLane(1, 1)
	for n := range maxBacklog - 1 {
		l.add(job{entity: events.EntityID(strconv.Itoa(n)), background: true})
	}
	require.NoError(t, l.checkRoom(false), "a backlog does not turn callers away")
	l.add(job{entity: "last", background: true})
	require.ErrorIs(t, l.checkRoom(true), ErrOverloaded)
	l.take()
	require.NoError(t, l.checkRoom(true))
}
