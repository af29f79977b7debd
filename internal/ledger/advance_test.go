package ledger_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// deposedLeader has only an entity's first record.
type deposedLeader struct {
	ledger.Log
	events []events.Event
}

func (d deposedLeader) Load(_ context.Context, entity events.EntityID, after streams.Tip) ([]streams.Stored, error) {
	if after.Sequence > 0 {
		return nil, nil
	}
	return []streams.Stored{{Sequence: 1, Record: events.Record{Entity: entity, Version: 1, Events: d.events}}}, nil
}

// The simulator found this.
func TestAStaleReadDoesNotDropATimer(t *testing.T) {
	t.Parallel()
	histories := map[events.EntityID][]events.Event{
		aggregate.RootID("test", "A-1").Entity(): {
			events.OperationRequested{Intent: events.Intent{OrderID: "A-1", Type: events.KindPayment}},
			events.StateChanged{To: events.StateUnknown},
		},
		ledger.UnmatchedID("main", "P"): {events.WebhookReceived{}, events.WebhookMatched{}},
	}
	for entity, history := range histories {
		l := ledger.New(ledger.Config{Namespace: "test", Log: deposedLeader{events: history}})
		next, err := l.Advance(t.Context(), entity, 1, nil)
		require.NoError(t, err)
		require.Zero(t, next)

		_, err = l.Advance(t.Context(), entity, 2, nil)
		require.True(t, ledger.Passing(err), "%s: %v", entity, err)
	}
}
