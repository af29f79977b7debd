package aggregate

import (
	"cmp"

	"github.com/opledger/opledger/events"
)

// totals adds up a payment's money (rule 11). It needs the changes' states to be up to date.
func (f *family) totals() events.Totals {
	var t events.Totals
	for i := range f.changes {
		done, reserved := f.amountsOf(&f.changes[i])
		switch f.changes[i].kind {
		case events.KindCapture:
			t.Captured, t.Capturing = t.Captured+done, t.Capturing+reserved
		case events.KindRefund:
			t.Refunded, t.Refunding = t.Refunded+done, t.Refunding+reserved
		}
	}
	c, op := f.charge, f.payment
	vouched := op.resolvedAs(events.VerdictCharged) && !c.failed && !f.canceled()
	if !c.authorized && !vouched {
		return t
	}
	t.Authorized = f.amountIn(c.held, op.Amount)
	switch {
	case f.captureUndone():
	case c.captured:
		// A capture of no stated size is the one that we asked for, if we did.
		t.Captured = max(t.Captured, f.amountIn(c.taken, cmp.Or(t.Captured+t.Capturing, op.Amount)))
	case op.Capture == events.CaptureManual:
	case f.capture.stands(), !f.canceled() && ((!f.hasOpen(events.KindCancel) && !op.awaitsBlindCancel()) || !c.authorized):
		t.Captured = t.Authorized
	}
	if c.dispute == events.StatusSucceeded || c.dispute == events.StatusLost {
		t.Disputed = f.amountIn(c.disputed, t.Captured)
	}
	return t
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
