package reconcile

import (
	"cmp"
	"slices"

	"github.com/opledger/opledger/events"
)

// whole returns one line for each time that money moved. own returns the operation that a line is known to be, if any.
func whole(lines []*Line, own func(*Line) events.OperationID) []*Line {
	return joinInstallments(takeOffUncaptured(distinct(lines, own)), own)
}

// series names the lines among which the same money is listed only once. The balance is one series.
// A report of attempts lists the same money again at each of its steps, so each step is a series of its own.
func (l *Line) series() string {
	if l.Booked.Currency != "" {
		return ""
	}
	return l.Name
}

// likeness is the same for lines that may be the same money.
type likeness struct {
	kind                            events.Kind
	undoes, installment, uncaptured bool
	payment, reference              events.Reference
	gross                           events.Money
	operation                       events.OperationID
}

// distinct drops what several reports repeat: of the lines that are alike it
// keeps as many as any one series has, and the balance's first.
func distinct(lines []*Line, own func(*Line) events.OperationID) []*Line {
	byAmount := func(l *Line) likeness {
		return likeness{
			kind: l.kind(), undoes: l.undoes(), installment: l.Installment, uncaptured: l.Type == events.LineUncaptured,
			payment: l.Payment, gross: l.Gross, operation: own(l),
		}
	}
	lackReference := map[likeness]bool{}
	for _, l := range lines {
		lackReference[byAmount(l)] = lackReference[byAmount(l)] || l.Reference == ""
	}
	type entry struct {
		likeness
		series string
	}
	counts, most, kept := map[entry]int{}, map[likeness]int{}, map[*Line]bool{}
	for _, balance := range []bool{true, false} {
		for _, l := range lines {
			if (l.series() == "") != balance {
				continue
			}
			like := byAmount(l)
			if !lackReference[like] {
				like.reference, like.gross, like.operation = l.Reference, events.Money{}, ""
			}
			if counts[entry{like, l.series()}]++; counts[entry{like, l.series()}] > most[like] {
				most[like]++
				kept[l] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(lines), func(l *Line) bool { return !kept[l] })
}

// takeOffUncaptured reduces a charge that was booked for its whole hold to what was captured.
func takeOffUncaptured(lines []*Line) []*Line {
	rest := map[events.Reference]events.Amount{}
	for _, l := range lines {
		if l.Type == events.LineUncaptured {
			rest[l.Payment] -= l.money().Amount
		}
	}
	var kept []*Line
	for _, l := range lines {
		if l.Type == events.LineCharge && rest[l.Payment] != 0 {
			reduced := *l
			reduced.uncaptured, rest[l.Payment] = rest[l.Payment], 0
			l = &reduced
		}
		if l.Type != events.LineUncaptured {
			kept = append(kept, l)
		}
	}
	return kept
}

// joinInstallments adds up the installments of a charge or refund, unless another line lists all of it.
func joinInstallments(lines []*Line, own func(*Line) events.OperationID) []*Line {
	identity := func(l *Line) likeness {
		like := likeness{kind: l.kind(), payment: l.Payment, operation: own(l)}
		if like.kind == events.KindRefund && like.operation == "" {
			like.reference = l.Reference
		}
		return like
	}
	listedWhole, sums := map[likeness]bool{}, map[likeness]*Line{}
	for _, l := range lines {
		listedWhole[identity(l)] = listedWhole[identity(l)] || !l.Installment && !l.undoes()
	}
	var kept []*Line
	for _, l := range lines {
		switch sum := sums[identity(l)]; {
		case !l.Installment:
			kept = append(kept, l)
		case listedWhole[identity(l)]:
		case sum == nil:
			sums[identity(l)] = new(*l)
			kept = append(kept, sums[identity(l)])
		default:
			sum.add(l)
		}
	}
	return kept
}

func (l *Line) add(part *Line) {
	l.Gross = events.Money{Amount: l.Gross.Amount + part.Gross.Amount, Currency: cmp.Or(l.Gross.Currency, part.Gross.Currency)}
	l.Booked.Amount += part.Booked.Amount
}
