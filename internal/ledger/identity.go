package ledger

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// Claim writes a new store's first record, and takes on the identity of a store that has one.
// It refuses another namespace, under which intents would get new keys and be charged again (rule 2).
func (l *Ledger) Claim(ctx context.Context) error {
	wanted := l.identity
	err := l.note(ctx, events.NewEntityID(events.EntityLedger), Caller{Actor: events.ActorLedger}, func(history []streams.Stored) (events.Record, error) {
		if len(history) == 0 {
			return events.Record{Events: []events.Event{events.LedgerInitialized{Namespace: wanted.Namespace, Store: wanted.Store, Format: events.Format}}}, nil
		}
		first, _ := history[0].Record.Events[0].(events.LedgerInitialized)
		if first.Namespace != wanted.Namespace {
			return events.Record{}, fmt.Errorf("the store belongs to namespace %q, and the settings say %q", first.Namespace, wanted.Namespace)
		}
		l.identity = first.Identity()
		return events.Record{}, nil
	})
	l.config.Namespace = l.identity.Space()
	return err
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
