package aggregate

import (
	"time"

	"github.com/opledger/opledger/events"
)

// restReleased reports whether the provider has said that no more can be captured.
func (f *family) restReleased() bool {
	return f.canceled() || f.charge.released || f.releasedByRefund() > 0
}

// onlyHeld reports whether a forgotten payment came back as automatic, while a provider that announces every capture shows a hold.
func (f *family) onlyHeld() bool {
	return f.payment.createForgotten && f.charge.authorized && !f.charge.captured
}

// releasedByRefund returns what the provider is known to have released by means of a refund object.
func (f *family) releasedByRefund() events.Amount {
	var sum events.Amount
	for i := range f.changes {
		if c := &f.changes[i]; c.release {
			sum += f.amountIn(c.money, 0)
		}
	}
	return sum
}

// held returns what is still held of an authorisation. A capture releases the
// rest, unless the provider or the account's settings say otherwise.
func (f *family) held(t events.Totals) events.Amount {
	rest, captures := t.Authorized-t.Captured, t.Captured > 0
	// Where the hold outlasts a capture, what a failed one took is held again.
	open := f.payment.MultipleCaptures && !f.charge.captured && !f.everCapturedInFull(t.Authorized)
	for i := range f.changes {
		if c := &f.changes[i]; !open && f.failedAfterCapture(c) {
			rest, captures = rest-f.amountIn(c.money, rest), true
		}
	}
	switch {
	case rest <= 0, f.restReleased(), f.payment.Capture != events.CaptureManual && f.captureUndone():
		return 0
	case !captures, f.payment.MultipleCaptures, f.charge.heldAfter.Amount >= t.Captured && t.Captured > 0:
		return rest
	default:
		return 0
	}
}

// presumeReleases marks the refunds that are, by all appearances, only the release
// of a hold: the one that equals what another client's capture left, and any
// while nothing is known to be captured. A query or a report can overrule that.
func (f *family) presumeReleases(t events.Totals) {
	if f.payment.Capture != events.CaptureManual {
		return
	}
	sought := t.Captured > 0 && f.releasedByRefund() == 0 && !f.hasOwn(events.KindCapture, events.StateSucceeded)
	var found *change
	for i := range f.changes {
		c := &f.changes[i]
		switch {
		case c.op != nil || c.kind != events.KindRefund || c.release || c.returnsMoney:
		case t.Captured == 0:
			c.presumedRelease = true
		case sought && f.amountIn(c.money, 0) == t.Authorized-t.Captured && (found == nil || c.reference() < found.reference()):
			found = c
		}
	}
	if found != nil {
		found.presumedRelease = true
	}
}

// weighCancelsOrRefunds takes a reversal of no stated kind for a cancel if nothing was captured then.
func (f *family) weighCancelsOrRefunds() {
	// An automatic capture is taken on trust, unless a review has put it off or the provider shows the payment as cancelled.
	if f.payment.Capture != events.CaptureManual && f.reviewHold() == "" && (!f.charge.canceled || f.charge.captured) {
		return
	}
	for i := range f.changes {
		if c := &f.changes[i]; c.op == nil && c.mayBeCancel && c.stands() && !f.capturedAt(c.succeededAt) {
			c.kind, f.charge.canceled, f.charge.revivable = events.KindCancel, true, false
		}
	}
}

// HoldExpiresAt returns when what a payment still holds is expected to lapse, or the zero time.
func (op *Operation) HoldExpiresAt(policy Policy) time.Time {
	if op.State == events.StateAuthorized && op.authorizedAt.IsZero() {
		return op.Since.Add(policy.HoldLifetime)
	}
	if op.Capture != events.CaptureManual || op.Totals.In(op.State).Held == 0 {
		return time.Time{}
	}
	return op.authorizedAt.Add(policy.HoldLifetime)
}
