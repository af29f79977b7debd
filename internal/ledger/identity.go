package ledger

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// Begin writes a store's first record, and fails if it has one.
func (l *Ledger) Begin(ctx context.Context, origin events.LedgerInitialized) error {
	stored, err := l.origin(ctx, origin)
	if err == nil && stored.Identity() != origin.Identity() {
		return fmt.Errorf("another process has just created the store, with the id %s", stored.Store)
	}
	return err
}

// Claim takes on the store's identity, having begun the store if it is empty. It refuses another
// namespace, under which intents would get new keys and be charged again (rule 2).
func (l *Ledger) Claim(ctx context.Context) error {
	wanted := l.identity
	origin, err := l.origin(ctx, events.LedgerInitialized{Namespace: wanted.Namespace, Store: wanted.Store, Format: events.Format})
	if err != nil {
		return err
	}
	if origin.Namespace != wanted.Namespace {
		return fmt.Errorf("the store belongs to namespace %q, and the settings say %q", origin.Namespace, wanted.Namespace)
	}
	l.identity, l.config.Namespace = origin.Identity(), origin.Identity().Space()
	if origin.Lost == nil {
		return nil
	}
	return l.inheritLoss(ctx, *origin.Lost)
}

// origin returns the store's first event, which is ifEmpty unless it has one.
func (l *Ledger) origin(ctx context.Context, ifEmpty events.LedgerInitialized) (origin events.LedgerInitialized, err error) {
	err = l.note(ctx, originEntity, itself, func(history []streams.Stored) (events.Record, error) {
		if origin = ifEmpty; len(history) == 0 {
			return events.Record{Events: []events.Event{origin}}, nil
		}
		origin, _ = history[0].Record.Events[0].(events.LedgerInitialized)
		return events.Record{}, nil
	})
	return origin, err
}

// inheritLoss starts each account's recovery from the loss of the store that this one replaces, once.
// An account that joins the settings later is no exception, since the lost store may have had it.
func (l *Ledger) inheritLoss(ctx context.Context, loss events.Loss) error {
	for _, account := range l.accountNames() {
		_, begun, err := l.config.Log.Latest(ctx, RecoveryID(account))
		if err == nil && !begun {
			err = l.recordLoss(ctx, account, loss)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Identity returns the store's, once Claim has succeeded.
func (l *Ledger) Identity() events.Identity { return l.identity }

// Modes returns the mode of each account.
func (l *Ledger) Modes() map[events.AccountName]events.Mode {
	modes := make(map[events.AccountName]events.Mode, len(l.config.Accounts))
	for name, account := range l.config.Accounts {
		modes[name] = account.Provider.Contract().Mode
	}
	return modes
}
