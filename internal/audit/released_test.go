package audit_test

import (
	"archive/zip"
	"encoding/json"
	"flag"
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
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

// Each testdata/version*.zip has the data directory, a backup and an export of one
// ledger, as a release wrote them. None may ever be changed: a new format adds a file.

var release = flag.String("release", "", "write a sample of this build's formats to this new zip `file`")

// witness is what a release and its providers showed when its sample was taken.
type witness struct {
	Time       time.Time          `json:"time"`
	Operations []client.Operation `json:"operations"`
	// Unanswered holds each open operation's one request, which took no effect.
	Unanswered []sandbox.Request `json:"unanswered"`
}

func TestWriteAReleasesSample(t *testing.T) {
	if *release == "" {
		t.Skip("this runs only with -release")
	}
	s, dir := newShop(t), t.TempDir()
	s.EnableWebhooks()
	s.ordinaryTrade()
	s.trouble()
	s.Stop()
	s.Config.Retry.Initial, s.Config.Retry.Max = config.For(time.Minute), config.For(time.Minute)
	s.Start()

	var seen witness
	for _, account := range []events.AccountName{ledgertest.Stripe, ledgertest.Adyen} {
		order := "open at " + events.OrderID(account)
		s.Script(sandbox.Fault{Match: string(s.OperationID(order, events.KindPayment, "", 0)), Kind: sandbox.DisconnectBefore})
		op, err := s.Submit(t.Context(), ledgertest.Payment(account, order), time.Second)
		require.NoError(t, err)
		require.Equal(t, events.StatePending, op.State)
		seen.Unanswered = append(seen.Unanswered, s.Sandbox.Requests(string(op.ID))...)
	}
	require.Len(t, seen.Unanswered, 2)
	log := streams.Open(s.as("auditor"))
	defer log.Close()
	manifest, err := audit.Export(t.Context(), log, filepath.Join(dir, "export"), audit.ExportOptions{Key: signer})
	require.NoError(t, err)
	require.NoError(t, log.Read(t.Context(), 0, manifest.Position, func(batch []streams.Stored) error {
		for _, stored := range batch {
			if id := events.OperationID(stored.Record.Entity); id.Valid() && stored.Record.Version == 1 {
				op, err := s.Get(t.Context(), id)
				require.NoError(t, err)
				seen.Operations = append(seen.Operations, op)
			}
		}
		return nil
	}))
	require.NoError(t, streams.Backup(t.Context(), s.as("admin"), filepath.Join(dir, "backup")))
	s.Stop()
	require.NoError(t, os.Rename(s.Config.NATS.DataDir, filepath.Join(dir, "store")))
	seen.Time = s.Sandbox.Now()
	text, err := json.MarshalIndent(seen, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "witness.json"), text, 0o600))

	file, err := os.OpenFile(*release, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(dir)))
	require.NoError(t, archive.Close())
	require.NoError(t, file.Close())
}

