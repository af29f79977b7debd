package streams

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/embedded"
)

func TestABackupTakenWhileServingRestoresConsistently(t *testing.T) {
	t.Parallel()
	s, ledger := guarded(t)
	ctx, dir := t.Context(), filepath.Join(t.TempDir(), "backup")
	publishIntents(t, s.nc, 2)
	_, err := ledger.Append(ctx, firstWrites(t, 0, 10)...)
	require.NoError(t, err)
	relayAll(t, ledger, FeedFulfilments, notices(FeedFulfilments, 1, 5))
	require.NoError(t, ledger.SaveCheckpoint(ctx, 10, []byte("fold")))
	_, err = ledger.Subscribe(ctx, FeedFulfilments, "shop", "")
	require.NoError(t, err)
	assert.Equal(t, "n1", nextFulfilment(t, s.nc))

	stop := background(t, func(ctx context.Context) (err error) {
		for n := 100; err == nil; n += 50 {
			_, err = ledger.Append(ctx, firstWrites(t, n, 50)...)
		}
		return err
	})
	require.NoError(t, Backup(ctx, ledger.wire.nc, dir))
	stop()
	require.ErrorContains(t, Backup(ctx, s.nc, dir), "not empty")
	require.ErrorContains(t, Restore(ctx, s.nc, dir, 1), "already has records")

	fresh := start(t, embedded.Options{ConfigFile: "../nats.conf"})
	require.NoError(t, Restore(ctx, fresh.as(t, "ledger"), dir, 1))
	restored := readAll(t, fresh.Log)
	require.GreaterOrEqual(t, len(restored), 10)
	assert.Equal(t, readAll(t, ledger)[:len(restored)], restored)
	through, _, err := fresh.LoadCheckpoint(ctx)
	require.NoError(t, err)
	assert.Zero(t, through)
	assert.Equal(t, "0", string(receive(t, consumeIntents(t, fresh.Log, 2)).Data))

	relayAll(t, fresh.Log, FeedFulfilments, notices(FeedFulfilments, 1, 8))
	assertFeed(t, fresh.Log, FeedFulfilments, 1, 8)
	assert.Equal(t, "n2", nextFulfilment(t, fresh.nc))

	assertRestored(t, ledger, false)
	assertRestored(t, fresh.Log, true)
	assert.Equal(t, events.LossRestore, guard(t, fresh.Log).Cause)
	assertRestored(t, fresh.Log, false)
}

func assertRestored(t *testing.T, log *Log, want bool) {
	t.Helper()
	got, err := readRestoreState(t.Context(), log.wire)
	require.NoError(t, err)
	assert.Equal(t, want, got.Stage == restoreFinished)
}

func nextFulfilment(t *testing.T, nc *nats.Conn) string {
	t.Helper()
	consumer, err := jetStream(t, nc).Consumer(t.Context(), streamFulfilments, "shop")
	require.NoError(t, err)
	msg, err := consumer.Next()
	require.NoError(t, err)
	require.NoError(t, msg.DoubleAck(t.Context()))
	return string(msg.Data())
}

func TestRestoreRefusesABadBackupAndFinishesAnInterruptedOne(t *testing.T) {
	t.Parallel()
	s, ctx, dir := newStore(t), t.Context(), t.TempDir()
	extend(t, s.Log, Tip{}, entity(1))
	require.NoError(t, Backup(ctx, s.nc, dir))
	target := start(t, embedded.Options{ConfigFile: "../nats.conf"}).setUp(t)
	admin := target.as(t, "admin")
	require.ErrorContains(t, Restore(ctx, admin, t.TempDir(), 1), "not a whole backup")

	whole, err := os.ReadFile(snapshotPath(dir, streamLog))
	require.NoError(t, err)
	writeFile(t, dir, "LEDGER.snapshot", string(whole[:len(whole)-1]))
	require.ErrorContains(t, Restore(ctx, admin, dir, 1), "LEDGER.snapshot is damaged")
	assertRestored(t, target.Log, false)
	writeFile(t, dir, "LEDGER.snapshot", string(whole))

	require.NoError(t, putMark(ctx, target.wire, restoreMark, restoreBegun))
	publishIntents(t, target.nc, 1)
	require.ErrorContains(t, Setup(ctx, target.nc, 1), "did not finish")
	require.NoError(t, Restore(ctx, admin, dir, 1))
	assert.Equal(t, readAll(t, s.Log), readAll(t, target.Log))
}

func TestACheckpointIsReplacedWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	s, ctx := newStore(t), t.Context()
	fold := func(through Sequence) []byte {
		return bytes.Repeat([]byte{byte(through)}, int(through)*checkpointChunkBytes/2)
	}
	load := func() Sequence {
		through, data, err := s.LoadCheckpoint(ctx)
		require.NoError(t, err)
		require.True(t, bytes.Equal(fold(through), data))
		return through
	}
	assert.Zero(t, load())
	_, err := s.Append(ctx, firstWrites(t, 0, 5)...)
	require.NoError(t, err)
	for _, through := range []Sequence{5, 1, 3} {
		require.NoError(t, s.SaveCheckpoint(ctx, through, fold(through)))
		assert.Equal(t, through, load())
	}

	// A saver that dies has written only to the other slot.
	current, _, err := s.manifest(ctx)
	require.NoError(t, err)
	_, err = s.wire.store(ctx, &nats.Msg{Subject: manifest{Slot: 1 - current.Slot}.chunkSubject(0), Data: []byte("half")})
	require.NoError(t, err)
	assert.Equal(t, Sequence(3), load())

	var savers sync.WaitGroup
	for _, through := range []Sequence{2, 4, 5} {
		log := s.other(t)
		savers.Go(func() { assert.NoError(t, log.SaveCheckpoint(ctx, through, fold(through))) })
	}
	savers.Wait()
	assert.Contains(t, []Sequence{2, 4, 5}, load())

	require.NoError(t, jetStream(t, s.nc).DeleteStream(ctx, streamLog))
	_, err = s.setUp(t).Append(ctx, firstWrites(t, 0, 5)...)
	require.NoError(t, err)
	assert.Zero(t, load(), "the checkpoint is of another history")
}

func TestARestoreWaitsUntilItsNodeCanBeReached(t *testing.T) {
	t.Parallel()
	s := start(t, embedded.Options{})
	const subject, snapshot = "restoring.node", "a snapshot"
	done, before := make(chan error, 1), s.nc.Stats().InMsgs
	go func() { done <- sendChunks(t.Context(), s.nc, subject, strings.NewReader(snapshot)) }()
	require.Eventually(t, func() bool { return s.nc.Stats().InMsgs > before }, time.Minute, time.Millisecond, "the first chunk reaches nobody")

	chunks := make(chan string, 3)
	_, err := s.nc.Subscribe(subject, func(msg *nats.Msg) {
		chunks <- string(msg.Data)
		assert.NoError(t, msg.Respond(nil))
	})
	require.NoError(t, err)
	require.NoError(t, <-done)
	assert.Equal(t, []string{snapshot, ""}, []string{<-chunks, <-chunks})
	assert.Empty(t, chunks)
}
