package aggregate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// raised reports whether a discrepancy is on record; with open, still unreviewed.
func (op *Operation) raised(kind events.DiscrepancyKind, ref events.Reference, open bool) bool {
	return slices.ContainsFunc(op.Discrepancies, func(d Discrepancy) bool {
		return d.Kind == kind && d.Reference == ref && (!open || !d.Reviewed)
	})
}

// raiseOnChange flags a change of state that goes against what we had told callers.
func (d *Decision) raiseOnChange(op *Operation, from events.State) {
	if op.Adoption != nil && from == events.StatePending {
		// Nobody had been told anything of it.
		return
	}
	raise := func(kind events.DiscrepancyKind, detail string) {
		if !op.raised(kind, op.providerReference, true) {
			d.emit(op.ID, events.DiscrepancyRaised{Kind: kind, Reference: op.providerReference, Detail: detail})
		}
	}
	// Only an authorisation takes a void payment back to processing, from where its success would look ordinary.
	moved := op.paid() || op.State == events.StateReversed || (op.State == events.StateProcessing && from.Void())
	switch {
	case op.Type == events.KindPayout && op.State == events.StateReversed:
		// News of its payment may come after that of its return, and then moves nothing.
	case moved && op.SupersededBy != "" && op.State != events.StateReversed && from != events.StateAuthorized:
		raise(events.DiscrepancyDuplicateCharge, fmt.Sprintf("the %s took effect after %s had superseded it", op.Type, op.SupersededBy))
	case from == events.StateFailed && op.shopperMayRetry() && d.order.rival(op) == nil:
		// A shopper who tries another card after a decline is ordinary.
	case moved && from.Void() && !op.resolvedAs(events.VerdictNotCharged):
		raise(events.DiscrepancyLateSuccess, fmt.Sprintf("the %s took effect after it had been reported as %s", op.Type, from))
	}
	if detail := op.contradiction(from, moved); detail != "" {
		raise(events.DiscrepancyContradiction, detail)
	}
	if op.State == events.StateReversed || (from == events.StateSucceeded && op.State.Void() && op.verdict == nil && !op.withdrawn()) {
		raise(events.DiscrepancyReversal, fmt.Sprintf("the provider undid the %s", op.Type))
	}
	paidPart := op.OrderAmount > 0 && (from == events.StateAuthorized || from == events.StateSucceeded)
	if fulfilment := d.order.Fulfilment; fulfilment != nil && (fulfilment.Operation == op.ID || paidPart) && op.State.Void() {
		raise(events.DiscrepancyUnpaid, fmt.Sprintf("the order was fulfilled, but its payment is now %s", op.State))
	}
}

// contradiction says how a change of state goes against an operator's verdict, or is empty.
func (op *Operation) contradiction(from events.State, moved bool) string {
	charged := op.resolvedAs(events.VerdictCharged)
	switch {
	case moved && from.Void() && op.resolvedAs(events.VerdictNotCharged),
		charged && op.State.Void() && (op.State != events.StateCanceled || from == events.StateSucceeded):
		return fmt.Sprintf("an operator declared it %s, but the provider shows it %s", op.verdict.Verdict, op.State)
	case op.State.Open() && op.verdict != nil && op.verdict.refuted && !from.Open():
		return "an operator declared it charged, but the provider shows no such effect"
	default:
		return ""
	}
}

// raiseOnce flags a lasting condition. A review closes it for good.
func (d *Decision) raiseOnce(op *Operation, kind events.DiscrepancyKind, ref events.Reference, detail string) {
	if !op.raised(kind, ref, false) {
		d.emit(op.ID, events.DiscrepancyRaised{Kind: kind, Reference: ref, Detail: detail})
	}
}

// raiseStanding flags what the provider holds that the ledger never asked for.
func (d *Decision) raiseStanding(f *family) {
	op, c := f.payment, f.charge
	for _, other := range f.charges {
		if other.paid() && other.reference != c.reference && !op.raised(events.DiscrepancyDuplicateCharge, c.reference, false) {
			d.raiseOnce(op, events.DiscrepancyDuplicateCharge, other.reference,
				fmt.Sprintf("the provider holds two payments for this operation: %s and %s", c.reference, other.reference))
		}
	}
	d.raiseDisputes(f)
	d.checkStatement(f)
	d.raiseOnVerdict(f)
	for _, finding := range f.findings {
		if finding.Status == events.StatusUnrecognized {
			d.raiseUnrecognized(op, finding.Reason)
		}
	}
	d.raiseMismatch(op, op.providerReference, c.held)
	if op.Capture != events.CaptureManual {
		d.raiseMismatch(op, op.providerReference, c.taken)
		if f.capture.stands() {
			d.raiseMismatch(op, op.providerReference, f.capture.money)
		}
	}
	if t := op.Totals; t.Captured > t.Authorized || (t.Refunded > t.Captured && t.Captured > 0 && t.Capturing == 0) {
		d.raiseOnce(op, events.DiscrepancyOverLimit, c.reference, fmt.Sprintf(
			"%d was authorized, %d captured and %d refunded, in minor units", t.Authorized, t.Captured, t.Refunded))
	}
	d.raiseRecovery(op, &f.capture)
	captures := f.unlisted(events.KindCapture)
	for i := range f.changes {
		change := &f.changes[i]
		d.raiseRecovery(cmp.Or(change.op, op), change)
		d.raiseOnOwnOrOutside(f, change)
		if done, reserved := f.amountsOf(change); change.kind == events.KindCapture {
			captures += done + reserved
		}
	}
	// A provider that gives only the total has no reference for a capture.
	rest := change{kind: events.KindCapture, references: []events.Reference{""}, money: events.Money{Amount: op.Totals.Captured - captures}}
	if op.Capture == events.CaptureManual && rest.money.Amount > 0 && !d.awaitsItsOperation(f, &rest) {
		d.raiseOnce(op, events.DiscrepancyOutside, c.reference, "the payment was captured outside the ledger")
	}
}

