package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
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
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/embedded"
	"github.com/opledger/opledger/test/disk"
	"github.com/opledger/opledger/test/ledgertest"
)

// pastEveryKey is longer than any provider remembers a key.
const pastEveryKey = 8 * 24 * time.Hour

// harm damages the first or last message of a stream that has a text. After a crash the server has no index to go by.
func harm(t *testing.T, dataDir, stream, text string, last bool, how disk.Harm, crash bool) {
	t.Helper()
	files, err := disk.Find(dataDir, stream)
	require.NoError(t, err)
	messages, err := files.With(text)
	require.NoError(t, err)
	require.NotEmpty(t, messages)
	if last {
		messages = messages[len(messages)-1:]
	}
	require.NoError(t, messages[0].Suffer(how))
	if crash {
		require.NoError(t, files.ForgetIndex())
	}
}

// kill ends the ledger with no checkpoint and no last mark.
func kill(t *testing.T, r *ledgertest.Rig) {
	t.Helper()
	r.Conn.Close()
	killed, end := context.WithCancel(t.Context())
	end()
	_ = r.Server.Stop(killed) // It says that it was cut short.
	r.Server = nil
}

func fetch(t *testing.T, r *ledgertest.Rig, path string) string {
	t.Helper()
	asking, err := http.NewRequestWithContext(t.Context(), http.MethodGet, r.Server.HTTPURL()+path, nil)
	require.NoError(t, err)
	asking.Close = true
	response, err := http.DefaultClient.Do(asking)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.Status + "\n" + string(body)
}

func untilShown(t *testing.T, r *ledgertest.Rig, path, text string) {
	t.Helper()
	eventually(t, path+" never says "+text, func() bool { return strings.Contains(fetch(t, r, path), text) })
}

func payMany(t *testing.T, r *ledgertest.Rig, prefix string, count int) (intents []events.Intent, ids []events.OperationID) {
	t.Helper()
	for n := range count {
		intents = append(intents, ledgertest.Payment(bothAccounts[n%2], events.OrderID(fmt.Sprint(prefix, n))))
		ids = append(ids, succeed(t, r, intents[n]).ID)
	}
	return intents, ids
}

func paused(t *testing.T, r *ledgertest.Rig, account events.AccountName) bool {
	t.Helper()
	return strings.Contains(fetch(t, r, "/metrics"), fmt.Sprintf("ledger_account_paused{account=%q} 1", account))
}

func TestRule16ALogThatLosesRecordsWhileRunningStopsTheLedger(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	intents, ids := payMany(t, r, "paid-", 10)
	harm(t, r.Config.NATS.DataDir, "LEDGER", string(ids[5]), false, disk.FlipLength, false)

	// Asking for readiness reads no file, so it is the ledger's own check that finds the damage.
	untilShown(t, r, "/readyz", "503 Service Unavailable\nthe log has lost records on the embedded server: it ends at record")
	untilShown(t, r, "/metrics", `ledger_store_fault{kind="loss",node="the embedded server",stream="LEDGER"} 1`)
	for _, intent := range []events.Intent{intents[9], ledgertest.Payment(stripe, "new")} {
		_, err := r.Submit(t.Context(), intent, 0)
		require.ErrorIs(t, err, client.ErrUnavailable)
	}
	_, err := r.Get(t.Context(), ids[9])
	require.ErrorIs(t, err, client.ErrUnavailable)

	r.Stop()
	r.Advance(pastEveryKey)
	r.Start()
	require.True(t, paused(t, r, stripe) && paused(t, r, adyen))
	turn(t, r, "resume", bothAccounts...)
	for _, intent := range intents {
		r.Until(submit(t, r, intent).ID, func(op client.Operation) bool {
			history, err := r.History(t.Context(), op.ID, "")
			return op.State != events.StatePending || err == nil && strings.HasPrefix(history.Events[len(history.Events)-1].Summary, "Not sent")
		})
	}
	assert.Equal(t, len(intents), r.Sandbox.Totals().Charges)
}

func TestALossThatNoFeedHasAnnouncedIsFound(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	turn(t, r, "pause", stripe)
	first := submit(t, r, ledgertest.Payment(stripe, "first"))
	submit(t, r, ledgertest.Payment(stripe, "second"))
	kill(t, r)
	harm(t, r.Config.NATS.DataDir, "LEDGER", string(first.ID), false, disk.FlipData, true)
	r.Start()
	assert.True(t, paused(t, r, adyen), "a loss pauses every account")
}

func TestDamageToAPauseDoesNotLiftIt(t *testing.T) {
	t.Parallel()
	for _, how := range []disk.Harm{disk.FlipData, disk.FlipSubject} {
		for _, crash := range []bool{false, true} {
			r := ledgertest.New(t)
			turn(t, r, "pause", stripe)
			submit(t, r, ledgertest.Payment(stripe, "waiting"))
			kill(t, r)
			harm(t, r.Config.NATS.DataDir, "LEDGER", "account.paused", false, how, crash)
			r.Start()
			require.True(t, paused(t, r, stripe), "%s, crash %t", how, crash)
			turn(t, r, "resume", stripe)
			assert.False(t, paused(t, r, stripe))
			r.Stop()
		}
	}
}

