package main

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/disk"
	"github.com/opledger/opledger/test/ledgertest"
)

// mender is a ledger with the embedded server, and the commands of an operator who has its settings.
type mender struct {
	*ledgertest.Rig
	t *testing.T
}

func (m mender) options() server.Options {
	return server.Options{Config: m.Config, Logger: slog.New(slog.DiscardHandler)}
}

func (m mender) run(args ...string) (string, error) {
	settings, place := filepath.Join(m.t.TempDir(), "ledger.toml"), fmt.Sprintf("data_dir = %q", m.Config.NATS.DataDir)
	if m.Server != nil {
		place += fmt.Sprintf("\nlisten = %q", m.Conn.ConnectedAddr())
	}
	require.NoError(m.t, os.WriteFile(settings, fmt.Appendf(nil, "namespace = %q\n[nats]\n%s\n", m.Config.Namespace, place), 0o600))
	var out bytes.Buffer
	root := rootCommand(&cli.App{})
	root.SetArgs(append(args, "--config", settings))
	root.SetOut(&out)
	err := root.ExecuteContext(m.t.Context())
	return out.String(), err
}

func (m mender) must(args ...string) string {
	m.t.Helper()
	out, err := m.run(args...)
	require.NoError(m.t, err, out)
	return out
}

func (m mender) backUp() string {
	m.t.Helper()
	dir := filepath.Join(m.t.TempDir(), "backup")
	m.must("backup", "--out", dir)
	return dir
}

// forget has the provider charge a payment that the log then loses. It returns a backup from before that.
func (m mender) forget(intent events.Intent) (before string, id events.OperationID) {
	m.t.Helper()
	before, id = m.backUp(), m.SubmitAndWait(intent).ID
	m.Stop()
	m.Config.NATS.DataDir = m.t.TempDir()
	require.NoError(m.t, server.Restore(m.t.Context(), m.options(), before))
	m.Start()
	return before, id
}

// harm stops the ledger, and damages one of an entity's records: counted from the end if the index is negative.
func (m mender) harm(entity events.EntityID, index int, how disk.Harm) {
	m.t.Helper()
	// Damage to the log's very end is a loss, so something else must come last.
	if m.Server != nil {
		_, err := m.Submit(m.t.Context(), ledgertest.Payment(ledgertest.Adyen, events.OrderID("after-"+entity)), 0)
		require.NoError(m.t, err)
	}
	m.Stop()
	files, err := disk.Find(m.Config.NATS.DataDir, "LEDGER")
	require.NoError(m.t, err)
	messages, err := files.With(`"entity":"` + string(entity))
	require.NoError(m.t, err)
	require.NoError(m.t, messages[(index+len(messages))%len(messages)].Suffer(how))
}

func (m mender) until(what string, holds func(client.Recovery) bool) (recovery client.Recovery) {
	m.t.Helper()
	require.Eventually(m.t, func() bool {
		var err error
		recovery, err = m.Recovery(m.t.Context())
		return err == nil && holds(recovery)
	}, ledgertest.Patience, 10*time.Millisecond, what)
	return recovery
}

func stripeIn(recovery client.Recovery) client.AccountRecovery {
	for _, account := range recovery.Accounts {
		if account.Account == ledgertest.Stripe {
			return account
		}
	}
	return client.AccountRecovery{}
}

// recoverStripe lets every key die, so that a payment that is sent again is charged again.
func (m mender) recoverStripe() {
	m.t.Helper()
	m.Advance(48 * time.Hour)
	m.until("the recovery to end", func(r client.Recovery) bool { return !stripeIn(r).EndedAt.IsZero() })
	m.must("resume", string(ledgertest.Stripe), "--reason", "recovered", "--override")
}

// refuses requires that neither a start nor a check passes, and that both name the way back.
func (m mender) refuses(wayBack string) {
	m.t.Helper()
	started, err := server.Start(m.t.Context(), m.options())
	if err == nil {
		require.NoError(m.t, started.Stop(m.t.Context()))
	}
	require.ErrorIs(m.t, err, streams.ErrDamaged)
	results := server.Check(m.t.Context(), m.options())
	failed := slices.IndexFunc(results, func(r server.CheckResult) bool { return !r.OK })
	require.GreaterOrEqual(m.t, failed, 0, "the check passes what a start refuses")
	for _, text := range []string{err.Error(), results[failed].Detail} {
		assert.Contains(m.t, text, "ledger reinstate DIR")
		assert.Contains(m.t, text, wayBack)
	}
}

