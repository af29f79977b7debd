package aggregate

import (
	"slices"

	"github.com/opledger/opledger/events"
)

// fraudCancel is the reason that format 1 stored for a payment which the provider cancelled for fraud.
const fraudCancel events.Reason = "cancelled_22"

// inTodaysWords returns the findings of one observation of format 1 as an adapter
// would give them now. Format 1 had one status where there are now several; which
// one it meant follows from whether the provider was the one with two steps.
func (op *Operation) inTodaysWords(record *events.Record, event events.Event) []events.Finding {
	stored := events.FindingsOf(event)
	_, reported := event.(events.ReportMatched)
	found := slices.Clone(stored)
	also := func(f events.Finding, status events.Status) {
		f.Status = status
		found = append(found, f)
	}
	for i, f := range stored {
		switch {
		case f.Kind == events.KindPayment && f.Status == events.StatusAbandoned && f.Reason == fraudCancel:
			found[i].Status = events.StatusCanceled
		case f.Kind == events.KindRefund && f.Status == events.StatusUndone:
			// It had failed by then, so a success that is dated later is a new one.
			found[i].At = record.Time
		case f.Kind == events.KindRefund && f.Operation == "" && f.Reason == "":
			found[i].MayBeRelease = op.twoStep() && !reported
		case f.Kind == events.KindDispute && op.twoStep() && f.Status == events.StatusLost:
			found[i].Status = events.StatusConceded
			also(f, events.StatusSucceeded)
		case f.Kind == events.KindDispute && op.twoStep() && f.Status == events.StatusUndone:
			found[i].Status = events.StatusWon
			also(f, events.StatusSucceeded)
		}
	}
	// A partly captured hold was told as two findings, with its present status first.
	if len(stored) > 1 && !reported && stored[0].Kind == events.KindPayment && stored[1].Kind == events.KindPayment {
		switch first, second := stored[0], stored[1]; {
		case first.Status == events.StatusAuthorized && second.Status == events.StatusSucceeded:
			also(second, events.StatusHeld)
		case first.Status == events.StatusSucceeded && second.Status == events.StatusAuthorized && first.Amount < second.Amount:
			also(first, events.StatusReleased)
		}
	}
	return found
}

// Reconsider draws today's conclusions for an order that earlier rules decided
// last, and reports whether that changed anything. A request is judged by the order
// as it is stored, so such a change must be stored before the request is decided.
func (d *Decision) Reconsider() bool {
	if !d.order.outdated {
		return false
	}
	before := d.emitted
	d.drawConsequences()
	return d.emitted > before
}
