package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// pinProposalLife is how long a proposed pin waits for a second person.
const pinProposalLife = 24 * time.Hour

// ErrPinned refuses a pin that contradicts the store's.
var ErrPinned = errors.New("another ledger has pinned it otherwise")

// Pin records what is known of an account, unless the store knows as much. It refuses to contradict the store.
func (l *Ledger) Pin(ctx context.Context, account events.AccountName, pin events.Pin) error {
	return l.note(ctx, events.PinID(account), itself, func(history []streams.Stored) (events.Record, error) {
		switch stored := streams.LastPin(history); {
		case stored != (events.Pin{}) && stored.Contradicts(pin):
			return events.Record{}, fmt.Errorf("accounts.%s: %w: to the %s, where these settings give the %s", account, ErrPinned, stored, pin)
		case stored == pin || stored.ProviderID != "":
			return events.Record{}, nil
		default:
			return events.Record{Events: []events.Event{events.AccountPinned{Account: account, Pin: pin}}}, nil
		}
	})
}

// Repin proposes a pin or, if another person has just proposed the same, makes it the
// account's. It returns the pin in force. mayMove can refuse one that names another account.
func (l *Ledger) Repin(ctx context.Context, caller Caller, proposal events.PinProposed, mayMove func() error) (inForce events.Pin, err error) {
	if _, err := l.account(proposal.Account); err != nil {
		return events.Pin{}, err
	}
	err = l.note(ctx, events.PinID(proposal.Account), caller, func(history []streams.Stored) (events.Record, error) {
		if inForce = streams.LastPin(history); inForce == proposal.Pin {
			return events.Record{}, nil
		}
		if inForce.Contradicts(proposal.Pin) {
			if err := mayMove(); err != nil {
				return events.Record{}, &aggregate.RefusalError{Code: aggregate.CodeInvalidState, Message: err.Error()}
			}
		}
		last := lastRecord(history)
		switch {
		case !proposes(last, proposal.Pin) || l.now().Sub(last.Time) > pinProposalLife:
			return events.Record{Events: []events.Event{proposal}}, nil
		case last.Actor == caller.Actor:
			return events.Record{}, nil
		}
		inForce = proposal.Pin
		return events.Record{Events: []events.Event{
			events.AccountPinned{Account: proposal.Account, Pin: proposal.Pin, ProposedBy: last.Actor, Reason: proposal.Reason},
		}}, nil
	})
	return inForce, err
}

func proposes(record events.Record, pin events.Pin) bool {
	if len(record.Events) == 0 {
		return false
	}
	proposal, ok := record.Events[0].(events.PinProposed)
	return ok && proposal.Pin == pin
}
