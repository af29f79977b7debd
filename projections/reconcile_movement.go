package projections

import (
	"time"

	"github.com/opledger/opledger/events"
)

// kind says what a payment's line is about. A charge and a capture are the same money.
func (l *line) kind() events.Kind {
	switch l.Type {
	case events.LineRefund, events.LineRefundReversal:
		return events.KindRefund
	case events.LineDispute, events.LineDisputeReversal:
		return events.KindDispute
	default:
		return events.KindCapture
	}
}

func (l *line) undoes() bool {
	return l.Type == events.LineChargeReversal || l.Type == events.LineRefundReversal || l.Type == events.LineDisputeReversal
}

func (l *line) charges() bool { return l.kind() == events.KindCapture && !l.undoes() }

// book is empty for a line of the balance. A report of attempts tells the same
// money again at each of its steps, so each step is a book of its own.
func (l *line) book() string {
	if l.Booked.Currency != "" {
		return ""
	}
	return l.Name
}

// distinct keeps one line for each time that money moved: as many of those
// that are alike as any one book has, the balance's first. own returns the
// operation that a line is known to be, if any.
func distinct(lines []*line, own func(*line) events.OperationID) []*line {
	type likeness struct {
		kind               events.Kind
		undoes             bool
		payment, reference events.Reference
		gross              events.Money
		operation          events.OperationID
	}
	byAmount := func(l *line) likeness {
		return likeness{kind: l.kind(), undoes: l.undoes(), payment: l.Payment, gross: l.Gross, operation: own(l)}
	}
	unnamed := map[likeness]bool{}
	for _, l := range lines {
		unnamed[byAmount(l)] = unnamed[byAmount(l)] || l.Reference == ""
	}
	type entry struct {
		likeness
		book string
	}
	counts, most, kept := map[entry]int{}, map[likeness]int{}, map[*line]bool{}
	for _, balance := range []bool{true, false} {
		for _, l := range lines {
			if (l.book() == "") != balance {
				continue
			}
			like := byAmount(l)
			if !unnamed[like] {
				like = likeness{kind: like.kind, undoes: like.undoes, payment: l.Payment, reference: l.Reference}
			}
			if counts[entry{like, l.book()}]++; counts[entry{like, l.book()}] > most[like] {
				most[like]++
				kept[l] = true
			}
		}
	}
	var once []*line
	for _, l := range lines {
		if kept[l] {
			once = append(once, l)
		}
	}
	return once
}

// movement is the lines of one charge, refund or dispute, with any that undo it.
type movement struct {
	// last is the latest line that moves the money, and undone the latest that takes it back.
	last, undone *line
	count        int
	// total adds up the lines that are in the first one's currency.
	total events.Money
}

func (m *movement) add(l *line) {
	if l.undoes() {
		m.undone = l
		m.count--
	} else {
		m.last = l
		m.count++
	}
	if money := l.money(); m.total.Currency == "" || m.total.Currency == money.Currency {
		m.total = events.Money{Amount: m.total.Amount + money.Amount, Currency: money.Currency}
	}
}

// standing is how many times the money has moved and stayed. The line that a
// reversal undid may be in a report that was never imported.
func (m *movement) standing() int {
	if m.count < 1 && m.last != nil && m.last.At.After(m.undone.At) {
		return 1
	}
	return m.count
}

// latest is the line that leaves the movement as it stands.
func (m *movement) latest() *line {
	if m.standing() > 0 {
		return m.last
	}
	return m.undone
}

// after reports whether the provider booked the latest line after a moment. Lines carry whole seconds.
func (m *movement) after(moment time.Time) bool { return m.latest().At.After(moment) }

// movements gathers lines under keys, in order of their first lines.
type movements[K comparable] struct {
	keys  []K
	byKey map[K]*movement
}

func (ms *movements[K]) add(key K, l *line) {
	if ms.byKey[key] == nil {
		if ms.byKey == nil {
			ms.byKey = map[K]*movement{}
		}
		ms.keys, ms.byKey[key] = append(ms.keys, key), &movement{}
	}
	ms.byKey[key].add(l)
}