// whole requires that nothing calls the running ledger's store damaged.
func (m mender) whole() {
	m.t.Helper()
	m.until("the quarantine to end", func(r client.Recovery) bool { return r.QuarantinedRecords == 0 })
	m.backUp()
	export := filepath.Join(m.t.TempDir(), "export")
	m.must("export", "--out", export)
	m.must("verify", export)
}

var (
	originID   = events.NewEntityID(events.EntityLedger)
	keysID     = events.NewEntityID(events.EntityDataKeys)
	recoveryID = ledger.RecoveryID(ledgertest.Stripe)
)

func TestAStoreThatCannotStartIsReinstated(t *testing.T) {
	t.Parallel()
	for entity, wayBack := range map[events.EntityID]string{originID: "restore a backup", keysID: "ledger write-off", recoveryID: "ledger write-off"} {
		for _, how := range []disk.Harm{disk.FlipData, disk.FlipSubject} {
			if how == disk.FlipSubject && entity == keysID {
				continue
			}
			t.Run(fmt.Sprint(entity.Kind(), " ", how), func(t *testing.T) {
				t.Parallel()
				m, intent := mender{ledgertest.New(t), t}, ledgertest.Payment(ledgertest.Stripe, "A")
				_, id := m.forget(intent)
				m.recoverStripe()
				m.Stop()
				m.Start()
				backup, before := m.backUp(), m.until("an answer", func(client.Recovery) bool { return true })
				m.harm(entity, -1, how)
				m.refuses(wayBack)

				assert.Contains(t, m.must("reinstate", backup), string(entity)+" is whole again")
				m.Start()
				after := m.until("an answer", func(client.Recovery) bool { return true })
				assert.Equal(t, stripeIn(before).EndedAt, stripeIn(after).EndedAt)
				assert.Equal(t, events.StateSucceeded, m.SubmitAndWait(intent).State)
				assert.Equal(t, 1, m.Charges(id))
				m.whole()
			})
		}
	}
}

func TestAnotherStoresFirstRecordIsNotReinstated(t *testing.T) {
	t.Parallel()
	m, other := mender{ledgertest.New(t), t}, mender{ledgertest.New(t), t}
	m.harm(originID, 0, disk.FlipData)
	_, err := m.run("reinstate", other.backUp())
	require.ErrorContains(t, err, "may be another store's")
	m.refuses("restore a backup")
}

func TestAHiddenLossIsNeverTakenForNone(t *testing.T) {
	t.Parallel()
	for _, how := range []disk.Harm{disk.FlipData, disk.FlipSubject} {
		t.Run(string(how), func(t *testing.T) {
			t.Parallel()
			m, intent := mender{ledgertest.New(t), t}, ledgertest.Payment(ledgertest.Stripe, "A")
			// What can still be read then ends with a recovery that is over.
			m.forget(ledgertest.Payment(ledgertest.Stripe, "earlier"))
			m.recoverStripe()
			tooOld, id := m.forget(intent)
			m.harm(recoveryID, -1, how)
			_, err := m.run("reinstate", tooOld)
			require.ErrorContains(t, err, "ledger write-off")
			m.refuses("ledger write-off")

			assert.Contains(t, m.must("write-off"), "paused and in recovery")
			m.Start()
			account := stripeIn(m.until("an answer", func(client.Recovery) bool { return true }))
			assert.True(t, account.Paused)
			assert.Zero(t, account.From, "the hidden window is not known")
			m.recoverStripe()
			assert.Equal(t, events.StateSucceeded, m.SubmitAndWait(intent).State)
			assert.Equal(t, 1, m.Charges(id))
			m.whole()
		})
	}
}

