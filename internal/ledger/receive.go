package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// Receive stores a verified webhook event: on its operation's subject or,
// if it matches none, where it is kept until one turns up.
func (l *Ledger) Receive(ctx context.Context, account events.AccountName, receipt events.Receipt) error {
	receipt, err := l.complete(ctx, account, receipt)
	if err != nil {
		return err
	}
	webhook := evidence{account: account, receipt: receipt}
	matched, err := l.route(ctx, webhook)
	// A quarantined operation must not make the provider hold back every later event.
	if (err != nil || matched != "") && !errors.Is(err, streams.ErrDamaged) {
		return err
	}
	return l.keep(ctx, webhook)
}

// complete reads the object of a thin event. If that fails the event is not stored, so the provider delivers it again.
func (l *Ledger) complete(ctx context.Context, name events.AccountName, receipt events.Receipt) (events.Receipt, error) {
	if receipt.Fetched == "" {
		return receipt, nil
	}
	account, err := l.account(name)
	if err == nil {
		receipt, err = account.Provider.Complete(ctx, account.Reads, receipt)
	}
	if err != nil {
		return receipt, fmt.Errorf("read the object of %s: %w: %w", receipt.Name, err, streams.ErrUnavailable)
	}
	return receipt, nil
}

// MatchReport shows a report's lines about one payment to its order, which
// records them only if they are news. What a quarantined order cannot take is
// kept for it. A line that matches nothing is left to reconciliation.
func (l *Ledger) MatchReport(ctx context.Context, account events.AccountName, receipt events.Receipt) error {
	lines := evidence{account: account, receipt: receipt, fromReport: true}
	_, err := l.route(ctx, lines)
	if errors.Is(err, streams.ErrDamaged) {
		return l.keep(ctx, lines)
	}
	return err
}

// evidence is a webhook, or a report's lines, on the way to an order.
type evidence struct {
	account    events.AccountName
	receipt    events.Receipt
	fromReport bool
}

func (e evidence) caller() Caller {
	if e.fromReport {
		return Caller{Actor: events.Actor("report:" + e.account)}
	}
	return Caller{Actor: events.Actor("webhook:" + e.account)}
}

func (e evidence) command() aggregate.Command {
	if e.fromReport {
		return aggregate.MatchReport{Account: e.account, Receipt: e.receipt}
	}
	return aggregate.ReceiveWebhook{Account: e.account, Receipt: e.receipt}
}

func (e evidence) event() events.Event {
	if e.fromReport {
		return events.ReportMatched{Account: e.account, Receipt: e.receipt}
	}
	return events.WebhookReceived{Account: e.account, Receipt: e.receipt}
}

// route gives evidence to the order that has our id or, failing that, the
// provider reference. It returns the operation found, if any.
func (l *Ledger) route(ctx context.Context, e evidence) (events.OperationID, error) {
	account, receipt, caller, command := e.account, e.receipt, e.caller(), e.command()
	if receipt.Operation.Valid() {
		if _, err := l.change(ctx, receipt.Operation, caller, command); !notFound(err) {
			return receipt.Operation, err
		}
	}
	if receipt.Payment == "" {
		return "", nil
	}
	id, known := l.config.Index.Lookup(account, receipt.Payment)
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
