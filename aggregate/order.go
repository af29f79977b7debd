package aggregate

import (
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// Order is a caller's order with all its operations. The zero Order has none.
// Once shared, an Order is never changed: a Decision works on a copy.
type Order struct {
	// Operations are in order of creation.
	Operations []*Operation
	// Waiting are those that were never admitted: they wait, or were refused in the end. See All.
	Waiting []*Operation
	// Links holds the root's latest word on each of the other operations.
	Links      []events.OperationLinked
	Fulfilment *Fulfilment

	// guard is the root of an order that has no plain payment. It is no operation, and has only an id and a version.
	guard *Operation
	// outdated means that earlier rules made the order's latest decision.
	outdated bool
	// versionBase is the highest so far.
	versionBase events.VersionBase
}

// Fulfilment is the order's one decision to deliver.
type Fulfilment struct {
	events.FulfilmentDecided
	At time.Time
}

// RootID returns the id of an order's root, which is also that of its first plain payment.
func RootID(namespace events.Namespace, order events.OrderID) events.OperationID {
	return events.NewOperationID(namespace, order, events.KindPayment, "", 0)
}

// Root returns the history that guards every write to the order, or nil if the order is empty.
func (o *Order) Root() *Operation {
	if o.guard != nil || len(o.Operations) == 0 {
		return o.guard
	}
	return o.Operations[0]
}

// history is Find for anything that has records.
func (o *Order) history(id events.OperationID) *Operation {
	if o.guard != nil && o.guard.ID == id {
		return o.guard
	}
	return o.Find(id)
}

// Find returns one of the order's operations, or nil.
func (o *Order) Find(id events.OperationID) *Operation {
	for _, op := range o.Operations {
		if op.ID == id {
			return op
		}
	}
	for _, op := range o.Waiting {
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
	if op.Wait != nil {
		return o.Find(op.Wait.Payment)
	}
	return o.Find(op.Payment)
}

// Clone returns a copy that can evolve without changing the original.
func (o *Order) Clone() *Order {
	clone := &Order{Links: slices.Clone(o.Links), Fulfilment: o.Fulfilment, outdated: o.outdated, versionBase: o.versionBase}
	if o.guard != nil {
		clone.guard = o.guard.clone()
	}
	clone.Operations = make([]*Operation, len(o.Operations), len(o.Operations)+1)
	for i, op := range o.Operations {
		clone.Operations[i] = op.clone()
	}
	for _, op := range o.Waiting {
		clone.Waiting = append(clone.Waiting, op.clone())
	}
	return clone
}

// Evolve applies a record. Each operation's records must come in their own
// order, and the root's first record before any of a later decision.
func (o *Order) Evolve(record events.Record) {
	for _, event := range record.Events {
		o.apply(&record, event)
	}
}

func (o *Order) apply(record *events.Record, event events.Event) {
	id := events.OperationID(record.Entity)
	op := o.history(id)
	if op == nil {
		op = &Operation{ID: id}
		if _, opened := event.(events.OrderOpened); opened {
			o.guard = op
		} else {
			o.Operations = append(o.Operations, op)
		}
	}
	if op == o.Root() {
		// A record that is still being decided has no revision yet.
		o.outdated = record.Revision > 0 && record.Revision < events.Revision
	}
	op.apply(record, event)
	op.applyLoss(record, event)
	o.place(op, event)
	switch event := event.(type) {
	case events.FulfilmentDecided:
		o.Fulfilment = &Fulfilment{FulfilmentDecided: event, At: record.Time}
	case events.StateChanged:
		o.versionBase = max(o.versionBase, event.VersionBase)
	case events.OrderChanged:
		o.versionBase = max(o.versionBase, event.VersionBase)
	case events.OrderSalvaged:
		o.versionBase = max(o.versionBase, events.BaseAfter(record.Time))
		// A salvage begins all the histories in one decision, whose last record is the root's.
		if i := slices.Index(o.Operations, op); i > 0 && op.Type == events.KindPayment && op.Generation == 0 && op.Reference == "" {
			o.Operations = slices.Insert(slices.Delete(o.Operations, i, i+1), 0, op)
		}
	case events.OperationLinked:
		i := slices.IndexFunc(o.Links, func(l events.OperationLinked) bool { return l.Operation == event.Operation })
		if i < 0 {
			o.Links = append(o.Links, event)
		} else {
			o.Links[i] = event
		}
	default:
	}
}

// MayPayAgain reports whether a new payment may supersede this one.
func (o *Order) MayPayAgain(op *Operation) bool {
	return op.Type == events.KindPayment && op.SupersededBy == "" && o.replaceable(op) && o.unrivaled(op)
}

// unrivaled reports whether the money that a payment was meant to take is still wanted.
func (o *Order) unrivaled(op *Operation) bool {
	return op.Adoption == nil && o.rival(op) == nil && !o.awaitedSuccessor(op) &&
		(o.Amount() == 0 || op.OrderAmount > 0 && o.roomBeside(op) > 0 && !o.paidBeforeAdoption())
}

// rival returns another operation of the same supersede chain that moved, or
// may yet move, the money that this one is meant to move.
func (o *Order) rival(op *Operation) *Operation {
	for _, other := range o.Operations {
		if other != op && other.Type == op.Type && other.Reference == op.Reference && !o.replaceable(other) {
			return other
		}
	}
	return nil
}

// overtaken reports whether an earlier operation of the chain took effect after all, or a forgotten part did before a plain payment.
func (o *Order) overtaken(op *Operation) bool {
	if rival := o.rival(op); rival != nil && rival.Generation < op.Generation {
		return true
	}
	return op.Type == events.KindPayment && op.OrderAmount == 0 &&
		o.lastPayment(func(part *Operation) bool { return part.OrderAmount > 0 && !o.replaceable(part) }) != nil
}

// hasCancel reports whether a payment has a cancel in a matching state.
func (o *Order) hasCancel(payment *Operation, matches func(events.State) bool) bool {
	return slices.ContainsFunc(o.Operations, func(op *Operation) bool {
		return op.Payment == payment.ID && op.Type == events.KindCancel && matches(op.State)
	})
}
