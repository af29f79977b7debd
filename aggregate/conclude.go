package aggregate

import (
	"cmp"
	"slices"

	"github.com/opledger/opledger/events"
)

// outcome is a state with its reason. The zero outcome concludes nothing.
type outcome struct {
	state  events.State
	reason events.Reason
}

// outcomeOfChange ranks the provider's word above a person's, and that above our own sending.
func (f *family) outcomeOfChange(c *change) outcome {
	switch {
	case c.stands():
		return outcome{state: events.StateSucceeded}
	case c.reversed():
		return outcome{events.StateReversed, c.reason}
	case c.undone || c.failed:
		return outcome{events.StateFailed, c.reason}
	case c.precluded && !c.op.ranElsewhere():
		return outcome{events.StateRejected, cmp.Or(c.reason, events.ReasonPrecluded)}
	}
	if closing := f.outcomeOfCancelAtCheckout(c); closing.state != "" {
		return closing
	}
	sending := c.op.outcomeOfSending()
	if c.kind == events.KindCancel && sending.state != events.StateRejected {
		if f.charge.captured && (!c.op.OfRest || f.charge.taken.Amount >= f.payment.Amount) {
			return outcome{events.StateFailed, events.ReasonAlreadyCaptured}
		}
		// While the payment could revive, our cancel is still worth sending.
		needless := f.charge.canceled && (!f.charge.revivable || sending.state != events.StatePending) || c.op.OfRest && f.charge.released
		if needless || f.payment.closedUnsent() {
			return outcome{state: events.StateSucceeded}
		}
	}
	if decided := c.op.outcomeOfDecisions(); decided.state != "" {
		return decided
	}
	if c.processing {
		return outcome{state: events.StateProcessing}
	}
	if sending.state == events.StateUnknown && f.nothingToCancel(c) {
		return outcome{events.StateFailed, events.ReasonDeclined}
	}
	return sending
}

// nothingToCancel reports whether a change is the cancel of a declined payment that cannot be tried again.
func (f *family) nothingToCancel(c *change) bool {
	return c.kind == events.KindCancel && !f.payment.twoStep() && f.charge.failed && !f.charge.authorized
}

// outcomeOfPayment needs the changes' states to be up to date.
func (f *family) outcomeOfPayment(totals events.Totals) outcome {
	op, c := f.payment, f.charge
	switch {
	case f.atCheckout && (!f.vouchedTryEnded || !f.hasOpen(events.KindCapture) && totals.Captured == 0):
		return f.outcomeAtCheckout()
	case totals.Captured > 0 && totals.Disputed >= totals.Captured:
		return outcome{events.StateReversed, events.ReasonDisputed}
	case totals.Captured > 0 && totals.Refunded >= totals.Captured && f.reviewHold() == events.ReasonReviewRejected:
		return outcome{events.StateReversed, events.ReasonReviewRejected}
	case totals.Captured > 0 && (c.authorized || op.Capture == events.CaptureManual):
		return outcome{state: events.StateSucceeded}
	case op.withdrawn():
		return outcome{events.StateCanceled, events.ReasonWithdrawn}
	case f.captureUndone():
		return outcome{events.StateReversed, events.ReasonCaptureFailed}
	case f.canceled() && f.hasOpen(events.KindCapture):
		// What ended may be only the rest of a hold that our capture took from.
		return outcome{events.StateProcessing, events.ReasonCapturePending}
	case f.canceled():
		return f.outcomeOfCancel()
	case c.authorized && op.Capture == events.CaptureManual:
		return outcome{state: events.StateAuthorized}
	case f.onlyHeld():
		return outcome{events.StateProcessing, events.ReasonCapturePending}
	case c.authorized:
		// The provider's automatic capture waits for a review, or our cancel is racing it.
		return outcome{events.StateProcessing, cmp.Or(f.reviewHold(), events.ReasonCancelRequested)}
	case c.failed && vague(c.tries.reason()) && op.State == events.StatePending && op.MainCall() != nil && op.MainCall().InFlight():
		// The reply that is on its way has the decline's code, which the outcome should carry.
		return outcome{state: events.StatePending}
	case c.failed && !op.closedUnsent():
		return outcome{events.StateFailed, c.tries.reason()}
	}
	if decided := op.outcomeOfDecisions(); decided.state != "" {
		return decided
	}
	sending := op.outcomeOfSending()
	details := op.MainCall() != nil && op.MainCall().Step == events.StepDetails && !op.MainCall().Answered
	switch {
	case c.tries.live(events.StatusProcessing):
		return outcome{state: events.StateProcessing}
	case details && sending.state != events.StateRejected:
		return sending
	case c.tries.live(events.StatusRequiresAction):
		return outcome{state: events.StateRequiresAction}
	case op.foundUnpaid() && op.closing != nil && op.State == events.StateUnknown:
		// It is being closed, and is not offered meanwhile.
		return outcome{op.State, op.Reason}
	case c.created && op.inBrowser() && (op.doubt == nil || !op.foundUnpaid()):
		return outcome{state: events.StateRequiresAction}
	default:
		return sending
	}
}

