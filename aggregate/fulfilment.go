package aggregate

import "github.com/opledger/opledger/events"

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
	if op.Type != events.KindPayment || !op.paid() || op.raised(events.DiscrepancyAmount, op.providerReference, true) {
		return 0
	}
	if op.State == events.StateSucceeded {
		return op.Totals.Captured
	}
	_, closing := op.Calls.Rounds(events.StepClose)
	if !d.policy(op).FulfilOnAuthorization || d.order.hasCancel(op, events.State.Open) || (closing != nil && closing.InFlight()) || op.awaitsBlindCancel() {
		return 0
	}
	return op.Totals.Authorized
}
