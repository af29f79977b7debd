package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/personal"
	"github.com/opledger/opledger/providers"
)

// Submission is what became of an intent.
type Submission struct {
	View
	// Repeat means that the operation already existed.
	Repeat bool
	// Closing means that the payment to be superseded, which View then shows, is
	// still being cancelled at its provider. The intent is not recorded yet.
	Closing bool
	// Attempt, if not nil, is recorded and must be handed to Perform.
	Attempt *Attempt
}

// Submit records an intent. If the pacer allows, the same append also records the first attempt.
func (l *Ledger) Submit(ctx context.Context, caller Caller, intent events.Intent, pacer Pacer) (Submission, error) {
	result, err := l.submit(ctx, caller, intent, pacer)
	if err != nil {
		return l.setAside(ctx, caller, intent, err)
	}
	return result, nil
}

func (l *Ledger) submit(ctx context.Context, caller Caller, intent events.Intent, pacer Pacer) (Submission, error) {
	var result Submission
	var reconsidered bool
	pacer = once(pacer)
	s, err := l.transact(ctx, aggregate.RootID(l.config.Namespace, intent.OrderID), caller, func(d *aggregate.Decision) error {
		result = Submission{Repeat: d.Order().Match(intent) != nil}
		if reconsidered = !result.Repeat && d.Reconsider(); reconsidered {
			return nil
		}
		op, err := l.request(ctx, d, caller, intent, result.Repeat)
		if err != nil || result.Repeat || op == nil {
			return markEarly(d.Order(), intent, err)
		}
		// A cancel takes work away, so it is never refused for the lack of room.
		if err := pacer.Room(op.Account); err != nil && op.Type != events.KindCancel {
			return err
		}
		result.Attempt, err = l.startIf(ctx, d, op, pacer)
		return err
	})
	if err != nil {
		return Submission{}, err
	}
	if reconsidered {
		// An order is reconsidered once, so this does not recur.
		return l.submit(ctx, caller, intent, pacer)
	}
	if op := s.order.Match(intent); op != nil {
		result.View = s.view(op.ID)
	} else {
		result.View, result.Closing = s.view(intent.Supersedes), true
	}
	return result, nil
}

// request has the provider check only what is new, so that a repeat keeps
// working after the settings or the provider's rules have changed.
func (l *Ledger) request(ctx context.Context, d *aggregate.Decision, caller Caller, intent events.Intent, repeat bool) (*aggregate.Operation, error) {
	command := aggregate.Submit{Intent: intent, InOrder: caller.Background}
	if !repeat {
		if err := l.checkType(intent); err != nil {
			return nil, err
		}
		if op := d.Order().Unconfirmed(intent); op != nil {
			return nil, unconfirmedError{op.ID}
		}
		if err := l.recallNew(ctx, d, intent); err != nil {
			return nil, err
		}
	}
	if waiting := d.Order().Waiting; command.InOrder && intent.Type == events.KindCancel && len(waiting) > 0 {
		// The index could lag behind a resume, and the cancel would then overtake what was published before it.
		last, _, err := l.config.Log.Latest(ctx, AccountID(cmp.Or(d.Order().Find(intent.PaymentID), waiting[len(waiting)-1]).Account))
		if err != nil {
			return nil, err
		}
		command.Paused = last.Record.Watch != nil
	}
	// An operation of format 1 has its personal data in clear, so its repeat is compared in clear.
	if existing := d.Order().Match(intent); existing == nil || !inClear(&existing.Intent) {
		if err := l.encrypt(ctx, intent.OrderID, &command.Intent); err != nil {
			return nil, err
		}
	}
	if err := d.Decide(command); err != nil {
		return nil, err
	}
	op := d.Order().Match(intent)
	// The log alone can cancel a payment that was never sent, even on an account that is no longer configured.
	if repeat || (op != nil && op.Type == events.KindCancel && op.State == events.StateSucceeded && intent.ProviderParams == "") {
		return op, nil
	}
	return op, l.checkAtProvider(ctx, d, op, intent)
}

// checkAtProvider applies the provider's rules to a new intent that may be sent. op is its operation, if it has one yet.
func (l *Ledger) checkAtProvider(ctx context.Context, d *aggregate.Decision, op *aggregate.Operation, intent events.Intent) error {
	if op != nil {
		if d.OnlyComesBack(op) {
			return nil
		}
		// The operation has the defaults that the intent left out.
		intent = op.Intent
		if err := l.decrypt(ctx, &intent); errors.Is(err, personal.ErrUnreadable) {
			// It was set aside for so long that its data is erased, and so it will not be sent.
			return nil
		} else if err != nil {
			return err
		}
	}
	account, err := l.account(intent.Account)
	if err != nil {
		return err
	}
	return asRefusal(account.Provider.Check(intent))
}

// checkType lets a provider that sends no money out say so, before the order's state can give a less telling refusal.
func (l *Ledger) checkType(intent events.Intent) error {
	if !intent.Type.IsMoneyOut() || intent.Account == "" {
		return nil
	}
	account, err := l.account(intent.Account)
	if err != nil {
		return err
	}
	return asRefusal(account.Provider.Check(events.Intent{Type: intent.Type}))
}

// Continue hands the result of the shopper's action to the provider, under a key of its own.
func (l *Ledger) Continue(ctx context.Context, caller Caller, id events.OperationID, details events.JSON) (View, error) {
	view, err := l.Get(ctx, id)
	if err != nil {
		return View{}, err
	}
	account, err := l.account(view.Operation.Account)
	if err != nil {
		return View{}, err
	}
	request, err := account.Provider.Prepare(providers.Call{Target: target(view.Order, view.Operation), Step: events.StepDetails, Details: details})
	if err != nil {
		return View{}, asRefusal(err)
	}
	// A details call of format 1 is in clear, so its repeat is found in clear.
	if view.Operation.Calls.First(func(call *calls.Call) bool { return call.Request == request && call.MayHaveRun() }) != nil {
		return view, nil
	}
	if err := l.encrypt(ctx, view.Operation.OrderID, &request); err != nil {
		return View{}, err
	}
	return l.change(ctx, id, caller, aggregate.Continue{Operation: id, Request: request})
}

func (l *Ledger) account(name events.AccountName) (Account, error) {
	account, ok := l.config.Accounts[name]
	if !ok {
		return Account{}, &aggregate.RefusalError{Code: aggregate.CodeInvalidRequest, Field: "account", Message: fmt.Sprintf("no account named %q is configured", name)}
	}
	return account, nil
}

func asRefusal(err error) error {
	if field, ok := errors.AsType[*providers.FieldError](err); ok {
		return &aggregate.RefusalError{Code: aggregate.CodeInvalidRequest, Field: field.Field, Message: field.Error()}
	}
	return err
}
