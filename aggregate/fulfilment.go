package aggregate

import "github.com/opledger/opledger/events"

// decideFulfilment gives the order its one decision (rule 13): on the first
// plain payment that pays it, or on the last of the parts that reach its amount.
func (d *Decision) decideFulfilment() {
	if d.order.Fulfilment != nil || d.order.onlyAdopted() {
		return
	}
	paid := shares{}
	for op := range d.order.payments() {
		amount := d.fulfils(op)
		if op.OrderAmount > 0 {
			// A capture that the provider reports under two references is counted twice in the totals.
			paid.count(op, min(amount, op.Amount)-op.Totals.Refunded-op.Totals.Refunding-op.Totals.Disputed)
			if paid.sum() < op.OrderAmount {
				continue
			}
			amount = op.OrderAmount
		}
		if amount > 0 {
			d.emit(d.order.Root().ID, events.FulfilmentDecided{
				ID: events.NewFulfilmentID(d.env.Namespace, op.OrderID), OrderID: op.OrderID, Operation: op.ID,
				Money: events.Money{Amount: amount, Currency: op.Currency},
			})
			return
		}
	}
}

// fulfils returns the amount on which a payment lets its order be delivered, or zero.
func (d *Decision) fulfils(op *Operation) events.Amount {
	t := op.Totals.In(op.State)
	returned := t.Captured > 0 && t.Net() <= 0
	if !op.paid() || returned || op.raised(events.DiscrepancyAmount, op.providerReference, true) || d.order.ReviewHold(op) != "" {
		return 0
	}
	_, closing := op.Calls.Rounds(events.StepClose)
	holdCounts := d.policy(op).FulfilOnAuthorization && (op.State == events.StateAuthorized || op.OrderAmount > 0)
	if !holdCounts || d.order.hasCancel(op, events.State.Open) || (closing != nil && closing.InFlight()) || op.awaitsBlindCancel() {
		return t.Captured
	}
	return t.Captured + t.Held
}
