package server

import (
	"maps"
	"net/http"
	"slices"

	"github.com/opledger/opledger/internal/api"
	"github.com/opledger/opledger/internal/server/metrics"
)

func (s *Server) newMetrics() *metrics.Metrics {
	return metrics.New(slices.Collect(maps.Keys(s.accounts)), api.Verbs())
}

// metricsHandler answers only once the log has been read: until then a gauge's zero would say that all is well.
func (s *Server) metricsHandler() http.Handler {
	return s.whenReady(s.metrics.Handler(metrics.Gauges{Engine: s.engine, Log: s.log, Clock: s.options.Clock},
		s.health.Collector("ledger"), s.pushers, metrics.StoreFaults{Log: s.log},
		metrics.Segments{Log: s.log, Archive: s.archive, RollAt: s.options.Config.Archive.RollAt()}))
}
