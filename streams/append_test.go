package streams

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/embedded"
)

func TestAppendedRecordsLoadInOrder(t *testing.T) {
	t.Parallel()
	s, ctx := newStore(t), t.Context()
	first := extend(t, s.Log, Tip{}, entity(1))
	extend(t, s.Log, Tip{}, entity(2))
	last := extend(t, s.Log, extend(t, s.Log, first, entity(1)), entity(1))

	history, err := s.Load(ctx, entity(1), Tip{})
	require.NoError(t, err)
	require.Len(t, history, 3)
	assert.Equal(t, first, history[0].Tip())
	assert.Equal(t, last, history[2].Tip())

	rest, err := s.Load(ctx, entity(1), first)
	require.NoError(t, err)
	assert.Equal(t, history[1:], rest)
	for id, tip := range map[int]Tip{1: last, 3: {}} {
		none, err := s.Load(ctx, entity(id), tip)
		require.NoError(t, err)
		assert.Empty(t, none)
	}

	latest, _, err := s.Latest(ctx, entity(1))
	require.NoError(t, err)
	assert.Equal(t, history[2].Data, latest.Data)
	at, _, err := s.At(ctx, first.Sequence)
	require.NoError(t, err)
	assert.Equal(t, history[0].Data, at.Data)
	_, found, err := s.At(ctx, 5)
	require.NoError(t, err)
	assert.False(t, found)
	assert.Equal(t, at, readAll(t, s.Log)[0])
}

func TestOneOfManyRacersWins(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	race(t, s.Log, s.other(t))
}

// race has 20 writers compete for each of 20 entities.
func race(t *testing.T, logs ...*Log) {
	t.Helper()
	const entities = 20
	var racers sync.WaitGroup
	var winners sync.Map
	for i := range entities * 20 {
		write := next(t, Tip{}, entity(i%entities))
		racers.Go(func() {
			at, err := logs[i/entities%len(logs)].Append(t.Context(), write)
			if err != nil {
				assert.ErrorIs(t, err, ErrConflict)
				return
			}
			winners.Store(write.Record.ID, at[0])
		})
	}
	racers.Wait()
	won := 0
	for range winners.Range {
		won++
	}
	all := readAll(t, logs[0])
	assert.Len(t, all, entities)
	assert.Equal(t, entities, won)
	for _, stored := range all {
		at, _ := winners.Load(stored.Record.ID)
		assert.Equal(t, stored.Sequence, at)
	}
}

// commitTogether stores decisions as if all had arrived during one sync.
func commitTogether(log *Log, decisions ...[]Write) []*decision {
	var group []*decision
	for _, writes := range decisions {
		group = append(group, &decision{ctx: log.life, series: must(log.writable(log.life)), writes: writes, done: make(chan struct{})})
	}
	log.wake(log.commit(group, func() {}))
	return group
}

func TestAConflictNeverFailsItsNeighbours(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	conflictAmongNeighbours(t, s.Log, s.other(t))
}

func conflictAmongNeighbours(t *testing.T, log, rival *Log) {
	t.Helper()
	extend(t, rival, Tip{}, entity(103))
	extend(t, log, Tip{}, entity(107))
	extend(t, rival, Tip{}, entity(201))
	var decisions [][]Write
	for i := range 30 {
		decisions = append(decisions, firstWrites(t, 100+i, 1))
	}
	decisions = append(decisions, firstWrites(t, 200, 2), firstWrites(t, 300, 3), firstWrites(t, 100, 1),
		[]Write{next(t, Tip{Sequence: 1, Version: 1}, entity(400))})
	losers := map[int]bool{3: true, 7: true, 30: true, 32: true, 33: true}

	batches := map[string]bool{}
	for i, d := range commitTogether(log, decisions...) {
		if losers[i] {
			require.ErrorIs(t, d.err, ErrConflict, "decision %d", i)
			continue
		}
		require.NoError(t, d.err, "decision %d", i)
		for j, write := range d.writes {
			msg, _, err := log.wire.get(t.Context(), streamLog, query{Sequence: uint64(d.first) + uint64(j)})
			require.NoError(t, err)
			assert.Equal(t, write.Data, msg.Data)
			batches[msg.batch] = true
		}
	}
	// In a cluster they go apart, and Raft groups their syncs.
	if !log.wire.replicated() {
		assert.Len(t, batches, 1, "the neighbours still share one sync")
	}
	_, found, err := log.Latest(t.Context(), entity(200))
	require.NoError(t, err)
	assert.False(t, found, "half of a refused decision was stored")
}

