package reports

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
)

func TestAPaymentsLinesShareAChunkHoweverLargeTheFile(t *testing.T) {
	t.Parallel()
	const payments = linesInMemory/2 + 1
	at := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	source := func(visit func(events.ReportLine) error) error {
		for i := range 2 * payments {
			line := events.ReportLine{ID: events.LineID(strconv.Itoa(i)), At: at, Payment: events.Reference(strconv.Itoa(i % payments))}
			if err := visit(line); err != nil {
				return err
			}
		}
		return nil
	}
	seen := 0
	require.NoError(t, eachChunk(source, 2*payments, func(lines []events.ReportLine) error {
		assert.LessOrEqual(t, len(lines), chunkLines)
		assert.Len(t, byPayment(lines), len(lines)/2)
		assert.Equal(t, at, lines[0].At)
		seen += len(lines)
		return nil
	}))
	assert.Equal(t, 2*payments, seen)
}

func TestAPaymentTooLargeForAChunkTellsItsUndoingFirst(t *testing.T) {
	t.Parallel()
	source := func(visit func(events.ReportLine) error) error {
		for range chunkLines {
			_ = visit(events.ReportLine{Type: events.LineHold, Payment: "A"})
		}
		return visit(events.ReportLine{Type: events.LineRelease, Payment: "A"})
	}
	var firsts []events.LineType
	require.NoError(t, eachChunk(source, chunkLines+1, func(lines []events.ReportLine) error {
		firsts = append(firsts, lines[0].Type)
		return nil
	}))
	assert.Equal(t, []events.LineType{events.LineRelease, events.LineHold}, firsts)
}
