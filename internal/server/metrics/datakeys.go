package metrics

import "github.com/prometheus/client_golang/prometheus"

var (
	dataKeysMissing = prometheus.NewDesc("ledger_data_keys_missing", "Data keys that should exist, and are lost.", nil, nil)
	dataKeysMended  = prometheus.NewDesc("ledger_data_keys_mended_total", "Data keys that the store lost, and this node put back.", nil, nil)
)

func (g Gauges) collectDataKeys(out chan<- prometheus.Metric) {
	keys := g.Engine.DataKeys()
	out <- prometheus.MustNewConstMetric(dataKeysMissing, prometheus.GaugeValue, float64(len(keys.Missing)))
	out <- prometheus.MustNewConstMetric(dataKeysMended, prometheus.CounterValue, float64(keys.Mended))
}
