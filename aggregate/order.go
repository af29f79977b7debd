package aggregate

import (
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// Order is a caller's order with all its operations. The zero Order has none.
// Once shared, an Order is never changed: a Decision works on a copy.
type Order struct {
	// Operations are in order of creation. The first is the root: the first
	// payment, whose subject guards every write to the order.
	Operations []*Operation
	// Links holds the root's latest word on each of the other operations.
	Links      []events.OperationLinked
	Fulfilment *Fulfilment
}

// Fulfilment is the order's one decision to deliver.
type Fulfilment struct {
	events.FulfilmentDecided
	At time.Time
}

// RootID returns the id of an order's first payment.
func RootID(namespace events.Namespace, order events.OrderID) events.OperationID {
	return events.NewOperationID(namespace, order, events.KindPayment, "", 0)
}

// Find returns one of the order's operations, or nil.
func (o *Order) Find(id events.OperationID) *Operation {
	for _, op := range o.Operations {
		if op.ID == id {
			return op
		}
	}
	return nil
}

// PaymentOf returns the payment that an operation is, or acts on. It is nil for any other operation.
func (o *Order) PaymentOf(op *Operation) *Operation {
	if op.Type == events.KindPayment {
		return op
	}
	return o.Find(op.Payment)
}

// Clone returns a copy that can evolve without changing the original.
func (o *Order) Clone() *Order {
	clone := &Order{Links: slices.Clone(o.Links), Fulfilment: o.Fulfilment}
	clone.Operations = make([]*Operation, len(o.Operations), len(o.Operations)+1)
	for i, op := range o.Operations {
		clone.Operations[i] = op.clone()
	}
	return clone
}

// Evolve applies a record. Each operation's records must come in their own
// order, and the root's first record before any other.
func (o *Order) Evolve(record events.Record) {
	for _, event := range record.Events {
		o.apply(&record, event)
	}
}

func (o *Order) apply(record *events.Record, event events.Event) {
	id := events.OperationID(record.Entity)
	op := o.Find(id)
	if op == nil {
		op = &Operation{ID: id}
		o.Operations = append(o.Operations, op)
	}
	op.apply(record, event)
	switch event := event.(type) {
	case events.FulfilmentDecided:
		o.Fulfilment = &Fulfilment{FulfilmentDecided: event, At: record.Time}
	case events.OperationLinked:
		i := slices.IndexFunc(o.Links, func(l events.OperationLinked) bool { return l.Operation == event.Operation })
		if i < 0 {
			o.Links = append(o.Links, event)
		} else {
			o.Links[i] = event
		}
	}
}

// Totals sums the totals of the payments in one currency: that of the latest
// payment that was ever authorised or, failing that, of the latest payment.
func (o *Order) Totals() (events.Currency, events.Totals) {
	var currency events.Currency
	var sum events.Totals
	for _, op := range o.Operations {
		if op.Type != events.KindPayment || (op.Totals.Authorized == 0 && sum.Authorized > 0) {
			continue
		}
		if op.Currency != currency {
			currency, sum = op.Currency, events.Totals{}
		}
		sum.Authorized += op.Totals.Authorized
		sum.Captured += op.Totals.Captured
		sum.Refunded += op.Totals.Refunded
		sum.Disputed += op.Totals.Disputed
		sum.Capturing += op.Totals.Capturing
		sum.Refunding += op.Totals.Refunding
	}
	return currency, sum
}

// MayPayAgain reports whether a new payment may supersede this one.
func (o *Order) MayPayAgain(op *Operation) bool {
	return op.Type == events.KindPayment && op.SupersededBy == "" && op.replaceable() && o.rival(op) == nil
}

// rival returns another operation of the same supersede chain that moved, or
// may yet move, the money that this one is meant to move.
func (o *Order) rival(op *Operation) *Operation {
	for _, other := range o.Operations {
		if other != op && other.Type == op.Type && other.Reference == op.Reference && !other.replaceable() {
			return other
		}
	}
	return nil
}

// overtaken reports whether an earlier operation of the chain took effect after all.
func (o *Order) overtaken(op *Operation) bool {
	rival := o.rival(op)
	return rival != nil && rival.Generation < op.Generation
}

// hasCancel reports whether a payment has a cancel in a matching state.
func (o *Order) hasCancel(payment *Operation, matches func(events.State) bool) bool {
	return slices.ContainsFunc(o.Operations, func(op *Operation) bool {
		return op.Payment == payment.ID && op.Type == events.KindCancel && matches(op.State)
	})
}
