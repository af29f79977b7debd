//go:build unix

package memory

import (
	"math"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// dataLimit is what ulimit -d leaves. It counts address space, of which
// a Go program has mapped some 70 MiB before it has used any.
func dataLimit() uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_DATA, &limit) != nil {
		return math.MaxUint64
	}
	var status procfs.ProcStatus
	if self, err := procfs.Self(); err == nil {
		status, _ = self.NewStatus() // Only Linux says.
	}
	return limit.Cur - min(status.VmData, limit.Cur)
}
