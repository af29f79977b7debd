package engine

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/archive"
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

func numberedPayment(n int) events.OperationID {
	return events.NewOperationID("test", events.OrderID(fmt.Sprint(n)), events.KindPayment, "", 0)
}

func numberedReference(n int) events.Reference {
	return events.Reference(fmt.Sprint("any text.*> é", n))
}

func learning(at int, ref events.Reference, id events.OperationID) *streams.Stored {
	return &streams.Stored{Sequence: streams.Sequence(at), Record: events.Record{
		Entity: id.Entity(), Version: 1, Events: []events.Event{events.ReferenceLearned{Account: "main", Kind: events.KindPayment, Reference: ref}},
	}}
}

func saveReferences(t *testing.T, log *streams.Log, index *references) (saved savedReferences) {
	require.NoError(t, index.save(t.Context(), log, func(given savedReferences) error { saved = given; return nil }))
	require.Empty(t, index.unsaved)
	return saved
}

func requireOwner(t *testing.T, index *references, ref events.Reference, want events.OperationID) {
	id, err := index.find(t.Context(), "main", ref)
	require.NoError(t, err)
	require.Equal(t, want, id)
}

func TestReferencesSurviveCheckpoints(t *testing.T) {
	t.Parallel()
	log, index := openLog(t), newReferences(nil)
	var saved savedReferences
	const rounds, each = 3, entriesPerPart + 100
	for round := range rounds {
		for n := round * each; n < (round+1)*each; n++ {
			index.fold(learning(n+1, numberedReference(n), numberedPayment(n)))
		}
		index.fold(learning((round+1)*each, "reused", numberedPayment(round)))
		saved, index = saveReferences(t, log, index), newReferences(nil)
		whole, err := index.load(t.Context(), log, saved, archive.Segment{})
		require.NoError(t, err)
		require.True(t, whole)
	}
	index.fold(learning(each, "reused", numberedPayment(0)))
	for n := range rounds * each {
		requireOwner(t, index, numberedReference(n), numberedPayment(n))
	}
	requireOwner(t, index, "reused", numberedPayment(rounds-1))
	id, err := index.find(t.Context(), "second", numberedReference(0))
	require.NoError(t, err)
	require.Empty(t, id)

	index = newReferences(nil)
	whole, err := index.load(t.Context(), openLog(t), saved, archive.Segment{})
	require.NoError(t, err)
	require.False(t, whole, "another store lacks the parts")
	require.Empty(t, index.byKey)
}

func TestArchivedReferencesLeaveMemoryAndAreStillFound(t *testing.T) {
	t.Parallel()
	const archived, all = entriesPerPart + 10, 2*entriesPerPart + 20
	ctx, dir := t.Context(), t.TempDir()
	files := archive.Open(archive.Directory(dir), "")
	defer files.Close()
	log, index := openLog(t), newReferences(files)
	for n := 1; n <= all; n++ {
		index.fold(learning(n, numberedReference(n), numberedPayment(n)))
	}
	segment, err := files.Write(ctx, archive.Segment{}, archived, func(yield func(archive.Message, error) bool) {
		for n := 1; n <= archived; n++ {
			data, err := events.Encode(learning(n, numberedReference(n), numberedPayment(n)).Record)
			if !yield(archive.Message{Sequence: uint64(n), Subject: string(numberedPayment(n)), Data: data}, err) {
				return
			}
		}
	})
	require.NoError(t, err)
	require.NoError(t, files.Cover(ctx, segment))
	before := saveReferences(t, log, index)
	index.trim(segment)
	require.Len(t, index.byKey, all-archived)
	require.Len(t, saveReferences(t, log, index).Parts, 1)
	_, kept, err := log.LoadCheckpointPart(ctx, before.Parts[0].Sum)
	require.NoError(t, err)
	require.False(t, kept)

	// A ledger that lags may still save a checkpoint which names the emptied part.
	restarted := newReferences(files)
	whole, err := restarted.load(ctx, log, before, segment)
	require.NoError(t, err)
	require.True(t, whole)
	for _, index := range []*references{index, restarted} {
		for _, n := range []int{1, entriesPerPart, archived, archived + 1, all} {
			requireOwner(t, index, numberedReference(n), numberedPayment(n))
		}
		requireOwner(t, index, "new", "")
	}

	require.NoError(t, os.RemoveAll(dir))
	_, err = index.find(ctx, "main", numberedReference(1))
	require.ErrorIs(t, err, streams.ErrUnavailable)
}
