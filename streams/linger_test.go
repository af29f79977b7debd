package streams

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARelayLingersOnlyWhileThatFillsBatches(t *testing.T) {
	t.Parallel()
	assert.Equal(t, shortLinger, nextLinger(0, shortLinger))
	assert.Equal(t, shortLinger, nextLinger(3, shortLinger))
	assert.Equal(t, longLinger, nextLinger(4, shortLinger))
	assert.Equal(t, longLinger, nextLinger(minBatch, longLinger))
	assert.Equal(t, shortLinger, nextLinger(minBatch-1, longLinger))
	assert.Equal(t, mostLinger, nextLinger(maxBatchMessages, longLinger))
}
