package server_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/test/ledgertest"
)

func streamDir(r *ledgertest.Rig, name string) string {
	return filepath.Join(r.Config.NATS.DataDir, "jetstream", "$G", "streams", name)
}

// flipBit damages an operation's first or last record in the log's first file.
func flipBit(t *testing.T, r *ledgertest.Rig, id events.OperationID, find func(data, part []byte) int) {
	t.Helper()
	block := filepath.Join(streamDir(r, "LEDGER"), "msgs", "1.blk")
	data, err := os.ReadFile(block)
	require.NoError(t, err)
	at := find(data, []byte(`"entity":"`+id))
	require.Positive(t, at)
	data[at+1] ^= 1
	require.NoError(t, os.WriteFile(block, data, 0o600))
}

// forgetIndex leaves the store as a crash does, so that the server reads every file again.
func forgetIndex(t *testing.T, r *ledgertest.Rig) {
	t.Helper()
	require.NoError(t, os.Remove(filepath.Join(streamDir(r, "LEDGER"), "msgs", "index.db")))
}

func TestADamagedRecordQuarantinesOnlyItsOrder(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]struct {
		account    events.AccountName
		find       func(data, part []byte) int
		checkpoint bool
	}{
		"first record":                        {adyen, bytes.Index, false},
		"last record":                         {stripe, bytes.LastIndex, false},
		"first record, behind the checkpoint": {stripe, bytes.Index, true},
		"last record, behind the checkpoint":  {adyen, bytes.LastIndex, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := ledgertest.New(t)
			intent := ledgertest.Payment(damage.account, "damaged")
			hurt, sound := succeed(t, r, intent), succeed(t, r, ledgertest.Payment(damage.account, "sound"))
			r.Stop()
			flipBit(t, r, hurt.ID, damage.find)
			if !damage.checkpoint {
				require.NoError(t, os.RemoveAll(streamDir(r, "LEDGER_CHECKPOINTS")))
			}
			// The provider has forgotten the key, so a send would charge.
			r.Advance(8 * 24 * time.Hour)
			r.Start()
			eventually(t, "damage shows only when its order is needed", func() bool { return r.Server.EngineStatus().Quarantined > 0 })

			for _, repeat := range []events.Intent{intent, refund("damaged", "a")} {
				_, err := r.Submit(t.Context(), repeat, 0)
				require.ErrorIs(t, err, client.ErrUnavailable)
				require.ErrorContains(t, err, "quarantined")
			}
			assert.Contains(t, r.Server.EngineStatus().Unloadable, hurt.ID.Entity())
			_, err := r.Get(t.Context(), hurt.ID)
			require.ErrorContains(t, err, "quarantined")
			require.NoError(t, r.Publish(t.Context(), "shop", intent))

			r.EnableWebhooks()
			succeed(t, r, refund(sound.OrderID, "a"))
			succeed(t, r, ledgertest.Payment(damage.account, "new"))
			eventually(t, "its webhooks hold up the provider", func() bool { return r.Sandbox.Totals().WebhooksWaiting == 0 })
			assert.Equal(t, fulfilmentIDs(r, "damaged", "sound", "new"), fulfilmentFeed(t, r))
			assert.Positive(t, r.Server.EngineStatus().Quarantined, "the alert outlasts a restart")
			assert.EqualValues(t, 1, stream(t, r, "LEDGER_INTENTS").CachedInfo().State.Msgs, "the published intent is kept")
			assert.Equal(t, 1, r.Charges(hurt.ID))
		})
	}
}

func TestABackupOfADamagedStoreHidesNothing(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	hurt, sound := succeed(t, r, ledgertest.Payment(stripe, "A")), succeed(t, r, ledgertest.Payment(adyen, "B"))
	r.Stop()
	flipBit(t, r, hurt.ID, bytes.Index)
	r.Start()
	restore(t, r, backUp(t, r), false)
	r.UntilState(sound.ID, events.StateSucceeded)
	assert.Positive(t, r.Server.EngineStatus().Quarantined)
	_, err := r.Get(t.Context(), hurt.ID)
	require.ErrorContains(t, err, "quarantined")
}

func TestRecordsThatTheServerDroppedPauseEveryAccount(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t, withAccount(adyen, func(a *config.Account) { a.Rate = 1000 }))
	intent := ledgertest.Payment(stripe, "dropped")
	hurt := succeed(t, r, intent)
	for n, second := 0, filepath.Join(streamDir(r, "LEDGER"), "msgs", "2.blk"); ; n++ {
		filler := ledgertest.Payment(adyen, events.OrderID(fmt.Sprint("filler-", n)))
		filler.ProviderParams = events.JSON(`{"lineItems":[{"description":"` + strings.Repeat("x", 60_000) + `"}]}`)
		_, full := os.Stat(second)
		if r.SubmitAndWait(filler); full == nil {
			break
		}
	}
	r.Stop()
	flipBit(t, r, hurt.ID, bytes.Index)
	forgetIndex(t, r)
	r.Start()

	// Stripe's list may give the forgotten payment its outcome at any moment, so a new one shows the pause.
	fresh := submit(t, r, ledgertest.Payment(adyen, "fresh"))
	untilWaiting(t, r, adyen, 1)
	require.Zero(t, r.Charges(fresh.ID))
	recovery, err := r.Recovery(t.Context())
	require.NoError(t, err)
	require.Len(t, recovery.Accounts, 2)
	require.True(t, recovery.Accounts[0].Paused && recovery.Accounts[1].Paused)
	submit(t, r, intent)
	turn(t, r, "resume", stripe)
	r.UntilState(hurt.ID, events.StateSucceeded)
	assert.Equal(t, 1, r.Charges(hurt.ID))

	r.Stop()
	r.Start()
	succeed(t, r, ledgertest.Payment(stripe, "the resume lasts"))
	assert.Zero(t, r.Server.EngineStatus().Quarantined, "the recorded loss stands for what is missing")
}
