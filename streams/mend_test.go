package streams

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/embedded"
	"github.com/opledger/opledger/test/disk"
)

// announce offers the fulfilments of the records after a sequence, and waits until they are in the feed.
func announce(t *testing.T, log *Log, after Sequence) {
	t.Helper()
	relay := log.Relay(FeedFulfilments)
	require.NoError(t, relay.Offer(t.Context(), must(announcing(FeedFulfilments)(readAll(t, log)[after:]))...))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, relay.Flush(ctx))
}

// consume takes fulfilments until it has had those of some records.
func consume(t *testing.T, log *Log, name string, want []Stored) {
	t.Helper()
	subscription := must(log.Subscribe(t.Context(), FeedFulfilments, name, ""))
	consumer := must(jetStream(t, log.wire.nc).Consumer(t.Context(), subscription.Stream, name))
	missing := map[string]Sequence{}
	for _, stored := range want {
		missing[stored.Record.ID] = stored.Sequence
	}
	for deadline := time.Now().Add(patience); len(missing) > 0; {
		require.True(t, time.Now().Before(deadline), "%s never gets %v", name, missing)
		if msg, err := consumer.Next(jetstream.FetchMaxWait(time.Second)); err == nil {
			delete(missing, string(msg.Data()))
			require.NoError(t, msg.DoubleAck(t.Context()))
		}
	}
}

func TestADamagedFeedIsMendedFromTheLog(t *testing.T) {
	t.Parallel()
	for _, victim := range []Sequence{1, 50, 80} {
		t.Run(fmt.Sprint("notice ", victim), func(t *testing.T) {
			t.Parallel()
			everyHarm(t, func(t *testing.T, how disk.Harm, crash bool) {
				dir := t.TempDir()
				s := start(t, embedded.Options{DataDir: dir}).setUp(t)
				must(s.Append(t.Context(), firstWrites(t, 0, 80)...))
				stop := runRelay(t, s.Relay(FeedFulfilments))
				announce(t, s.Log, 0)
				stop()
				consume(t, s.Log, "ahead", readAll(t, s.Log))
				require.NoError(t, s.SaveCheckpoint(t.Context(), 80, []byte("fold")))
				s.server.Close()
				harm(t, dir, streamFulfilments, victim, how, crash)

				s = start(t, embedded.Options{DataDir: dir})
				require.Zero(t, guard(t, s.Log))
				watch(t, s.Log)
				through, _, err := s.LoadCheckpoint(t.Context())
				require.NoError(t, err)
				must(s.Append(t.Context(), firstWrites(t, 100, 10)...))
				announce(t, s.Log, through)
				assert.Contains(t, untilFault(t, s.Log, FaultMended).Detail, "LEDGER_FULFILMENTS on the embedded server")
				consume(t, s.Log, "ahead", readAll(t, s.Log)[80:])
				consume(t, s.Log, "new", readAll(t, s.Log))
			})
		})
	}
}

func TestAFeedGoesOnAfterTheLogWasCut(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, embedded.Options{DataDir: dir}).setUp(t)
	fill(t, s.Log, 0, 10)
	stop := runRelay(t, s.Relay(FeedFulfilments))
	announce(t, s.Log, 0)
	stop()
	s.server.Close()
	harm(t, dir, streamLog, 11, disk.Cut, true)

	s = start(t, embedded.Options{DataDir: dir})
	assert.Equal(t, recordTime(10), guard(t, s.Log).From, "the feed alone tells of the loss")
	fill(t, s.Log, 100, 2)
	restarted := open(t, s.nc)
	require.Zero(t, guard(t, restarted))
	watch(t, restarted)
	announce(t, restarted, 0)
	consume(t, restarted, "shop", readAll(t, restarted))
	assert.EqualValues(t, 24, must(s.wire.extent(t.Context(), streamFulfilments, "")).Last)
}

func TestLostIntentsAreReported(t *testing.T) {
	t.Parallel()
	for _, victim := range []Sequence{5, 10} {
		t.Run(fmt.Sprint("intent ", victim), func(t *testing.T) {
			t.Parallel()
			everyHarm(t, func(t *testing.T, how disk.Harm, crash bool) {
				dir := t.TempDir()
				s := start(t, embedded.Options{DataDir: dir}).setUp(t)
				publishIntents(t, s.nc, 10)
				// A clean cut leaves no trace in the file. It shows only as a fall below the end that a ledger has seen.
				if how == disk.Cut {
					crash = true
					require.NoError(t, (&queueWatch{log: s.Log}).round(t.Context()))
				}
				s.server.Close()
				harm(t, dir, streamIntents, victim, how, crash)

				s = start(t, embedded.Options{DataDir: dir})
				guard(t, s.Log)
				lost, taken := watch(t, s.Log), make(chan string, 20)
				background(t, func(ctx context.Context) error {
					return s.Intents(ctx, 100, func(p Published) { taken <- string(p.Data); _ = p.Ack() })
				})
				assert.Contains(t, receive(t, lost), "publish again")
				must(jetStream(t, s.nc).Publish(t.Context(), prefixIntents+"shop", []byte("later")))
				for receive(t, taken) != "later" {
					continue
				}
			})
		})
	}
}

