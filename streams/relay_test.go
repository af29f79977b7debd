package streams

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// notices returns a feed's notices with some numbers, two from each record.
func notices(feed Feed, from, through int) []Notice {
	var all []Notice
	for n := from; n <= through; n++ {
		name := fmt.Sprint("n", n)
		all = append(all, Notice{Source: Sequence(n/2 + 1), Index: n % 2, Subject: feed.prefix() + name, Data: []byte(name)})
	}
	return all
}

// runRelay runs a relay whose notices do not come from the log.
func runRelay(t testing.TB, relay *Relay) (stop func()) {
	return background(t, func(ctx context.Context) error {
		return relay.Run(ctx, func([]Stored) ([]Notice, error) { return nil, nil })
	})
}

func located(t *testing.T, w *wire, feed Feed) *feedWriter {
	t.Helper()
	writer := &feedWriter{wire: w, feed: feed}
	_, err := writer.locate(t.Context())
	require.NoError(t, err)
	return writer
}

func relayAll(t testing.TB, log *Log, feed Feed, all []Notice) {
	t.Helper()
	relay := log.Relay(feed)
	defer runRelay(t, relay)()
	require.NoError(t, relay.Offer(t.Context(), all...))
	require.NoError(t, relay.Flush(t.Context()))
}

// assertFeed checks that a feed ends at one number, and that each message from another on is that notice.
func assertFeed(t *testing.T, log *Log, feed Feed, from, through int) {
	t.Helper()
	info, err := log.wire.info(t.Context(), string(feed))
	require.NoError(t, err)
	require.EqualValues(t, through, info.State.LastSeq)
	for i, want := range notices(feed, from, through) {
		msg, _, err := log.wire.get(t.Context(), string(feed), query{Sequence: uint64(from + i)})
		require.NoError(t, err)
		require.Equal(t, want.Subject, msg.Subject)
		require.Equal(t, want.Data, msg.Data)
	}
}

func TestRivalRelaysWriteEachNoticeOnce(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	rivalRelays(t, s.Log, s.other(t), s.other(t))
}

func rivalRelays(t *testing.T, logs ...*Log) {
	t.Helper()
	const total = 400
	done := make(chan error)
	for i, log := range logs {
		relay := log.Relay(FeedFulfilments)
		runRelay(t, relay)
		go func() {
			var err error
			for n, step := 1, []int{4, 25, 80}[i%3]; n <= total && err == nil; n += step {
				if err = relay.Offer(t.Context(), notices(FeedFulfilments, n, n+step-1)...); err == nil {
					err = relay.Flush(t.Context())
				}
			}
			done <- err
		}()
	}
	for range logs {
		require.NoError(t, receive(t, done))
	}
	assertFeed(t, logs[0], FeedFulfilments, 1, total)
}

func TestARelayThatLostAnAcknowledgementDoublesNothing(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	writer := located(t, s.wire, FeedOutcomes)
	require.NoError(t, writer.write(t.Context(), notices(FeedOutcomes, 1, 3)))
	unaware := *writer
	require.NoError(t, writer.write(t.Context(), notices(FeedOutcomes, 4, 20)))

	require.ErrorIs(t, unaware.write(t.Context(), notices(FeedOutcomes, 4, 40)), ErrConflict)
	require.NoError(t, located(t, s.wire, FeedOutcomes).write(t.Context(), notices(FeedOutcomes, 4, 40)))
	assertFeed(t, s.Log, FeedOutcomes, 1, 40)
}

func TestAStrayMessageDoesNotStopARelay(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	for through := 2; through <= 4; through += 2 {
		_, err := jetStream(t, s.nc).Publish(t.Context(), prefixOutcomes+"stray", nil)
		require.NoError(t, err)
		relayAll(t, s.other(t), FeedOutcomes, notices(FeedOutcomes, 1, through))
	}
	last, _, err := s.wire.get(t.Context(), streamOutcomes, query{LastOf: ">"})
	require.NoError(t, err)
	assert.Equal(t, "n4", string(last.Data))
	assert.EqualValues(t, 6, last.Sequence)
}

func TestAFeedsPositionOutlivesItsMessages(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	relayAll(t, s.Log, FeedOutcomes, notices(FeedOutcomes, 1, 10))
	// A ledger writes five more and dies before it can note that anywhere else.
	dying := located(t, s.wire, FeedOutcomes)
	require.NoError(t, dying.write(t.Context(), notices(FeedOutcomes, 11, 15)))

	config := settingsOf(streamOutcomes)
	config.MaxAge, config.Duplicates = 100*time.Millisecond, 100*time.Millisecond
	_, err := jetStream(t, s.nc).UpdateStream(t.Context(), config)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		info, err := s.wire.info(t.Context(), streamOutcomes)
		return err == nil && info.State.Msgs == 0
	}, patience, 20*time.Millisecond)
	info := must(s.wire.info(t.Context(), streamOutcomes))
	require.NoError(t, readyFeed(t.Context(), s.wire, &info))

	relayAll(t, s.other(t), FeedOutcomes, notices(FeedOutcomes, 7, 18))
	assertFeed(t, s.Log, FeedOutcomes, 16, 18)
}

func TestOfferWaitsWhileTheBufferIsFull(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	relay := s.Relay(FeedOutcomes)
	all := notices(FeedOutcomes, 1, maxBuffered+1)
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, relay.Offer(brief, all...), context.DeadlineExceeded)
	require.ErrorIs(t, relay.Flush(brief), context.DeadlineExceeded)
	require.ErrorIs(t, relay.Offer(t.Context(), Notice{Source: 1, Subject: entitySubject(entity(1))}), ErrInvalid)

	relayAll(t, s.Log, FeedOutcomes, all)
	assertFeed(t, s.Log, FeedOutcomes, maxBuffered-5, maxBuffered+1)
}

func TestSubscribeIsIdempotentAndChecksItsInput(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	for range 2 {
		got, err := s.Subscribe(t.Context(), FeedOutcomes, "shop", "ledger.outcomes.failed.*")
		require.NoError(t, err)
		assert.Equal(t, Subscription{Stream: "LEDGER_OUTCOMES", Consumer: "shop"}, got)
	}
	for _, bad := range []struct {
		feed         Feed
		name, filter string
	}{
		{FeedOutcomes, "shop", ""}, {FeedOutcomes, "a.b", ""}, {FeedOutcomes, "", ""}, {streamLog, "a", ""},
		{FeedOutcomes, "a", "ledger.events.>"}, {FeedOutcomes, "a", "ledger.outcomes.>.x"}, {FeedOutcomes, "a", "ledger.outcomes.a b"},
	} {
		_, err := s.Subscribe(t.Context(), bad.feed, bad.name, bad.filter)
		require.ErrorIs(t, err, ErrInvalid, "%v", bad)
	}
}

func TestAnySourceHasARefusedSubject(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "ledger.outcomes.refused.shop.eu", RefusedSubject("shop.eu"))
	assert.Equal(t, "ledger.outcomes.refused._._.a_b._", RefusedSubject("*..a b.>"))
}
