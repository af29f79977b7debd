package engine

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/embedded"
)

func openLog(t *testing.T) *streams.Log {
	server, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	conn, err := streams.Connect(streams.Connection{}, server.ConnectOption())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	require.NoError(t, streams.Setup(t.Context(), conn, 1))
	return streams.Open(conn)
}

func TestReferencesSurviveCheckpoints(t *testing.T) {
	t.Parallel()
	log, index := openLog(t), newReferences()
	payment := func(n int) events.OperationID {
		return events.NewOperationID("test", events.OrderID(fmt.Sprint(n)), events.KindPayment, "", 0)
	}
	reference := func(n int) events.Reference { return events.Reference(fmt.Sprint("any text.*> é", n)) }
	learn := func(ref events.Reference, id events.OperationID) {
		index.fold(&events.Record{Entity: id.Entity(), Events: []events.Event{events.ReferenceLearned{Account: "main", Kind: events.KindPayment, Reference: ref}}})
	}
	var saved savedReferences
	const rounds, each = 3, entriesPerPart + 100
	for round := range rounds {
		for n := round * each; n < (round+1)*each; n++ {
			learn(reference(n), payment(n))
		}
		learn("reused", payment(round))
		var err error
		saved, err = index.save(t.Context(), log)
		require.NoError(t, err)
		require.Empty(t, index.unsaved)
		index = newReferences()
		whole, err := index.load(t.Context(), log, saved)
		require.NoError(t, err)
		require.True(t, whole)
	}
	for n := range rounds * each {
		id, _ := index.find("main", reference(n))
		require.Equal(t, payment(n), id)
	}
	id, _ := index.find("main", "reused")
	require.Equal(t, payment(rounds-1), id, "the last one wins")
	_, found := index.find("second", reference(0))
	require.False(t, found)

	index = newReferences()
	whole, err := index.load(t.Context(), openLog(t), saved)
	require.NoError(t, err)
	require.False(t, whole, "another store lacks the parts")
	require.Empty(t, index.byKey)
}
