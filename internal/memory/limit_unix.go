//go:build unix

package memory

import (
	"math"

	"golang.org/x/sys/unix"
)

func dataLimit() uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_DATA, &limit) != nil {
		return math.MaxUint64
	}
	return limit.Cur
}
