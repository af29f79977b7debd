package streams

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/embedded"
)

func TestThreeNodesKeepTheSamePromises(t *testing.T) {
	t.Parallel()
	nodes, ctx := startCluster(t), t.Context()
	var ledgers []*Log
	for _, node := range nodes {
		ledgers = append(ledgers, open(t, node.as(t, "ledger")))
	}
	race(t, ledgers...)
	conflictAmongNeighbours(t, ledgers[0], ledgers[1])
	followWriters(t, ledgers...)
	serviceRoundTrip(t, nodes[1].as(t, "service"), ledgers[2])
	rivalRelays(t, ledgers...)
	require.NoError(t, ledgers[0].SaveCheckpoint(ctx, 1, []byte("fold")))
	_, fold, err := ledgers[1].LoadCheckpoint(ctx)
	require.NoError(t, err)
	assert.Equal(t, "fold", string(fold))

	for i, node := range nodes {
		deposedLeader(t, node, entity(-3-i))
	}

	info, err := ledgers[0].wire.info(ctx, streamLog)
	require.NoError(t, err)
	leader := slices.IndexFunc(nodes, func(node store) bool { return node.nc.ConnectedServerName() == info.Cluster.Leader })
	survivor, last := nodes[(leader+1)%3], nodes[(leader+2)%3]
	seen := follow(t, open(t, survivor.as(t, "projector")), Sequence(info.State.LastSeq))
	nodes[leader].server.Close()
	write := next(t, Tip{}, entity(-1))
	require.Eventually(t, func() bool {
		_, err := survivor.Append(ctx, write)
		return err == nil || errors.Is(err, ErrConflict)
	}, patience, 100*time.Millisecond)
	assert.Equal(t, write.Record.ID, receive(t, seen).Record.ID)

	last.server.Close()
	_, err = survivor.Append(ctx, next(t, Tip{}, entity(-2)))
	require.ErrorIs(t, err, ErrUnavailable, "there is no quorum")
}

// deposedLeader answers single reads from an old state, racing the true leader.
func deposedLeader(t *testing.T, node store, id events.EntityID) {
	log := node.Log
	answerOnce := func(reply []byte) {
		sub, err := node.nc.Subscribe("$JS.API.STREAM.MSG.GET.LEDGER", func(request *nats.Msg) { assert.NoError(t, request.Respond(reply)) })
		require.NoError(t, err)
		require.NoError(t, sub.AutoUnsubscribe(1))
		require.NoError(t, node.nc.Flush())
	}
	first := extend(t, log, Tip{}, id)
	answerOnce([]byte(`{"error":{"code":404,"err_code":10037}}`))
	page, err := log.cursor(first.Sequence-1, nil).fromLeader(t.Context(), 1)
	require.NoError(t, err)
	require.NoError(t, page[0].decode().Damage)

	second := extend(t, log, first, id)
	old, _, err := log.wire.get(t.Context(), streamLog, query{Sequence: uint64(first.Sequence)})
	require.NoError(t, err)
	stale, err := json.Marshal(map[string]message{"message": old})
	require.NoError(t, err)
	answerOnce(stale)
	_, err = log.Load(t.Context(), id, second)
	require.NoError(t, err)
}

func TestABackupMovesBetweenOneServerAndThree(t *testing.T) {
	t.Parallel()
	s, ctx, there, back := newStore(t), t.Context(), t.TempDir(), t.TempDir()
	_, err := s.Append(ctx, firstWrites(t, 0, 10)...)
	require.NoError(t, err)
	relayAll(t, s.Log, FeedFulfilments, notices(FeedFulfilments, 1, 2))
	_, err = s.Subscribe(ctx, FeedFulfilments, "shop", "")
	require.NoError(t, err)
	assert.Equal(t, "n1", nextFulfilment(t, s.nc))
	require.NoError(t, Backup(ctx, s.nc, there))

	nodes := startCluster(t)
	require.NoError(t, Restore(ctx, nodes[0].as(t, "admin"), there, 3))
	assert.Equal(t, readAll(t, s.Log), readAll(t, nodes[1].Log))
	extend(t, nodes[2].Log, Tip{}, entity(10))
	require.NoError(t, Backup(ctx, nodes[1].as(t, "ledger"), back))

	single := start(t, embedded.Options{})
	require.NoError(t, Restore(ctx, single.nc, back, 1))
	assert.Len(t, readAll(t, single.Log), 11)
	assert.Equal(t, "n2", nextFulfilment(t, single.nc))
}
