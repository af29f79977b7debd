package aggregate

import (
	"cmp"
	"slices"

	"github.com/opledger/opledger/events"
)

// totals adds up a payment's money (rule 11). It needs the changes' states to be up to date.
func (f *family) totals() events.Totals {
	var t events.Totals
	t.Captured, t.Capturing = f.sum(events.KindCapture)
	if f.charge.authorized || f.payment.vouched() && (f.payment.ranElsewhere() || !f.charge.failed && !f.canceled()) {
		t.Authorized = f.withinShown(f.amountIn(f.charge.held, f.payment.Amount))
		t.Captured = f.withinShown(f.captured(t))
		t.Held = f.held(t)
		t.Released = max(0, t.Authorized-t.Captured-t.Held)
		t.Disputed = f.disputed(t.Captured)
	}
	f.presumeReleases(t)
	t.Refunded, t.Refunding = f.sum(events.KindRefund)
	t.Duplicated, t.DuplicatesReturned = f.duplicates()
	return t
}

// captured completes the sum of an authorised payment's captures with what is known of the payment as a whole.
func (f *family) captured(t events.Totals) events.Amount {
	c, op := f.charge, f.payment
	switch {
	case f.captureUndone():
		return t.Captured
	case c.captured:
		// A capture of no stated size is the one that we asked for, if we did.
		taken := f.amountIn(c.taken, cmp.Or(t.Captured+t.Capturing, op.Amount))
		if released := f.releasedByRefund(); released > 0 {
			// A balance lists such a charge in full, and the release beside it.
			taken = min(taken, t.Authorized-released)
		}
		return max(t.Captured, taken)
	case op.Capture == events.CaptureManual:
		return t.Captured
	case f.capture.stands():
		return f.amountIn(f.capture.money, t.Authorized)
	case f.onlyHeld():
		return t.Captured
	case !f.canceled() && f.reviewHold() == "" && (!f.hasOpen(events.KindCancel) && !op.awaitsBlindCancel() || !c.authorized):
		// An automatic capture is not announced, so the authorisation stands for it.
		return t.Authorized
	default:
		return t.Captured
	}
}

// sum returns what the changes of a kind have moved, and what they may yet move.
func (f *family) sum(kind events.Kind) (done, reserved events.Amount) {
	for i := range f.changes {
		if c := &f.changes[i]; c.kind == kind && !c.onlyReleases() && !f.onlyInTotal(c) {
			moved, pending := f.amountsOf(c)
			done, reserved = done+moved, reserved+pending
		}
	}
	return done + f.unlisted(kind), reserved
}

// onlyInTotal reports whether a change is a capture of no known size, of a payment whose provider names all that was taken.
func (f *family) onlyInTotal(c *change) bool {
	return c.kind == events.KindCapture && c.op == nil && c.money.Amount == 0 && c.stands() && f.charge.taken.Amount > 0
}

// duplicates returns what the provider's other payments for this operation took, and how much of it went back.
func (f *family) duplicates() (taken, returned events.Amount) {
	for _, other := range f.charges {
		if other.reference == f.charge.reference || !other.captured && (!other.paid() || f.payment.Capture == events.CaptureManual) {
			continue
		}
		taken += f.amountIn(cmp.Or(other.taken, other.held), f.payment.Amount)
		for _, dispute := range weighDisputes(other.reference, f.findings) {
			if dispute.status().Taken() && !slices.ContainsFunc(f.disputes, dispute.same) {
				returned += f.amountIn(dispute.money, 0)
			}
		}
		refunds := map[events.Reference]change{}
		for _, finding := range f.findings {
			if finding.Kind == events.KindRefund && finding.Payment == other.reference {
				refund := refunds[finding.Reference]
				refund.weigh(finding)
				refunds[finding.Reference] = refund
			}
		}
		for _, refund := range refunds {
			if refund.stands() {
				returned += f.amountIn(refund.money, 0)
			}
		}
	}
	return taken, returned
}

// amountsOf returns what a change has moved, and what it may yet move.
func (f *family) amountsOf(c *change) (done, reserved events.Amount) {
	if c.op == nil {
		// A change of unknown size is taken to be of the whole payment, which errs towards refusing.
		amount := f.amountIn(c.money, f.payment.Amount)
		if c.stands() {
			return amount, 0
		}
		if c.processing && !c.failed && !c.undone {
			return 0, amount
		}
		return 0, 0
	}
	if c.op.State == events.StateSucceeded {
		return f.amountIn(c.money, c.op.Amount) * events.Amount(c.times()), 0
	}
	if c.op.State.Open() {
		return 0, c.op.Amount
	}
	return 0, 0
}

// amountIn returns an amount that the provider named in the payment's currency, or else a fallback.
func (f *family) amountIn(named events.Money, fallback events.Amount) events.Amount {
	if named.Amount > 0 && named.Currency == f.payment.Currency {
		return named.Amount
	}
	return fallback
}