func TestAFeedKeepsWhatAConsumerHasNotAcknowledged(t *testing.T) {
	t.Parallel()
	s, ledger := guarded(t)
	ctx, js := t.Context(), jetStream(t, s.nc)
	config := settingsOf(streamOutcomes)
	config.Metadata[metaKeep] = "2s"
	must(js.UpdateStream(ctx, config))
	must(ledger.Subscribe(ctx, FeedOutcomes, "away", ""))
	must(ledger.Subscribe(ctx, FeedOutcomes, "uninterested", prefixOutcomes+"other"))
	away := must(js.Consumer(ctx, streamOutcomes, "away"))
	const slack = time.Second
	relayAll(t, ledger, FeedOutcomes, notices(FeedOutcomes, 1, 2))
	time.Sleep(4 * slack) // The notices must grow old.
	relayAll(t, ledger, FeedOutcomes, notices(FeedOutcomes, 3, 4))

	require.NoError(t, ledger.trimFeed(ctx, FeedOutcomes, slack))
	assertFeed(t, ledger, FeedOutcomes, 1, 4)
	for range 2 {
		require.NoError(t, must(away.Next()).DoubleAck(ctx))
	}
	subscriber := must(ledger.Subscriber(FeedOutcomes, "down"))
	revision := must(subscriber.Save(ctx, Bookmark{Through: 4, Open: []uint64{1}}))
	require.NoError(t, ledger.trimFeed(ctx, FeedOutcomes, slack))
	assertFeed(t, ledger, FeedOutcomes, 1, 4)
	must(subscriber.Save(ctx, Bookmark{Through: 4, Revision: revision}))
	require.NoError(t, ledger.trimFeed(ctx, FeedOutcomes, slack))
	info := must(ledger.wire.info(ctx, streamOutcomes))
	assert.EqualValues(t, 3, info.State.FirstSeq)
	assert.Zero(t, info.Config.MaxAge)

	backup, restored := t.TempDir(), start(t, embedded.Options{})
	require.NoError(t, Backup(ctx, s.nc, backup))
	require.NoError(t, Restore(ctx, restored.nc, backup, 1))
	for _, w := range []*wire{ledger.wire, restored.wire} {
		gap := must(lostAtFront(ctx, w, FeedOutcomes, Gap{1, 2}))
		assert.Greater(t, gap.First, gap.Last, "a trim is no loss")
	}
}

func TestAnAgeLimitOfVersion1IsLifted(t *testing.T) {
	t.Parallel()
	s, ledger := guarded(t)
	config := settingsOf(streamOutcomes)
	config.MaxAge, config.AllowDirect, config.Metadata = 2*noticeRetention, false, nil
	must(jetStream(t, s.nc).UpdateStream(t.Context(), config))
	require.NoError(t, Setup(t.Context(), ledger.wire.nc, 0))
	config = must(ledger.wire.info(t.Context(), streamOutcomes)).Config
	assert.Zero(t, config.MaxAge)
	assert.Equal(t, "1440h0m0s", config.Metadata[metaKeep])
}

func TestAFeedThatHasLostEveryFileIsMendedWithNoNewNotice(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{true, false} {
		t.Run(fmt.Sprint("running ", running), func(t *testing.T) {
			t.Parallel()
			s := start(t, embedded.Options{}).setUp(t)
			ledger := s.other(t)
			guard(t, ledger)
			fill(t, ledger, 0, 10)
			if running {
				watch(t, ledger)
				announce(t, ledger, 0)
			} else {
				stop := runRelay(t, ledger.Relay(FeedFulfilments))
				announce(t, ledger, 0)
				stop()
			}
			s.server.Close()
			require.NoError(t, must(disk.Find(s.options.DataDir, streamFulfilments)).Remove())

			if s = start(t, s.options); !running {
				ledger = s.Log
				require.Zero(t, guard(t, ledger))
				watch(t, ledger)
			}
			assert.Contains(t, untilFault(t, ledger, FaultMended).Detail, "20 notices were announced again")
			consume(t, s.Log, "shop", readAll(t, s.Log))
			assert.EqualValues(t, 20, must(s.wire.extent(t.Context(), streamFulfilments, "")).Messages)
		})
	}
}

func TestAQueueWhoseStreamIsGoneIsReportedOnce(t *testing.T) {
	t.Parallel()
	s, ctx := newStore(t), t.Context()
	require.NoError(t, (&queueWatch{log: s.Log}).round(ctx))
	publishIntents(t, s.nc, 10)
	s.server.Close()
	require.NoError(t, os.RemoveAll(filepath.Dir(string(must(disk.Find(s.options.DataDir, streamIntents))))))

	s = start(t, s.options)
	require.ErrorContains(t, backupFault(t, s.nc), "published intents")
	var told []string
	queue := &queueWatch{log: s.setUp(t).setUp(t).Log, lost: func(_ context.Context, detail string) error { told = append(told, detail); return nil }}
	for range 3 {
		require.NoError(t, queue.round(ctx))
	}
	require.Len(t, told, 1)
	assert.Contains(t, told[0], "its whole stream was gone")
	assert.NoError(t, backupFault(t, s.nc))
}

