package present

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

func TestLongHistoryComesInPagesThatNATSCanCarry(t *testing.T) {
	const total, natsLimit = 1500, 1 << 20
	entity := events.NewOperationID("shop", "A", events.KindPayment, "", 0).Entity()
	records := []streams.Stored{{Record: events.Record{Entity: entity, Version: 1, Events: []events.Event{
		events.OperationRequested{Intent: events.Intent{OrderID: "A", Type: events.KindPayment, Amount: 4200, Currency: "EUR"}},
	}}}}
	for version := 2; version <= total; version++ {
		// JSON spends six bytes on each of these.
		reviewed := events.OperationResolved{Resolution: events.Resolution{Verdict: events.VerdictReviewed, Reason: strings.Repeat("<", 200)}}
		records = append(records, streams.Stored{Record: events.Record{Entity: entity, Version: version, Events: []events.Event{reviewed}}})
	}
	seen, pages := 0, 0
	for more := true; more; pages++ {
		page, err := History(records, Window{After: seen})
		require.NoError(t, err)
		for _, event := range page.Events {
			seen++
			require.Equal(t, seen, event.Version)
		}
		encoded, err := json.Marshal(page)
		require.NoError(t, err)
		require.Less(t, len(encoded), natsLimit)
		if more = page.Next != 0; more {
			require.Equal(t, seen, page.Next)
		}
	}
	require.Equal(t, total, seen)
	require.Greater(t, pages, 1)
}
