package streams

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/embedded"
)

func TestAFeedIsTrimmedOnlyOfWhatIsArchivedAndAcknowledged(t *testing.T) {
	t.Parallel()
	s, ledger := guarded(t)
	ctx, feed := t.Context(), FeedFulfilments
	const count, kept = 100, 10
	must(ledger.Subscribe(ctx, feed, "away", ""))
	away, subscriber := must(jetStream(t, s.nc).Consumer(ctx, string(feed), "away")), must(ledger.Subscriber(feed, "down"))
	revision := must(subscriber.Save(ctx, Bookmark{Through: 80, Open: []uint64{41}}))
	all := notices(feed, 1, count)
	relayAll(t, ledger, feed, all)
	trimsTo := func(first uint64, archived Sequence, why string) {
		t.Helper()
		require.NoError(t, trimByCount(ctx, ledger.wire, feed, archived, kept, time.Hour))
		info := must(ledger.wire.info(ctx, string(feed)))
		require.Equal(t, first, info.State.FirstSeq, why)
		require.Empty(t, unsafeSettings(info.Config, settingsOf(string(feed))))
		require.EqualValues(t, -1, info.Config.MaxMsgs)
		assertFeed(t, ledger, feed, int(first), count)
	}
	acknowledge := func(notices int) {
		for range notices {
			require.NoError(t, must(away.Next()).DoubleAck(ctx))
		}
	}

	trimsTo(1, count, "the consumer has acknowledged nothing")
	acknowledge(25)
	trimsTo(26-kept, count, "the consumer needs notice 26")
	acknowledge(count - 25)
	trimsTo(41-kept, count, "the subscriber needs notice 41")
	must(subscriber.Save(ctx, Bookmark{Through: count, Revision: revision}))
	trimsTo(62-kept, all[61-1].Source, "the record of notice 62 is not archived")
	trimsTo(count-kept, count, "the last notice says where the feed has come to")

	backup, restored := t.TempDir(), start(t, embedded.Options{})
	require.NoError(t, Backup(ctx, s.nc, backup))
	require.NoError(t, Restore(ctx, restored.nc, backup, 1))
	for _, w := range []*wire{ledger.wire, restored.wire} {
		gap := must(lostAtFront(ctx, w, feed, Gap{1, count - kept - 1}))
		assert.Greater(t, gap.First, gap.Last, "a trim is no loss")
	}
}

func TestATrimThatWasCutShortIsFinishedAtTheNextStart(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	config := settingsOf(streamFulfilments)
	config.Discard, config.MaxMsgs, config.Metadata = jetstream.DiscardOld, 5, map[string]string{metaMaxMsgs: "1000"}
	must(jetStream(t, s.nc).UpdateStream(t.Context(), config))
	require.Empty(t, must(Inspect(t.Context(), s.nc, 0)).Faults)
	require.NoError(t, Setup(t.Context(), s.nc, 0))
	config = must(s.wire.info(t.Context(), streamFulfilments)).Config
	assert.Equal(t, jetstream.DiscardNew, config.Discard)
	assert.EqualValues(t, 1000, config.MaxMsgs)
}

func TestWhatATrimTakesBeyondItsRecordIsAnnouncedAgain(t *testing.T) {
	t.Parallel()
	s, feed := newStore(t), FeedOutcomes
	ctx, all := t.Context(), notices(feed, 1, 40)
	for n := range 21 {
		must(s.Append(ctx, next(t, Tip{}, entity(n))))
	}
	relay := s.Relay(feed)
	background(t, func(ctx context.Context) error {
		return relay.Run(ctx, func([]Stored) ([]Notice, error) { return notices(feed, 1, 40), nil })
	})
	require.NoError(t, relay.Offer(ctx, all...))
	require.NoError(t, relay.Flush(ctx))
	read := func(sequence uint64) message {
		msg, _, err := s.wire.get(ctx, string(feed), query{Sequence: sequence})
		require.NoError(t, err)
		return msg
	}
	second := read(2)
	require.NoError(t, trimByCount(ctx, s.wire, feed, all[21-1].Source, 10, time.Hour))
	require.NoError(t, relay.mendGap(ctx, extent{}, Gap{3, 11}, second, read(12)))
	assertFeed(t, s.Log, feed, 12, 40)

	// A limit that stood for too long would have taken the notices up to 24, of which 22 was the first to keep.
	require.NoError(t, relay.mendGap(ctx, extent{}, Gap{1, 24}, message{}, read(25)))
	require.EqualValues(t, 43, must(s.wire.info(ctx, string(feed))).State.LastSeq)
	for i, want := range all[22-1 : 24] {
		assert.Equal(t, want.Data, read(uint64(41+i)).Data)
	}
}

func TestEveryCopyOfAFeedIsTrimmed(t *testing.T) {
	t.Parallel()
	s, feed := startCluster(t)[0], FeedOutcomes
	relayAll(t, s.Log, feed, notices(feed, 1, 40))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.NoError(c, trimByCount(t.Context(), s.wire, feed, 40, 10, time.Hour))
		info, err := s.wire.info(t.Context(), string(feed))
		require.NoError(c, err)
		require.EqualValues(c, 30, info.State.FirstSeq)
		require.EqualValues(c, -1, info.Config.MaxMsgs)
	}, patience, retryPause)
}