func TestABackupSaysThatTheQueueHasLostIntents(t *testing.T) {
	t.Parallel()
	for _, how := range []disk.Harm{disk.FlipData, disk.FlipLength, disk.ZeroSector} {
		t.Run(string(how), func(t *testing.T) {
			t.Parallel()
			s := newStore(t)
			must(s.consumer(t.Context(), streamIntents, jetstream.ConsumerConfig{Durable: intentsConsumer}))
			publishIntents(t, s.nc, 10)
			require.NoError(t, backupFault(t, s.nc))
			s.server.Close()
			harm(t, s.options.DataDir, streamIntents, 5, how, false)
			assert.ErrorContains(t, backupFault(t, start(t, s.options).nc), "published intents")
		})
	}
}

// backupFault takes a backup, and says what it lacks.
func backupFault(t *testing.T, nc *nats.Conn) error {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, Backup(t.Context(), nc, dir))
	return must(CheckBackup(dir)).Fault()
}

func TestIntentsThatADamagedConsumerPassesOverAreDelivered(t *testing.T) {
	t.Parallel()
	s, ctx := newStore(t), t.Context()
	publishIntents(t, s.nc, 15)
	consumer := must(s.consumer(ctx, streamIntents, jetstream.ConsumerConfig{Durable: intentsConsumer, AckWait: intentAckWait, MaxAckPending: -1}))
	for range 10 {
		require.NoError(t, must(consumer.Next()).DoubleAck(ctx))
	}
	s.server.Close()
	file := filepath.Join(string(must(disk.Find(s.options.DataDir, streamIntents))), "..", "obs", intentsConsumer, "o.dat")
	place := must(os.ReadFile(file))
	const lastDelivered = 5
	require.EqualValues(t, 10, place[lastDelivered])
	place[lastDelivered] ^= 4
	require.NoError(t, os.WriteFile(file, place, 0o600))

	s = start(t, s.options)
	guard(t, s.Log)
	lost, taken := watch(t, s.Log), make(chan string, 20)
	background(t, func(ctx context.Context) error {
		return s.Intents(ctx, 100, func(p Published) { taken <- string(p.Data); _ = p.Ack() })
	})
	for missing := map[string]bool{"10": true, "11": true, "12": true, "13": true, "14": true}; len(missing) > 0; {
		delete(missing, receive(t, taken))
	}
	assert.Empty(t, lost)
}

func TestADamagedNoteIsReplacedAfterARestart(t *testing.T) {
	t.Parallel()
	everyHarm(t, func(t *testing.T, how disk.Harm, crash bool) {
		s, ctx := newStore(t), t.Context()
		fill(t, s.Log, 0, 1)
		note := func(s store, value string) {
			for _, name := range []string{"first", "second", "third"} {
				must(updateMark(ctx, s.wire, name, func(string) (string, bool) { return value, true }))
				subscriber := must(s.Subscriber(FeedFulfilments, name))
				must(subscriber.Save(ctx, must(subscriber.Bookmark(ctx))))
			}
			require.NoError(t, s.SaveCheckpoint(ctx, 2, []byte(value)))
		}
		note(s, "old")
		s.server.Close()
		for _, stream := range []string{streamMarks, streamBookmarks, streamCheckpoints} {
			harm(t, s.options.DataDir, stream, 2, how, crash)
		}

		s = start(t, s.options)
		note(s, "newer")
		note(s, "newest")
		mark, _, err := readMark[string](ctx, s.wire, "second")
		require.NoError(t, err)
		assert.Equal(t, "newest", mark)
		_, fold, err := s.LoadCheckpoint(ctx)
		require.NoError(t, err)
		assert.Equal(t, "newest", string(fold))
		assert.Empty(t, s.server.Failed())
	})
}

func TestABookmarkThatCannotBeReadIsNotTakenForNone(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	for _, name := range []string{"shop", "other"} {
		must(must(s.Subscriber(FeedFulfilments, name)).Save(t.Context(), Bookmark{Through: 1}))
	}
	s.server.Close()
	s = start(t, s.options)
	harm(t, s.options.DataDir, streamBookmarks, 1, disk.FlipData, false)
	// The server answers from memory for a while.
	require.Eventually(t, func() bool {
		bookmark, err := must(s.Subscriber(FeedFulfilments, "shop")).Bookmark(t.Context())
		assert.True(t, err != nil || bookmark.Revision > 0)
		return errors.Is(err, ErrDamaged)
	}, 2*patience, scrubRest)
}
