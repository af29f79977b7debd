package aggregate

import (
	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
)

// stopUnwanted ends the calls that have nothing left to achieve, and holds back
// a successor whose predecessor took effect after all.
func (d *Decision) stopUnwanted() {
	for _, op := range d.order.Operations {
		overtaken := op.State.Open() && d.order.overtaken(op)
		switch {
		case op.closing != nil:
		case op.State == events.StateFailed && d.order.confirmable(op) && d.order.overtaken(op):
			// After a decline the shopper's form still takes another card.
			d.emit(op.ID, events.ClosingRequested{Reason: events.ReasonOrderAlreadyPaid})
		case op.neverOpened():
			d.emit(op.ID, events.ClosingRequested{Reason: events.ReasonLinkLost, Unsent: true})
		case d.order.cancelCameEarly(op), d.order.cancelIsStuck(op):
			// The ledger cancels again, under a key of its own.
			d.emit(op.ID, events.ClosingRequested{Reason: events.ReasonCancelRequested})
		case !overtaken:
		case op.noSendKnown():
			d.emit(op.ID, events.ClosingRequested{Reason: events.ReasonOrderAlreadyPaid, Unsent: op.unsent()})
		case op.State == events.StateRequiresAction && op.confirmable():
			d.emit(op.ID, events.ClosingRequested{Reason: events.ReasonOrderAlreadyPaid})
		}
		for i := range op.Calls {
			if call := &op.Calls[i]; call.Sendable() {
				if reason := d.order.unwantedBecause(op, call, overtaken); reason != "" {
					d.emit(op.ID, events.SendingStopped{CallID: call.CallID, Reason: reason})
				}
			}
		}
	}
}

func (o *Order) unwantedBecause(op *Operation, call *calls.Call, overtaken bool) events.Reason {
	if call.Step == events.StepClose {
		// A blind cancel that may have run is finished, since the payment waits for its outcome.
		blind := !op.twoStep() && (op.State == events.StateUnknown || (op.awaitsBlindCancel() && !op.State.Void()))
		if blind || op.confirmable() {
			return ""
		}
		return events.ReasonOutcomeKnown
	}
	switch {
	case op.State != events.StatePending && op.State != events.StateUnknown:
		return events.ReasonOutcomeKnown
	case overtaken:
		return events.ReasonOrderAlreadyPaid
	case op.withheld():
		return events.ReasonMayHaveBeenSent
	case op.late() && call.Step != events.StepDetails:
		return events.ReasonDeadlinePassed
	case o.hasCancel(op, events.State.Open):
		return events.ReasonCancelRequested
	case op.ProposedBy != "":
		// The second operator must judge the history that the first one saw.
		return events.ReasonResolved
	default:
		return ""
	}
}
