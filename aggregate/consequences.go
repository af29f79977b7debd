package aggregate

import (
	"cmp"
	"slices"

	"github.com/opledger/opledger/events"
)

// drawConsequences records what follows from the events so far.
func (d *Decision) drawConsequences() {
	d.moneyChanged = false
	// Each step of a waiting operation is taken once, so this ends.
	for more := true; more; more = d.releaseWaiting() {
		d.noteLosses()
		d.conclude()
		// Stopping may change a state, but a stopped call gives no cause to stop another.
		before := d.emitted
		if d.stopUnwanted(); d.emitted > before {
			d.conclude()
		}
	}
	d.decideFulfilment()
	if d.moneyChanged {
		summary := d.order.Summary()
		summary.VersionBase = d.versionBase()
		d.emit(d.order.Root().ID, summary)
	}
}

// versionBase is that of the order's latest loss or salvage, and zero if it has had neither.
func (d *Decision) versionBase() events.VersionBase {
	base := d.order.versionBase
	for _, op := range d.order.All() {
		base = max(base, events.BaseAfter(d.policy(op).Recovery.To))
	}
	return base
}

func (d *Decision) conclude() {
	for _, op := range d.order.Operations {
		op.rules().conclude(d, op)
	}
	d.raiseOverpaid()
	d.raiseOverdrawn()
}

// recordMoney records a payment's totals and disputes where they differ from those known before.
func (d *Decision) recordMoney(f *family, before, totals events.Totals) {
	if totals != before {
		d.moneyChanged = true
		d.emit(f.payment.ID, events.TotalsChanged{Totals: totals})
	}
	if disputes := f.shownDisputes(); !slices.Equal(disputes, f.payment.disputes) {
		d.moneyChanged = true
		d.emit(f.payment.ID, events.DisputesChanged{Disputes: disputes})
	}
}

func (d *Decision) learnReferences(f *family) {
	for _, c := range f.charges {
		d.learnReference(f.payment, c.reference)
	}
	if f.payment.verdict != nil && f.charge.reference == "" {
		d.learnReference(f.payment, f.payment.verdict.ProviderReference)
	}
	for _, c := range f.changes {
		for _, ref := range c.references {
			if c.op != nil {
				d.learnReference(c.op, ref)
			}
		}
	}
}

func (d *Decision) learnReference(op *Operation, ref events.Reference) {
	if ref != "" && !slices.Contains(op.providerReferences, ref) {
		d.emit(op.ID, events.ReferenceLearned{Account: op.Account, Kind: op.Type, Reference: ref})
	}
}

func (d *Decision) enter(op *Operation, next outcome, ref events.Reference) {
	from, next := op.State, op.unlessAtOtherAccount(next)
	if next.state == from {
		refines := from == events.StateProcessing || from == events.StateFailed && !vague(next.reason)
		if op.Type == events.KindPayment && refines && next.reason != op.Reason {
			d.emit(op.ID, events.ReasonChanged{Reason: next.reason})
		}
		return
	}
	d.emit(op.ID, events.StateChanged{
		From: from, To: next.state, Reason: next.reason,
		OrderID: op.OrderID, Kind: op.Type, Reference: op.Reference, Account: op.Account, Money: op.Money(),
		ProviderReference:  cmp.Or(ref, op.providerReference),
		MayPayAgain:        op.Type == events.KindPayment && next.state.Void() && op.SupersededBy == "" && d.order.unrivaled(op),
		SavedPaymentMethod: op.SavedPaymentMethod(), VersionBase: d.versionBase(),
	})
	d.raiseOnChange(op, from)
}
