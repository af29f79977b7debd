package aggregate

import (
	"slices"

	"github.com/opledger/opledger/events"
)

// weighRevival lets a hold stand that a report dates after the cancel of its payment. Only reports date
// these steps. An automatic payment needs no such rule, since its reported capture outweighs any cancel.
func (f *family) weighRevival() {
	if f.payment.Capture != events.CaptureManual || !f.charge.canceled {
		return
	}
	early, ok := f.cancelsBeforeHold()
	if !ok {
		return
	}
	for i := range f.changes {
		// Our cancel did its work at the time, and must not stay open in the way of another.
		if c := &f.changes[i]; c.op != nil && c.kind == events.KindCancel && slices.Contains(early, c.op.ID) {
			c.weigh(events.Finding{Status: events.StatusSucceeded})
		}
	}
	f.charge.canceled = f.canceledAgain(early)
}

// cancelsBeforeHold returns the operations named by the reported cancels that precede every reported authorisation.
func (f *family) cancelsBeforeHold() ([]events.OperationID, bool) {
	var early []events.OperationID
	for _, found := range f.findings {
		if f.concerns(found) && reportedCancel(found) && f.precedesHold(found) {
			early = append(early, found.Operation)
		}
	}
	return early, len(early) > 0
}

func (f *family) precedesHold(cancel events.Finding) bool {
	precedes := false
	for _, found := range f.findings {
		if f.concerns(found) && reportedHold(found) {
			if precedes = cancel.At.Before(found.At); !precedes {
				return false
			}
		}
	}
	return precedes
}

// canceledAgain reports whether some cancel cannot be the early one. A webhook that may be of either counts as of that one.
func (f *family) canceledAgain(early []events.OperationID) bool {
	var references []events.Reference
	for _, found := range f.findings {
		switch {
		case !f.concerns(found) || !cancels(found) || found.Status == events.StatusAbandoned:
		case found.Kind == events.KindPayment:
			if !reportedCancel(found) || !f.precedesHold(found) {
				return true
			}
		case f.namesLaterCancel(found, early):
			return true
		case !slices.Contains(references, found.Reference):
			references = append(references, found.Reference)
		}
	}
	return len(references) > 1
}

// namesLaterCancel reports whether a finding is of one of our cancels, while the report names another or none of ours.
func (f *family) namesLaterCancel(found events.Finding, early []events.OperationID) bool {
	return slices.ContainsFunc(f.changes, func(c change) bool {
		return c.op != nil && c.kind == events.KindCancel && slices.Contains(c.references, found.Reference) &&
			!slices.Contains(early, c.op.ID) && !f.mayBeUnnamedEarly(c.op, early)
	})
}

// mayBeUnnamedEarly reports whether a cancel may be the one that a report lists under its payment's id alone.
func (f *family) mayBeUnnamedEarly(cancel *Operation, early []events.OperationID) bool {
	return slices.Contains(early, f.payment.ID) && (f.payment.authorizedAt.IsZero() || !cancel.CreatedAt.After(f.payment.authorizedAt))
}

// awaitsLateHold reports whether a receipt dates the cancel of a payment that it does not show
// as authorised. That changes nothing yet, but a later report's authorisation is held against it.
func (op *Operation) awaitsLateHold(receipt events.Receipt) bool {
	return slices.ContainsFunc(receipt.Findings, reportedCancel) && !slices.ContainsFunc(receipt.Findings, reportedHold) &&
		!slices.ContainsFunc(op.findings, reportedHold) && op.isNews(receipt)
}

func reportedCancel(f events.Finding) bool {
	return f.Kind == events.KindPayment && f.Status == events.StatusCanceled && !f.At.IsZero()
}

func reportedHold(f events.Finding) bool {
	return f.Kind == events.KindPayment && f.Status == events.StatusAuthorized && !f.At.IsZero()
}
