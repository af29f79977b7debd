package streams

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/test/disk"
)

// settled waits until every node is in step with the log's leader, and returns that.
func settled(t *testing.T, log *Log) (leader extent) {
	t.Helper()
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var err error
		leader, err = log.wire.extent(ctx, streamLog, "")
		return err == nil && len(leader.Peers) == 2 && leader.Peers[0].Current && leader.Peers[1].Current
	}, patience, 50*time.Millisecond, "the nodes are not in step")
	return leader
}

// spoilFollower gives a follower a cut copy of the log, and makes it the leader. Its index
// still has the last sequence, so the cluster takes it to be in step.
func spoilFollower(t *testing.T, nodes []store) (bad int) {
	t.Helper()
	leader := settled(t, nodes[0].Log).Node
	bad = 1 + slices.IndexFunc(nodes[1:], func(node store) bool { return node.nc.ConnectedServerName() != leader })
	require.Eventually(t, func() bool { return copiesAlike(t, nodes[0].Log) }, patience, 50*time.Millisecond)
	nodes[bad].server.Close()
	harm(t, nodes[bad].options.DataDir, streamLog, 31, disk.Cut, false)
	nodes[bad] = start(t, nodes[bad].options)
	require.Eventually(t, func() bool {
		now := settled(t, nodes[0].Log).Node
		if now != fmt.Sprint("n", bad) {
			t.Log("hand over from", now, nodes[0].handOver(t.Context(), streamLog, now, fmt.Sprint("n", bad)))
		}
		return now == fmt.Sprint("n", bad)
	}, patience, 50*time.Millisecond)
	require.EqualValues(t, 30, settled(t, nodes[0].Log).Messages, "the bad copy leads")
	return bad
}

func copiesAlike(t *testing.T, log *Log) bool {
	reports, _ := log.wire.census(t.Context())
	sizes := map[uint64]int{}
	for _, report := range reports {
		held, _ := report.copyOf(streamLog)
		sizes[held.Bytes]++
	}
	return len(reports) == 3 && len(sizes) == 1
}

func TestRule16OneBadCopyNeverOutvotesTwoWholeOnes(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{true, false} {
		t.Run(fmt.Sprint("running ", running), func(t *testing.T) {
			t.Parallel()
			nodes := startCluster(t)
			ledger := open(t, nodes[0].as(t, "ledger"))
			guard(t, ledger)
			fill(t, ledger, 0, 40)
			must(ledger.witness.share(t.Context()))
			bad := spoilFollower(t, nodes)

			if running {
				_, err := ledger.Load(t.Context(), entity(39), Tip{})
				require.ErrorIs(t, err, ErrLost)
				_, err = ledger.Append(t.Context(), next(t, Tip{}, entity(39)))
				require.ErrorIs(t, err, ErrLost)
				require.ErrorContains(t, ledger.Whole(t.Context()), fmt.Sprintf("on n%d: 50 of its 80 records are gone", bad))
			} else {
				ledger = open(t, nodes[0].as(t, "ledger"))
				require.Zero(t, guard(t, ledger))
			}
			watch(t, ledger)
			assert.Equal(t, fmt.Sprint("n", bad), untilFault(t, ledger, FaultCopy).Node)
			require.Eventually(t, func() bool {
				_, err := ledger.Append(t.Context(), next(t, Tip{}, entity(39)))
				require.Error(t, err)
				return errors.Is(err, ErrConflict)
			}, patience, 50*time.Millisecond)

			// This is the way back that the manual gives.
			nodes[bad].server.Close()
			require.NoError(t, os.RemoveAll(nodes[bad].options.DataDir))
			nodes[bad] = start(t, nodes[bad].options)
			require.Eventually(t, func() bool { return copiesAlike(t, ledger) }, patience, 100*time.Millisecond)
			assert.Len(t, readAll(t, ledger), 80)
		})
	}
}

