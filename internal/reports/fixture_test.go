package reports_test

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/health"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/adyen"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/providers/stripe"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/embedded"
)

const day = 24 * time.Hour

var began = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

// desk is the service on a real log and the sandbox, whose clock it shares. It notes what it would tell orders.
type desk struct {
	*reports.Service
	updater
	t       *testing.T
	config  reports.Config
	log     *streams.Log
	sandbox *sandbox.Sandbox

	mu      sync.Mutex
	matched []events.Receipt
	// refuse, if set, is what matching fails with.
	refuse error
}

func newDesk(t *testing.T) *desk {
	d := &desk{t: t, log: newLog(t), sandbox: sandbox.New(sandbox.Options{Now: func() time.Time { return began }})}
	stripeServer, adyenServer := httptest.NewServer(d.sandbox.Stripe()), httptest.NewServer(d.sandbox.Adyen())
	transport := providers.NewHTTPTransport(2)
	t.Cleanup(func() { transport.Close(); stripeServer.Close(); adyenServer.Close() })
	viaStripe, err := stripe.New(providers.Settings{BaseURL: stripeServer.URL, APIKey: sandbox.DefaultStripeAPIKey})
	require.NoError(t, err)
	viaAdyen, err := adyen.New(providers.Settings{
		BaseURL: adyenServer.URL, APIKey: "pay", MerchantAccount: sandbox.DefaultAdyenMerchantAccount, ReportURL: adyenServer.URL, ReportAPIKey: "read",
	})
	require.NoError(t, err)
	d.updater = ledger.New(ledger.Config{Log: d.log, Clock: sandboxClock{now: d.sandbox.Now}})
	d.config = reports.Config{
		Log: d.log, Now: d.sandbox.Now, Logger: slog.New(slog.DiscardHandler), Ledger: d, Health: health.NewMonitor(slog.New(slog.DiscardHandler), time.Now),
		Accounts: map[events.AccountName]reports.Account{
			"stripe": {Provider: viaStripe, Transport: transport, SettleMargin: 3 * day, PullInterval: 10 * time.Millisecond},
			"adyen":  {Provider: viaAdyen, SettleMargin: 3 * day},
		},
	}
	d.Service = reports.New(d.config)
	return d
}

func newLog(t *testing.T) *streams.Log {
	server, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	nc, err := streams.Connect(streams.Connection{}, server.ConnectOption())
	require.NoError(t, err)
	t.Cleanup(nc.Close)
	require.NoError(t, streams.Setup(t.Context(), nc, 1))
	log := streams.Open(nc)
	t.Cleanup(log.Close)
	first, err := streams.Tip{}.Next(events.Record{
		ID: uuid.NewString(), Entity: events.NewEntityID(events.EntityLedger), Time: began, Actor: events.ActorLedger,
		Events: []events.Event{events.LedgerInitialized{Namespace: "test"}},
	})
	require.NoError(t, err)
	_, err = log.Append(t.Context(), first)
	require.NoError(t, err)
	return log
}

type updater interface {
	Get(ctx context.Context, id events.OperationID) (ledger.View, error)
	Update(ctx context.Context, entity events.EntityID, caller ledger.Caller, next func(events.Record) []events.Event) (events.Record, error)
}

type sandboxClock struct {
	ledger.SystemClock
	now func() time.Time
}

func (c sandboxClock) Now() time.Time { return c.now() }

func (d *desk) NeedsAttention(events.OperationID) bool { return false }

func (d *desk) MatchReport(_ context.Context, _ events.AccountName, receipt events.Receipt) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.matched = append(d.matched, receipt)
	return d.refuse
}

func (d *desk) charge(provider sandbox.Provider, count int) {
	for range count {
		_, err := d.sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: provider, Amount: 4200, Currency: "EUR"})
		require.NoError(d.t, err)
	}
}

func (d *desk) covers(account events.AccountName, at time.Time, holds bool) bool {
	covered, err := d.Covers(d.t.Context(), account, at, at.Add(time.Minute), holds)
	require.NoError(d.t, err)
	return covered
}

func (d *desk) records() streams.Sequence {
	last, err := d.log.Last(d.t.Context())
	require.NoError(d.t, err)
	return last
}

func logged[E events.Event](d *desk) (found []E) {
	require.NoError(d.t, d.log.Read(d.t.Context(), 0, d.records(), func(batch []streams.Stored) error {
		for _, stored := range batch {
			for _, event := range stored.Record.Events {
				if e, ok := event.(E); ok {
					found = append(found, e)
				}
			}
		}
		return nil
	}))
	return found
}

func (d *desk) linesLogged() (count int) {
	for _, chunk := range logged[events.LinesRecorded](d) {
		count += len(chunk.Lines)
	}
	return count
}

func reportOf(t *testing.T, sb *sandbox.Sandbox, report sandbox.Report) []byte {
	var content bytes.Buffer
	require.NoError(t, sb.WriteReport(&content, report, 0))
	return content.Bytes()
}

func importOf(to reports.Importer, account events.AccountName, contents ...[]byte) reports.Import {
	job := reports.Import{To: to, Account: account, Readers: config.ReportReaders()}
	for _, content := range contents {
		job.Sources = append(job.Sources, reports.Source{Name: "report.csv", Content: io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))})
	}
	return job
}

func during(job reports.Import, from, to time.Time) reports.Import {
	job.Period = func(*time.Location) (time.Time, time.Time, error) { return from, to, nil }
	return job
}

func (*desk) AwaitFollower(context.Context) error { return nil }
