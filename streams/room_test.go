package streams

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnExternalServerAtItsLimitKeepsNoHalfOfADecision(t *testing.T) {
	t.Parallel()
	for limit, change := range map[string][2]string{
		"max_file_store": {"sync_interval: always", "sync_interval: always, max_file_store: 200000"},
		"max_file":       {"jetstream: enabled", "jetstream: {max_file: 200000}"},
	} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			nc := shippedWith(t, change[0], change[1]).as(t, "ledger")
			require.NoError(t, Setup(t.Context(), nc, 0))
			log := open(t, nc)
			require.NoError(t, log.wire.measureRoom(t.Context()))
			const size = 20
			var err error
			stored := 0
			for ; err == nil; stored += size {
				_, err = log.Append(t.Context(), firstWrites(t, stored, size)...)
			}
			require.ErrorIs(t, err, ErrFull)
			require.ErrorContains(t, err, "has reached its "+limit)
			require.Len(t, readAll(t, log), stored-size)
		})
	}
}
