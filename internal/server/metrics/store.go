package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/opledger/opledger/streams"
)

var storeFault = prometheus.NewDesc("ledger_store_fault", "1 for each loss, bad copy or damage that this node has found in the store.",
	[]string{"kind", "stream", "node"}, nil)

// StoreFaults reads what the checks of the store have found.
type StoreFaults struct{ Log *streams.Log }

// Describe implements prometheus.Collector.
func (StoreFaults) Describe(out chan<- *prometheus.Desc) { out <- storeFault }

// Collect implements prometheus.Collector.
func (s StoreFaults) Collect(out chan<- prometheus.Metric) {
	faults := s.Log.Faults()
	// A sound store has one series, so that a dashboard can tell it from a ledger that does not report.
	if len(faults) == 0 {
		out <- prometheus.MustNewConstMetric(storeFault, prometheus.GaugeValue, 0, "", "", "")
	}
	for _, fault := range faults {
		out <- prometheus.MustNewConstMetric(storeFault, prometheus.GaugeValue, 1, string(fault.Kind), fault.Stream, fault.Node)
	}
}
