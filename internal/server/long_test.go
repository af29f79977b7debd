package server_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestAHistoryTooLongForOneRequestCanStillBeRead(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	id := succeed(t, r, ledgertest.Payment(adyen, "A")).ID
	log := streams.Open(r.Conn)
	history, err := log.Load(t.Context(), id.Entity(), streams.Tip{})
	require.NoError(t, err)
	tip := history[len(history)-1].Tip()
	for n := range 1500 {
		write, err := tip.Next(events.Record{
			ID: "webhook-" + strconv.Itoa(n), Entity: id.Entity(), Time: time.Now().UTC(), Actor: "webhook",
			Events: []events.Event{events.WebhookReceived{Account: adyen, Receipt: events.Receipt{ID: events.ReceiptID(strconv.Itoa(n)), Operation: id}}},
		})
		require.NoError(t, err)
		sequences, err := log.Append(t.Context(), write)
		require.NoError(t, err)
		tip = write.Tip(sequences[0])
	}
	log.Close()
	r.Stop()
	r.Start()
	// A shorter history and a shorter time stand in for 20,000 records and four seconds.
	eventually(t, "every request begins the load again", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		view, err := r.Server.EngineGet(ctx, id)
		return err == nil && view.Operation.Version == tip.Version
	})
}
