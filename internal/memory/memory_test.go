package memory_test

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/internal/memory"
)

func TestSharesFollowTheLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(160 << 20))
	assert.EqualValues(t, 10<<20, memory.Share(16, 64<<20))
	debug.SetMemoryLimit(16 << 30)
	assert.EqualValues(t, 64<<20, memory.Share(16, 64<<20))
}

func TestMemoryIsShortOnlyWhileItIsInUse(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(64 << 20))
	require.False(t, memory.Short())
	held := make([]byte, 50<<20)
	runtime.GC()
	require.True(t, memory.Short())
	runtime.KeepAlive(held)
	require.Eventually(t, func() bool { return !memory.Short() }, time.Minute, 10*time.Millisecond)
}
