package aggregate

import (
	"fmt"
	"time"

	"github.com/opledger/opledger/events"
)

// Freeze fixes the bytes of the call that the operation's next work prepares (rule 3).
type Freeze struct {
	Operation events.OperationID
	Request   events.Request
}

func (c Freeze) decide(d *Decision) error {
	op, work, err := d.due(c.Operation, WorkPrepare)
	if err == nil {
		d.freeze(op, work.Call, c.Request)
	}
	return err
}

func (d *Decision) freeze(op *Operation, call events.CallID, request events.Request) {
	d.emit(op.ID, events.RequestFrozen{CallID: call, Key: op.ID.Key(call), Scope: d.policy(op).Scope, Request: request})
}

// StartAttempt records the next attempt before it is sent (rule 4), or stops
// the call if it is too late, its budget is spent or its key is no longer safe (rules 7 and 8).
type StartAttempt struct {
	Operation events.OperationID
}

func (c StartAttempt) decide(d *Decision) error {
	op, work, err := d.due(c.Operation, WorkSend)
	if err != nil {
		return err
	}
	switch call := op.Call(work.Call); {
	case op.Overdue(d.policy(op), d.env.Now):
		d.expire(op)
	case d.tooLateToCancel(op, call):
		d.emit(op.ID, events.SendingStopped{CallID: call.CallID, Reason: events.ReasonTooLateToCancel})
	case d.displaced(op, call) != "":
		d.emit(op.ID, events.ClosingRequested{Reason: d.displaced(op, call), Unsent: true})
	default:
		d.emit(op.ID, d.start(op, call))
	}
	return nil
}

// Classify records an attempt's result, and whether another attempt follows.
// It records nothing if the attempt already has a real result.
type Classify struct {
	Operation      events.OperationID
	Call           events.CallID
	Attempt        int
	Classification events.Classification
	// Backoff is the wait before another attempt, jitter included.
	Backoff time.Duration
}

func (c Classify) decide(d *Decision) error {
	op, err := d.find(c.Operation)
	if err != nil {
		return err
	}
	call := op.Call(c.Call)
	if call == nil || !call.HasAttempt(c.Attempt) {
		return refuse(CodeInvalidState, "", fmt.Sprintf("attempt %d of %s was never started", c.Attempt, c.Call))
	}
	for _, event := range call.Classify(c.Attempt, c.Classification, d.policy(op).Limits, d.env.Now.Add(c.Backoff)) {
		d.emit(op.ID, event)
	}
	return nil
}

// Close starts to close a payment that never ran, is past its deadline, or that its shopper abandoned.
type Close struct {
	Operation events.OperationID
}

func (c Close) decide(d *Decision) error {
	op, _, err := d.due(c.Operation, WorkClose)
	if err != nil {
		return err
	}
	reason := events.ReasonNeverRan
	if op.State == events.StateRequiresAction {
		reason = events.ReasonAbandoned
	} else if op.late() {
		reason = events.ReasonDeadlinePassed
	}
	d.emit(op.ID, events.ClosingRequested{Reason: reason, Unsent: op.providerReference == "" && op.unsent()})
	return nil
}

// Continue freezes the call that hands the shopper's result to the provider.
// The same result again records nothing.
type Continue struct {
	Operation events.OperationID
	Request   events.Request
}

func (c Continue) decide(d *Decision) error {
	op, err := d.find(c.Operation)
	if err != nil {
		return err
	}
	rounds, latest := op.Calls.Rounds(events.StepDetails)
	for i := range op.Calls {
		refused := &op.Calls[i] == latest && latest.Stopped != "" && !latest.MayHaveRun()
		if op.Calls[i].Same(c.Request) && !refused {
			return nil
		}
	}
	switch {
	case op.Action != (Action{}) && !op.State.Open():
		// A webhook outran the shopper's return, which is normal.
		return nil
	case op.State != events.StateRequiresAction:
		return refuseState(op, "it is not waiting for the shopper")
	case d.order.hasCancel(op, events.State.Open):
		return refuseState(op, "a cancel is under way")
	case d.order.overtaken(op):
		return refuseState(op, "an earlier payment has paid the order")
	case rounds >= maxDetailsRounds:
		return refuseState(op, fmt.Sprintf("it has been continued %d times, which is the limit", rounds))
	case len(op.Calls) > 0 && d.policy(op).Scope != op.Calls[0].Scope:
		return refuseState(op, "its account now points elsewhere")
	}
	d.freeze(op, events.CallID{Step: events.StepDetails, Round: rounds + 1}, c.Request)
	return nil
}

// due returns an operation whose next work is of a kind and is due.
func (d *Decision) due(id events.OperationID, kind WorkKind) (*Operation, Work, error) {
	op, err := d.find(id)
	if err != nil {
		return nil, Work{}, err
	}
	work := op.Next(d.policy(op))
	if work.Kind != kind || work.At.After(d.env.Now) {
		return nil, Work{}, refuseState(op, fmt.Sprintf("no work of the kind %q is due", kind))
	}
	return op, work, nil
}
