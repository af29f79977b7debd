package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/opledger/opledger/events"
)

// Outcome is what the rules conclude.
type Outcome struct {
	Results []*Reconciled
	Breaks  []Break
}

type matcher struct {
	Rules
	Outcome
}

// MatchOrder compares an order's operations, in order of creation, with its lines, in order of time.
func (r Rules) MatchOrder(operations []*Operation, lines []*Line) Outcome {
	m := &matcher{Rules: r}
	operations, sent := split(operations, func(op *Operation) bool { return op.Kind.IsMoneyOut() })
	lines, booked := split(lines, (*Line).isMoneyOut)
	m.matchPayments(operations, lines)
	if len(sent)+len(booked) > 0 {
		m.matchMoneyOut(sent, booked)
	}
	return m.Outcome
}

func (m *matcher) matchPayments(operations []*Operation, lines []*Line) {
	a := assign(operations, lines)
	// paid holds the payment that paid each part of the order.
	paid := map[string]*Operation{}
	for _, op := range operations {
		payment, theirs := cmp.Or(a.paymentOf(op), op), a.own.byKey[op]
		var result Result
		if theirs != nil || len(a.unrecognized[op]) == 0 {
			result = m.compare(op, payment.Method, theirs)
		}
		if result == Matched && op.State == events.StateSucceeded && op.Kind != events.KindRefund {
			first := cmp.Or(paid[payment.Reference], payment)
			if paid[payment.Reference] = first; first != payment && first.State == events.StateSucceeded {
				result = m.raise(BreakDuplicateCharge, op, theirs, events.Money{}, fmt.Sprintf("the order was also paid by %s", first.ID))
			}
		}
		for _, l := range a.unrecognized[op] {
			m.raiseUnrecognized(op, l)
			result = Broken
		}
		if result != "" {
			m.Results = append(m.Results, &Reconciled{op.ID, op.Order, result})
		}
	}
	for _, key := range a.duplicates.keys {
		if theirs := a.duplicates.byKey[key]; theirs.standing() > 0 {
			found := breakOf(BreakDuplicateCharge, key.of, theirs)
			found.Detail = "the provider took a second payment for this operation"
			m.add(found, string(key.of.ID)+" "+string(key.reference))
		}
	}
	m.raiseOutside(a.outside)
}

// MatchStrays returns the breaks among the lines of one payment, transfer or payout that no order has, in order of time.
func (r Rules) MatchStrays(lines []*Line) []Break {
	m := &matcher{Rules: r}
	lines, booked := split(lines, (*Line).isMoneyOut)
	m.raiseOutside(r.strayMoneyOut(booked))
	understood := slices.DeleteFunc(slices.Clone(lines), func(l *Line) bool { return l.Type == events.LineUnrecognized })
	m.raiseOutside(whole(understood, func(*Line) events.OperationID { return "" }))
	return m.Breaks
}

// compare returns no result for an operation that there is nothing to say about.
func (m *matcher) compare(op *Operation, method events.Method, theirs *movement) Result {
	ours, due := Signed(op.Kind, op.Money), m.expects(op, method, true)
	switch {
	case theirs == nil && op.Moves() && (due || m.Omitted[op.ID]):
		m.Breaks = append(m.Breaks, Missing(op))
		return Broken
	case theirs == nil && op.Moves() && m.expects(op, method, false):
		return NotDue
	case theirs == nil:
		return ""
	case theirs.standing() > 1 && op.Kind.IsMoneyOut():
		return m.raise(BreakDuplicateMoneyOut, op, theirs, ours, fmt.Sprintf("the provider booked the %s %d times", op.Kind, theirs.standing()))
	case theirs.standing() > 1:
		return m.raise(BreakDuplicateCharge, op, theirs, ours, fmt.Sprintf("the provider booked the %s %d times", op.Kind, theirs.standing()))
	case op.Moves() != (theirs.standing() == 1):
		return m.compareStates(op, theirs, due)
	case !op.Moves():
		return Matched
	default:
		return m.compareMoney(op, theirs)
	}
}

func (m *matcher) compareMoney(op *Operation, theirs *movement) Result {
	ours, l := Signed(op.Kind, op.Money), theirs.last
	switch booked := l.money(); {
	case booked == ours:
		return Matched
	case l.Gross == ours && l.Gross.Currency != l.Booked.Currency:
		// A converted charge may be given as captured, though its whole hold was booked.
		return Matched
	case l.Installment && booked.Currency == ours.Currency && size(booked) < size(ours):
		return NotDue
	case booked.Currency == ours.Currency:
		return m.raise(BreakAmount, op, theirs, ours, fmt.Sprintf("the provider booked another amount for the %s", op.Kind))
	case l.Gross.Currency == "":
		// It settled in another currency, and no report says what the shopper paid.
		return Matched
	default:
		return m.raise(BreakCurrency, op, theirs, ours, fmt.Sprintf("the provider booked the %s in another currency", op.Kind))
	}
}