func TestWhatEveryReleaseStoredStillOpens(t *testing.T) {
	t.Parallel()
	samples, err := filepath.Glob("testdata/version*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, samples)
	for _, sample := range samples {
		for _, from := range []string{"store", "backup"} {
			t.Run(filepath.Base(sample)+"/"+from, func(t *testing.T) {
				t.Parallel()
				dir, seen := unpack(t, sample)
				s := reopen(t, filepath.Join(dir, from), seen.Time)
				s.assertKept(seen)
				if from == "store" {
					s.assertOnlyOpenOperationsChanged(seen)
				}
				s.assertExtends(filepath.Join(dir, "export"))
			})
		}
	}
}

func unpack(t *testing.T, sample string) (dir string, seen witness) {
	t.Helper()
	archive, err := zip.OpenReader(sample)
	require.NoError(t, err)
	defer archive.Close()
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, archive))
	text, err := os.ReadFile(filepath.Join(dir, "witness.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &seen))
	return dir, seen
}

// reopen starts a ledger on a store or backup, two minutes after that was written.
func reopen(t *testing.T, path string, written time.Time) shop {
	t.Helper()
	s := newShop(t)
	s.Stop()
	s.Advance(time.Until(written) + 2*time.Minute)
	// A request that was built anew would have this in it.
	for name, account := range s.Config.Accounts {
		account.ReturnURL = "https://shop.example/moved"
		s.Config.Accounts[name] = account
	}
	if s.Config.NATS.DataDir = path; filepath.Base(path) == "store" {
		s.Start()
		return s
	}
	s.Config.NATS.DataDir = t.TempDir()
	require.NoError(t, server.Restore(t.Context(), server.Options{Config: s.Config, Logger: slog.New(slog.DiscardHandler)}, path))
	s.Start()
	for account := range s.Config.Accounts {
		resume := map[string]string{"account": string(account), "reason": "compared with the provider"}
		for _, operator := range []string{"operator1", "operator2"} {
			require.NoError(t, client.New(s.as(operator)).Call(t.Context(), "resume", resume, &struct{}{}))
		}
	}
	return s
}

func (s shop) assertKept(seen witness) {
	for _, first := range seen.Unanswered {
		s.UntilState(events.OperationID(first.OperationID), events.StateSucceeded)
		again := s.Sandbox.Requests(first.OperationID)[0]
		again.Fault, again.Time = first.Fault, first.Time
		assert.Equal(s.t, first, again, "the resend has the same path, key and bytes")
		assert.Equal(s.t, 1, s.Sandbox.Charges(first.OperationID))
	}
	for _, was := range seen.Operations {
		is, err := s.Get(s.t.Context(), was.ID)
		require.NoError(s.t, err)
		facts := func(op client.Operation) client.Operation {
			return client.Operation{
				OrderID: op.OrderID, Type: op.Type, Reference: op.Reference, Account: op.Account, Amount: op.Amount, Currency: op.Currency,
				State: op.State, Reason: op.Reason, IdempotencyKey: op.IdempotencyKey, Fingerprint: op.Fingerprint, Attempts: op.Attempts,
				ProviderReference: op.ProviderReference, SupersededBy: op.SupersededBy, MayPayAgain: op.MayPayAgain, CreatedAt: op.CreatedAt,
			}
		}
		if was.State != events.StatePending {
			assert.Equal(s.t, facts(was), facts(is))
		}
	}
	assert.Equal(s.t, paymentOf("plain"), s.SubmitAndWait(ledgertest.Payment(ledgertest.Adyen, "plain")).ID)
	assert.Equal(s.t, len(seen.Unanswered), s.Sandbox.Totals().Charges, "nothing else is charged, a repeated intent included")
}

// assertOnlyOpenOperationsChanged shows that the upgrade announced nothing, since every notice comes from an operation's record.
func (s shop) assertOnlyOpenOperationsChanged(seen witness) {
	log := streams.Open(s.as("auditor"))
	defer log.Close()
	last, err := log.Last(s.t.Context())
	require.NoError(s.t, err)
	var raised bool
	require.NoError(s.t, log.Read(s.t.Context(), 0, last, func(batch []streams.Stored) error {
		for _, stored := range batch {
			record := stored.Record
			raised = raised || record.Events[0] == events.Event(events.FormatRaised{Format: events.Format})
			assert.Equal(s.t, raised, record.Revision > 1, "the level is raised before anything else is written")
			open := slices.ContainsFunc(seen.Unanswered, func(r sandbox.Request) bool { return r.OperationID == string(record.Entity) })
			assert.False(s.t, raised && record.Entity.Kind() == events.EntityOperation && !open, "%s has changed", record.Entity)
		}
		return nil
	}))
	assert.True(s.t, raised)
}

// assertExtends checks an old export, and that a new one begins with it.
func (s shop) assertExtends(old string) {
	key := publicKeyFile(s.t, s.t.TempDir(), signer)
	assert.Empty(s.t, verify(s.t, old, audit.VerifyOptions{KeyFile: key}).Problems)
	earlier, err := audit.ReadManifest(old)
	require.NoError(s.t, err)
	log, dir := streams.Open(s.as("auditor")), s.t.TempDir()
	defer log.Close()
	_, err = audit.Export(s.t.Context(), log, dir, audit.ExportOptions{Key: signer})
	require.NoError(s.t, err)
	report := verify(s.t, dir, audit.VerifyOptions{KeyFile: key, Extends: &earlier})
	assert.Empty(s.t, report.Problems)
	assert.Equal(s.t, earlier.Position, report.Extends)
}
