package ledger

import (
	"context"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// FormatLevel returns the level that the history of the ledger's own entity gives the store: zero for a new one.
func FormatLevel(history []streams.Stored) (level int) {
	for _, stored := range history {
		for _, event := range stored.Record.Events {
			level = max(level, events.FormatLevel(event))
		}
	}
	return level
}

// RaiseFormat lifts an older store to this build's format level, and returns the
// level that it had. From then on no older release can use the store, so call it
// once every start check has passed, and before anything else is written.
func (l *Ledger) RaiseFormat(ctx context.Context) (was int, err error) {
	err = l.note(ctx, originEntity, itself, func(history []streams.Stored) (events.Record, error) {
		if was = FormatLevel(history); was == 0 || was == events.Format {
			return events.Record{}, nil
		}
		return events.Record{Events: []events.Event{events.FormatRaised{Format: events.Format}}}, nil
	})
	return was, err
}
