package projections

import (
	"slices"

	"github.com/opledger/opledger/events"
)

// assignment gives each of an order's lines to the operation whose money it is.
type assignment struct {
	claims []*claim
	byID   map[events.OperationID]*claim

	own movements[*claim]
	// duplicates are the provider's further payments under one of our ids.
	duplicates movements[duplicate]
	// outside are the lines that no operation asked for.
	outside []*line
}

type duplicate struct {
	of        *claim
	reference events.Reference
}

func assign(claims []*claim, lines []*line) *assignment {
	a := &assignment{claims: claims, byID: make(map[events.OperationID]*claim, len(claims))}
	for _, c := range claims {
		a.byID[c.id] = c
	}
	linesOf := map[*claim][]*line{}
	for _, l := range distinct(lines, a.changeNamed) {
		payment := a.paymentOf(l)
		linesOf[payment] = append(linesOf[payment], l)
	}
	a.outside = linesOf[nil]
	for _, payment := range claims {
		a.assignFamily(payment, linesOf[payment])
	}
	return a
}

// changeNamed returns the capture or refund that a line names.
func (a *assignment) changeNamed(l *line) events.OperationID {
	if c := a.byID[l.Operation]; c != nil && c.kind == l.kind() && c.account == l.account {
		return c.id
	}
	return ""
}

func (a *assignment) paymentOf(l *line) *claim {
	if named := a.byID[l.Operation]; named != nil && named.account == l.account {
		if named.kind == events.KindPayment {
			return named
		}
		return a.byID[named.payment]
	}
	return a.find(func(c *claim) bool {
		return c.kind == events.KindPayment && c.account == l.account && c.knownAs(l.Payment)
	})
}

func (a *assignment) find(wanted func(*claim) bool) *claim {
	if i := slices.IndexFunc(a.claims, wanted); i >= 0 {
		return a.claims[i]
	}
	return nil
}

func (a *assignment) assignFamily(payment *claim, lines []*line) {
	var charged orderedSet[events.Reference]
	for _, l := range lines {
		if l.charges() {
			charged.add(l.Payment)
		}
	}
	// Only a second payment that took money is a duplicate: ours may be one that was declined.
	first := payment.reference
	if len(charged.members) > 0 && !charged.has[first] {
		first = charged.members[0]
	}
	for _, l := range lines {
		switch {
		case l.Payment != first && charged.has[l.Payment]:
			// Refunding a duplicate is the remedy, and no break of its own.
			if l.kind() == events.KindCapture {
				a.duplicates.add(duplicate{payment, l.Payment}, l)
			}
		case l.kind() == events.KindDispute:
		default:
			if owner := a.ownerOf(payment, l); owner != nil {
				a.own.add(owner, l)
			} else {
				a.outside = append(a.outside, l)
			}
		}
	}
}

func (a *assignment) ownerOf(payment *claim, l *line) *claim {
	if l.kind() == events.KindCapture && !payment.manual() {
		return payment
	}
	if named := a.changeNamed(l); named != "" {
		return a.byID[named]
	}
	sibling := func(c *claim) bool { return c.payment == payment.id && c.kind == l.kind() }
	if known := a.find(func(c *claim) bool { return sibling(c) && c.knownAs(l.Reference) }); known != nil || l.Type != events.LineCharge {
		return known
	}
	// Stripe has no id for a capture: its line names only the payment.
	for _, fits := range []func(*claim) bool{
		func(c *claim) bool { return c.moves() && c.money == l.money() },
		(*claim).moves,
		func(c *claim) bool { return c.state.Open() },
	} {
		if free := a.find(func(c *claim) bool { return sibling(c) && a.own.byKey[c] == nil && fits(c) }); free != nil {
			return free
		}
	}
	return nil
}
