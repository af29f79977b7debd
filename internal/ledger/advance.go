package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

// resultGrace is how long after its deadline an attempt's result may still be on its way to the log.
const resultGrace = 2 * time.Second

// errStale keeps a timer alive: a deposed leader's older history may call for no work.
var errStale = fmt.Errorf("a read was older than a record already seen: %w", streams.ErrUnavailable)

var itself = Caller{Actor: events.ActorLedger}

// Advance does an operation's work that is due, and returns when to call it next:
// the zero time if there is nothing to wait for. A time that has passed means
// that there is more to do at once, or that the pacer refused. seen is the record
// that gave cause to call, if there is one.
func (l *Ledger) Advance(ctx context.Context, id events.OperationID, seen streams.Sequence, pacer Pacer) (time.Time, error) {
	s, err := l.current(ctx, id)
	if err != nil {
		return time.Time{}, err
	}
	view := s.view(id)
	if view.Sequence < seen {
		return time.Time{}, errStale
	}
	account, configured := l.config.Accounts[view.Operation.Account]
	if !configured {
		// Its work is for a process that has the account in its settings.
		return time.Time{}, nil
	}
	if view.Operation.Doubted() {
		// Every decision begins by lifting a doubt whose recovery has ended.
		if s, err = l.transact(ctx, s.root, itself, func(*aggregate.Decision) error { return nil }); err != nil {
			return time.Time{}, err
		}
		if view = s.view(id); view.Sequence < seen || view.Operation == nil {
			return time.Time{}, errStale
		}
	}
	work := l.Next(view.Operation)
	if work.Kind == aggregate.WorkNone || work.At.After(l.now()) || (work.Kind == aggregate.WorkQuery && !account.passes(id)) {
		return work.At, nil
	}
	caller := Caller{Actor: events.ActorLedger, Trace: view.Operation.Trace}
	if work.Kind == aggregate.WorkQuery {
		view, err = l.Query(ctx, caller, id)
	} else {
		view, err = l.work(ctx, s.root, id, caller, pacer)
	}
	if err != nil {
		return time.Time{}, err
	}
	if view.Sequence < s.tip.Sequence {
		return time.Time{}, errStale
	}
	return l.Next(view.Operation).At, nil
}

// Next returns an operation's next work, as this process times it.
func (l *Ledger) Next(op *aggregate.Operation) aggregate.Work {
	policy := l.Policy(op.Account)
	work := op.Next(policy)
	if work.Kind != aggregate.WorkAwait {
		if op.Overdue(policy, l.now()) {
			// The work that was due first has waited too long.
			return aggregate.Work{Kind: aggregate.WorkExpire, At: op.Deadline(policy)}
		}
		return work
	}
	work.At = work.At.Add(resultGrace)
	if started := op.Call(work.Call).LatestAt; started.Before(l.config.LostBefore) {
		work.At = started
	}
	return work
}

func (l *Ledger) work(ctx context.Context, root, id events.OperationID, caller Caller, pacer Pacer) (View, error) {
	var attempt *Attempt
	first := once(pacer)
	s, err := l.transact(ctx, root, caller, func(d *aggregate.Decision) (err error) {
		attempt = nil
		op := d.Order().Find(id)
		if op == nil {
			// The cache has dropped the order; transact reloads it and asks again.
			return nil
		}
		if err = l.release(d, op); err != nil {
			return err
		}
		if err = l.giveUp(d, op); err == nil {
			attempt, err = l.startIf(ctx, d, op, first)
		}
		return err
	})
	if err != nil {
		return View{}, err
	}
	if attempt == nil {
		return s.view(id), nil
	}
	return l.Perform(ctx, attempt, pacer)
}

// giveUp ends a wait that is overdue: for an attempt's result, or for a payment to run.
func (l *Ledger) giveUp(d *aggregate.Decision, op *aggregate.Operation) error {
	work := l.Next(op)
	switch {
	case work.At.After(d.Now()):
		return nil
	case work.Kind == aggregate.WorkExpire && op.Overdue(l.Policy(op.Account), d.Now()):
		return d.Decide(aggregate.Expire{Operation: op.ID})
	case work.Kind == aggregate.WorkClose:
		return d.Decide(aggregate.Close{Operation: op.ID})
	case work.Kind == aggregate.WorkAwait:
		call := op.Call(work.Call)
		return d.Decide(aggregate.Classify{
			Operation: op.ID, Call: work.Call, Attempt: call.Attempts(), Backoff: l.backoff(op.Account, call),
			Classification: events.Classification{Class: events.ClassAmbiguous, Rule: events.RuleResultLost},
		})
	default:
		return nil
	}
}

func target(order *aggregate.Order, op *aggregate.Operation) providers.Target {
	if op.Type.IsMoneyOut() {
		return moneyOutTarget(order, op)
	}
	payment := order.PaymentOf(op)
	review, _ := payment.OpenReview()
	return providers.Target{
		Operation: op.ID, Intent: op.Intent, Reference: op.ProviderReference(),
		Payment: providers.Payment{
			Operation: payment.ID, Intent: payment.Intent, Reference: payment.ProviderReference(),
			Processing: payment.State == events.StateProcessing, Review: review, Checkout: order.CheckoutOf(payment).ID,
		},
	}
}

func moneyOutTarget(order *aggregate.Order, op *aggregate.Operation) providers.Target {
	target := providers.Target{Operation: op.ID, Intent: op.Intent, Reference: op.ProviderReference(), Source: order.ChargeOf(op), Since: op.SentSince()}
	if transfer := order.SubjectOf(op); transfer != op {
		target.Source = transfer.ProviderReference()
	}
	return target
}
