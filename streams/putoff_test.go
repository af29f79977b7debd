package streams

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestABatchIsPutOffOnlyWhileThatCostsNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		queued, runnable, unwoken int
		spent                     time.Duration
		want                      bool
	}{
		"most callers are still at work": {20, 200, 36, time.Millisecond, true},
		"half of them are queued":        {128, 92, 36, time.Millisecond, false},
		"the cores are running out":      {20, minBatch - 1, 200, 0, false},
		"the batch is full":              {maxBatchMessages, 5000, 0, 0, false},
		"it has waited long enough":      {100, 5000, 100, maxPutOff, false},
		"the work is not of appends":     {1, 5000, 0, putOffEach, false},
		"nobody waits":                   {0, 5000, 0, 0, false},
	} {
		assert.Equal(t, c.want, worthPuttingOff(c.queued, c.runnable, c.unwoken, c.spent), name)
	}
}
