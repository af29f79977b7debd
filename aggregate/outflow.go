package aggregate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// outflow is all that was heard about one transfer, reversal or payout (rule 12).
type outflow struct {
	// op is nil for a reversal that the order has no operation for.
	op *Operation
	// objects are the provider's, by their references: one, unless it ran twice.
	objects []change
	// money is the largest amount that the provider has named, and destination one that differs from ours.
	money       events.Money
	destination string
	canceled    bool
	// outside marks a reversal that neither an operation nor a refund made.
	outside bool
	// elsewhere marks a reversal that came back after a loss for another transfer than it had run on.
	elsewhere    bool
	unrecognized []events.Reason
}

// weighOutflow folds the findings that carry an operation's id, or name an object that did.
func weighOutflow(op *Operation, findings []events.Finding) outflow {
	w := outflow{op: op}
	var references []events.Reference
	if op.verdict != nil {
		references = append(references, op.verdict.ProviderReference)
	}
	for _, f := range findings {
		if f.Kind == op.Type && f.Operation == op.ID {
			references = append(references, f.Reference)
		}
	}
	for _, f := range findings {
		if f.Kind == op.Type && (f.Operation == op.ID || f.Operation == "" && f.Reference != "" && slices.Contains(references, f.Reference)) {
			w.weigh(f)
		}
	}
	return w
}

func (w *outflow) weigh(f events.Finding) {
	if f.Status == events.StatusUnrecognized {
		w.unrecognized = append(w.unrecognized, f.Reason)
	}
	i := slices.IndexFunc(w.objects, func(c change) bool { return c.reference() == f.Reference })
	if i < 0 {
		i, w.objects = len(w.objects), append(w.objects, change{})
		w.objects[i].addReference(f.Reference)
	}
	w.objects[i].weigh(f)
	w.money, w.canceled = larger(w.money, f.Money), w.canceled || f.Status == events.StatusCanceled
	if w.op != nil && f.Destination != "" && f.Destination != w.op.Destination {
		w.destination = max(w.destination, f.Destination)
	}
}

func (w *outflow) count(matches func(*change) bool) (n int) {
	for i := range w.objects {
		if matches(&w.objects[i]) {
			n++
		}
	}
	return n
}

func (c *change) ended() bool    { return c.failed || c.undone }
func (c *change) underWay() bool { return c.processing && !c.ended() && !c.stands() }

// times counts the provider's objects that have moved the money, or will.
func (w *outflow) times() int {
	return w.count(func(c *change) bool { return c.reference() != "" && (c.stands() || c.underWay()) })
}

// reference is that of an object that stands, if one does.
func (w *outflow) reference() events.Reference {
	var first, standing events.Reference
	for i := range w.objects {
		ref := w.objects[i].reference()
		if first = lesser(first, ref); w.objects[i].stands() {
			standing = lesser(standing, ref)
		}
	}
	return cmp.Or(standing, first)
}

