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
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := uint64(0); os.Getenv("GOGC") == ""; {
		metrics.Read(live)
		if next := min(max(100*garbageBytes/(live[0].Value.Uint64()+1), leastGarbageShare), mostGarbageShare); next != percent {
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
