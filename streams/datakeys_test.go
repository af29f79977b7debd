package streams

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/test/disk"
)

// makeKeys stores the permanent key and two others, and has the log name them.
func makeKeys(t *testing.T, log *Log) map[events.DataKeyID][]byte {
	t.Helper()
	keys := map[events.DataKeyID][]byte{}
	for id := range events.DataKeyID(3) {
		keys[id] = fmt.Append(nil, "secret ", id)
		require.NoError(t, DataKeys{log.wire}.Put(t.Context(), id, keys[id]))
	}
	named := record(events.NewEntityID(events.EntityDataKeys))
	named.Events = []events.Event{events.DataKeysChanged{Permanent: "digest", Oldest: 1, Newest: 2}}
	must(log.Append(t.Context(), must(Tip{}.Next(named))))
	return keys
}

func TestAnUnreadableKeyIsMissedByABackupAndCanBePutBack(t *testing.T) {
	t.Parallel()
	for id, name := range []string{"the permanent data key", "data key 1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, ctx, id := newStore(t), t.Context(), events.DataKeyID(id)
			keys := makeKeys(t, s.Log)
			require.NoError(t, backupFault(t, s.nc))
			s.server.Close()
			harm(t, s.options.DataDir, streamKeys, Sequence(id+1), disk.FlipData, false)

			s = start(t, s.options)
			require.ErrorContains(t, backupFault(t, s.nc), "it lacks "+name)
			store := NewDataKeys(s.nc)
			for range 2 {
				require.NoError(t, store.PutBack(ctx, id, keys[id]))
			}
			assert.Equal(t, keys, must(store.All(ctx)))
			require.NoError(t, backupFault(t, s.nc))
			require.NoError(t, store.Destroy(ctx, id))
			assert.NotContains(t, must(store.All(ctx)), id)
		})
	}
}

// leadWith gives a stream's lead to a node.
func leadWith(t *testing.T, log *Log, stream string, node int) {
	t.Helper()
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		now, err := log.wire.extent(ctx, stream, "")
		if err == nil && now.Node != fmt.Sprint("n", node) {
			t.Log("hand over from", now.Node, log.handOver(ctx, stream, now.Node, fmt.Sprint("n", node)))
		}
		return err == nil && now.Node == fmt.Sprint("n", node) && now.Peers[0].Current && now.Peers[1].Current
	}, patience, 50*time.Millisecond)
}

func TestOneBadCopyOfTheKeysNeverOutvotesTwoWholeOnes(t *testing.T) {
	t.Parallel()
	nodes, ctx := startCluster(t), t.Context()
	keys := makeKeys(t, nodes[0].Log)
	leadWith(t, nodes[0].Log, streamKeys, 0)
	require.Eventually(t, func() bool {
		reports, _ := nodes[0].wire.census(ctx)
		return len(reports) == 3 && !slices.ContainsFunc(reports, func(r nodeReport) bool { held, _ := r.copyOf(streamKeys); return held.Messages < 3 })
	}, patience, 50*time.Millisecond)
	nodes[1].server.Close()
	require.NoError(t, must(disk.Find(nodes[1].options.DataDir, streamKeys)).Remove())
	nodes[1] = start(t, nodes[1].options)
	leadWith(t, nodes[0].Log, streamKeys, 1)
	require.Empty(t, must(NewDataKeys(nodes[0].nc).All(ctx)), "the bad copy leads")

	ledger := open(t, nodes[0].as(t, "ledger"))
	guard(t, ledger)
	assert.Equal(t, keys, must(NewDataKeys(nodes[0].nc).All(ctx)))
	assert.Equal(t, "n1", untilFault(t, ledger, FaultCopy).Node)

	leadWith(t, nodes[0].Log, streamKeys, 1)
	assert.NoError(t, backupFault(t, nodes[0].as(t, "ledger")))
}
