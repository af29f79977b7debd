package audit_test

import (
	"archive/zip"
	"encoding/json"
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
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

// Each testdata/version*.zip has the data directory, a backup and an export of one ledger, as a release
// wrote them, and from version 2 on its archive and views. None may ever be changed: a new format adds a file.

// witness is what a release and its providers showed when its sample was taken.
type witness struct {
	Time time.Time `json:"time"`
	// Format is 0 in the sample of format 1.
	Format     int                `json:"format"`
	Operations []client.Operation `json:"operations"`
	// Unanswered holds each open operation's one request, which took no effect.
	Unanswered []sandbox.Request `json:"unanswered"`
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
				s := reopen(t, dir, from, seen)
				s.assertKept(seen)
				if from == "store" {
					s.assertOnlyOpenOperationsChanged(filepath.Join(dir, "export"), seen)
				}
				if seen.Format > 1 {
					s.assertViewsGoOn(filepath.Join(dir, "views.db"), seen)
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
func reopen(t *testing.T, dir, from string, seen witness) shop {
	t.Helper()
	s, path := newShop(t), filepath.Join(dir, from)
	s.Stop()
	s.Advance(time.Until(seen.Time) + 2*time.Minute)
	if seen.Format > 1 {
		// A backup brings its own copy of the archive.
		s.Config.Archive.URL = "file://" + map[string]string{"store": filepath.Join(dir, "archive"), "backup": t.TempDir()}[from]
	}
	// A request that was built anew would have this in it.
	for name, account := range s.Config.Accounts {
		account.ReturnURL = "https://shop.example/moved"
		s.Config.Accounts[name] = account
	}
	if s.Config.NATS.DataDir = path; from == "store" {
		s.Start()
		return s
	}
	s.Config.NATS.DataDir = t.TempDir()
	require.NoError(t, server.Restore(t.Context(), server.Options{Config: s.Config, Logger: slog.New(slog.DiscardHandler)}, path))
	s.Start()
	for account := range s.Config.Accounts {
		resume := map[string]any{"account": account, "reason": "compared with the provider", "override": true}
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
	assert.Equal(s.t, s.OperationID("plain", events.KindPayment, "", 0), s.SubmitAndWait(ledgertest.Payment(ledgertest.Adyen, "plain")).ID)
	assert.Equal(s.t, len(seen.Unanswered), s.Sandbox.Totals().Charges, "nothing else is charged, a repeated intent included")
}

// assertOnlyOpenOperationsChanged shows that the upgrade announced nothing, since every notice comes from an operation's record.
func (s shop) assertOnlyOpenOperationsChanged(export string, seen witness) {
	sampled, err := audit.ReadManifest(export)
	require.NoError(s.t, err)
	log := s.log()
	last, err := log.Last(s.t.Context())
	require.NoError(s.t, err)
	var upgraded bool
	require.NoError(s.t, log.Read(s.t.Context(), 0, last, func(batch []streams.Stored) error {
		for _, stored := range batch {
			record := stored.Record
			if stored.Sequence <= sampled.Position {
				continue
			}
			if stored.Sequence == sampled.Position+1 && seen.Format < events.Format {
				upgraded = record.Events[0] == events.Event(events.FormatRaised{Format: events.Format})
			}
			assert.Equal(s.t, events.Revision, record.Revision)
			open := slices.ContainsFunc(seen.Unanswered, func(r sandbox.Request) bool { return r.OperationID == string(record.Entity) })
			assert.False(s.t, record.Entity.Kind() == events.EntityOperation && !open, "%s has changed", record.Entity)
		}
		return nil
	}))
	assert.Equal(s.t, seen.Format < events.Format, upgraded, "an earlier level is raised before anything else is written")
}

// assertViewsGoOn checks that a release's views open, follow the log, and then agree with the ledger.
func (s shop) assertViewsGoOn(database string, seen witness) {
	views := s.views(database)
	defer views.Close()
	for _, was := range seen.Operations {
		is, err := s.Get(s.t.Context(), was.ID)
		require.NoError(s.t, err)
		shown, _, err := views.Operation(s.t.Context(), was.ID)
		require.NoError(s.t, err)
		assert.Equal(s.t, is.State, shown.State, was.OrderID)
		assert.Equal(s.t, is.Amount, shown.Amount, was.OrderID)
	}
}

// assertExtends checks an old export, and that a new one begins with it.
func (s shop) assertExtends(old string) {
	key := publicKeyFile(s.t, s.t.TempDir(), signer)
	assert.Empty(s.t, verify(s.t, old, audit.VerifyOptions{KeyFile: key}).Problems)
	earlier, err := audit.ReadManifest(old)
	require.NoError(s.t, err)
	dir := s.t.TempDir()
	_, err = audit.Export(s.t.Context(), s.log(), dir, audit.ExportOptions{Key: signer})
	require.NoError(s.t, err)
	report := verify(s.t, dir, audit.VerifyOptions{KeyFile: key, Extends: &earlier})
	assert.Empty(s.t, report.Problems)
	assert.Equal(s.t, earlier.Position, report.Extends)
}
