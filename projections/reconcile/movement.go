package reconcile

import (
	"time"

	"github.com/opledger/opledger/events"
)

// movement is the lines of one charge, refund or dispute, with any that undo it.
type movement struct {
	// last is the latest line that moves the money, and undone the latest that takes it back.
	last, undone *Line
	count        int
	// total adds up the lines that are in the first one's currency.
	total events.Money
}

func (m *movement) add(l *Line) {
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
func (m *movement) latest() *Line {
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

func (ms *movements[K]) add(key K, l *Line) {
	if ms.byKey[key] == nil {
		if ms.byKey == nil {
			ms.byKey = map[K]*movement{}
		}
		ms.keys, ms.byKey[key] = append(ms.keys, key), &movement{}
	}
	ms.byKey[key].add(l)
}
