package projections

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/opledger/opledger/events"
)

// matcher compares operations with lines. It does no I/O.
type matcher struct {
	covered coverage
	// scope is the one being matched.
	scope    scope
	breaks   []Break
	verdicts []*verdict
}

func (m *matcher) matchOrder(claims []*claim, lines []*line) {
	a := assign(claims, lines)
	var paid *claim
	for _, c := range claims {
		theirs := a.own.byKey[c]
		result := m.compare(c, theirs)
		if result == resultMatched && c.state == events.StateSucceeded && c.kind != events.KindRefund {
			payment := cmp.Or(a.byID[c.payment], c)
			if paid = cmp.Or(paid, payment); paid != payment && paid.state == events.StateSucceeded {
				result = m.raise(BreakDuplicateCharge, c, theirs, events.Money{}, fmt.Sprintf("the order was also paid by %s", paid.id))
			}
		}
		if result != "" {
			m.verdicts = append(m.verdicts, &verdict{c.id, c.order, result})
		}
	}
	for _, key := range a.duplicates.keys {
		if theirs := a.duplicates.byKey[key]; theirs.standing() > 0 {
			found := breakOf(BreakDuplicateCharge, key.of, theirs)
			found.Detail = "the provider took a second payment for this operation"
			m.add(found, string(key.of.id)+" "+string(key.reference))
		}
	}
	m.raiseOutside(a.outside)
}

// compare returns no result for an operation that there is nothing to say about.
func (m *matcher) compare(c *claim, theirs *movement) result {
	ours := signed(c.kind, c.money)
	switch {
	case theirs == nil && (!c.moves() || !m.covered.reaches(c)):
		return ""
	case theirs == nil && m.covered.due(c):
		return m.raise(BreakOursOnly, c, nil, ours, fmt.Sprintf("the %s succeeded, and no report of its period lists it", c.kind))
	case theirs == nil:
		return resultNotDue
	case theirs.standing() > 1:
		return m.raise(BreakDuplicateCharge, c, theirs, ours, fmt.Sprintf("the provider booked the %s %d times", c.kind, theirs.standing()))
	case c.moves() != (theirs.standing() == 1):
		return m.compareStates(c, theirs)
	case !c.moves():
		return resultMatched
	}
	switch l := theirs.last; {
	case l.money() == ours:
		return resultMatched
	case l.money().Currency == ours.Currency:
		return m.raise(BreakAmount, c, theirs, ours, fmt.Sprintf("the provider booked another amount for the %s", c.kind))
	case l.Gross.Currency == "":
		// It settled in another currency, and no report says what the shopper paid.
		return resultMatched
	default:
		return m.raise(BreakCurrency, c, theirs, ours, fmt.Sprintf("the provider booked the %s in another currency", c.kind))
	}
}

// compareStates allows that we may have heard of a reversal, or a recovery, before any report lists it.
func (m *matcher) compareStates(c *claim, theirs *movement) result {
	switch {
	case c.state.Open() && c.state != events.StateUnknown:
		return resultNotDue
	case c.state != events.StateUnknown && c.state != events.StateRejected && !theirs.after(c.since) && !m.covered.due(c):
		return resultNotDue
	case c.moves():
		return m.raise(BreakState, c, theirs, signed(c.kind, c.money), fmt.Sprintf("the %s succeeded, but the provider has undone it", c.kind))
	default:
		return m.raise(BreakState, c, theirs, events.Money{}, fmt.Sprintf("the %s is %s, but the provider booked it", c.kind, c.state))
	}
}

func (m *matcher) matchStrays(lines []*line) {
	m.raiseOutside(distinct(lines, func(*line) events.OperationID { return "" }))
}

// raiseOutside names each movement that no operation accounts for, unless it was undone.
func (m *matcher) raiseOutside(lines []*line) {
	type identity struct {
		kind      events.Kind
		reference events.Reference
		size      events.Amount
	}
	var outside movements[identity]
	for _, l := range lines {
		key := identity{kind: l.kind(), reference: l.Reference}
		if l.Reference == "" {
			key.size = max(l.Gross.Amount, -l.Gross.Amount)
		}
		outside.add(key, l)
	}
	// A later report may add a movement's reference, so its break is named without that.
	alike := map[string]int{}
	for _, key := range outside.keys {
		theirs := outside.byKey[key]
		if theirs.standing() == 0 {
			continue
		}
		l := theirs.latest()
		subject := string(cmp.Or(l.Payment, events.Reference(l.ID))) + " " + string(key.kind) + " " + theirs.total.String()
		alike[subject]++
		m.add(Break{
			Kind: BreakTheirsOnly, Account: l.account, At: l.At, OrderID: l.order, Line: l.ID, Theirs: theirs.total,
			Reference: referenceOf(l), Detail: fmt.Sprintf("no operation accounts for this %s", l.Type),
		}, subject+" "+strconv.Itoa(alike[subject]))
	}
}

// referenceOf returns the id to look for at the provider.
func referenceOf(l *line) events.Reference {
	if l.kind() == events.KindCapture {
		return cmp.Or(l.Payment, l.Reference)
	}
	return cmp.Or(l.Reference, l.Payment)
}

func breakOf(kind BreakKind, c *claim, theirs *movement) Break {
	found := Break{Kind: kind, Account: c.account, At: c.created, Operation: c.id, OrderID: c.order, Reference: c.reference}
	if theirs != nil {
		l := theirs.latest()
		found.Line, found.Reference, found.Theirs = l.ID, cmp.Or(referenceOf(l), c.reference), theirs.total
		if theirs.standing() == 1 {
			found.Theirs = l.money()
		}
	}
	return found
}

func (m *matcher) raise(kind BreakKind, c *claim, theirs *movement, ours events.Money, detail string) result {
	found := breakOf(kind, c, theirs)
	found.Ours, found.Detail = ours, detail
	m.add(found, string(c.id))
	return resultBreak
}

func (m *matcher) add(found Break, subject string) {
	found = identified(subject, found)
	found.scope = m.scope
	m.breaks = append(m.breaks, found)
}
