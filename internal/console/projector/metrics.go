package projector

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/reconcile"
)

const probeTimeout = 4 * time.Second

var (
	up         = prometheus.NewDesc("ledger_projection_up", "1 if the views and the log both answered this scrape.", nil, nil)
	lagRecords = prometheus.NewDesc("ledger_projection_lag_records", "Records of the log that the views lack.", nil, nil)
	lagSeconds = prometheus.NewDesc("ledger_projection_lag_seconds", "Age of the oldest record that the views lack.", nil, nil)
	damaged    = prometheus.NewDesc("ledger_projection_damaged_records", "Records of the log that the views could not use.", nil, nil)
	openBreaks = prometheus.NewDesc("ledger_open_breaks", "Reconciliation breaks that nobody has explained.", []string{"kind"}, nil)
	unmatched  = prometheus.NewDesc("ledger_unmatched_webhooks", "Verified webhooks that name no operation.", nil, nil)
)

func metricsHandler(own ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(own...)
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// gauges are read at each scrape, so they are right after a restart. One that
// cannot be known is left out, because a zero would say that all is well.
type gauges struct {
	views  *projections.Store
	log    projections.Log
	logger *slog.Logger
}

func (gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{up, lagRecords, lagSeconds, damaged, openBreaks, unmatched} {
		out <- desc
	}
}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	answered := 1.0
	if err := errors.Join(g.counts(ctx, out), g.lag(ctx, out)); err != nil {
		g.logger.Warn("some metrics are missing", "error", err)
		answered = 0
	}
	out <- gauge(up, answered)
}

func (g gauges) lag(ctx context.Context, out chan<- prometheus.Metric) error {
	lag, err := g.views.Lag(ctx, g.log)
	if err == nil {
		out <- gauge(lagRecords, float64(lag.Records))
		out <- gauge(lagSeconds, lag.Age.Seconds())
	}
	return err
}

func (g gauges) counts(ctx context.Context, out chan<- prometheus.Metric) error {
	if position, err := g.views.Position(ctx); err != nil || position.Rebuilding {
		return err
	}
	for desc, count := range map[*prometheus.Desc]func(context.Context) (int64, error){
		damaged: g.views.CountDamagedRecords, unmatched: g.views.CountUnmatchedWebhooks,
	} {
		n, err := count(ctx)
		if err != nil {
			return err
		}
		out <- gauge(desc, float64(n))
	}
	counts, err := g.views.BreakCounts(ctx)
	if err != nil {
		return err
	}
	open := map[reconcile.BreakKind]int64{}
	for _, count := range counts {
		open[count.Kind] += count.Open
	}
	for _, kind := range reconcile.BreakKinds() {
		out <- gauge(openBreaks, float64(open[kind]), string(kind))
	}
	return nil
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}
