package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets the heap double between collections: too seldom for a large store's
// memory, and too often for a small one's speed.
const (
	garbageBytes      = 320 << 20
	leastGarbageShare = 40
	mostGarbageShare  = 800
)

// PaceCollector allows about garbageBytes between collections until the context
// ends. It leaves the pace to an operator who has set GOGC.
func PaceCollector(ctx context.Context) {
	// The percentage is of the stacks too, which are large under a flood of requests.
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	for percent := uint64(0); os.Getenv("GOGC") == ""; {
		metrics.Read(live)
		size := live[0].Value.Uint64() + live[1].Value.Uint64() + 1
		if next := min(max(100*garbageBytes/size, leastGarbageShare), mostGarbageShare); next != percent {
			percent = next
			debug.SetGCPercent(int(percent))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}
