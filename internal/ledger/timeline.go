package ledger

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// Timeline returns the records of all an order's operations, decision by decision. It goes by the
// links on the order's root and not by sequence, which a history loses when it is reinstated.
func (l *Ledger) Timeline(ctx context.Context, id events.OrderID) ([]streams.Stored, error) {
	root, err := l.config.Log.Load(ctx, aggregate.RootID(l.config.Namespace, id).Entity(), streams.Tip{})
	if err != nil {
		return nil, err
	}
	if len(root) == 0 {
		return nil, &aggregate.RefusalError{Code: aggregate.CodeNotFound, Field: "order_id", Message: "there is no such order"}
	}
	var timeline []streams.Stored
	// Each operation's history is read after the root's, so it has at least what the root links.
	unplaced := map[events.OperationID][]streams.Stored{}
	for _, decision := range root {
		for _, event := range decision.Record.Events {
			if link, ok := event.(events.OperationLinked); ok {
				linked, err := l.takeLinked(ctx, unplaced, link)
				if err != nil {
					return nil, err
				}
				timeline = append(timeline, linked...)
			}
		}
		timeline = append(timeline, decision)
	}
	return timeline, nil
}

// takeLinked removes an operation's records up to a link from those that are unplaced.
func (l *Ledger) takeLinked(ctx context.Context, unplaced map[events.OperationID][]streams.Stored, link events.OperationLinked) ([]streams.Stored, error) {
	history, loaded := unplaced[link.Operation]
	if !loaded {
		var err error
		if history, err = l.config.Log.Load(ctx, link.Operation.Entity(), streams.Tip{}); err != nil {
			return nil, err
		}
	}
	for i, stored := range history {
		if stored.Tip().Version == link.Version {
			unplaced[link.Operation] = history[i+1:]
			return history[:i+1], nil
		}
	}
	// A deposed leader may have answered. If the records are really gone, reading the order as it is now finds that out.
	return nil, fmt.Errorf("%s lacks the event %d that its order names: %w", link.Operation, link.Version, streams.ErrUnavailable)
}
