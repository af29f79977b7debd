package metrics_test

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

const stripe, adyen = ledgertest.Stripe, ledgertest.Adyen

var discard = slog.New(slog.DiscardHandler)

// series maps a name with its labels, as it is served, to its value.
type series map[string]float64

func fetch(t *testing.T, method, url string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader("{}"))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func scrape(t *testing.T, url string) series {
	t.Helper()
	all := series{}
	for line := range strings.Lines(fetch(t, http.MethodGet, url+"/metrics")) {
		if end := strings.LastIndexByte(line, ' '); strings.HasPrefix(line, "ledger_") {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[end:]), 64)
			require.NoError(t, err, line)
			all[line[:end]] = value
		}
	}
	return all
}

// await waits for some values, since gauges follow the log by a moment.
func await(t *testing.T, url string, want series) series {
	t.Helper()
	for deadline := time.Now().Add(ledgertest.Patience); ; time.Sleep(20 * time.Millisecond) {
		all := scrape(t, url)
		if got := all.pick(want); maps.Equal(want, got) || time.Now().After(deadline) {
			require.Equal(t, want, got)
			return all
		}
	}
}

func (s series) pick(names series) series {
	picked := maps.Clone(s)
	maps.DeleteFunc(picked, func(name string, _ float64) bool { _, wanted := names[name]; return !wanted })
	return picked
}

func TestCountersTellDuplicatesApartAndNeverGainASeries(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	url := r.Server.HTTPURL()
	atStart := scrape(t, url)

	r.Script(sandbox.Fault{Kind: sandbox.RateLimited}, sandbox.Fault{Kind: sandbox.BadGatewayAfter})
	intent := ledgertest.Payment(adyen, "A")
	paid := r.SubmitAndWait(intent)
	r.SubmitAndWait(intent)
	r.SubmitAndWait(intent)
	intent.Account = "a-callers-text"
	_, err := r.Submit(t.Context(), intent, 0)
	require.ErrorIs(t, err, client.ErrParametersChanged)
	require.NoError(t, r.Publish(t.Context(), "shop", ledgertest.Payment("a-callers-text", "B")))
	_, err = r.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, OperationID: string(paid.ID), Amount: 4200, Currency: "EUR"})
	require.NoError(t, err)
	r.EnableWebhooks()
	_, err = r.Refresh(t.Context(), r.SubmitAndWait(ledgertest.Payment(stripe, "C")).ID)
	require.NoError(t, err)
	fetch(t, http.MethodPost, url+"/webhooks/stripe-main")
	fetch(t, http.MethodPost, url+"/webhooks/a-callers-text")

	after := await(t, url, series{
		`ledger_duplicates_absorbed_total{account="adyen-main"}`:              2,
		`ledger_duplicates_refused_total`:                                     1,
		`ledger_duplicate_charges_total{account="adyen-main"}`:                1,
		`ledger_open_duplicate_charges{account="adyen-main"}`:                 1,
		`ledger_published_intents_refused_total`:                              1,
		`ledger_operations_total{account="adyen-main",type="payment"}`:        1,
		`ledger_outcomes_total{account="adyen-main",state="succeeded"}`:       1,
		`ledger_attempts_total{account="adyen-main",class="rejected"}`:        1,
		`ledger_attempts_total{account="adyen-main",class="ambiguous"}`:       1,
		`ledger_attempts_total{account="adyen-main",class="succeeded"}`:       1,
		`ledger_retries_total{account="adyen-main",class="rejected"}`:         0,
		`ledger_retries_total{account="adyen-main",class="ambiguous"}`:        1,
		`ledger_retries_total{account="adyen-main",class="succeeded"}`:        1,
		`ledger_attempt_duration_seconds_count{account="adyen-main"}`:         3,
		`ledger_status_queries_total{account="stripe-main",result="found"}`:   1,
		`ledger_webhooks_total{account="adyen-main",result="stored"}`:         2,
		`ledger_webhooks_total{account="stripe-main",result="bad_signature"}`: 1,
		`ledger_requests_total{code="ok",verb="submit"}`:                      4,
		`ledger_requests_total{code="parameters_changed",verb="submit"}`:      1,
	})
	assert.ElementsMatch(t, slices.Collect(maps.Keys(atStart)), slices.Collect(maps.Keys(after)))
	assert.Zero(t, atStart[`ledger_last_webhook_timestamp_seconds{account="adyen-main"}`])
	assert.InDelta(t, time.Now().Unix(), after[`ledger_last_webhook_timestamp_seconds{account="adyen-main"}`], 300)
}

