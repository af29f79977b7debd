package reconcile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// outflow gives each of an order's lines of money out to the operation whose money it is.
type outflow struct {
	operations []*Operation
	own        movements[*Operation]
	// duplicates are the provider's further transfers, reversals or payouts under one of our ids.
	duplicates movements[duplicate]
	// returned is how much of each duplicate transfer has been reversed.
	returned map[events.Reference]events.Amount
	outside  []*Line
}

// matchMoneyOut compares an order's transfers, reversals and payouts with their lines.
func (m *matcher) matchMoneyOut(operations []*Operation, lines []*Line) {
	o := assignOutflow(operations, lines)
	// sent holds the operation that carried out each intent. A successor shares its predecessor's.
	sent := map[[2]string]*Operation{}
	for _, op := range operations {
		theirs := o.own.byKey[op]
		result := m.compare(op, "", theirs)
		if intent := [2]string{string(op.Kind), op.Reference}; result == Matched && op.Moves() {
			if sent[intent] = cmp.Or(sent[intent], op); sent[intent] != op {
				result = m.raise(BreakDuplicateMoneyOut, op, theirs, events.Money{}, fmt.Sprintf("the same %s was also made by %s", op.Kind, sent[intent].ID))
			}
		}
		if result != "" {
			m.Results = append(m.Results, &Reconciled{op.ID, op.Order, result})
		}
	}
	for _, key := range o.duplicates.keys {
		if theirs := o.duplicates.byKey[key]; theirs.standing() > 0 && o.returned[key.reference] < size(theirs.last.Booked) {
			found := breakOf(BreakDuplicateMoneyOut, key.of, theirs)
			found.Detail = fmt.Sprintf("the provider made a second %s for this operation", key.of.Kind)
			m.add(found, string(key.of.ID)+" "+string(key.reference))
		}
	}
	m.raiseOutside(o.outside)
}

func assignOutflow(operations []*Operation, lines []*Line) *outflow {
	o := &outflow{operations: operations, returned: map[events.Reference]events.Amount{}}
	var nameless []*Line
	for _, l := range lines {
		switch op := o.named(l); {
		case op == nil:
			nameless = append(nameless, l)
		case l.Reference == "" || l.Reference == o.firstOf(op, lines):
			o.own.add(op, l)
		default:
			o.duplicates.add(duplicate{op, l.Reference}, l)
		}
	}
	for _, l := range nameless {
		if l.Type != events.LineTransferReversal {
			continue
		}
		if slices.ContainsFunc(o.duplicates.keys, func(d duplicate) bool { return d.reference == l.Subject() }) {
			// Reversing a duplicate is the remedy, and no break of its own.
			o.returned[l.Subject()] += l.Booked.Amount
		} else if reversal := o.unlistedReversal(l); reversal != nil {
			o.own.add(reversal, l)
		} else if l.Outside {
			o.outside = append(o.outside, l)
		}
	}
	return o
}

func (o *outflow) find(wanted func(*Operation) bool) *Operation {
	if i := slices.IndexFunc(o.operations, wanted); i >= 0 {
		return o.operations[i]
	}
	return nil
}

// named returns the operation of the line's kind whose id or provider reference it carries.
func (o *outflow) named(l *Line) *Operation {
	fits := func(op *Operation) bool { return op.Kind == l.kind() && op.Account == l.Account }
	return cmp.Or(
		o.find(func(op *Operation) bool { return fits(op) && op.ID == l.Operation }),
		o.find(func(op *Operation) bool { return fits(op) && op.knownAs(l.Reference) }))
}

// firstOf returns the provider reference that counts as an operation's own: ours if a line has it, or else the earliest.
func (o *outflow) firstOf(op *Operation, lines []*Line) (first events.Reference) {
	for _, l := range lines {
		if l.Reference == op.ProviderReference && l.Reference != "" {
			return l.Reference
		}
		if first == "" && l.Operation == op.ID && l.kind() == op.Kind {
			first = l.Reference
		}
	}
	return cmp.Or(first, op.ProviderReference)
}

// unlistedReversal returns the reversal that a line is taken for by its amount, since it names only the transfer.
func (o *outflow) unlistedReversal(l *Line) *Operation {
	transfer := o.find(func(op *Operation) bool { return op.Kind == events.KindTransfer && op.knownAs(l.Reference) })
	return o.find(func(op *Operation) bool {
		return transfer != nil && op.Transfer == transfer.ID && op.Moves() && op.Money == l.money() && o.own.byKey[op] == nil
	})
}

// strayMoneyOut returns the lines of money out that somebody must account for, among those that no order has. Where the
// ledger sends no transfers they are another system's business, and so is any payout that does not carry an id of ours.
func (r Rules) strayMoneyOut(lines []*Line) []*Line {
	return slices.DeleteFunc(slices.Clone(lines), func(l *Line) bool {
		since := r.Transferring[l.Account]
		return l.Operation == "" && (!l.Outside || since.IsZero() || l.At.Before(since))
	})
}

// pulled reports whether the provider's own list has been read for an operation's time, up to a margin after its last change if due.
func (r Rules) pulled(op *Operation, period Coverage, due bool) bool {
	margin := period.To.Sub(period.DueBefore)
	return slices.ContainsFunc(r.Pulled, func(run Coverage) bool {
		return run.Account == op.Account && !op.CreatedAt.Before(run.From) && op.CreatedAt.Before(run.To) && (!due || op.Since.Add(margin).Before(run.To))
	})
}

// split parts things into those of payments and those of money out.
func split[T any](all []T, out func(T) bool) (payments, moneyOut []T) {
	if !slices.ContainsFunc(all, out) {
		return all, nil
	}
	return slices.DeleteFunc(slices.Clone(all), out), slices.DeleteFunc(slices.Clone(all), func(each T) bool { return !out(each) })
}

func (l *Line) isMoneyOut() bool { return l.Type.OfMoneyOut() }
