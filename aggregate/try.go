package aggregate

import (
	"slices"

	"github.com/opledger/opledger/events"
)

// tries is all that was heard of the tries at one payment. After a decline a
// shopper can try another method, so a failure ends only its own try.
type tries struct {
	// begun were processing or waiting for the shopper.
	begun, failed []events.Finding
}

// live reports whether a try that was heard in a status has not failed since.
func (t *tries) live(status events.Status) bool {
	return slices.ContainsFunc(t.begun, func(begun events.Finding) bool { return begun.Status == status && !t.ended(begun) })
}

func (t *tries) ended(begun events.Finding) bool {
	return slices.ContainsFunc(t.failed, func(failure events.Finding) bool {
		switch {
		case begun.Try == events.Try{}:
			return true
		case begun.Try.Method != "" && failure.Try.Method != "" && begun.Try.Method != failure.Try.Method:
			return false
		case begun.Try.Charge != "":
			return begun.Try.Charge == failure.Try.Charge
		default:
			// Money may still come of a try that is processing, so only its own failure ends it.
			return failure.Try.Method != "" || begun.Status == events.StatusRequiresAction
		}
	})
}

// declined reports whether every try has failed.
func (t *tries) declined() bool {
	return len(t.failed) > 0 && !t.live(events.StatusProcessing) && !t.live(events.StatusRequiresAction)
}

// reason returns the most exact reason given for the try whose failure was heard last.
func (t *tries) reason() events.Reason {
	var best events.Finding
	for _, failure := range t.failed {
		switch {
		case vague(failure.Reason) && !vague(best.Reason):
		case vague(best.Reason) && !vague(failure.Reason), !vague(failure.Reason) && failure.Try != best.Try:
			best = failure
		default:
			best.Reason = firstReason(best.Reason, failure.Reason)
		}
	}
	return best.Reason
}

// vague reports whether a reason says no more than that a payment failed.
func vague(reason events.Reason) bool {
	return reason == "" || reason == events.ReasonDeclined || reason == events.ReasonChargeFailed
}

func (op *Operation) tries() tries {
	return weighCharge(op.ProviderReference(), op.findings).tries
}

// awaitsSlowAction reports whether the shopper's step is one that takes days.
func (op *Operation) awaitsSlowAction() bool {
	t := op.tries()
	return slices.ContainsFunc(t.begun, func(begun events.Finding) bool { return begun.Slow && !t.ended(begun) })
}

// shopperMayRetry reports whether the shopper's browser was given the means to try the payment again.
func (op *Operation) shopperMayRetry() bool {
	if op.hosted() {
		// It has failed only once its checkout takes no more tries.
		return false
	}
	return op.inBrowser() || op.twoStep() && slices.ContainsFunc(op.findings, func(f events.Finding) bool {
		return f.Status == events.StatusRequiresAction
	})
}