func TestTheDataKeysAreNamedAnewWithoutAPause(t *testing.T) {
	t.Parallel()
	m, intent := mender{ledgertest.New(t), t}, ledgertest.Payment(ledgertest.Stripe, "A")
	intent.ProviderParams = `{"description":"for Ada"}`
	paid := m.SubmitAndWait(intent)
	m.harm(keysID, -1, disk.FlipData)
	m.refuses("ledger write-off")

	assert.Equal(t, string(keysID)+" begins anew.\n", m.must("write-off"))
	m.Start()
	assert.Equal(t, paid.ID, m.SubmitAndWait(intent).ID, "the repeat matches under the permanent key")
	assert.Equal(t, events.StateSucceeded, m.SubmitAndWait(ledgertest.Payment(ledgertest.Stripe, "B")).State)
	m.whole()
}

func TestTheProviderIsAskedAgainForEvidenceThatIsWrittenOff(t *testing.T) {
	t.Parallel()
	m, intent := mender{ledgertest.New(t), t}, ledgertest.Payment(ledgertest.Stripe, "A")
	tooOld, id := m.forget(intent)
	m.recoverStripe()
	evidence := ledger.UnmatchedID(ledgertest.Stripe, string(id))
	m.harm(evidence, -1, disk.FlipData)
	m.Start()
	_, err := m.Submit(t.Context(), intent, 0)
	require.ErrorIs(t, err, client.ErrUnavailable)
	_, err = m.run("reinstate", tooOld)
	require.ErrorContains(t, err, "ledger write-off")

	// The command's clock is the machine's, and the window must reach back to the first loss all the same.
	assert.Contains(t, m.must("write-off"), string(evidence)+" begins anew")
	m.until("another recovery", func(r client.Recovery) bool { return stripeIn(r).Cause == events.LossDamage && stripeIn(r).Paused })
	m.recoverStripe()
	assert.Equal(t, events.StateSucceeded, m.SubmitAndWait(intent).State)
	assert.Equal(t, 1, m.Charges(id))
	m.whole()
}

func TestReinstateNamesTheOrdersThatItCannotBringBack(t *testing.T) {
	t.Parallel()
	m := mender{ledgertest.New(t), t}
	tooOld := m.backUp()
	paid := m.SubmitAndWait(ledgertest.Payment(ledgertest.Stripe, "A"))
	m.SubmitAndWait(ledgertest.Payment(ledgertest.Stripe, "B"))
	refund := m.SubmitAndWait(events.Intent{OrderID: "B", Type: events.KindRefund, Reference: "a", Amount: 100})
	m.harm(paid.ID.Entity(), -1, disk.FlipData)
	// Only its payment's link then says whose the refund is.
	m.harm(refund.ID.Entity(), 0, disk.FlipData)
	m.harm(refund.ID.Entity(), -1, disk.FlipTime)
	m.Start()

	_, err := m.run("reinstate", tooOld)
	require.ErrorContains(t, err, string(paid.ID)+` of order "A" stays quarantined`)
	require.ErrorContains(t, err, string(refund.ID)+` of order "B" stays quarantined`)
}

func TestRecoveryCountsEachDamagedRecordOnceAndRemembersIt(t *testing.T) {
	t.Parallel()
	m, intent := mender{ledgertest.New(t), t}, ledgertest.Payment(ledgertest.Stripe, "A")
	paid := m.SubmitAndWait(intent)
	backup := m.backUp()
	m.harm(paid.ID.Entity(), -1, disk.FlipData)
	m.Start()
	listed := m.until("the history to be listed unasked", func(r client.Recovery) bool { return len(r.Quarantined) > 0 })
	assert.Equal(t, client.Recovery{Accounts: listed.Accounts, QuarantinedRecords: 1, Quarantined: []events.EntityID{paid.ID.Entity()}}, listed)

	// Its webhooks are kept in histories that are whole, and tried again and again.
	m.EnableWebhooks()
	require.Eventually(t, func() bool { return m.Sandbox.Totals().WebhooksWaiting == 0 }, ledgertest.Patience, 10*time.Millisecond)
	_, err := m.Submit(t.Context(), intent, 0)
	require.ErrorIs(t, err, client.ErrUnavailable)
	m.Stop()
	m.Advance(time.Minute)
	m.Start()
	m.SubmitAndWait(ledgertest.Payment(ledgertest.Stripe, "B"))
	assert.Equal(t, listed, m.until("an answer", func(client.Recovery) bool { return true }))

	m.must("reinstate", backup)
	m.whole()
	shown := m.must("recovery")
	assert.Contains(t, shown, "reinstated or written off: 1.")
	assert.NotContains(t, shown, "never lost")
}