func lesser(a, b events.Reference) events.Reference { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// outcome ranks the provider's word above a person's, and that above our own sending.
func (w *outflow) outcome() outcome {
	var reason events.Reason
	for _, c := range w.objects {
		reason = firstReason(reason, c.reason)
	}
	underWay := w.count((*change).underWay) > 0
	switch {
	case w.count((*change).stands) > 0:
		return outcome{state: events.StateSucceeded}
	case underWay:
	case w.count((*change).reversed) > 0:
		return outcome{events.StateReversed, reason}
	case w.canceled:
		return outcome{events.StateCanceled, reason}
	case w.count((*change).ended) > 0:
		return outcome{events.StateFailed, reason}
	case w.count(func(c *change) bool { return c.precluded }) > 0:
		return outcome{events.StateRejected, cmp.Or(reason, events.ReasonPrecluded)}
	}
	if decided := w.op.outcomeOfDecisions(); decided.state != "" {
		return decided
	}
	if underWay {
		return outcome{state: events.StateProcessing}
	}
	return w.op.outcomeOfSending()
}

// amounts returns what it has moved, and what it may yet move. Its state must be up to date.
func (w *outflow) amounts() (done, reserved events.Amount) {
	switch {
	case w.op == nil:
		return w.money.Amount, 0
	case w.elsewhere:
		return 0, 0
	case w.op.State.Open():
		return 0, w.op.Amount
	case w.op.State != events.StateSucceeded:
		return 0, 0
	case w.money.Currency == w.op.Currency:
		done = w.money.Amount
	}
	return cmp.Or(done, w.op.Amount) * events.Amount(max(1, w.times())), 0
}

// concludeOutflow records an operation's references and state, and flags what the ledger never asked for.
func (d *Decision) concludeOutflow(w *outflow) {
	op := w.op
	for _, c := range w.objects {
		d.learnReference(op, c.reference())
	}
	if op.verdict != nil && w.reference() == "" {
		d.learnReference(op, op.verdict.ProviderReference)
	}
	d.enter(op, w.outcome(), w.reference())
	d.raiseMismatch(op, op.providerReference, w.money)
	if w.destination != "" {
		d.raiseOnce(op, events.DiscrepancyAmount, events.Reference(w.destination), fmt.Sprintf("we asked for a transfer to %s, and the provider shows one to %s", op.Destination, w.destination))
	}
	if w.elsewhere {
		d.raiseOnce(op, events.DiscrepancyOtherPayment, "", fmt.Sprintf("this reversal names %s, but it was made on another transfer before the log lost it", op.Transfer))
	}
	if w.times() > 1 {
		d.raiseOnce(op, events.DiscrepancyDuplicateCharge, op.providerReference, fmt.Sprintf("the provider performed the %s %d times", op.Type, w.times()))
	}
	for _, word := range w.unrecognized {
		d.raiseUnrecognized(op, word)
	}
}

// transfer is a transfer with its reversals, and the weighing of every finding heard on any of their subjects.
type transfer struct {
	own outflow
	// reversals are ours, in order of creation, then those that the order has no operation for.
	reversals []outflow
	// reversed is the largest total that the provider has named. An event lists only the latest reversals.
	reversed events.Amount
}

func (o *Order) transfer(op *Operation) *transfer {
	findings, ours := slices.Clip(op.findings), []*Operation(nil)
	for _, other := range o.Operations {
		if other.Transfer == op.ID {
			findings, ours = append(findings, other.findings...), append(ours, other)
		}
	}
	t := &transfer{own: weighOutflow(op, findings)}
	for _, reversal := range ours {
		t.reversals = append(t.reversals, o.weighReversal(reversal, findings))
	}
	for _, f := range findings {
		known := func(w outflow) bool {
			return slices.ContainsFunc(w.objects, func(c change) bool { return c.reference() == f.Reference })
		}
		if f.Kind == events.KindTransfer && (f.Operation == "" || f.Operation == op.ID) {
			t.reversed = max(t.reversed, f.Reversed)
		} else if f.Kind == events.KindTransferReversal && f.Status == events.StatusSucceeded && !slices.ContainsFunc(t.reversals, known) {
			// One with an id of ours is of an operation that the log has lost, or that waits.
			other := outflow{outside: f.Operation == "" && f.Reason != events.ReasonByRefund}
			other.weigh(f)
			t.reversals = append(t.reversals, other)
		}
	}
	return t
}

// weighReversal folds the findings of the transfer that a reversal names, or else of the one on which it ran.
func (o *Order) weighReversal(reversal *Operation, findings []events.Finding) outflow {
	elsewhere := o.onOtherTransfer(reversal)
	if len(elsewhere) == 0 {
		return weighOutflow(reversal, findings)
	}
	w := weighOutflow(reversal, elsewhere)
	w.elsewhere = true
	return w
}

// reversedAnother reports whether an operation is a reversal that ran on another of the order's transfers than it names.
func (o *Order) reversedAnother(op *Operation) bool {
	return o.namedTransfer(op.Intent) != nil && len(o.onOtherTransfer(op)) > 0
}

// onOtherTransfer returns a reversal's findings if they were heard with another transfer than the one that it names.
func (o *Order) onOtherTransfer(reversal *Operation) (findings []events.Finding) {
	other := slices.ContainsFunc(reversal.findings, func(f events.Finding) bool {
		return f.Kind == events.KindTransfer && f.Operation != "" && f.Operation != reversal.Transfer
	})
	for _, op := range o.Operations {
		for _, f := range op.findings {
			if f.Operation == reversal.ID {
				findings, other = append(findings, f), other || cmp.Or(op.Transfer, op.ID) != reversal.Transfer
			}
		}
	}
	if !other {
		return nil
	}
	return findings
}

// moneyOut needs the states of the transfer and its reversals to be up to date.
func (t *transfer) moneyOut() (m events.MoneyOut) {
	m.Transferred, m.Transferring = t.own.amounts()
	for i := range t.reversals {
		done, reserved := t.reversals[i].amounts()
		m.TransfersReversed, m.Reversing = m.TransfersReversed+done, m.Reversing+reserved
	}
	m.TransfersReversed = min(max(m.TransfersReversed, t.reversed), m.Transferred)
	return m
}
