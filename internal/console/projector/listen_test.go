package projector

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The guard is asked directly, so that not even a broken one opens a port.
func TestWithoutALoginOnlyLoopbackIsAllowed(t *testing.T) {
	t.Parallel()
	for _, address := range []string{":8081", "0.0.0.0:8081", "[::]:8081", "192.0.2.1:8081", ""} {
		_, err := allowedAddress(address, false)
		require.ErrorContains(t, err, "without a login", address)
		_, err = allowedAddress(address, true)
		require.NoError(t, err, address)
	}
	_, err := allowedAddress("[::1]:8081", false)
	require.NoError(t, err)
	_, err = allowedAddress("8081", true)
	require.ErrorContains(t, err, "not host:port")
}
