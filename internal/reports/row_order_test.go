package reports_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/reports"
)

func TestRowsOfOneSecondTellWhetherAHoldFollowedItsCancel(t *testing.T) {
	t.Parallel()
	holdIsLater := func(types ...events.LineType) bool {
		var lines []events.ReportLine
		for _, each := range types {
			lines = append(lines, events.ReportLine{ID: events.LineID(each), Type: each, Payment: "P", At: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)})
		}
		receipts, err := reports.Receipts(lines, events.BasisAttempts)
		require.NoError(t, err)
		at := map[events.Status]time.Time{}
		for _, found := range receipts[0].Findings {
			at[found.Status] = found.At
		}
		return at[events.StatusAuthorized].After(at[events.StatusCanceled])
	}
	require.True(t, holdIsLater(events.LineAttempt, events.LineRelease, events.LineHold))
	require.False(t, holdIsLater(events.LineAttempt, events.LineHold, events.LineRelease))
	require.False(t, holdIsLater(events.LineRelease, events.LineHold, events.LineAttempt), "the newest row is first")
}
