package push

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const scrapeTimeout = 2 * time.Second

var (
	lagNotices = prometheus.NewDesc("ledger_subscriber_lag_notices", "Notices that a subscriber has not acknowledged.", []string{"subscriber"}, nil)
	lagSeconds = prometheus.NewDesc("ledger_subscriber_lag_seconds", "The age of the oldest notice that a subscriber has not acknowledged.", []string{"subscriber"}, nil)
)

// Pushers are a ledger's, by the name of their subscriber. They collect the metrics of their lag.
type Pushers map[string]*Pusher

// Describe implements prometheus.Collector.
func (Pushers) Describe(out chan<- *prometheus.Desc) {
	out <- lagNotices
	out <- lagSeconds
}

// Collect leaves out a lag that cannot be read, since a zero would say that all is well.
func (all Pushers) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	for name, pusher := range all {
		lag, err := pusher.Lag(ctx)
		if err != nil {
			continue
		}
		var age time.Duration
		if !lag.Oldest.IsZero() {
			age = max(time.Since(lag.Oldest), 0)
		}
		out <- prometheus.MustNewConstMetric(lagNotices, prometheus.GaugeValue, float64(lag.Notices), name)
		out <- prometheus.MustNewConstMetric(lagSeconds, prometheus.GaugeValue, age.Seconds(), name)
	}
}
