package streams

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/embedded"
)

func consumeIntents(t testing.TB, log *Log, maxInFlight int) <-chan Published {
	intents := make(chan Published, maxInFlight)
	background(t, func(ctx context.Context) error {
		return log.Intents(ctx, maxInFlight, func(p Published) { intents <- p })
	})
	return intents
}

func publishIntents(t testing.TB, nc *nats.Conn, count int) {
	t.Helper()
	js := jetStream(t, nc)
	for n := range count {
		header := nats.Header{"Nats-Msg-Id": {fmt.Sprint("m", n)}, "Traceparent": {"00-1-2-01"}}
		_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: "ledger.intents.shop", Header: header, Data: fmt.Append(nil, n)})
		require.NoError(t, err)
	}
}

func TestIntentsWaitForTheLedgerAndComeInBoundedNumbers(t *testing.T) {
	t.Parallel()
	const backlog, limit = 100, 4
	dir := t.TempDir()
	s := start(t, embedded.Options{DataDir: dir}).setUp(t)
	publishIntents(t, s.nc, backlog)
	s.nc.Close()
	s.server.Close()

	s = start(t, embedded.Options{DataDir: dir})
	var unanswered atomic.Int32
	intents := make(chan Published, backlog)
	background(t, func(ctx context.Context) error {
		return s.Intents(ctx, limit, func(p Published) {
			assert.LessOrEqual(t, unanswered.Add(1), int32(limit))
			intents <- p
		})
	})
	for n := range backlog {
		p := receive(t, intents)
		assert.Equal(t, fmt.Sprintf("shop m%d %d %d 00-1-2-01", n, n+1, n),
			fmt.Sprintf("%s %s %d %s %s", p.Source, p.MessageID, p.Sequence, p.Data, p.Trace))
		unanswered.Add(-1)
		require.NoError(t, p.Ack())
	}
	require.Eventually(t, func() bool {
		info, err := s.wire.info(t.Context(), streamIntents)
		return err == nil && info.State.Msgs == 0
	}, patience, 20*time.Millisecond)
}

func TestAnIntentThatKeepsFailingBlocksNothing(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	publishIntents(t, s.nc, 3)
	intents := consumeIntents(t, s.Log, 1)
	require.NoError(t, receive(t, intents).Retry(time.Hour))
	require.NoError(t, receive(t, intents).Ack())
	require.NoError(t, receive(t, intents).Retry(time.Millisecond))
	assert.EqualValues(t, 3, receive(t, intents).Sequence)
}

func TestAnOversizedIntentIsRefusedToItsPublisher(t *testing.T) {
	t.Parallel()
	_, err := jetStream(t, newStore(t).nc).Publish(t.Context(), "ledger.intents.shop", make([]byte, maxIntentBytes+1))
	assert.Equal(t, codeMessageTooLarge, codeOf(err))
}
