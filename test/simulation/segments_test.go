package simulation

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALogThatDoesNotAskItsClosedSegmentsIsCaught(t *testing.T) {
	t.Parallel()
	w := newWorld(1, "")
	w.log.segments.rate, w.log.segments.unasked = 0.5, true
	w.run()
	require.NotNil(t, w.failure)
}
