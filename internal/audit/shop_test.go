package audit_test

import (
	"bytes"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

var record = flag.String("record", "", "also export the real log to this new `directory`, as a sample of a new format")

const password = "for-this-test"

func TestMain(m *testing.M) {
	for user := range strings.FieldsSeq("LEDGER ADMIN SERVICE SUPPORT OPERATOR1 OPERATOR2 AUDITOR PROJECTOR") {
		os.Setenv(user+"_NATS_PASSWORD", password)
	}
	m.Run()
}

// shop is a ledger under nats.conf, called by the user service.
type shop struct {
	*ledgertest.Rig
	t *testing.T
}

func newShop(t *testing.T) shop {
	return shop{t: t, Rig: ledgertest.New(t, func(c *config.Config) {
		c.NATS.ConfigFile, c.NATS.User, c.NATS.Password = filepath.Join("..", "..", "nats.conf"), "service", password
	})}
}

func (s shop) as(user string) *nats.Conn {
	conn, err := streams.Connect(streams.Connection{URL: s.Server.NATSURL(), User: user, Password: password})
	require.NoError(s.t, err)
	s.t.Cleanup(conn.Close)
	return conn
}

func (s shop) reach(state events.State, intent events.Intent) events.OperationID {
	s.t.Helper()
	return s.UntilState(s.SubmitAndWait(intent).ID, state).ID
}

func (s shop) pay(state events.State, account events.AccountName, order events.OrderID, change func(*events.Intent)) events.OperationID {
	s.t.Helper()
	intent := ledgertest.Payment(account, order)
	if change != nil {
		change(&intent)
	}
	return s.reach(state, intent)
}

func (s shop) fail(order events.OrderID, kind sandbox.FaultKind, times int) {
	s.Script(sandbox.Fault{Call: sandbox.CallCharge, Match: string(s.OperationID(order, events.KindPayment, "", 0)), Kind: kind, Times: times})
}

func (s shop) declareNotCharged(user string, id events.OperationID, override bool) {
	s.t.Helper()
	_, err := client.New(s.as(user)).Resolve(s.t.Context(), id, events.Resolution{Verdict: events.VerdictNotCharged, Reason: "not at the provider", Evidence: "ticket 7"}, override)
	require.NoError(s.t, err)
}

func (s shop) ordinaryTrade() {
	s.pay(events.StateSucceeded, ledgertest.Adyen, "plain", nil)
	s.pay(events.StateSucceeded, ledgertest.Stripe, "Größe <L> & \"注文\"", func(i *events.Intent) {
		i.Currency, i.ProviderParams = "JPY", `{ "description": "<b>é & \u2028</b>" }`
	})
	s.fail("retried", sandbox.DisconnectAfter, 1)
	s.pay(events.StateSucceeded, ledgertest.Adyen, "retried", nil)
	s.fail("rejected", sandbox.ValidationError, 1)
	s.pay(events.StateRejected, ledgertest.Adyen, "rejected", nil)

	s.pay(events.StateSucceeded, ledgertest.Stripe, "refunded", nil)
	for _, reference := range []string{"a", "b"} {
		s.reach(events.StateSucceeded, events.Intent{OrderID: "refunded", Type: events.KindRefund, Reference: reference, Amount: 1000, Currency: "EUR"})
	}
	hold := func(i *events.Intent) { i.Capture = events.CaptureManual }
	s.pay(events.StateAuthorized, ledgertest.Adyen, "captured", hold)
	s.reach(events.StateSucceeded, events.Intent{OrderID: "captured", Type: events.KindCapture, Amount: 3000})
	s.pay(events.StateAuthorized, ledgertest.Stripe, "canceled", hold)
	s.reach(events.StateSucceeded, events.Intent{OrderID: "canceled", Type: events.KindCancel})

	declined := s.pay(events.StateFailed, ledgertest.Stripe, "declined", func(i *events.Intent) { i.PaymentMethod = "pm_declined" })
	s.pay(events.StateSucceeded, ledgertest.Adyen, "declined", func(i *events.Intent) { i.Supersedes = declined })
}

func (s shop) trouble() {
	disputed := s.pay(events.StateSucceeded, ledgertest.Stripe, "disputed", nil)
	require.NoError(s.t, s.Sandbox.OpenDispute(string(disputed)))
	s.UntilState(disputed, events.StateReversed)

	for _, order := range []events.OrderID{"unknown", "overridden", "covered"} {
		s.fail(order, sandbox.DisconnectBefore, sandbox.Always)
		s.pay(events.StateUnknown, ledgertest.Adyen, order, nil)
	}
	s.declareNotCharged("operator1", s.OperationID("overridden", events.KindPayment, "", 0), true)
	s.declareNotCharged("operator2", s.OperationID("overridden", events.KindPayment, "", 0), true)
	s.Advance(6 * time.Hour)
	s.importAccounting()
	s.declareNotCharged("operator1", s.OperationID("covered", events.KindPayment, "", 0), false)
}

func (s shop) importAccounting() {
	var report bytes.Buffer
	require.NoError(s.t, s.Sandbox.WriteReport(&report, sandbox.AdyenPaymentAccounting, 0))
	_, err := reports.Import{
		Readers: config.ReportReaders(),
		To:      s.Server.Reports().Importer("operator1"), Account: ledgertest.Adyen,
		Sources: []reports.Source{{Name: "accounting.csv", Content: io.NewSectionReader(bytes.NewReader(report.Bytes()), 0, int64(report.Len()))}},
		Period: func(*time.Location) (time.Time, time.Time, error) {
			return time.Now().Add(-time.Hour), time.Now().Add(5 * time.Hour), nil
		},
	}.Run(s.t.Context())
	require.NoError(s.t, err)
}

func TestARealLogVerifies(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.EnableWebhooks()
	log := streams.Open(s.as("auditor"))
	defer log.Close()
	export := func(dir string) audit.Manifest {
		manifest, err := audit.Export(t.Context(), log, dir, audit.ExportOptions{Key: signer})
		require.NoError(t, err)
		return manifest
	}
	s.ordinaryTrade()
	earlier := export(t.TempDir())
	s.trouble()
	dir := t.TempDir()
	manifest := export(dir)

	report := verify(t, dir, audit.VerifyOptions{KeyFile: publicKeyFile(t, t.TempDir(), signer), Extends: &earlier})
	assert.Empty(t, report.Problems)
	assert.Equal(t, audit.SignatureValid, report.Signature)
	assert.Equal(t, earlier.Position, report.Extends)
	assertShopSummary(t, manifest.Summary)

	lines, err := os.ReadFile(filepath.Join(dir, audit.LogFile))
	require.NoError(t, err)
	assert.Equal(t, manifest.Digest, events.Sum(lines), "sha256sum must give the digest")
	require.NoError(t, log.Read(t.Context(), 0, manifest.Position, func(batch []streams.Stored) error {
		for _, stored := range batch {
			assert.Contains(t, string(lines), `"record":`+string(stored.Data)+"}\n")
		}
		return nil
	}))
	if *record != "" {
		export(*record)
	}
}

func assertShopSummary(t *testing.T, summary audit.Summary) {
	t.Helper()
	assert.Equal(t, []audit.Total{
		{Currency: "EUR", Payments: 12, Captured: 5*4200 + 3000, Refunded: 2000, Disputed: 4200},
		{Currency: "JPY", Payments: 1, Captured: 4200},
	}, summary.Totals)
	assert.Equal(t, map[events.State]int64{"succeeded": 10, "rejected": 1, "failed": 3, "canceled": 1, "reversed": 1, "unknown": 1}, summary.States)
	counts := summary.Counts
	assert.Equal(t, audit.Counts{Records: counts.Records, Events: counts.Events, Orders: 12, Operations: 17, Fulfilments: 7}, counts)
}
