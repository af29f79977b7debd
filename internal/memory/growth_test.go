package memory

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheHeapGrowsLessAsMoreOfItIsInUse(t *testing.T) {
	t.Parallel()
	for live, want := range map[uint64]int{0: 200, 64 << 20: 200, 256 << 20: 100, 4 << 30: 50} {
		require.Equal(t, want, growth(live))
	}
}

func TestThePaceFollowsTheHeapFromOneCollectionToTheNext(t *testing.T) {
	paceCollector(0)
	comesTo := func(percent uint64) {
		require.Eventually(t, func() bool {
			runtime.GC()
			pace := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(pace)
			return pace[0].Value.Uint64() == percent
		}, time.Minute, time.Millisecond)
	}
	untouched := make([]byte, 2*headroom)
	comesTo(leastGrowth)
	runtime.KeepAlive(untouched)
	comesTo(mostGrowth)
}
