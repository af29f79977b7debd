package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/archive"
)

var (
	liveRecords     = prometheus.NewDesc("ledger_log_live_records", "Records that JetStream holds.", nil, nil)
	liveBytes       = prometheus.NewDesc("ledger_log_live_bytes", "The size of the records that JetStream holds.", nil, nil)
	unarchived      = prometheus.NewDesc("ledger_log_unarchived_records", "Records that are not in the archive.", nil, nil)
	segmentRecords  = prometheus.NewDesc("ledger_archive_segment_records", "The size at which this node closes a segment, or 0 if it has no archive.", nil, nil)
	indexBytes      = prometheus.NewDesc("ledger_archive_index_bytes", "The size of this node's index of the archive.", nil, nil)
	archiveRequests = prometheus.NewDesc("ledger_archive_requests_total", "Reads, writes and listings of the archive's files.", nil, nil)
	archiveFailures = prometheus.NewDesc("ledger_archive_failures_total", "Requests that failed, or met a missing or damaged file.", nil, nil)
	indexRepairs    = prometheus.NewDesc("ledger_archive_index_repairs_total", "Files of the index that were damaged, and built again.", nil, nil)
)

// Segments reads where the log's records are. Archive is nil if there is none.
type Segments struct {
	Log     *streams.Log
	Archive *archive.Archive
	RollAt  uint64
}

// Describe implements prometheus.Collector.
func (Segments) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{liveRecords, liveBytes, unarchived, segmentRecords, indexBytes, archiveRequests, archiveFailures, indexRepairs} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (s Segments) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, kind prometheus.ValueType, value uint64) {
		out <- prometheus.MustNewConstMetric(desc, kind, float64(value))
	}
	var stats archive.Stats
	var rollAt uint64
	if s.Archive != nil {
		stats, rollAt = s.Archive.Stats(), s.RollAt
	}
	set(segmentRecords, prometheus.GaugeValue, rollAt)
	set(indexBytes, prometheus.GaugeValue, uint64(stats.IndexBytes))
	set(archiveRequests, prometheus.CounterValue, stats.Requests)
	set(archiveFailures, prometheus.CounterValue, stats.Failures)
	set(indexRepairs, prometheus.CounterValue, stats.IndexRepairs)

	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	if status, err := s.Log.Segments(ctx); err == nil {
		set(liveRecords, prometheus.GaugeValue, status.Live)
		set(liveBytes, prometheus.GaugeValue, status.LiveBytes)
		set(unarchived, prometheus.GaugeValue, status.Unarchived)
	}
}
