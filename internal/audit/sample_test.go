package audit_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

var release = flag.String("release", "", "write a sample of this build's formats to this new zip `file`")

func TestWriteAReleasesSample(t *testing.T) {
	if *release == "" {
		t.Skip("this runs only with -release")
	}
	s, dir := newShop(t), t.TempDir()
	s.Stop()
	s.Config.Archive.URL = "file://" + filepath.Join(dir, "archive")
	s.letServiceSendMoneyOut()
	s.Start()
	s.EnableWebhooks()
	// This leaves one segment in the archive alone, one in both homes, and one in JetStream alone.
	for _, trade := range []func(){s.ordinaryTrade, s.otherTrade} {
		trade()
		_, err := client.New(s.as("operator1")).Archive(t.Context())
		require.NoError(t, err)
	}
	s.trouble()
	seen := witness{Format: events.Format, Unanswered: s.leaveOpen()}

	manifest, err := audit.Export(t.Context(), s.log(), filepath.Join(dir, "export"), audit.ExportOptions{Key: signer})
	require.NoError(t, err)
	seen.Operations = s.operations(manifest.Position)
	require.NoError(t, s.views(filepath.Join(dir, "views.db")).Close())
	files, err := s.Config.OpenArchive()
	require.NoError(t, err)
	defer files.Close()
	require.NoError(t, streams.Backup(t.Context(), s.as("admin"), filepath.Join(dir, "backup"), streams.WithArchive(files)))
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

func (s shop) letServiceSendMoneyOut() {
	rights, err := os.ReadFile(s.Config.NATS.ConfigFile)
	require.NoError(s.t, err)
	s.Config.NATS.ConfigFile = filepath.Join(s.t.TempDir(), "nats.conf")
	rights = bytes.Replace(rights, []byte(`"ledger.api.submit", "ledger.api.adopt",`), []byte(`"ledger.money_out.submit", "ledger.api.submit", "ledger.api.adopt",`), 1)
	require.NoError(s.t, os.WriteFile(s.Config.NATS.ConfigFile, rights, 0o600))
}

// otherTrade has parts, hosted checkouts, an adopted payment and money out.
func (s shop) otherTrade() {
	for _, part := range []string{"card", "voucher"} {
		s.pay(events.StateSucceeded, ledgertest.Stripe, "in parts", func(i *events.Intent) { i.Reference, i.OrderAmount = part, 2*i.Amount })
	}
	for _, account := range []events.AccountName{ledgertest.Stripe, ledgertest.Adyen} {
		hosted := s.pay(events.StateRequiresAction, account, "hosted at "+events.OrderID(account), func(i *events.Intent) {
			i.Flow, i.PaymentMethod, i.ReturnURL = events.FlowHosted, "", "https://shop.example/thanks"
		})
		require.NoError(s.t, s.Sandbox.PayAtCheckout(string(hosted), "pm_card"))
		s.UntilState(hosted, events.StateSucceeded)
	}

	reference, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Stripe, Amount: 900, Currency: "EUR"})
	require.NoError(s.t, err)
	_, err = s.Adopt(s.t.Context(), client.ExistingPayment{OrderID: "adopted", Account: ledgertest.Stripe, ProviderReference: events.Reference(reference)})
	require.NoError(s.t, err)

	s.pay(events.StateSucceeded, ledgertest.Stripe, "marketplace", nil)
	share := events.Intent{OrderID: "marketplace", Type: events.KindTransfer, Reference: "share", Account: ledgertest.Stripe, Amount: 3000, Currency: "EUR", Destination: "acct_seller"}
	transfer := s.reach(events.StateSucceeded, share)
	s.reach(events.StateSucceeded, events.Intent{OrderID: share.OrderID, Type: events.KindTransferReversal, Transfer: transfer, Amount: 500})
	payout := s.reach(events.StateProcessing, events.Intent{OrderID: "payout run", Type: events.KindPayout, Account: ledgertest.Stripe, Amount: 2500, Currency: "EUR", Destination: share.Destination})
	require.NoError(s.t, s.Sandbox.PayPayout(string(payout)))
	s.UntilState(payout, events.StateSucceeded)
}

// leaveOpen leaves a payment at each provider after one request that took no effect.
func (s shop) leaveOpen() (unanswered []sandbox.Request) {
	s.Stop()
	s.Config.Retry.Initial, s.Config.Retry.Max = config.For(time.Minute), config.For(time.Minute)
	s.Start()
	for _, account := range []events.AccountName{ledgertest.Stripe, ledgertest.Adyen} {
		order := "open at " + events.OrderID(account)
		s.Script(sandbox.Fault{Match: string(s.OperationID(order, events.KindPayment, "", 0)), Kind: sandbox.DisconnectBefore})
		op, err := s.Submit(s.t.Context(), ledgertest.Payment(account, order), time.Second)
		require.NoError(s.t, err)
		require.Equal(s.t, events.StatePending, op.State)
		unanswered = append(unanswered, s.Sandbox.Requests(string(op.ID))...)
	}
	require.Len(s.t, unanswered, 2)
	return unanswered
}

func (s shop) operations(through streams.Sequence) (all []client.Operation) {
	require.NoError(s.t, s.log().Read(s.t.Context(), 0, through, func(batch []streams.Stored) error {
		for _, stored := range batch {
			for _, event := range stored.Record.Events {
				if _, requested := event.(events.OperationRequested); requested {
					op, err := s.Get(s.t.Context(), events.OperationID(stored.Record.Entity))
					require.NoError(s.t, err)
					all = append(all, op)
				}
			}
		}
		return nil
	}))
	return all
}

// log is the log as an auditor reads it, with the archive if there is one.
func (s shop) log() *streams.Log {
	log, closeLog, err := s.Config.OpenLog(s.as("auditor"))
	require.NoError(s.t, err)
	s.t.Cleanup(closeLog)
	return log
}

// views opens the views in a SQLite file, and brings them up to the log's end.
func (s shop) views(database string) *projections.Store {
	views, err := projections.Open(s.t.Context(), database)
	require.NoError(s.t, err)
	require.NoError(s.t, views.CatchUp(s.t.Context(), s.log(), nil))
	return views
}
