package streams

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/embedded"
)

func TestDecisionsThatGoApartShareOneRoundTrip(t *testing.T) {
	t.Parallel()
	const count = 200
	s := start(t, embedded.Options{})
	// With no stream, the test answers: and only once every write has arrived.
	arrived := make(chan *nats.Msg, 2*count)
	_, err := s.nc.ChanSubscribe(prefixEvents+">", arrived)
	require.NoError(t, err)
	ended, end := context.WithCancel(t.Context())
	end()
	now := &series{head: firstSegment}
	group := []*decision{{ctx: ended, series: now, writes: firstWrites(t, count, 1), done: make(chan struct{})}}
	for n := range count {
		group = append(group, &decision{ctx: t.Context(), series: now, writes: firstWrites(t, n, 1), done: make(chan struct{})})
	}
	sent := make(chan struct{})
	go func() { s.storeApart(group); close(sent) }()
	var writes []*nats.Msg
	for range count {
		writes = append(writes, receive(t, arrived))
	}
	for _, write := range writes {
		require.NotEqual(t, entitySubject(entity(count)), write.Subject, "nobody waits for this one any more")
		require.NoError(t, write.Respond([]byte(`{"seq":1}`)))
	}
	receive(t, sent)
	for i, d := range group {
		require.Equal(t, i == 0, d.err != nil, d.err)
	}
}