func TestGaugesAgeAndAreRightAfterARestartAndOnEveryNode(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	hold := ledgertest.Payment(stripe, "hold")
	hold.Capture = events.CaptureManual
	r.SubmitAndWait(hold)
	disputed := r.SubmitAndWait(ledgertest.Payment(stripe, "disputed"))
	require.NoError(t, r.Sandbox.OpenDispute(string(disputed.ID)))
	r.EnableWebhooks()
	r.UntilState(disputed.ID, events.StateReversed)
	r.Script(sandbox.Fault{Provider: sandbox.Adyen, Kind: sandbox.DisconnectBefore, Times: sandbox.Always})
	r.SubmitAndWait(ledgertest.Payment(adyen, "unknown"))
	require.NoError(t, r.Call(t.Context(), "pause", map[string]string{"account": string(adyen), "reason": "an outage"}, &struct{}{}))
	require.NoError(t, r.Publish(t.Context(), "shop", ledgertest.Payment(adyen, "waiting")))
	want := series{
		`ledger_unknown_operations{account="adyen-main"}`:                  1,
		`ledger_unknown_operations{account="stripe-main"}`:                 0,
		`ledger_open_operations{account="adyen-main",state="pending"}`:     1,
		`ledger_open_operations{account="stripe-main",state="authorized"}`: 1,
		`ledger_open_discrepancies{account="stripe-main"}`:                 2,
		`ledger_account_paused{account="adyen-main"}`:                      1,
		`ledger_account_paused{account="stripe-main"}`:                     0,
		`ledger_waiting_work{account="adyen-main"}`:                        1,
		`ledger_keys_near_expiry{account="adyen-main"}`:                    0,
		`ledger_keys_expired{account="adyen-main"}`:                        0,
		`ledger_holds_near_expiry{account="stripe-main"}`:                  0,
		`ledger_quarantined_records`:                                       0,
		`ledger_log_up`:                                                    1,
	}
	await(t, r.Server.HTTPURL(), want)

	settings := r.Config
	settings.NATS.URL = r.Server.NATSURL()
	other, err := server.Start(t.Context(), server.Options{Config: settings, Logger: discard})
	require.NoError(t, err)
	await(t, other.HTTPURL(), want)
	require.NoError(t, other.Stop(t.Context()))

	// Adyen's key may be sent for 154 hours, and Stripe's hold lasts 168.
	r.Stop()
	r.Advance(151 * time.Hour)
	r.Start()
	first := scrape(t, r.Server.HTTPURL())
	want[`ledger_keys_near_expiry{account="adyen-main"}`], want[`ledger_holds_near_expiry{account="stripe-main"}`] = 1, 1
	delete(want, `ledger_waiting_work{account="adyen-main"}`) // It is this node's queue, which is still filling.
	assert.Equal(t, want, first.pick(want))
	assert.InDelta(t, 151*3600, first[`ledger_oldest_unknown_age_seconds{account="adyen-main"}`], 300)
	assert.InDelta(t, 151*3600, first[`ledger_oldest_pending_age_seconds{account="adyen-main"}`], 300)
	assert.Positive(t, first[`ledger_last_webhook_timestamp_seconds{account="stripe-main"}`])

	r.Advance(4 * time.Hour)
	await(t, r.Server.HTTPURL(), series{`ledger_keys_near_expiry{account="adyen-main"}`: 0, `ledger_keys_expired{account="adyen-main"}`: 1})
}

func TestAFullStoreShows(t *testing.T) {
	t.Parallel()
	limit := filepath.Join(t.TempDir(), "nats.conf")
	require.NoError(t, os.WriteFile(limit, []byte("jetstream {max_file_store: 100KB}"), 0o600))
	r := ledgertest.New(t, func(c *config.Config) { c.NATS.ConfigFile = limit })
	var err error
	for n := 0; err == nil; n++ {
		require.Less(t, n, 1000, "the store never fills")
		_, err = r.Submit(t.Context(), ledgertest.Payment(adyen, events.OrderID(strconv.Itoa(n))), time.Second)
	}
	now := scrape(t, r.Server.HTTPURL())
	assert.Positive(t, now[`ledger_appends_total{result="stored"}`])
	assert.Positive(t, now[`ledger_appends_total{result="full"}`])
	abandon(t, r.Server)
}

func TestADamagedRecordAndALostLogShow(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	js, err := jetstream.New(r.Conn)
	require.NoError(t, err)
	id := events.NewOperationID(r.Space, "A", events.KindPayment, "", 0).Entity()
	_, err = js.Publish(t.Context(), "ledger.events."+id.Shard()+"."+string(id), []byte("not a record"))
	require.NoError(t, err)
	await(t, r.Server.HTTPURL(), series{"ledger_quarantined_records": 1})

	settings := r.Config
	settings.NATS.URL = r.Server.NATSURL()
	other, err := server.Start(t.Context(), server.Options{Config: settings, Logger: discard})
	require.NoError(t, err)
	r.Stop()
	await(t, other.HTTPURL(), series{"ledger_log_up": 0, "ledger_quarantined_records": 1})
	abandon(t, other)
}

// abandon ends a ledger that cannot write, and so cannot stop cleanly.
func abandon(t *testing.T, s *server.Server) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_ = s.Stop(ended)
}
