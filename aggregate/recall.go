package aggregate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
)

// Kept is what the ledger has heard of an operation that no order could take.
type Kept struct {
	Evidence []KeptEvidence
	// Superseded means that a provider has a later operation of its chain, so it had ended without effect.
	Superseded bool
}

// KeptEvidence is a webhook or a report's lines. Event is what records it.
type KeptEvidence struct {
	Account events.AccountName
	Receipt events.Receipt
	Event   events.Event
}

// otherAccount returns an account, other than the given one, whose provider has the operation.
func (k Kept) otherAccount(account events.AccountName) events.AccountName {
	for _, e := range k.Evidence {
		if e.Account != account && len(e.Receipt.Findings) > 0 {
			return e.Account
		}
	}
	return ""
}

func (k Kept) has(account events.AccountName) bool {
	return slices.ContainsFunc(k.Evidence, func(e KeptEvidence) bool { return e.Account == account && len(e.Receipt.Findings) > 0 })
}

// Recall brings an order up to date with its accounts' recoveries. It comes first in a decision,
// and its Kept also serves an operation that a later command of that decision records.
type Recall struct {
	Kept map[events.OperationID]Kept
}

func (c Recall) decide(d *Decision) error { //nolint:unparam // Every Command has this signature.
	if d.kept == nil {
		d.kept = map[events.OperationID]Kept{}
	}
	maps.Copy(d.kept, c.Kept)
	d.noteLosses()
	for _, op := range d.order.All() {
		if op.Doubted() && !d.recovery(op).UnderWay && d.policy(op).Scope != "" {
			d.lift(op)
		}
	}
	if d.emitted == 0 {
		d.releaseWaiting()
	}
	return nil
}

// recovery is that of the operation's account. A waiting one may turn out to be any account's, and so may the successor of one that was found unpaid.
func (d *Decision) recovery(op *Operation) Recovery {
	recovery := d.policy(op).Recovery
	recovery.UnderWay = recovery.UnderWay || (recovery.Elsewhere && (op.Waits() || op.foundUnpaid()))
	return recovery
}

// noteLosses puts in doubt what a recovery concerns, and gives each operation what was kept for it.
func (d *Decision) noteLosses() {
	for _, op := range d.order.All() {
		if op.Adoption != nil {
			// The ledger never sent it, so it can have forgotten no send.
			continue
		}
		if d.raiseDoubt(op); !op.admitted() || op.Type.ChangesPayment() {
			continue
		}
		d.takeKept(op, d.kept[op.ID])
		forgotten := d.policy(op).Recovery.HadLoss && len(op.Calls) == 0 && len(op.findings) > 0 && !op.createForgotten
		if forgotten && op.rules().firstStep(d.policy(op)) == events.StepCreate {
			d.emit(op.ID, events.CreateForgotten{})
		}
		d.raiseDoubt(op)
	}
	// The payments come first, since their evidence says which of them a change ran on.
	for _, op := range d.order.Operations {
		if op.Type.ChangesPayment() {
			if d.policy(op).Recovery.HadLoss {
				d.followPayment(op)
			}
			d.takeKept(op, d.kept[op.ID])
		}
	}
}

func (d *Decision) raiseDoubt(op *Operation) {
	if !op.undecided() || (!op.Waits() && !op.rules().movesMoney()) {
		return
	}
	if recovery := d.recovery(op); recovery.UnderWay && (op.doubt == nil || recovery.From.Before(op.doubt.from)) {
		d.emit(op.ID, events.DoubtRaised{From: recovery.From, Deadline: d.env.Now.Add(d.policy(op).Timeout)})
	}
}

// foundUnpaid reports whether a payment waits at its provider for a shopper, by evidence alone. Before a loss it may
// have been closed as never sent and superseded, so while it is in doubt no shopper is given the means to pay it.
func (op *Operation) foundUnpaid() bool {
	answered := op.Calls.First(func(call *calls.Call) bool { return call.Answered })
	return (op.hosted() || op.inBrowser()) && len(op.findings) > 0 && answered == nil
}

func (d *Decision) takeKept(op *Operation, kept Kept) {
	if other := kept.otherAccount(op.Account); other != "" {
		d.followAccount(op, other, kept.has(op.Account))
	}
	for _, e := range kept.Evidence {
		if e.Account == op.Account {
			_ = d.receive(e.Account, e.Receipt, e.Event) // It names the operation, so it is not refused.
		}
	}
	if kept.Superseded && op.closing == nil && (op.undecided() || op.hosted() && op.State.Open()) {
		d.emit(op.ID, events.ClosingRequested{Reason: events.ReasonSuperseded, Unsent: op.unsent()})
	}
}

// followAccount lets an operation that has not touched its own account meet its effect at another. Any other is for a person.
func (d *Decision) followAccount(op *Operation, account events.AccountName, alsoHere bool) {
	if op.Type == events.KindPayment && !alsoHere && !d.order.touched(op) {
		for _, member := range d.order.Operations {
			if member.familyID() == op.ID {
				d.emit(member.ID, events.AccountFound{Account: account})
			}
		}
		return
	}
	if op.barred == events.ReasonOtherPayment && !op.reached() {
		// It moves once its payment is back.
		return
	}
	d.raiseOnce(op, events.DiscrepancyDuplicateCharge, "", fmt.Sprintf(
		"this %s was sent to %s before the log lost it, and was then submitted again for %s", op.Type, account, op.Account))
	if (op.undecided() || op.State.Void()) && op.barred != events.ReasonOtherAccount && op.barred != events.ReasonSalvaged {
		d.emit(op.ID, events.SendingBarred{Reason: events.ReasonOtherAccount})
	}
}

// touched reports whether a payment, or a change of it, may have reached the provider of its account.
func (o *Order) touched(payment *Operation) bool {
	return slices.ContainsFunc(o.Operations, func(op *Operation) bool {
		return op.familyID() == payment.ID && (op.reached() || len(op.findings) > 0 || op.barred == events.ReasonSalvaged)
	})
}

// lift ends a doubt, and closes what only the doubt had kept open.
func (d *Decision) lift(op *Operation) {
	d.emit(op.ID, events.DoubtLifted{})
	switch {
	case !op.unsent():
	case op.closing != nil:
		d.emit(op.ID, events.ClosingRequested{Reason: op.closing.Reason, Unsent: true})
	case op.late():
		d.emit(op.ID, events.ClosingRequested{Reason: events.ReasonDeadlinePassed, Unsent: true})
	}
}