func TestABadCopyIsNamedBeforeItLeads(t *testing.T) {
	t.Parallel()
	whole, cut, holed, other := counts{First: 1, Last: 90, Messages: 90, Bytes: 900}, counts{First: 1, Last: 30, Messages: 30, Bytes: 300},
		counts{First: 1, Last: 90, Messages: 70, Bytes: 700}, counts{First: 1, Last: 90, Messages: 90, Bytes: 901}
	behind := counts{First: 1, Last: 85, Messages: 85, Bytes: 850}
	for want, third := range map[string]counts{"ends at 30": cut, "lacks 20 messages": holed, "differ": other, "": behind} {
		c := copyWatch{reached: map[string]uint64{streamLog: 80}}
		lacking := c.compare(streamNamed(streamLog), map[string]counts{"n1": whole, "n2": whole, "n3": third})
		if want == "" {
			assert.Empty(t, lacking)
			continue
		}
		assert.Len(t, lacking, 1)
		assert.Contains(t, lacking["n3"], want)
	}
}

func TestAStoreWithOneCopyInAClusterGetsThree(t *testing.T) {
	t.Parallel()
	nodes, ctx := startNodes(t), t.Context()
	ledger := nodes[0].as(t, "ledger", quiet)
	require.NoError(t, Setup(ctx, ledger, 1))
	fill(t, nodes[0].Log, 0, 2)

	require.NoError(t, Setup(ctx, ledger, 0))
	found := must(Inspect(ctx, ledger, 0))
	assert.Equal(t, Inspection{Version: found.Version, OldVersion: found.OldVersion, Copies: 3, Synced: SyncingAlways, Faults: []string{tooFewCopies(1, 3).Error()}}, found)
	require.ErrorContains(t, Setup(ctx, ledger, 3), "run ledger replicate")

	assert.Equal(t, 3, must(Replicate(ctx, nodes[1].as(t, "admin"), 0)))
	assert.Empty(t, must(Inspect(ctx, ledger, 0)).Faults)
	require.Eventually(t, func() bool { return copiesAlike(t, nodes[0].Log) }, patience, 100*time.Millisecond)
	assert.Len(t, readAll(t, nodes[2].Log), 4)
}

func TestASoleCopyOnAReplacedNodeStopsTheLedger(t *testing.T) {
	t.Parallel()
	nodes := startNodes(t)
	require.NoError(t, Setup(t.Context(), nodes[0].nc, 1))
	holder := must(nodes[0].wire.extent(t.Context(), streamLog, "")).Node
	i := slices.IndexFunc(nodes, func(node store) bool { return node.nc.ConnectedServerName() == holder })
	ledger := open(t, nodes[(i+1)%3].as(t, "ledger"))
	guard(t, ledger)
	fill(t, ledger, 0, 5)
	nodes[i].server.Close()
	require.NoError(t, os.RemoveAll(nodes[i].options.DataDir))
	nodes[i] = start(t, nodes[i].options)

	require.Eventually(t, func() bool {
		_, err := ledger.Append(t.Context(), next(t, Tip{}, entity(0)))
		require.Error(t, err)
		return errors.Is(err, ErrLost) && strings.Contains(err.Error(), "on "+holder+": it ends at record")
	}, patience, 100*time.Millisecond)
}

func TestABackupTakesAWholeCopyThoughABadOneLeads(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t)
	ledger := open(t, nodes[0].as(t, "ledger"))
	guard(t, ledger)
	fill(t, ledger, 0, 40)
	must(ledger.witness.share(t.Context()))
	spoilFollower(t, nodes)
	assert.NoError(t, backupFault(t, nodes[0].as(t, "ledger")))
}

func TestACopyOfTheKeysThatLacksOneIsNamed(t *testing.T) {
	t.Parallel()
	whole, emptied := counts{First: 1, Last: 9, Messages: 4}, counts{First: 10, Last: 9}
	lacking := new(copyWatch).compare(streamNamed(streamKeys), map[string]counts{"n1": whole, "n2": whole, "n3": emptied})
	assert.Equal(t, []string{"n3"}, slices.Collect(maps.Keys(lacking)))
}
