package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/opledger/opledger/internal/ledger"
)

// DataKeys returns the collectors of the keys that protect personal data.
func DataKeys(keys func() ledger.DataKeys) []prometheus.Collector {
	return []prometheus.Collector{
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "ledger_data_keys_missing", Help: "Data keys that should exist, and are lost."},
			func() float64 { return float64(len(keys().Missing)) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "ledger_data_keys_mended_total", Help: "Data keys that the store lost and this node put back."},
			func() float64 { return float64(keys().Mended) }),
	}
}