func size(money events.Money) events.Amount { return max(money.Amount, -money.Amount) }

// compareStates allows that we may have heard of a reversal, or a recovery, before any report lists it.
func (m *matcher) compareStates(op *Operation, theirs *movement, due bool) Result {
	switch {
	case op.State.Open() && op.State != events.StateUnknown:
		return NotDue
	case op.State != events.StateUnknown && op.State != events.StateRejected && !theirs.after(op.Since) && !due:
		return NotDue
	case op.Moves():
		return m.raise(BreakState, op, theirs, Signed(op.Kind, op.Money), fmt.Sprintf("the %s succeeded, but the provider has undone it", op.Kind))
	default:
		return m.raise(BreakState, op, theirs, events.Money{}, fmt.Sprintf("the %s is %s, but the provider booked it", op.Kind, op.State))
	}
}

// raiseOutside names each movement that no operation accounts for, unless it was undone or is older than the ledger's start.
func (m *matcher) raiseOutside(lines []*Line) {
	type identity struct {
		kind      events.Kind
		reference events.Reference
		size      events.Amount
	}
	var outside movements[identity]
	for _, l := range lines {
		key := identity{kind: l.kind(), reference: l.Reference}
		if l.Reference == "" {
			key.size = size(l.Gross)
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
		if alike[subject]++; m.beforeStart(l) {
			continue
		}
		m.add(Break{
			Kind: BreakTheirsOnly, Account: l.Account, At: l.At, OrderID: l.Order, Line: l.ID, Theirs: theirs.total,
			Reference: l.reference(), Detail: fmt.Sprintf("no operation accounts for this %s", l.Type),
		}, subject+" "+strconv.Itoa(alike[subject]))
	}
}

func (m *matcher) raiseUnrecognized(op *Operation, l *Line) {
	found := breakOf(BreakUnrecognized, op, nil)
	found.At, found.Line, found.Theirs = l.At, l.ID, l.money()
	found.Detail = fmt.Sprintf("a line of the type %q names this %s, and the ledger does not know what it means", l.Name, op.Kind)
	m.add(found, string(l.ID))
}

// Missing returns the break of an operation that moved money and has no line.
func Missing(op *Operation) Break {
	found := breakOf(BreakOursOnly, op, nil)
	found.Ours, found.Detail = Signed(op.Kind, op.Money), fmt.Sprintf("the %s succeeded, and no report of its period lists it", op.Kind)
	return found.identified(string(op.ID))
}

// Overturned returns the break of a change of state by which a report contradicted what callers had been
// told, if it is one. The ledger has come to agree with the report, so no comparison would show it.
func Overturned(record *events.Record, change events.StateChanged) (Break, bool) {
	found := Break{
		Kind: BreakState, Account: change.Account, At: record.Time, Operation: events.OperationID(record.Entity),
		OrderID: change.OrderID, Reference: change.ProviderReference,
		Detail: fmt.Sprintf("we had the %s as %s, until a report showed it %s", change.Kind, change.From, change.To),
	}
	switch {
	case change.From.Void() && (change.To == events.StateSucceeded || change.To == events.StateAuthorized):
		found.Theirs = Signed(change.Kind, change.Money)
	case change.From == events.StateSucceeded && !Done(change.To, change.Reason):
		found.Ours = Signed(change.Kind, change.Money)
	default:
		return Break{}, false
	}
	return found.identified(string(record.Entity) + " " + strconv.Itoa(record.Version)), true
}

func breakOf(kind BreakKind, op *Operation, theirs *movement) Break {
	found := Break{Kind: kind, Account: op.Account, At: op.CreatedAt, Operation: op.ID, OrderID: op.Order, Reference: op.ProviderReference}
	if theirs != nil {
		l := theirs.latest()
		found.Line, found.Reference, found.Theirs = l.ID, cmp.Or(l.reference(), op.ProviderReference), theirs.total
		if theirs.standing() == 1 {
			found.Theirs = l.money()
		}
	}
	return found
}

func (m *matcher) raise(kind BreakKind, op *Operation, theirs *movement, ours events.Money, detail string) Result {
	found := breakOf(kind, op, theirs)
	found.Ours, found.Detail = ours, detail
	m.add(found, string(op.ID))
	return Broken
}

func (m *matcher) add(found Break, subject string) {
	m.Breaks = append(m.Breaks, found.identified(subject))
}
