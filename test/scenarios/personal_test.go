package scenarios_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

const (
	// private stands for anything about the shopper.
	private = "NL13TEST0123456789"
	keep    = 30 * 24 * time.Hour
)

func privatePayment(account events.AccountName, order events.OrderID) events.Intent {
	intent := ledgertest.Payment(account, order)
	intent.ProviderParams, intent.ReturnURL = `{"metadata":{"iban":"`+private+`"}}`, "https://shop.example/back/"+private
	return intent
}

func keeping(c *config.Config) { c.KeepPersonalData = config.For(keep) }

func restartAfter(r *ledgertest.Rig, d time.Duration) {
	r.Stop()
	r.Advance(d)
	r.Start()
}

func historyText(t *testing.T, c *client.Client, id events.OperationID) string {
	t.Helper()
	history, err := c.History(t.Context(), id, "")
	require.NoError(t, err)
	text, err := json.Marshal(history)
	require.NoError(t, err)
	return string(text)
}

func filesHolding(t *testing.T, dir string, text []byte) (paths []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.Contains(data, text) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func exportVerified(t *testing.T, r *ledgertest.Rig) string {
	t.Helper()
	dir, log := t.TempDir(), streams.Open(r.Conn)
	defer log.Close()
	_, err := audit.Export(t.Context(), log, dir, audit.ExportOptions{})
	require.NoError(t, err)
	report, err := audit.Verify(t.Context(), dir, audit.VerifyOptions{})
	require.NoError(t, err)
	require.Empty(t, report.Problems)
	return dir
}

func storedKeys(t *testing.T, r *ledgertest.Rig) map[events.DataKeyID][]byte {
	t.Helper()
	keys, err := streams.NewDataKeys(r.Conn).All(t.Context())
	require.NoError(t, err)
	return keys
}

func backUpKeys(t *testing.T, r *ledgertest.Rig) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "backup")
	require.NoError(t, streams.Backup(t.Context(), r.Conn, dir))
	return dir
}

func quietly(r *ledgertest.Rig) server.Options {
	return server.Options{Config: r.Config, Logger: slog.New(slog.DiscardHandler)}
}

func TestPersonalDataReachesTheProviderAndNoFile(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	for _, account := range []events.AccountName{ledgertest.Stripe, ledgertest.Adyen} {
		intent := privatePayment(account, events.OrderID(account))
		intent.PaymentMethod = "pm_3ds"
		op := r.SubmitAndWait(intent)
		require.Equal(t, events.StateRequiresAction, op.State)
		assert.NotEmpty(t, op.NextAction)
		assert.Contains(t, historyText(t, r.Client, op.ID), private)
		var sent strings.Builder
		for _, request := range r.Sandbox.Requests(string(op.ID)) {
			sent.WriteString(request.Body)
		}
		assert.GreaterOrEqual(t, strings.Count(sent.String(), private), 2, "the parameters and the return URL")
	}
	export, backup := exportVerified(t, r), backUpKeys(t, r)
	r.Stop()
	for _, dir := range []string{r.Config.NATS.DataDir, export, backup} {
		assert.Empty(t, filesHolding(t, dir, []byte(private)))
	}
	assert.Empty(t, filesHolding(t, export, []byte("redirect")), "nor the shopper's action")
}

func TestOnlyActionUsersAreShownPersonalData(t *testing.T) {
	const password = "for-this-test"
	for user := range strings.FieldsSeq("LEDGER ADMIN SERVICE SUPPORT OPERATOR1 OPERATOR2 AUDITOR PROJECTOR") {
		t.Setenv(user+"_NATS_PASSWORD", password)
	}
	r := ledgertest.New(t, keeping, func(c *config.Config) {
		c.NATS.ConfigFile, c.NATS.User, c.NATS.Password = filepath.Join("..", "..", "nats.conf"), "service", password
	})
	paid := r.SubmitAndWait(privatePayment(ledgertest.Adyen, "private"))
	assert.Contains(t, historyText(t, r.Client, paid.ID), private)
	for _, user := range []string{"support", "operator1", "auditor", "projector"} {
		conn, err := streams.Connect(streams.Connection{URL: r.Server.NATSURL(), User: user, Password: password})
		require.NoError(t, err)
		t.Cleanup(conn.Close)
		history := historyText(t, client.New(conn), paid.ID)
		assert.NotContains(t, history, private, user)
		assert.NotContains(t, history, "encrypted", user)
	}
	forged := privatePayment(ledgertest.Adyen, "forged")
	forged.EncryptedProviderParams = events.Encrypted{DataKey: 1, Digest: "x", Data: "y"}
	_, err := r.Submit(t.Context(), forged, 0)
	require.ErrorIs(t, err, client.ErrInvalidRequest, "a caller cannot have another order's data decrypted")

	restartAfter(r, keep+25*time.Hour)
	assert.NotContains(t, historyText(t, r.Client, paid.ID), private, "nats.conf lets the ledger destroy a key")
}