func TestADamagedFulfilmentIsDeliveredUnderItsOwnID(t *testing.T) {
	t.Parallel()
	for _, crash := range []bool{false, true} {
		r := ledgertest.New(t)
		intents, _ := payMany(t, r, "before-", 5)
		r.Stop()
		harm(t, r.Config.NATS.DataDir, "LEDGER_FULFILMENTS", "before-2", false, disk.FlipData, crash)
		r.Start()
		more, _ := payMany(t, r, "after-", 2)
		untilShown(t, r, "/metrics", `ledger_store_fault{kind="mended",node="the embedded server",stream="LEDGER_FULFILMENTS"} 1`)

		missing := map[events.OrderID]bool{}
		for _, intent := range append(intents, more...) {
			missing[intent.OrderID] = true
		}
		ctx, done := context.WithTimeout(t.Context(), ledgertest.Patience)
		err := r.ConsumeFulfilments(ctx, "shop", func(_ context.Context, f client.Fulfilment) error {
			assert.Equal(t, fulfilmentIDs(r, f.OrderID)[0], f.ID)
			if delete(missing, f.OrderID); len(missing) == 0 {
				done()
			}
			return nil
		})
		done()
		require.ErrorIs(t, err, context.Canceled, "never delivered: %v", missing)
		r.Stop()
	}
}

func TestAnEmptyServerCannotTakeTheStoresPlace(t *testing.T) {
	t.Parallel()
	options := embedded.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir()}
	serve := func(dir string) *embedded.Server {
		external, err := embedded.Start(embedded.Options{Listen: options.Listen, DataDir: dir})
		require.NoError(t, err)
		t.Cleanup(external.Close)
		options.Listen = strings.TrimPrefix(external.URL(), "nats://")
		return external
	}
	external := serve(options.DataDir)
	r := ledgertest.New(t, func(c *config.Config) { c.NATS.URL = external.URL() })
	intents, _ := payMany(t, r, "paid-", 2)
	external.Close()
	external = serve(t.TempDir())
	r.Advance(pastEveryKey)

	untilShown(t, r, "/readyz", "the stream LEDGER is gone")
	_, err := r.Submit(t.Context(), intents[0], 0)
	require.ErrorIs(t, err, client.ErrUnavailable)

	external.Close()
	serve(options.DataDir)
	untilShown(t, r, "/readyz", "200 OK")
	eventually(t, "the caller does not get through", func() bool { _, err := r.Status(t.Context()); return err == nil })
	succeed(t, r, ledgertest.Payment(stripe, "with its own folder again"))
	assert.Equal(t, 3, r.Sandbox.Totals().Charges)
	r.Stop()
}

func TestAStopWhileTheLogIsOutOfReachIsClean(t *testing.T) {
	t.Parallel()
	external, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(external.Close)
	r := ledgertest.New(t, func(c *config.Config) { c.NATS.URL = external.URL() })
	succeed(t, r, ledgertest.Payment(stripe, "A"))
	external.Close()
	require.NoError(t, r.Server.Stop(t.Context()))
}

func TestAnEmptiedDataDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	succeed(t, r, ledgertest.Payment(stripe, "A"))
	r.Stop()
	require.NoError(t, os.RemoveAll(filepath.Join(r.Config.NATS.DataDir, "jetstream")))
	require.ErrorIs(t, refusedStart(t, r.Config), streams.ErrLost)
}

func TestAnOrderThatABackupLacksARecordOfStaysQuarantined(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	hurt, sound := succeed(t, r, ledgertest.Payment(stripe, "A")), succeed(t, r, ledgertest.Payment(adyen, "B"))
	r.Stop()
	harm(t, r.Config.NATS.DataDir, "LEDGER", string(hurt.ID), true, disk.FlipData, false)
	r.Start()
	backup := backUp(t, r)
	info, err := streams.CheckBackup(backup)
	require.NoError(t, err)
	require.ErrorContains(t, info.Fault(), "part of the history of "+string(hurt.ID))

	restore(t, r, backup, false)
	turn(t, r, "resume", bothAccounts...)
	r.UntilState(sound.ID, events.StateSucceeded)
	assert.Positive(t, r.Server.EngineStatus().Quarantined)
	_, err = r.Get(t.Context(), hurt.ID)
	require.ErrorContains(t, err, "quarantined")
	require.ErrorContains(t, err, "restored lacked a record of "+string(hurt.ID))
	untilShown(t, r, "/metrics", `ledger_store_fault{kind="damage"`)
	assert.Equal(t, fulfilmentIDs(r, "A", "B"), fulfilmentFeed(t, r))
}

func TestALostIntentPausesEveryAccount(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	r.Stop()
	server, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: r.Config.NATS.DataDir})
	require.NoError(t, err)
	conn, err := streams.Connect(streams.Connection{URL: server.URL()})
	require.NoError(t, err)
	require.NoError(t, client.New(conn).Publish(t.Context(), "shop", ledgertest.Payment(stripe, "published")))
	conn.Close()
	server.Close()
	harm(t, r.Config.NATS.DataDir, "LEDGER_INTENTS", "published", false, disk.FlipData, true)

	r.Start()
	untilShown(t, r, "/metrics", `ledger_store_fault{kind="lost_intents"`)
	eventually(t, "sending goes on", func() bool { return paused(t, r, stripe) && paused(t, r, adyen) })
}
