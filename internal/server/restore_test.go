package server_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/embedded"
	"github.com/opledger/opledger/test/ledgertest"
)

func backUp(t *testing.T, r *ledgertest.Rig) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "backup")
	require.NoError(t, streams.Backup(t.Context(), r.Conn, dir))
	return dir
}

// restore replaces the rig's store with a new one that is filled from a backup.
func restore(t *testing.T, r *ledgertest.Rig, backup string, byURL bool) {
	t.Helper()
	r.Stop()
	r.Config.NATS.DataDir = t.TempDir()
	if byURL {
		external, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: r.Config.NATS.DataDir})
		require.NoError(t, err)
		t.Cleanup(func() { r.Stop(); external.Close() })
		r.Config.NATS.URL = external.URL()
	}
	require.NoError(t, server.Restore(t.Context(), options(r.Config), backup))
	r.Start()
}

func TestARestoreChargesNothingTwice(t *testing.T) {
	t.Parallel()
	for account, byURL := range map[events.AccountName]bool{stripe: false, adyen: true} {
		t.Run(string(account), func(t *testing.T) {
			t.Parallel()
			r := ledgertest.New(t)
			r.EnableWebhooks()
			kept := succeed(t, r, ledgertest.Payment(account, "kept"))
			backup := backUp(t, r)
			intents := []events.Intent{ledgertest.Payment(account, "forgotten"), refund("kept", "a"), refund("forgotten", "a")}
			var before []client.Operation
			for _, intent := range intents {
				before = append(before, succeed(t, r, intent))
			}
			eventually(t, "webhooks wait", func() bool { return r.Sandbox.Totals().WebhooksWaiting == 0 })

			restore(t, r, backup, byURL)
			_, err := r.Get(t.Context(), before[0].ID)
			require.ErrorIs(t, err, client.ErrNotFound)
			r.Advance(20 * time.Hour)
			requests := len(r.Sandbox.Requests(string(before[0].ID)))
			submit(t, r, intents[0])
			submit(t, r, intents[1])
			r.Stop()
			r.Start()
			// Stripe's lists give both their outcomes meanwhile.
			if account == adyen {
				untilWaiting(t, r, account, 2)
				require.Len(t, r.Sandbox.Requests(string(before[0].ID)), requests, "nothing is sent until the resume, even after a restart")
			}

			turn(t, r, "resume", account)
			for i, intent := range intents {
				// Adyen replays its receipt of a refund, but not the webhook that settled it.
				again := r.Until(submit(t, r, intent).ID, func(op client.Operation) bool { return op.State != events.StatePending })
				assert.Equal(t, before[i].ID, again.ID)
				assert.Equal(t, before[i].ProviderReference, again.ProviderReference)
				if account == adyen && intent.Type == events.KindRefund {
					assert.Equal(t, events.StateProcessing, again.State)
				} else {
					assert.Equal(t, events.StateSucceeded, again.State)
				}
				assert.Equal(t, 1, r.Charges(again.ID)+r.Sandbox.Refunds(string(again.ID)))
			}
			assert.Equal(t, kept.ID, submit(t, r, ledgertest.Payment(account, "kept")).ID)
			assert.Equal(t, [2]int{2, 2}, [2]int{r.Sandbox.Totals().Charges, r.Sandbox.Totals().Refunds})
			assert.Equal(t, fulfilmentIDs(r, "kept", "forgotten"), fulfilmentFeed(t, r))
			succeed(t, r, ledgertest.Payment(account, "the resume lasts"))
		})
	}
}

// The backup has the key's first send, so the ledger knows when it must stop.
func TestARestoredAttemptIsNotResentBeyondItsKey(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	r.Script(sandbox.Fault{Call: sandbox.CallCharge, Kind: sandbox.HangAfter})
	id := submit(t, r, ledgertest.Payment(adyen, "A")).ID
	eventually(t, "nothing was charged", func() bool { return r.Charges(id) == 1 })
	backup := backUp(t, r)
	r.Stop()
	r.Advance(8 * 24 * time.Hour)
	restore(t, r, backup, false)
	turn(t, r, "resume", adyen)
	assert.Equal(t, events.ReasonKeyExpired, r.UntilState(id, events.StateUnknown).Reason)
	assert.Equal(t, 1, r.Charges(id))
}

func TestARestoreRefusesAStoreInUse(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	backup := backUp(t, r)
	paid := succeed(t, r, ledgertest.Payment(stripe, "A"))
	require.ErrorContains(t, server.Restore(t.Context(), options(r.Config), backup), "another process")
	r.Stop()
	require.ErrorContains(t, server.Restore(t.Context(), options(r.Config), backup), "restore into an empty store")
	r.Start()
	r.UntilState(paid.ID, events.StateSucceeded)
	succeed(t, r, ledgertest.Payment(stripe, "not paused"))
}
