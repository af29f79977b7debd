package health

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"
)

type fixture struct {
	*Monitor
	now time.Time
	log bytes.Buffer
}

func newFixture() *fixture {
	f := &fixture{now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}
	f.Monitor = NewMonitor(slog.New(slog.NewTextHandler(&f.log, nil)), func() time.Time { return f.now })
	return f
}

func (f *fixture) fail(loop *Loop, times int, apart time.Duration) {
	for range times {
		loop.Report(errors.New("max_request_batch is 256"))
		f.now = f.now.Add(apart)
	}
}

func (f *fixture) readiness() (int, string) {
	w := httptest.NewRecorder()
	f.WriteReadiness(w)
	return w.Code, w.Body.String()
}

func TestLoopThatKeepsFailingShowsInTheLogAMetricAndReadiness(t *testing.T) {
	f := newFixture()
	loop := f.Loop("intents")
	f.fail(loop, 20, time.Second)

	code, body := f.readiness()
	require.Equal(t, http.StatusServiceUnavailable, code)
	require.Equal(t, "not ready\nintents has been failing since 2026-03-01T12:00:00Z: max_request_batch is 256\n", body)
	require.Equal(t, 1, strings.Count(f.log.String(), "level=WARN"))
	require.Equal(t, 1, strings.Count(f.log.String(), "level=ERROR"))
	registry, scrape := prometheus.NewRegistry(), httptest.NewRecorder()
	registry.MustRegister(f.Collector("ledger"))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	require.Contains(t, scrape.Body.String(), `ledger_loop_failing{loop="intents"} 1`)
	require.Contains(t, scrape.Body.String(), `ledger_loop_failures_total{loop="intents"} 20`)

	loop.Report(nil)
	code, body = f.readiness()
	require.Equal(t, http.StatusOK, code)
	require.Equal(t, "ready\n", body)
}

func TestBriefFailuresAndShutdownsAreNoAlarm(t *testing.T) {
	f := newFixture()
	f.fail(f.Loop("quick"), 100, time.Millisecond)
	f.fail(f.Loop("slow"), 2, time.Hour)
	for range 5 {
		f.Loop("stopped").Report(context.Canceled)
		f.now = f.now.Add(time.Hour)
	}
	_, body := f.readiness()
	require.Equal(t, "ready\n", body)
}

func TestRemoteFailureIsShownButLeavesTheProcessReady(t *testing.T) {
	f := newFixture()
	f.fail(f.RemoteLoop("pull"), 3, time.Minute)
	code, body := f.readiness()
	require.Equal(t, http.StatusOK, code)
	require.Contains(t, body, "pull has been failing")
}
