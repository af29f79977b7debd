package ledger

import (
	"context"
	"errors"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// Receive stores a verified webhook event: on its operation's subject or,
// if it matches none, where it is kept until one turns up.
func (l *Ledger) Receive(ctx context.Context, account events.AccountName, receipt events.Receipt) error {
	matched, err := l.route(ctx, account, receipt, webhookCaller(account), aggregate.ReceiveWebhook{Account: account, Receipt: receipt})
	// A quarantined operation must not make the provider hold back every later event.
	if (err != nil || matched != "") && !errors.Is(err, streams.ErrDamaged) {
		return err
	}
	return l.keepUnmatched(ctx, account, receipt)
}

// Witness shows a line of a provider's report to its order, which records it
// only if it is news. A line that matches nothing is left to reconciliation.
func (l *Ledger) Witness(ctx context.Context, account events.AccountName, receipt events.Receipt) error {
	caller := Caller{Actor: events.Actor("report:" + account)}
	_, err := l.route(ctx, account, receipt, caller, aggregate.MatchReport{Account: account, Receipt: receipt})
	return err
}

func webhookCaller(account events.AccountName) Caller {
	return Caller{Actor: events.Actor("webhook:" + account)}
}

// route gives a receipt's command to the order that has our id or, failing
// that, the provider's reference. It returns the operation found, if any.
func (l *Ledger) route(ctx context.Context, account events.AccountName, receipt events.Receipt, caller Caller, command aggregate.Command) (events.OperationID, error) {
	if receipt.Operation.Valid() {
		if _, err := l.change(ctx, receipt.Operation, caller, command); !notFound(err) {
			return receipt.Operation, err
		}
	}
	if receipt.Payment == "" {
		return "", nil
	}
	id, known := l.config.Host.Lookup(account, receipt.Payment)
	if !known {
		return "", nil
	}
	if _, err := l.change(ctx, id, caller, command); !notFound(err) {
		return id, err
	}
	return "", nil
}

func notFound(err error) bool {
	refusal, ok := errors.AsType[*aggregate.RefusalError](err)
	return ok && refusal.Code == aggregate.CodeNotFound
}