func (f *family) outcomeOfCancel() outcome {
	closing := f.payment.closing
	switch {
	case closing != nil && closing.Reason == events.ReasonSuperseding && f.charge.failed:
		// The cancel only made the decline final.
		return outcome{events.StateFailed, f.charge.tries.reason()}
	case f.hasOwn(events.KindCancel, events.StateSucceeded):
		return outcome{events.StateCanceled, events.ReasonCancelRequested}
	case f.charge.review.rejected:
		return outcome{events.StateCanceled, events.ReasonReviewRejected}
	case closing != nil:
		return outcome{events.StateCanceled, closing.Reason}
	default:
		return outcome{events.StateCanceled, f.charge.cancelReason}
	}
}

// canceled counts the provider's word, and two operators' word on our cancel.
func (f *family) canceled() bool { return f.charge.canceled || f.cancelVouched() }

func (f *family) cancelVouched() bool {
	return slices.ContainsFunc(f.changes, func(c change) bool {
		return c.kind == events.KindCancel && c.op != nil && c.op.Reason == events.ReasonResolved && c.op.State == events.StateSucceeded
	})
}

func (f *family) captureUndone() bool {
	automatic := (f.capture.undone || f.capture.failed) && !f.capture.stands() && f.charge.paid()
	return automatic || slices.ContainsFunc(f.changes, func(c change) bool { return f.failedAfterCapture(&c) })
}

// failedAfterCapture reports whether a change is a capture that took money and was then undone. A method
// with no separate capture tells of that success only as the payment's, but of the failure as a capture's.
func (f *family) failedAfterCapture(c *change) bool {
	unannounced := c.op == nil && c.undone && len(c.successes) == 0 && f.charge.captured
	return c.kind == events.KindCapture && (c.reversed() || unannounced)
}

func (f *family) hasOwn(kind events.Kind, states ...events.State) bool {
	return slices.ContainsFunc(f.changes, func(c change) bool {
		return c.kind == kind && c.op != nil && slices.Contains(states, c.op.State)
	})
}

func (f *family) hasOpen(kind events.Kind) bool {
	return f.hasOwn(kind, events.StatePending, events.StateProcessing, events.StateUnknown)
}

func (op *Operation) closedUnsent() bool {
	return op.closing != nil && op.closing.Unsent && !op.heardOfSend()
}

// outcomeOfDecisions is what a person, or the log's own proof, has concluded.
func (op *Operation) outcomeOfDecisions() outcome {
	switch {
	case op.vouched() && op.Capture == events.CaptureManual:
		return outcome{events.StateAuthorized, events.ReasonResolved}
	case op.vouched():
		return outcome{events.StateSucceeded, events.ReasonResolved}
	case op.closedUnsent() && op.barred == "":
		return outcome{events.StateCanceled, op.closing.Reason}
	case op.resolvedAs(events.VerdictNotCharged) && !op.verdict.refuted:
		return outcome{events.StateFailed, events.ReasonResolved}
	default:
		return outcome{}
	}
}

// outcomeOfSending is where an operation stands when nothing is known of its effect.
func (op *Operation) outcomeOfSending() outcome {
	call := op.MainCall()
	if call == nil || (call.Step == events.StepCreate && op.created != "") {
		if op.late() {
			// It would have been closed, had the log proved that it was never sent.
			return outcome{events.StateUnknown, events.ReasonDeadlinePassed}
		}
		return op.outcomeInDoubt(outcome{state: events.StatePending})
	}
	state, reason := call.Standing()
	return op.outcomeInDoubt(outcome{state, reason})
}