func (d *Decision) raiseUnrecognized(op *Operation, word events.Reason) {
	d.raiseOnce(op, events.DiscrepancyUnrecognized, events.Reference(word),
		fmt.Sprintf("the provider told of %q, which the ledger cannot interpret: check there whether money moved", word))
}

// raiseDisputes flags each dispute once.
func (d *Decision) raiseDisputes(f *family) {
	op := f.payment
	// Format 1 flagged one dispute, under the payment's id.
	unclaimed := op.raised(events.DiscrepancyDispute, f.charge.reference, false) &&
		!slices.ContainsFunc(f.disputes, func(each dispute) bool { return slices.Contains(each.references, f.charge.reference) })
	for _, each := range f.disputes {
		switch {
		case slices.ContainsFunc(each.references, func(ref events.Reference) bool { return op.raised(events.DiscrepancyDispute, ref, false) }):
		case f.decidedBeforeAdoption(each):
		case unclaimed:
			unclaimed = false
		case each.money.Amount == 0:
			d.raiseOnce(op, events.DiscrepancyDispute, each.references[0], "the shopper disputes the payment, for an amount that the provider has not named")
		default:
			d.raiseOnce(op, events.DiscrepancyDispute, each.references[0], fmt.Sprintf("the shopper disputes %s of the payment", each.money))
		}
	}
}

// raiseRecovery flags a failure that a later-dated success has kept from changing
// any state. The date is unsigned, so it must not be enough to hide one.
func (d *Decision) raiseRecovery(op *Operation, c *change) {
	if c.undone && c.stands() && !slices.ContainsFunc(op.Discrepancies, func(each Discrepancy) bool { return each.Kind == events.DiscrepancyReversal }) {
		d.raiseOnce(op, events.DiscrepancyReversal, op.providerReference, fmt.Sprintf("the provider undid a %s, and shows it as made again", cmp.Or(c.kind, events.KindCapture)))
	}
}

func (d *Decision) raiseOnOwnOrOutside(f *family, c *change) {
	if c.op != nil {
		if c.stands() && c.kind != events.KindCancel {
			d.raiseMismatch(c.op, c.op.providerReference, c.money)
		}
		if named := c.op.PaymentID; named != "" && named != f.payment.ID {
			d.raiseOnce(c.op, events.DiscrepancyOtherPayment, "", fmt.Sprintf(
				"this %s names %s, but it was made on %s before the log lost it", c.kind, named, f.payment.ID))
		}
		if c.times() > 1 {
			d.raiseOnce(c.op, events.DiscrepancyDuplicateCharge, c.op.providerReference, fmt.Sprintf("the provider performed the refund %d times", c.times()))
		}
		return
	}
	// It may yet turn out to be ours, once a lost reply is replayed.
	unclaimed := slices.ContainsFunc(f.changes, func(own change) bool {
		return own.op != nil && own.kind == c.kind && own.op.State == events.StatePending && len(own.references) == 0
	})
	switch {
	case unclaimed || c.kind == events.KindCancel || c.onlyReleases() || f.inherited(c):
	case d.awaitsItsOperation(f, c):
	case c.stands() && d.policy(f.payment).Recovery.HadLoss:
		d.raiseOnce(f.payment, events.DiscrepancyOutside, c.reference(), fmt.Sprintf(
			"a %s of %s was made outside the ledger, or by an operation that the log has lost: the provider does not say", c.kind, c.money))
	case c.stands():
		d.raiseOnce(f.payment, events.DiscrepancyOutside, c.reference(), fmt.Sprintf("a %s of %s was made outside the ledger", c.kind, c.money))
	case c.undone:
		d.raiseOnce(f.payment, events.DiscrepancyReversal, c.reference(), fmt.Sprintf("the provider undid a %s of %s that it does not tie to an operation", c.kind, c.money))
	}
}

func (d *Decision) raiseMismatch(op *Operation, ref events.Reference, named events.Money) {
	if named.Currency != "" && named != op.Money() {
		ours := "we asked for"
		if op.Adoption != nil {
			ours = "it was adopted as"
		}
		d.raiseOnce(op, events.DiscrepancyAmount, ref, fmt.Sprintf("%s %s, and the provider shows %s", ours, op.Money(), named))
	}
}
