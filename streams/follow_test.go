package streams

import (
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/streams/embedded"
)

func TestReadNeverEndsInsideADecision(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	for from := 0; from < 1400; from += 700 {
		_, err := s.Append(t.Context(), firstWrites(t, from, 700)...)
		require.NoError(t, err)
	}
	ends := func(after, through Sequence) (ends []Sequence) {
		require.NoError(t, s.Read(t.Context(), after, through, func(batch []Stored) error {
			for _, stored := range batch {
				after++
				require.Equal(t, after, stored.Sequence)
			}
			ends = append(ends, after)
			return nil
		}))
		return ends
	}
	assert.Equal(t, []Sequence{700, 1400}, ends(0, 1400))
	assert.Equal(t, []Sequence{700}, ends(0, 698))
	assert.Empty(t, ends(700, 700))

	failure := errors.New("the visitor failed")
	require.ErrorIs(t, s.Read(t.Context(), 0, 1, func([]Stored) error { return failure }), failure)
	require.ErrorIs(t, s.Follow(t.Context(), 0, func([]Stored) error { return failure }), failure)
	require.ErrorIs(t, s.Read(t.Context(), 1400, 1401, nil), ErrUnavailable)
}

func TestFollowersSeeEveryWritersRecordsInOrder(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	followWriters(t, s.Log, s.other(t))
}

func followWriters(t *testing.T, logs ...*Log) {
	t.Helper()
	start, err := logs[0].Last(t.Context())
	require.NoError(t, err)
	var followers []<-chan Stored
	for _, log := range logs {
		followers = append(followers, follow(t, log, start))
	}
	var writers sync.WaitGroup
	for writer := range 30 {
		writers.Go(func() {
			for round := range 5 {
				_, err := logs[writer%len(logs)].Append(t.Context(), firstWrites(t, 10_000+writer*100+round*10, 1+round%3)...)
				assert.NoError(t, err)
			}
		})
	}
	writers.Wait()
	for _, want := range readAll(t, logs[0])[start:] {
		for _, seen := range followers {
			got := receive(t, seen)
			got.StoredAt = want.StoredAt
			require.Equal(t, want, got)
		}
	}
}

func TestAProcessFollowsItsOwnRecordsWithoutFetchingThem(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	write := next(t, Tip{}, entity(1))
	_, err := s.Append(t.Context(), write)
	require.NoError(t, err)
	assert.Same(t, &write.Data[0], &receive(t, follow(t, s.Log, 0)).Data[0])
}

func TestFollowRidesOutARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, embedded.Options{DataDir: dir}).setUp(t)
	outside, address := s.other(t), strings.TrimPrefix(s.server.URL(), "nats://")
	seen := follow(t, outside, 0)
	tip := extend(t, s.Log, Tip{}, entity(1))
	assert.Equal(t, tip.Hash, receive(t, seen).Hash)

	s.server.Close()
	_, err := outside.Append(t.Context(), next(t, tip, entity(1)))
	require.ErrorIs(t, err, ErrUnavailable)

	s = start(t, embedded.Options{DataDir: dir, Listen: address})
	assert.Equal(t, extend(t, s.Log, tip, entity(1)).Hash, receive(t, seen).Hash)
}

func TestAStaleReplicaCannotMakeAReaderSkip(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	for n := range 5 {
		extend(t, s.Log, Tip{}, entity(n))
	}
	config := settingsOf(streamLog)
	config.AllowDirect = false
	_, err := jetStream(t, s.nc).UpdateStream(t.Context(), config)
	require.NoError(t, err)
	// This replica has only the fourth record.
	_, err = s.nc.Subscribe("$JS.API.DIRECT.GET.LEDGER", func(request *nats.Msg) {
		var asked query
		_ = json.Unmarshal(request.Data, &asked) // The log's own request is well formed.
		if msg, _, _ := s.wire.get(t.Context(), streamLog, query{Sequence: 4}); asked.Sequence <= 4 {
			header := nats.Header{"Nats-Sequence": {"4"}, "Nats-Subject": {msg.Subject}}
			_ = request.RespondMsg(&nats.Msg{Header: header, Data: msg.Data})
		}
		assert.NoError(t, request.RespondMsg(&nats.Msg{Header: nats.Header{"Status": {"204"}}}))
	})
	require.NoError(t, err)

	all := readAll(t, s.Log)
	require.Len(t, all, 5)
	for n, stored := range all {
		require.NoError(t, stored.Damage)
		assert.Equal(t, entity(n), stored.Record.Entity)
	}
}
