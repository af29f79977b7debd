package engine

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// An idle engine has no log, so any work on an operation panics.
func TestAWorkerThatPanicsTriesAgainLater(t *testing.T) {
	t.Parallel()
	e := newIdle(t)
	require.NotPanics(t, func() { e.advance(e.lane, job{entity: operation(1), account: testAccount}, true) })
	require.Empty(t, e.fire(e.Now()))
	require.Len(t, e.fire(e.Now().Add(lastingPause)), 1)
}
