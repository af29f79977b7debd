package reconcile

import (
	"slices"

	"github.com/opledger/opledger/events"
)

// assignment gives each of an order's lines to the operation whose money it is.
type assignment struct {
	operations []*Operation
	byID       map[events.OperationID]*Operation

	own movements[*Operation]
	// duplicates are the provider's further payments under one of our ids.
	duplicates movements[duplicate]
	// outside are the lines that no operation asked for.
	outside []*Line
	// unrecognized are the lines that name an operation, and whose meaning is not known.
	unrecognized map[*Operation][]*Line
}

type duplicate struct {
	of        *Operation
	reference events.Reference
}

func assign(operations []*Operation, lines []*Line) *assignment {
	a := &assignment{operations: operations, byID: make(map[events.OperationID]*Operation, len(operations)), unrecognized: map[*Operation][]*Line{}}
	for _, op := range operations {
		a.byID[op.ID] = op
	}
	var understood []*Line
	for _, l := range lines {
		if l.Type != events.LineUnrecognized {
			understood = append(understood, l)
		} else if named := a.named(l); named != nil {
			a.unrecognized[named] = append(a.unrecognized[named], l)
		}
	}
	linesOf := map[*Operation][]*Line{}
	for _, l := range whole(understood, a.changeNamed) {
		payment := a.paymentOf(a.named(l))
		linesOf[payment] = append(linesOf[payment], l)
	}
	a.outside = linesOf[nil]
	for _, payment := range operations {
		a.assignFamily(payment, joinInherited(payment, linesOf[payment]))
	}
	return a
}

// named returns the operation whose id a line carries, or else the payment whose provider reference it does.
func (a *assignment) named(l *Line) *Operation {
	if op := a.byID[l.Operation]; op != nil && op.Account == l.Account {
		return op
	}
	return a.find(func(op *Operation) bool {
		return op.Kind == events.KindPayment && op.Account == l.Account && op.knownAs(l.Payment)
	})
}

// changeNamed returns the capture or refund that a line names.
func (a *assignment) changeNamed(l *Line) events.OperationID {
	if op := a.byID[l.Operation]; op != nil && op.Kind == l.kind() && op.Account == l.Account {
		return op.ID
	}
	return ""
}

func (a *assignment) paymentOf(op *Operation) *Operation {
	if op == nil || op.Kind == events.KindPayment {
		return op
	}
	return a.byID[op.Payment]
}

func (a *assignment) find(wanted func(*Operation) bool) *Operation {
	if i := slices.IndexFunc(a.operations, wanted); i >= 0 {
		return a.operations[i]
	}
	return nil
}

// joinInherited adds up the captures that a payment had before it was adopted, since it stands for them all.
func joinInherited(payment *Operation, lines []*Line) []*Line {
	if !payment.Adopted || slices.ContainsFunc(lines, func(l *Line) bool { return l.Type == events.LineChargeReversal }) {
		return lines
	}
	var (
		kept []*Line
		sum  *Line
	)
	for _, l := range lines {
		switch {
		case !l.charges() || !payment.inherited(l):
			kept = append(kept, l)
		case sum == nil:
			sum = new(*l)
			kept = append(kept, sum)
		default:
			sum.add(l)
		}
	}
	return kept
}

func (a *assignment) assignFamily(payment *Operation, lines []*Line) {
	var charged []events.Reference
	for _, l := range lines {
		if l.charges() && l.Payment != "" {
			charged = append(charged, l.Payment)
		}
	}
	// Only a second payment that took money is a duplicate: ours may be one that was declined.
	first := payment.ProviderReference
	if len(charged) > 0 && !slices.Contains(charged, first) {
		first = charged[0]
	}
	for _, l := range lines {
		switch {
		case l.Payment != first && slices.Contains(charged, l.Payment):
			// Refunding a duplicate is the remedy, and no break of its own.
			if l.kind() == events.KindCapture {
				a.duplicates.add(duplicate{payment, l.Payment}, l)
			}
		case l.kind() == events.KindDispute:
		default:
			if owner := a.ownerOf(payment, l); owner != nil {
				a.own.add(owner, l)
			} else if !payment.inherited(l) {
				a.outside = append(a.outside, l)
			}
		}
	}
}

func (a *assignment) ownerOf(payment *Operation, l *Line) *Operation {
	if l.kind() == events.KindCapture && !payment.manual() {
		return payment
	}
	if named := a.changeNamed(l); named != "" {
		return a.byID[named]
	}
	sibling := func(op *Operation) bool { return op.Payment == payment.ID && op.Kind == l.kind() }
	known := a.find(func(op *Operation) bool { return sibling(op) && op.knownAs(l.Reference) })
	if known != nil || l.Type != events.LineCharge || payment.inherited(l) {
		return known
	}
	// Where a provider has no id for a capture, its line names only the payment.
	for _, fits := range []func(*Operation) bool{
		func(op *Operation) bool { return op.Moves() && op.Money == l.money() },
		(*Operation).Moves,
		func(op *Operation) bool { return op.State.Open() },
	} {
		if free := a.find(func(op *Operation) bool { return sibling(op) && a.own.byKey[op] == nil && fits(op) }); free != nil {
			return free
		}
	}
	return nil
}
