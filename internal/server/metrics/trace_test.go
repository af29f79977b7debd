package metrics_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/propagation"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

const (
	traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	laterTrace  = "00-11111111111111111111111111111111-2222222222222222-01"
)

func traced(ctx context.Context, parent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent})
}

// tapStripe puts a proxy before the simulated Stripe, and returns the traceparent of each attempt so far.
func tapStripe(t *testing.T) (adjust func(*config.Config), seen func() []string) {
	var mu sync.Mutex
	var headers []string
	adjust = func(c *config.Config) {
		account := c.Accounts[stripe]
		target, err := url.Parse(account.BaseURL)
		require.NoError(t, err)
		tap := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			mu.Lock()
			defer mu.Unlock()
			if r.SetURL(target); r.In.Method == http.MethodPost {
				headers = append(headers, r.In.Header.Get("Traceparent"))
			}
		}})
		t.Cleanup(tap.Close)
		account.BaseURL = tap.URL
		c.Accounts[stripe] = account
		// Each retry waits until the test moves the clock.
		c.Retry.Initial, c.Retry.Max = config.For(10*time.Minute), config.For(10*time.Minute)
	}
	return adjust, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(headers)
	}
}

func TestATraceReachesEveryAttemptAcrossARetryAndARestart(t *testing.T) {
	t.Parallel()
	for name, send := range map[string]func(context.Context, *client.Client, events.Intent) error{
		"by request": func(ctx context.Context, c *client.Client, intent events.Intent) error {
			_, err := c.Submit(ctx, intent, 0)
			return err
		},
		"published": func(ctx context.Context, c *client.Client, intent events.Intent) error {
			return c.Publish(ctx, "shop", intent)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tap, seen := tapStripe(t)
			r := ledgertest.New(t, tap)
			r.Script(sandbox.Fault{Call: sandbox.CallConfirm, Kind: sandbox.BadGateway, Times: 2})
			intent, id := ledgertest.Payment(stripe, "A"), events.NewOperationID(r.Space, "A", events.KindPayment, "", 0)
			require.NoError(t, send(traced(t.Context(), traceparent), r.Client, intent))
			unanswered := func(n float64) series {
				return series{`ledger_attempts_total{account="stripe-main",class="ambiguous"}`: n}
			}
			await(t, r.Server.HTTPURL(), unanswered(1))
			require.NoError(t, send(traced(t.Context(), laterTrace), r.Client, intent))
			r.Advance(11 * time.Minute)
			await(t, r.Server.HTTPURL(), unanswered(2))
			r.Stop()
			r.Advance(11 * time.Minute)
			r.Start()
			r.UntilState(id, events.StateSucceeded)

			assert.Equal(t, slices.Repeat([]string{traceparent}, 4), seen(), "one create and three confirms")
			log := streams.Open(r.Conn)
			defer log.Close()
			history, err := log.Load(t.Context(), id.Entity(), streams.Tip{})
			require.NoError(t, err)
			require.NotEmpty(t, history)
			for _, stored := range history {
				assert.Equal(t, traceparent, stored.Record.Trace)
			}
		})
	}
}
