package ledger

import (
	"context"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// WithdrawAdoption takes back a stated adoption, which frees its order and its provider reference.
func (l *Ledger) WithdrawAdoption(ctx context.Context, caller Caller, id events.OperationID, reason string) (View, error) {
	return l.change(ctx, id, caller, aggregate.WithdrawAdoption{Operation: id, Reason: reason})
}

// withdrawn reports whether an operation is an adoption that was withdrawn. Its claim and its entry in the index outlast it.
func (l *Ledger) withdrawn(ctx context.Context, id events.OperationID) (bool, error) {
	history, err := l.config.Log.Load(ctx, id.Entity(), streams.Tip{})
	if err != nil {
		return false, err
	}
	for i := range history {
		for _, event := range history[i].Record.Events {
			if _, withdrawn := event.(events.AdoptionWithdrawn); withdrawn {
				return true, nil
			}
		}
	}
	return false, nil
}
