package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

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
	return l.take(ctx, evidence{account: account, receipt: receipt})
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
// records them only if they are news. A line that matches nothing is left to
// reconciliation, unless it may be of an operation that the log has lost.
func (l *Ledger) MatchReport(ctx context.Context, account events.AccountName, receipt events.Receipt) error {
	return l.take(ctx, evidence{account: account, receipt: receipt, fromReport: true})
}

// take gives evidence to its order, and keeps what that cannot take.
func (l *Ledger) take(ctx context.Context, e evidence) error {
	view, err := l.route(ctx, e)
	switch {
	case Quarantined(err):
		// One order must not make the provider hold back every later event, nor a report stop.
		return l.keep(ctx, e, e.awaited(), "")
	case err != nil:
		return err
	case l.Recovery(e.account).Cause != "" && len(e.operations()) > 0:
		return l.keepForgotten(ctx, e, view.Order)
	case view.Order == nil && e.receipt.Cancel != "" && e.receipt.Payment != "":
		// Either reference may be learned first, and the other never.
		return errors.Join(l.keep(ctx, e, string(e.receipt.Cancel), ""), l.keep(ctx, e, e.awaited(), ""))
	case view.Order == nil && (!e.fromReport || (l.Recovery(e.account).UnderWay() && e.tellsOfDispute())):
		// A dispute has no id of ours, so only its reference can tie it to a forgotten payment.
		return l.keep(ctx, e, e.awaited(), "")
	default:
		return nil
	}
}

// keepForgotten keeps evidence for each operation that it names and the order, which may be nil, lacks at that account.
func (l *Ledger) keepForgotten(ctx context.Context, e evidence, order *aggregate.Order) error {
	for _, id := range e.operations() {
		if admitted(order, id) && order.Find(id).Account == e.account {
			continue
		}
		named := e
		named.receipt.Operation = id
		if err := l.keep(ctx, named, string(id), id); err != nil {
			return err
		}
		if len(e.receipt.Findings) == 0 {
			continue
		}
		// The operation may be back, with another account.
		_, err := l.change(ctx, id, e.caller(), aggregate.Recall{Kept: map[events.OperationID]aggregate.Kept{id: {Evidence: []aggregate.KeptEvidence{named.kept()}}}})
		if err != nil && !notFound(err) && !Quarantined(err) {
			return err
		}
	}
	namesPayment := slices.ContainsFunc(e.receipt.Findings, func(f events.Finding) bool { return f.Kind == events.KindPayment && f.Operation != "" })
	if order != nil || namesPayment || e.receipt.Payment == "" {
		return nil
	}
	// The payment's totals need it even if the change is never submitted again.
	return l.keep(ctx, e, string(e.receipt.Payment), "")
}

func admitted(order *aggregate.Order, id events.OperationID) bool {
	return order != nil && order.Find(id) != nil && order.Find(id).Wait == nil
}

// evidence is a webhook, or a report's lines, on the way to an order.
type evidence struct {
	account    events.AccountName
	receipt    events.Receipt
	fromReport bool
}

// awaited returns what must turn up for the evidence to be of use, if it names anything.
func (e evidence) awaited() string {
	return cmp.Or(string(e.receipt.Operation), string(e.receipt.Payment), e.receipt.Report, string(e.receipt.Cancel))
}

// operations returns the ids of ours that the evidence names.
func (e evidence) operations() []events.OperationID {
	ids := []events.OperationID{e.receipt.Operation}
	for _, f := range e.receipt.Findings {
		ids = append(ids, f.Operation)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id events.OperationID) bool { return !id.Valid() })
}

func (e evidence) tellsOfDispute() bool {
	return slices.ContainsFunc(e.receipt.Findings, func(f events.Finding) bool { return f.Kind == events.KindDispute })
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

func (e evidence) kept() aggregate.KeptEvidence {
	return aggregate.KeptEvidence{Account: e.account, Receipt: e.receipt, Event: e.event()}
}

func (e evidence) event() events.Event {
	if e.fromReport {
		return events.ReportMatched{Account: e.account, Receipt: e.receipt}
	}
	return events.WebhookReceived{Account: e.account, Receipt: e.receipt}
}

// route gives evidence to the order that has our id or, failing that, the
// provider reference. It returns the zero View if there is none.
func (l *Ledger) route(ctx context.Context, e evidence) (View, error) {
	ids := []events.OperationID{e.receipt.Operation}
	for _, reference := range []events.Reference{e.receipt.Payment, e.receipt.Cancel} {
		if reference != "" {
			id, err := l.config.Index.Lookup(ctx, e.account, reference)
			if err != nil {
				return View{}, err
			}
			ids = append(ids, id)
		}
	}
	for _, id := range slices.Compact(ids) {
		if !id.Valid() {
			continue
		}
		if view, err := l.change(ctx, id, e.caller(), e.command()); !notFound(err) {
			return view, err
		}
	}
	return View{}, nil
}

func isRefusal(err error) bool {
	_, is := errors.AsType[*aggregate.RefusalError](err)
	return is
}

func notFound(err error) bool {
	refusal, ok := errors.AsType[*aggregate.RefusalError](err)
	return ok && refusal.Code == aggregate.CodeNotFound
}
