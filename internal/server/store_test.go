package server_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestAFullStoreRefusesNewWorkAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t, func(c *config.Config) {
		c.NATS.ConfigFile = writeConf(t, "jetstream {max_file_store: 200KB}")
	})
	r.Script(sandbox.Fault{Provider: sandbox.Adyen, Kind: sandbox.HangAfter})
	inFlight := submit(t, r, ledgertest.Payment(adyen, "in flight"))
	orders, accepted := []events.OrderID{inFlight.OrderID}, []events.OperationID{inFlight.ID}
	// Room is estimated generously, so the first refusal may be followed by an acceptance.
	for n, refusals := 0, 0; refusals < 3; n++ {
		require.Less(t, n, 1000, "the store never fills")
		op, err := r.Submit(t.Context(), ledgertest.Payment(stripe, events.OrderID(fmt.Sprint(n))), 200*time.Millisecond)
		if err == nil {
			orders, accepted = append(orders, op.OrderID), append(accepted, op.ID)
			continue
		}
		require.ErrorIs(t, err, client.ErrUnavailable)
		require.ErrorContains(t, err, "storage is full: the server has reached its max_file_store")
		assert.Empty(t, r.Sandbox.Requests(string(events.NewOperationID(r.Space, events.OrderID(fmt.Sprint(n)), events.KindPayment, "", 0))))
		refusals++
	}
	assert.Equal(t, accepted[1], submit(t, r, ledgertest.Payment(stripe, orders[1])).ID, "a repeat is still answered")
	assert.Equal(t, http.StatusOK, request(t, r, http.MethodGet, "/readyz", "", nil), "reads are still served")
	var refused []sandbox.Webhook
	for _, hook := range r.Sandbox.DueWebhooks() {
		if hook.Provider == sandbox.Stripe && request(t, r, http.MethodPost, "/webhooks/"+string(stripe), string(hook.Body), hook.Header) != http.StatusOK {
			refused = append(refused, hook)
		}
	}
	require.NotEmpty(t, refused, "a webhook that cannot be stored is not acknowledged")

	// The attempt in flight gets its answer and has nowhere to record it.
	r.Sandbox.Release()
	r.Conn.Close()
	killed, kill := context.WithCancel(t.Context())
	kill()
	require.Error(t, r.Server.Stop(killed))
	r.Server, r.Config.NATS.ConfigFile = nil, ""
	r.Start()
	for _, id := range accepted {
		r.UntilState(id, events.StateSucceeded)
		assert.Equal(t, 1, r.Charges(id))
	}
	assert.Equal(t, len(accepted), r.Sandbox.Totals().Charges)
	assert.Equal(t, http.StatusOK, request(t, r, http.MethodPost, "/webhooks/"+string(stripe), string(refused[0].Body), refused[0].Header))
	assert.ElementsMatch(t, fulfilmentIDs(r, orders...), fulfilmentFeed(t, r))
	assert.Zero(t, r.Server.EngineStatus().Quarantined)
}

// A publisher writes past the ledger's check for room, and so can meet a disk that is full.
func TestAStreamThatCannotBeWrittenStopsTheLedger(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	r.Stop()
	r.Start()
	files := filepath.Join(streamDir(r, "LEDGER_INTENTS"), "msgs")
	require.NoError(t, os.Rename(files, files+".away"))
	require.NoError(t, r.Conn.Publish("ledger.intents.shop", []byte("{}")))
	select {
	case err := <-r.Server.Failed():
		require.ErrorContains(t, err, "the store needs a restart")
		require.ErrorContains(t, err, "LEDGER_INTENTS")
	case <-time.After(ledgertest.Patience):
		require.FailNow(t, "the ledger goes on without its queue")
	}
	r.Stop()
	require.NoError(t, os.Rename(files+".away", files))
	r.Start()
	require.NoError(t, r.Publish(t.Context(), "shop", ledgertest.Payment(adyen, "A")))
	eventually(t, "the intent is not paid", func() bool { return r.Sandbox.Totals().Charges == 1 })
}

func TestAStreamThatCanLoseHistoryIsRefused(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	js, err := jetstream.New(r.Conn)
	require.NoError(t, err)
	settings := stream(t, r, "LEDGER").CachedInfo().Config
	settings.MaxAge = 365 * 24 * time.Hour
	_, err = js.UpdateStream(t.Context(), settings)
	require.NoError(t, err)
	r.Stop()
	require.ErrorContains(t, refusedStart(t, r.Config), "stream LEDGER is not safe for a ledger: max_age must be unlimited")
}

func TestADataDirectoryServesOneLedgerAtATime(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	err := refusedStart(t, r.Config)
	require.ErrorContains(t, err, "another process")
	require.ErrorContains(t, err, r.Config.NATS.DataDir)
	succeed(t, r, ledgertest.Payment(stripe, "A"))
}

func TestStatusIsRightAfterARestart(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	r.EnableWebhooks()
	succeed(t, r, ledgertest.Payment(stripe, "done"))
	held := ledgertest.Payment(stripe, "held")
	held.Capture = events.CaptureManual
	r.Script(sandbox.Fault{Provider: sandbox.Adyen, Kind: sandbox.DisconnectBefore, Times: 3})
	want := map[events.EntityID]events.State{
		r.SubmitAndWait(held).ID.Entity():                                 events.StateAuthorized,
		r.SubmitAndWait(ledgertest.Payment(adyen, "unknown")).ID.Entity(): events.StateUnknown,
	}
	turn(t, r, "pause", adyen)
	want[submit(t, r, ledgertest.Payment(adyen, "waiting")).ID.Entity()] = events.StatePending
	eventually(t, "webhooks wait", func() bool { return r.Sandbox.Totals().WebhooksWaiting == 0 })

	r.Stop()
	r.Start()
	untilWaiting(t, r, adyen, 1)
	require.Positive(t, stream(t, r, "LEDGER_CHECKPOINTS").CachedInfo().State.Msgs)
	fromCheckpoint := r.Server.EngineStatus()
	states := map[events.EntityID]events.State{}
	for entity, watched := range fromCheckpoint.Watches {
		if entity.Kind() == events.EntityOperation {
			states[entity] = watched.State
		}
	}
	assert.Equal(t, want, states)
	assert.WithinDuration(t, time.Now(), fromCheckpoint.LastWebhook[stripe], ledgertest.Patience)

	r.Stop()
	require.NoError(t, os.RemoveAll(streamDir(r, "LEDGER_CHECKPOINTS")))
	r.Start()
	untilWaiting(t, r, adyen, 1)
	assert.Equal(t, fromCheckpoint, r.Server.EngineStatus(), "the checkpoint says what the whole log does")
}
