package projector_test

import (
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/internal/console/projector"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

func start(t *testing.T, rig *ledgertest.Rig) *projector.Projector {
	p, err := projector.Start(t.Context(), projector.Options{
		NATS: streams.Connection{URL: rig.Server.NATSURL()}, Database: rig.Config.Projector.Database, Listen: "127.0.0.1:0",
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.Close()) })
	return p
}

func get(t *testing.T, p *projector.Projector, path string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.URL()+path, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode)
	return string(body)
}

func awaitMetrics(t *testing.T, p *projector.Projector, lines ...string) (metrics string) {
	require.Eventually(t, func() bool {
		metrics = get(t, p, "/metrics")
		return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(metrics, "\n"+line+"\n") })
	}, ledgertest.Patience, 50*time.Millisecond)
	return metrics
}

func TestPaymentsTakenWhileItWasDownAreCaughtUp(t *testing.T) {
	t.Parallel()
	rig := ledgertest.New(t)
	rig.EnableWebhooks()
	_, err := rig.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, Amount: 100, Currency: "EUR"})
	require.NoError(t, err)
	first := start(t, rig)
	rig.SubmitAndWait(ledgertest.Payment(ledgertest.Stripe, "before"))
	awaitMetrics(t, first, "ledger_unmatched_webhooks 1", "ledger_projection_lag_records 0")
	require.NoError(t, first.Close())

	rig.SubmitAndWait(ledgertest.Payment(ledgertest.Adyen, "meanwhile"))
	second := start(t, rig)
	awaitMetrics(t, second, "ledger_projection_up 1", "ledger_projection_lag_records 0", "ledger_projection_lag_seconds 0",
		"ledger_unmatched_webhooks 1", "ledger_projection_damaged_records 0", `ledger_open_breaks{kind="duplicate_charge"} 0`)
	views, err := projections.Open(t.Context(), rig.Config.Projector.Database)
	require.NoError(t, err)
	defer views.Close()
	page, err := views.Operations(t.Context(), projections.Filter{State: "succeeded"})
	require.NoError(t, err)
	require.Len(t, page.Rows, 2)
}

// signal is a log that tells when something is written to it.
type signal chan struct{}

func (s signal) Write(line []byte) (int, error) {
	select {
	case s <- struct{}{}:
	default:
	}
	return len(line), nil
}

func TestItWaitsForALedgerThatIsNotUpYet(t *testing.T) {
	t.Parallel()
	rig := ledgertest.New(t)
	address, waiting, started := rig.Server.NATSURL(), make(signal, 1), make(chan *projector.Projector)
	rig.Config.NATS.Listen = strings.TrimPrefix(address, "nats://")
	rig.Stop()
	go func() {
		p, err := projector.Start(t.Context(), projector.Options{
			NATS: streams.Connection{URL: address}, Database: rig.Config.Projector.Database, Listen: "127.0.0.1:0",
			Logger: slog.New(slog.NewTextHandler(waiting, nil)),
		})
		assert.NoError(t, err)
		started <- p
	}()
	<-waiting
	rig.Start()
	p := <-started
	defer p.Close()
	awaitMetrics(t, p, "ledger_projection_up 1", "ledger_projection_lag_records 0")
}

func TestLagIsNotCalledZeroWhileTheLogIsAway(t *testing.T) {
	t.Parallel()
	rig := ledgertest.New(t)
	p := start(t, rig)
	require.NoError(t, p.CatchUp(t.Context()))
	rig.Stop()
	require.NotContains(t, awaitMetrics(t, p, "ledger_projection_up 0", "ledger_unmatched_webhooks 0"), "ledger_projection_lag")
	require.Equal(t, "ok\n", get(t, p, "/healthz"))
}
