package aggregate

import (
	"cmp"
	"slices"

	"github.com/opledger/opledger/events"
)

// settle records what follows from the events so far.
func (d *Decision) settle() {
	d.conclude()
	// Stopping may change a state, but a stopped call gives no cause to stop another.
	before := d.emitted
	if d.stopUnwanted(); d.emitted > before {
		d.conclude()
	}
	d.decideFulfilment()
}

func (d *Decision) conclude() {
	for _, payment := range d.order.Operations {
		if payment.Type != events.KindPayment {
			continue
		}
		f := d.order.family(payment)
		d.learnReferences(f)
		for i := range f.changes {
			if c := &f.changes[i]; c.op != nil {
				d.enter(c.op, f.outcomeOfChange(c), c.reference())
			}
		}
		totals := f.totals()
		d.enter(payment, f.outcomeOfPayment(totals), f.charge.reference)
		if totals != payment.Totals {
			d.emit(payment.ID, events.TotalsChanged{Totals: totals})
		}
		d.raiseStanding(f)
	}
}

func (d *Decision) learnReferences(f *family) {
	for _, c := range f.charges {
		d.learnReference(f.payment, c.reference)
	}
	if f.payment.verdict != nil {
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
	if ref != "" && !slices.Contains(op.references, ref) {
		d.emit(op.ID, events.ReferenceLearned{Account: op.Account, Kind: op.Type, Reference: ref})
	}
}

func (d *Decision) enter(op *Operation, next outcome, ref events.Reference) {
	from := op.State
	if next.state == from {
		return
	}
	d.emit(op.ID, events.StateChanged{
		From: from, To: next.state, Reason: next.reason,
		OrderID: op.OrderID, Kind: op.Type, Reference: op.Reference, Account: op.Account, Money: op.Money(),
		ProviderReference: cmp.Or(ref, op.reference),
		MayPayAgain:       op.Type == events.KindPayment && next.state.Void() && op.SupersededBy == "" && d.order.rival(op) == nil,
	})
	d.raiseOnChange(op, from)
}

// stopUnwanted ends the calls that have nothing left to achieve, and holds back
// a successor whose predecessor took effect after all.
func (d *Decision) stopUnwanted() {
	for _, op := range d.order.Operations {
		overtaken := op.State.Open() && d.order.overtaken(op)
		switch {
		case op.closing != nil:
		case op.State == events.StateFailed && d.order.confirmable(op) && d.order.overtaken(op):
			// After a decline the shopper's form still takes another card.
			d.emit(op.ID, events.ClosingRequested{Reason: events.ReasonOrderAlreadyPaid})
		case !overtaken:
		case op.unsent():
			d.emit(op.ID, events.ClosingRequested{Reason: events.ReasonOrderAlreadyPaid, Unsent: true})
		case op.State == events.StateRequiresAction && op.confirmable():
			d.emit(op.ID, events.ClosingRequested{Reason: events.ReasonOrderAlreadyPaid})
		}
		for i := range op.Calls {
			if call := &op.Calls[i]; call.sendable() {
				if reason := op.unwantedBecause(call, overtaken); reason != "" {
					d.emit(op.ID, events.SendingStopped{CallID: call.CallID, Reason: reason})
				}
			}
		}
	}
}

func (op *Operation) unwantedBecause(call *Call, overtaken bool) events.Reason {
	if call.Step == events.StepClose {
		if op.confirmable() {
			return ""
		}
		return events.ReasonOutcomeKnown
	}
	switch {
	case op.State != events.StatePending && op.State != events.StateUnknown:
		return events.ReasonOutcomeKnown
	case overtaken:
		return events.ReasonOrderAlreadyPaid
	default:
		return ""
	}
}

// decideFulfilment gives the order its one decision (rule 13).
func (d *Decision) decideFulfilment() {
	if d.order.Fulfilment != nil {
		return
	}
	for _, op := range d.order.Operations {
		if amount := d.fulfils(op); amount > 0 {
			d.emit(d.order.Operations[0].ID, events.FulfilmentDecided{
				ID: events.NewFulfilmentID(d.env.Namespace, op.OrderID), OrderID: op.OrderID, Operation: op.ID,
				Money: events.Money{Amount: amount, Currency: op.Currency},
			})
			return
		}
	}
}

// fulfils returns the amount on which a payment lets its order be delivered, or zero.
func (d *Decision) fulfils(op *Operation) events.Amount {
	if op.Type != events.KindPayment || !op.paid() || op.raised(events.DiscrepancyAmount, op.reference, true) {
		return 0
	}
	if op.State == events.StateSucceeded {
		return op.Totals.Captured
	}
	_, closing := op.rounds(events.StepClose)
	if !d.policy(op).FulfilOnAuthorization || d.order.hasCancel(op, events.State.Open) || (closing != nil && closing.inFlight()) {
		return 0
	}
	return op.Totals.Authorized
}
