package ledger

import (
	"context"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// Resend grants an unknown operation one more attempt under its key.
func (l *Ledger) Resend(ctx context.Context, caller Caller, id events.OperationID, reason string) (View, error) {
	return l.change(ctx, id, caller, aggregate.Resend{Operation: id, Reason: reason})
}

// Resolve records an operator's verdict. The order first hears any evidence
// that it could not take when that came, since coverage counts it as told.
func (l *Ledger) Resolve(ctx context.Context, caller Caller, command aggregate.Resolve) (View, error) {
	view, err := l.Get(ctx, command.Operation)
	if err != nil {
		return View{}, err
	}
	if !command.CoveredUntil.IsZero() && view.Operation.Wait == nil {
		if err := l.deliverKept(ctx, view); err != nil {
			return View{}, err
		}
	}
	if command.ReferenceOf, err = l.ownerOf(ctx, view.Operation.Account, command.Resolution.ProviderReference); err != nil {
		return View{}, err
	}
	return l.change(ctx, command.Operation, caller, command)
}

// ownerOf returns the payment that has a provider reference, if any. The index also keeps references that were corrected.
func (l *Ledger) ownerOf(ctx context.Context, account events.AccountName, ref events.Reference) (events.OperationID, error) {
	if ref == "" {
		return "", nil
	}
	if err := l.awaitIndex(ctx); err != nil {
		return "", err
	}
	id, err := l.config.Index.Lookup(ctx, account, ref)
	if id == "" {
		return "", err
	}
	view, err := l.Get(ctx, id)
	if err != nil || !view.Operation.KnownAs(ref) {
		return "", err
	}
	return id, nil
}

// AccountID names an account's history of pauses. Its last record has a Watch while it is paused.
func AccountID(account events.AccountName) events.EntityID {
	return events.NewEntityID(events.EntityAccount, string(account))
}

// SetPaused pauses or resumes the sending of an account's calls. A pause also withdraws a proposed resume.
func (l *Ledger) SetPaused(ctx context.Context, caller Caller, account events.AccountName, paused bool, reason string) error {
	if _, err := l.account(account); err != nil {
		return err
	}
	_, err := l.noteOnLast(ctx, AccountID(account), caller, func(last events.Record) (events.Record, error) {
		switch was := last.Watch != nil; {
		case was == paused && !proposesResume(last):
			return events.Record{}, nil
		case paused:
			return events.Record{
				Events: []events.Event{events.AccountPaused{Account: account, Reason: reason}},
				Watch:  &events.Watch{Account: account, Since: l.now()},
			}, nil
		default:
			return events.Record{Events: []events.Event{events.AccountResumed{Account: account, Reason: reason}}}, nil
		}
	})
	return err
}
