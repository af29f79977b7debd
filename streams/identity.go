package streams

import (
	"context"
	"errors"
	"fmt"

	"github.com/opledger/opledger/events"
)

// ErrNoStore means that the server has no log, or one without records.
var ErrNoStore = errors.New("the NATS server holds no store")

// Origin returns the log's first event, which says whose store it is. It creates nothing, so it may precede Setup.
func (l *Log) Origin(ctx context.Context) (origin events.LedgerInitialized, err error) {
	ctx, cancel := context.WithTimeout(ctx, setupPatience)
	defer cancel()
	err = patiently(ctx, func() error {
		held, err := l.segments.extent(ctx, "")
		if gone(err) || err == nil && held.Last == 0 {
			return ErrNoStore
		}
		if err != nil {
			return err
		}
		if held.segment.number > 1 {
			origin = l.segments.known.Load().origin
			return nil
		}
		history, err := l.Load(ctx, events.NewEntityID(events.EntityLedger), Tip{})
		if err != nil {
			return err
		}
		found := false
		if len(history) > 0 {
			origin, found = history[0].Record.Events[0].(events.LedgerInitialized)
		}
		if !found && len(held.Peers) > 0 {
			return fmt.Errorf("%w: the log's copy on %s has lost its first record; stop that node, so that another copy leads", ErrDamaged, held.Node)
		}
		if !found {
			return fmt.Errorf("%w: the log has lost its first record, from which every key derives", ErrDamaged)
		}
		return nil
	})
	return origin, err
}

// Pin returns an account's pin, which is zero if it has none.
func (l *Log) Pin(ctx context.Context, account events.AccountName) (events.Pin, error) {
	history, err := l.Load(ctx, events.PinID(account), Tip{})
	return LastPin(history), err
}

// LastPin returns the pin in force after a history of pins.
func LastPin(history []Stored) (pin events.Pin) {
	for _, stored := range history {
		if pinned, ok := stored.Record.Events[0].(events.AccountPinned); ok {
			pin = pinned.Pin
		}
	}
	return pin
}
