package streams

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnEmbeddedServerGivesTheCountsThatARequestWould(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	extend(t, s.Log, extend(t, s.Log, Tip{}, entity(1)), entity(1))
	extend(t, s.Log, Tip{}, entity(2))

	sent := s.wire.nc.Stats().OutMsgs
	direct := must(s.wire.extent(t.Context(), streamLog, ""))
	assert.Equal(t, sent, s.wire.nc.Stats().OutMsgs, "it takes no request")
	asked := must(s.other(t).wire.extent(t.Context(), streamLog, ""))
	assert.True(t, asked.LastTime.Equal(direct.LastTime))
	direct.LastTime = asked.LastTime
	assert.Equal(t, asked.counts, direct.counts)
	assert.Equal(t, 2, direct.Subjects)

	_, err := s.wire.extent(t.Context(), "ABSENT", "")
	require.Equal(t, jetstream.JSErrCodeStreamNotFound, codeOf(err))
}
