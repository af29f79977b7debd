package adyen

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestABareLiveHostGetsTheLivePath(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "/checkout/v72", apiRoot("prefix"+liveHost, ""))
	assert.Equal(t, "/checkout/v71", apiRoot("prefix"+liveHost, "/checkout/v71"))
	assert.Equal(t, "/v72", apiRoot("loopback", ""))
}