func TestErasureLeavesRepeatsRefundsAndTheAuditWorking(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t, keeping)
	intent := privatePayment(ledgertest.Stripe, "erased")
	paid := r.SubmitAndWait(intent)
	key, backup := storedKeys(t, r)[1], backUpKeys(t, r)

	restartAfter(r, keep-time.Hour)
	require.Contains(t, historyText(t, r.Client, paid.ID), private, "it is kept for the whole time")
	restartAfter(r, 25*time.Hour+time.Minute)
	assert.NotContains(t, historyText(t, r.Client, paid.ID), private)

	assert.Equal(t, paid.ID, r.SubmitAndWait(intent).ID)
	intent.ProviderParams = `{"metadata":{"iban":"another"}}`
	_, err := r.Submit(t.Context(), intent, 0)
	require.ErrorIs(t, err, client.ErrParametersChanged)
	refund := r.SubmitAndWait(events.Intent{OrderID: "erased", Type: events.KindRefund, Reference: "a", Amount: 100, Currency: "EUR"})
	assert.Equal(t, events.StateSucceeded, refund.State)
	assert.Equal(t, 1, r.Charges(paid.ID))
	exportVerified(t, r)
	r.Stop()
	assert.Empty(t, filesHolding(t, r.Config.NATS.DataDir, key), "the key's bytes are overwritten")

	added, err := server.RestoreDataKeys(t.Context(), quietly(r), backup)
	require.NoError(t, err)
	assert.Zero(t, added, "a destroyed key stays destroyed")
	r.Config.NATS.DataDir = t.TempDir()
	require.NoError(t, server.Restore(t.Context(), quietly(r), backup))
	r.Start()
	assert.NotContains(t, storedKeys(t, r), events.DataKeyID(1), "a restore destroys it again")
	assert.NotContains(t, historyText(t, r.Client, paid.ID), private)
}

func TestACallWhoseBytesAreGoneIsNotSentAndItsDoubtStands(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	doubted := r.OperationID("doubted", events.KindPayment, "", 0)
	r.Script(sandbox.Fault{Call: sandbox.CallCharge, Match: string(doubted), Kind: sandbox.DisconnectAfter, Times: 3})
	require.Equal(t, events.StateUnknown, r.SubmitAndWait(privatePayment(ledgertest.Adyen, "doubted")).State)
	pausing := map[string]string{"account": string(ledgertest.Stripe), "reason": "a test"}
	require.NoError(t, r.Call(t.Context(), "pause", pausing, &struct{}{}))
	unsent, err := r.Submit(t.Context(), privatePayment(ledgertest.Stripe, "unsent"), 0)
	require.NoError(t, err)
	loseKey(t, r, 1)
	restartAfter(r, 0)
	requests := r.Sandbox.Totals().Requests

	require.NoError(t, r.Call(t.Context(), "resume", pausing, &struct{}{}))
	assert.Equal(t, events.ReasonDataErased, r.UntilState(unsent.ID, events.StateRejected).Reason)
	_, err = r.Resend(t.Context(), doubted, "a test")
	require.NoError(t, err)
	r.Until(doubted, func(client.Operation) bool {
		return strings.Contains(historyText(t, r.Client, doubted), string(events.ReasonDataErased))
	})
	r.UntilState(doubted, events.StateUnknown)
	assert.Equal(t, requests, r.Sandbox.Totals().Requests)
	exportVerified(t, r)
}

func loseKey(t *testing.T, r *ledgertest.Rig, id events.DataKeyID) {
	t.Helper()
	require.NoError(t, streams.NewDataKeys(r.Conn).Destroy(t.Context(), id))
}

func TestALostKeyIsNeverMadeAnewAndComesBackFromABackup(t *testing.T) {
	t.Parallel()
	r, stranger := ledgertest.New(t), ledgertest.New(t)
	intent := privatePayment(ledgertest.Adyen, "kept")
	paid := r.SubmitAndWait(intent)
	backup := backUpKeys(t, r)
	loseKey(t, r, events.PermanentDataKey)
	loseKey(t, r, 1)
	r.Stop()
	_, err := server.Start(t.Context(), quietly(r))
	require.ErrorIs(t, err, ledger.ErrPermanentKeyLost)

	_, err = server.RestoreDataKeys(t.Context(), quietly(r), backUpKeys(t, stranger))
	require.ErrorContains(t, err, "another store's")
	added, err := server.RestoreDataKeys(t.Context(), quietly(r), backup)
	require.NoError(t, err)
	assert.Equal(t, 2, added)
	r.Start()
	assert.Equal(t, paid.ID, r.SubmitAndWait(intent).ID)
	assert.Contains(t, historyText(t, r.Client, paid.ID), private)
}

func TestARunningLedgerPutsBackTheKeysThatTheStoreLoses(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	log := streams.Open(r.Conn)
	defer log.Close()
	running := ledger.New(ledger.Config{Log: log, Keys: streams.NewDataKeys(r.Conn)})
	require.NoError(t, running.TendDataKeys(t.Context()))
	before := storedKeys(t, r)
	loseKey(t, r, events.PermanentDataKey)
	loseKey(t, r, 1)
	require.NoError(t, running.TendDataKeys(t.Context()))
	assert.Equal(t, before, storedKeys(t, r))
	assert.Equal(t, 2, running.DataKeys().Mended)

	loseKey(t, r, 1)
	restarted := ledger.New(ledger.Config{Log: log, Keys: streams.NewDataKeys(r.Conn)})
	require.NoError(t, restarted.TendDataKeys(t.Context()))
	assert.Equal(t, []events.DataKeyID{1}, restarted.DataKeys().Missing)
}
