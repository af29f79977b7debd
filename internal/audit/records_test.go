package audit_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/streams"
)

func TestAnExportGivesItsRecordsBackByteForByte(t *testing.T) {
	t.Parallel()
	var last streams.Sequence
	require.NoError(t, audit.ReadRecords("testdata/format1", func(stored streams.Stored) error {
		last++
		require.Equal(t, last, stored.Sequence)
		require.Equal(t, stored.Hash, events.Sum(stored.Data))
		return nil
	}))
	require.EqualValues(t, 103, last)
}
