package ledger_test

import (
	"context"
	"testing"
	"time"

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

func (d deposedLeader) Latest(ctx context.Context, entity events.EntityID) (streams.Stored, bool, error) {
	history, err := d.Load(ctx, entity, streams.Tip{})
	return history[0], true, err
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
		advance := func(seen streams.Sequence) (next time.Time, err error) {
			if entity.Kind() == events.EntityUnmatched {
				next, _, err = l.Rematch(t.Context(), entity, seen)
				return next, err
			}
			return l.Advance(t.Context(), events.OperationID(entity), seen, nil)
		}
		next, err := advance(1)
		require.NoError(t, err)
		require.Zero(t, next)

		_, err = advance(2)
		require.True(t, ledger.Transient(err), "%s: %v", entity, err)
	}
}