func TestARepeatedRecordIsNeverSuccess(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	write := next(t, Tip{}, entity(1))
	_, err := s.Append(t.Context(), write)
	require.NoError(t, err)

	reused := next(t, Tip{}, entity(2))
	reused.Record.ID = write.Record.ID
	_, err = s.Append(t.Context(), reused)
	require.ErrorIs(t, err, ErrUnavailable)

	group := commitTogether(s.Log, []Write{reused}, firstWrites(t, 10, 2))
	require.ErrorIs(t, group[0].err, ErrUnavailable)
	require.NoError(t, group[1].err)
	assert.Len(t, readAll(t, s.Log), 3)
}

func TestALostAcknowledgementIsUnavailable(t *testing.T) {
	t.Parallel()
	s := start(t, embedded.Options{ConfigFile: writeFile(t, t.TempDir(), "deaf.conf", `authorization {users: [
		{user: ledger, password: test-ledger}, {user: deaf, password: test-deaf, permissions: {subscribe: {deny: ">"}}}]}`)}).setUp(t)
	deaf := open(t, s.as(t, "deaf", quiet))
	deaf.segments.known.Store(must(s.writable(t.Context()))) // It could not ask.
	seen := follow(t, s.Log, 0)
	write := next(t, Tip{}, entity(1))

	_, err := deaf.Append(t.Context(), write)
	require.ErrorIs(t, err, ErrUnavailable)
	assert.Equal(t, write.Record.ID, receive(t, seen).Record.ID, "the record is stored all the same")
}

func TestAppendRefusesWhatWouldHarmOthers(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	wild, huge := next(t, Tip{}, entity(1)), next(t, Tip{}, entity(1))
	wild.Record.Entity, huge.Data = "op_00_*", []byte(strings.Repeat("x", 1<<20))
	for name, writes := range map[string][]Write{
		"wildcard":        {wild},
		"too large":       {huge},
		"too many":        firstWrites(t, 0, maxBatchMessages+1),
		"one entity":      {next(t, Tip{}, entity(1)), next(t, Tip{}, entity(1))},
		"never continued": firstWrites(t, 0, 2)[:1],
	} {
		_, err := s.Append(t.Context(), writes...)
		require.ErrorIs(t, err, ErrInvalid, name)
	}
	_, err := s.Load(t.Context(), ">", Tip{})
	require.ErrorIs(t, err, ErrInvalid)
	assert.Empty(t, readAll(t, s.Log))
}

func TestAFullQueueIsOverloadedAndRecovers(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	abandoned, cancel := context.WithCancel(t.Context())
	cancel()
	must(s.writable(t.Context()))
	s.queue.draining = true // As if a sync were under way.
	write := next(t, Tip{}, entity(1))
	for range maxQueuedAppends {
		_, err := s.Append(abandoned, write)
		require.ErrorIs(t, err, ErrUnavailable)
	}
	_, err := s.Append(t.Context(), write)
	require.ErrorIs(t, err, ErrOverloaded)

	s.drain()
	assert.Equal(t, Sequence(1), extend(t, s.Log, Tip{}, entity(1)).Sequence, "abandoned appends are not sent")
	s.Close()
	_, err = s.Append(t.Context(), next(t, Tip{}, entity(2)))
	require.ErrorIs(t, err, ErrUnavailable)
}

func TestAStoreAtItsLimitLosesNothing(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]struct {
		config      string
		streamBytes int64
	}{
		"server":  {config: "jetstream {max_file_store: 60000}"},
		"account": {config: "accounts {A {jetstream: {max_file: 60000}, users: [{user: ledger, password: x}]}}"},
		"stream":  {config: "jetstream {}", streamBytes: 60000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			s := start(t, embedded.Options{DataDir: dir, ConfigFile: writeFile(t, t.TempDir(), "limit.conf", limit.config)}).setUp(t)
			config := settingsOf(streamLog)
			config.MaxBytes = limit.streamBytes
			_, err := jetStream(t, s.nc).UpdateStream(t.Context(), config)
			require.NoError(t, err)
			const size = 20
			stored := 0
			for ; err == nil; stored += size {
				_, err = s.Append(t.Context(), firstWrites(t, stored, size)...)
			}
			require.ErrorIs(t, err, ErrFull)
			assert.Len(t, readAll(t, s.Log), stored-size)
		})
	}
}
