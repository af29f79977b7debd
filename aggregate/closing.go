package aggregate

import (
	"slices"
	"time"

	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
)

// A blind cancel names a payment by our own id, because its provider reference
// is not known. Its success may only mean that the provider had no such payment
// then, so it counts only if no attempt of that payment could still arrive.

// blind returns the call of a payment in doubt that only a blind cancel can close, or nil.
func (op *Operation) blind() *calls.Call {
	execute := op.Call(events.CallID{Step: events.StepExecute})
	switch {
	case op.Type != events.KindPayment || op.twoStep():
		return nil
	case op.doubt != nil:
		return op.forgottenExecute(execute)
	case execute == nil || execute.Answered || !execute.InDoubt():
		return nil
	default:
		return execute
	}
}

// blindCancelBefore returns when the provider stops finding a payment by our id, less a margin for clock skew.
func blindCancelBefore(execute *calls.Call, policy Policy) time.Time {
	return execute.FirstAt.Add(policy.CancelWindow - policy.CancelWindow/12)
}

func (op *Operation) nextBlindCancel(policy Policy) Work {
	execute := op.blind()
	if execute == nil || op.State != events.StateUnknown || policy.CancelWindow == 0 {
		return Work{}
	}
	work := Work{Kind: WorkClose, At: later(op.lateSince, execute.QuietAt())}
	rounds, latest := op.Calls.Rounds(events.StepClose)
	switch {
	case op.closing == nil && !op.late():
		return Work{}
	case op.closing == nil:
	case rounds >= maxCloseRounds, latest != nil && (latest.Answered || latest.Stopped == events.ReasonTooLateToCancel):
		return Work{}
	default:
		work.Kind, work.Call = WorkPrepare, events.CallID{Step: events.StepClose, Round: rounds + 1}
		if latest != nil {
			work.At = later(work.At, latest.EndedAt.Add(doubled(policy.FirstQuery, rounds)))
		}
	}
	if !work.At.Before(blindCancelBefore(execute, policy)) {
		return Work{}
	}
	return work
}

// tooLateToCancel reports whether a call is a blind cancel that an outage has
// kept back until the provider might no longer find the payment.
func (d *Decision) tooLateToCancel(op *Operation, call *calls.Call) bool {
	if call.Step != events.StepClose && op.Type != events.KindCancel {
		return false
	}
	payment := d.order.PaymentOf(op)
	execute := payment.blind()
	if execute == nil || payment.ProviderReference() != "" {
		return false
	}
	limit := blindCancelBefore(execute, d.policy(op))
	// A cancel that was asked for within the margin still gets its attempts.
	if call.Step != events.StepClose && op.CreatedAt.After(limit) {
		limit = execute.FirstAt.Add(d.policy(op).CancelWindow)
	}
	return !d.env.Now.Before(limit)
}

// awaitsBlindCancel reports whether the ledger's own blind cancel may yet undo an authorisation.
func (op *Operation) awaitsBlindCancel() bool {
	sent := op.Calls.First(func(c *calls.Call) bool { return c.Step == events.StepClose && c.MayHaveRun() })
	return sent != nil && !op.twoStep() && op.verdict == nil && !slices.ContainsFunc(op.findings, func(f events.Finding) bool {
		return f.Kind == events.KindCancel && f.Status != events.StatusProcessing
	})
}

// withoutEarlyCancels leaves out of a payment's findings each success of a blind
// cancel that names no payment, unless its call was made after the payment's attempts were over.
func (o *Order) withoutEarlyCancels(payment *Operation, findings []events.Finding) []events.Finding {
	execute := payment.blind()
	if execute == nil || payment.formatOne {
		return findings
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f events.Finding) bool {
		foundNothing := f.Kind == events.KindCancel && f.Status == events.StatusSucceeded && f.PaymentReference() == ""
		return foundNothing && !slices.ContainsFunc(o.Operations, func(op *Operation) bool {
			return op.sentCancel(payment, f.Reference, execute.QuietAt())
		})
	})
}

// sentCancel reports whether the operation cancelled a payment no earlier than a time, under a provider reference.
func (op *Operation) sentCancel(payment *Operation, reference events.Reference, notBefore time.Time) bool {
	// The ledger's own blind cancel always waits that long.
	inTime := op == payment
	if call := op.MainCall(); op.Payment == payment.ID && call != nil {
		inTime = !call.FirstAt.Before(notBefore)
	}
	return inTime && slices.ContainsFunc(op.findings, func(f events.Finding) bool {
		return f.Kind == events.KindCancel && f.Status == events.StatusProcessing && f.Reference == reference
	})
}

// cancelCameEarly reports whether a payment is still unknown although a blind cancel of it succeeded.
func (o *Order) cancelCameEarly(payment *Operation) bool {
	return payment.State == events.StateUnknown && payment.blind() != nil && slices.ContainsFunc(o.Operations, func(op *Operation) bool {
		return (op == payment || op.Payment == payment.ID) && slices.ContainsFunc(op.findings, cancels)
	})
}

// cancelIsStuck reports whether a payment can still be confirmed, while the cancel that was asked for can get no answer.
func (o *Order) cancelIsStuck(payment *Operation) bool {
	return payment.confirmable() && slices.ContainsFunc(o.Operations, func(op *Operation) bool {
		call := op.MainCall()
		return op.Payment == payment.ID && op.Type == events.KindCancel && op.State == events.StateUnknown && call != nil && !call.InFlight() && !call.Sendable()
	})
}
