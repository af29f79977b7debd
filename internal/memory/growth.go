package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The heap may grow by headroom between collections, but by no less and no more than these percentages of what is in use.
// A ledger keeps little and allocates much, so at Go's 100 a small heap is collected several times a second, and a large one wastes memory.
const (
	headroom                = 256 << 20
	leastGrowth, mostGrowth = 50, 200
)

func growth(live uint64) int {
	return int(min(max(100*headroom/max(live, 1), leastGrowth), mostGrowth))
}

// paceCollector sets the heap's growth, and has itself called again after the next collection.
func paceCollector(previous int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := growth(live[0].Value.Uint64())
	if percent != previous {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), paceCollector, percent)
}
