package health

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
)

// WriteReadiness answers a readiness probe with a line for each loop that keeps
// failing. The status is 503 if one of them is vital.
func (m *Monitor) WriteReadiness(w http.ResponseWriter) {
	status, verdict, lines := http.StatusOK, "ready", ""
	for _, loop := range m.Statuses() {
		if !loop.Failing {
			continue
		}
		lines += loop.String() + "\n"
		if loop.Vital {
			status, verdict = http.StatusServiceUnavailable, "not ready"
		}
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	fmt.Fprint(w, verdict, "\n", lines)
}

// Collector returns the loops' metrics, under names that begin with the prefix.
func (m *Monitor) Collector(prefix string) prometheus.Collector {
	failing := prometheus.NewDesc(prefix+"_loop_failing", "1 if a background loop keeps failing.", []string{"loop"}, nil)
	failures := prometheus.NewDesc(prefix+"_loop_failures_total", "Rounds of a background loop that failed.", []string{"loop"}, nil)
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, loop := range m.Statuses() {
			value := 0.0
			if loop.Failing {
				value = 1
			}
			out <- prometheus.MustNewConstMetric(failing, prometheus.GaugeValue, value, loop.Name)
			out <- prometheus.MustNewConstMetric(failures, prometheus.CounterValue, float64(loop.Failures), loop.Name)
		}
	})
}
