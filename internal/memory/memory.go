// Package memory sizes queues and caches by the memory that the process has.
package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/time/rate"
)

// ratio leaves room for what Go does not count, and for the collector's overshoot under a flood.
const ratio = 0.7

// Limit has Go's collector keep the process within its container's memory, or else the
// machine's, and within ulimit -d. GOMEMLIMIT and GOGC override it. Call it before anything asks for a Share.
func Limit() error {
	if os.Getenv("GOGC") == "" {
		paceCollector(0)
	}
	_, err := memlimit.Set(memlimit.WithRatio(ratio), memlimit.WithProvider(func() (uint64, error) {
		limit, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		return min(limit, dataLimit()), err
	}))
	return err
}

func limit() int64 { return debug.SetMemoryLimit(-1) }

// Share returns the bytes that one user of memory may hold: the limit divided into parts, up to most.
func Share(parts int, most int64) int64 { return min(limit()/int64(parts), most) }

var recount = rate.Sometimes{Interval: time.Second}

// Short reports whether what is in use leaves the collector too little room, so that new work must be refused.
func Short() bool {
	used := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(used)
	if int64(used[0].Value.Uint64()+used[1].Value.Uint64()) < limit()/4*3 {
		return false
	}
	// The figures are those of the last collection, and a process that refuses everything causes no other.
	recount.Do(func() { go runtime.GC() })
	return true
}
