package ledger

import (
	"context"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// Gate keeps calls back while an account is down, as this process sees it.
type Gate interface {
	// Passes reports whether an operation may call the provider: the account is up, or the operation is its probe.
	Passes(id events.OperationID) bool
	// Condition says why the account is down, if it is, and since when it has been down or up.
	Condition() (events.Trouble, time.Time)
	// Observe is told how a request went that began at a time. No trouble means that the provider answered.
	Observe(id events.OperationID, began time.Time, trouble events.Trouble)
}

// admit reports whether an operation's due attempt may start, and holds the operation if its account is down.
func (l *Ledger) admit(d *aggregate.Decision, op *aggregate.Operation, pacer Pacer) (bool, error) {
	gate := l.config.Accounts[op.Account].Gate
	if gate == nil || gate.Passes(op.ID) {
		return pacer.MayStart(op.Account), nil
	}
	if trouble, _ := gate.Condition(); trouble.Cause != "" {
		return false, d.Decide(aggregate.Hold{Operation: op.ID, Trouble: trouble})
	}
	return false, nil
}

// release ends an operation's hold once its account is up, so that the queue after an outage does not count against its deadline.
func (l *Ledger) release(d *aggregate.Decision, op *aggregate.Operation) error {
	gate := l.config.Accounts[op.Account].Gate
	if gate == nil || !op.Held {
		return nil
	}
	if trouble, since := gate.Condition(); trouble.Cause == "" {
		return d.Decide(aggregate.Release{Operation: op.ID, At: since.UTC().Truncate(time.Millisecond)})
	}
	return nil
}

func (a *Account) passes(id events.OperationID) bool { return a.Gate == nil || a.Gate.Passes(id) }

// observe leaves out a request that its own caller gave up, which says nothing of the account.
func (a *Account) observe(ctx context.Context, id events.OperationID, began time.Time, trouble events.Trouble) {
	if a.Gate != nil && ctx.Err() == nil {
		a.Gate.Observe(id, began, trouble)
	}
}

// troubleOf returns a reply's trouble, unless the adapter has read the reply as the provider's word on this one request.
func (a *Account) troubleOf(reply providers.Reply, result events.Classification) events.Trouble {
	trouble := reply.TroubleAt(a.Provider)
	refused := result.Class == events.ClassRejected && result.Advice != events.AdviceRetry
	if result.Class.Answered() || result.Reason == events.ReasonDestinationUnavailable || (refused && trouble.Cause == events.CauseServerError) {
		return events.Trouble{}
	}
	return trouble
}

// Ping tests an account that has no work of its own to be tested with, and returns its trouble if it has any.
func (l *Ledger) Ping(ctx context.Context, name events.AccountName) events.Trouble {
	account := l.config.Accounts[name]
	ctx, cancel := context.WithTimeout(ctx, account.Policy.Timeout)
	defer cancel()
	return account.Reads.Send(ctx, account.Provider.Ping()).TroubleAt(account.Provider)
}
