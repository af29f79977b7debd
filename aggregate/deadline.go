package aggregate

import (
	"time"

	"github.com/opledger/opledger/events"
)

// delay adds up the time that an operation has spent in doubt, between failed
// attempts, or held by an outage. A queue or a pause adds nothing.
type delay struct {
	// earlier is the length of all periods before the latest.
	earlier time.Duration
	// from and until bound the latest period. until is zero while it lasts.
	from, until time.Time
}

func (d *delay) begin(at time.Time) {
	if d.from.IsZero() {
		d.from = at
	} else if !d.until.IsZero() {
		*d = delay{earlier: d.earlier + max(min(d.until.Sub(d.from), at.Sub(d.from)), 0), from: at}
	}
}

func (d *delay) end(at time.Time) {
	if !d.from.IsZero() {
		d.until = later(at, d.from)
	}
}

// reaches returns when the delay adds up to a limit, or zero if it has stopped short of that.
func (d *delay) reaches(limit time.Duration) time.Time {
	at := d.from.Add(limit - d.earlier)
	if d.from.IsZero() || (!d.until.IsZero() && at.After(d.until)) {
		return time.Time{}
	}
	return at
}

// applyWaiting folds what an event says of outages and deadlines. The calls must already have taken it.
func (op *Operation) applyWaiting(record *events.Record, event events.Event) {
	switch event := event.(type) {
	case events.OperationRequested:
		op.formatOne = record.Revision == 1
	case events.SendingHeld:
		op.Held, op.Trouble = true, event.Trouble
		op.delay.begin(record.Time)
	case events.SendingReleased:
		op.Held, op.releasedAt = false, event.At
		op.endDelay(event.At)
	case events.AttemptStarted:
		if !op.Held && event.Attempt == 1 {
			op.delayBefore = op.delay
		}
		if op.delay.begin(record.Time); op.Held {
			op.Held, op.delayBefore = false, op.delay
			op.delayBefore.end(record.Time)
		}
	case events.AttemptClassified:
		if op.Trouble = event.Trouble; event.Attempt == 1 && event.Class.Answered() {
			// A call that is answered at once delays nothing, however long it takes.
			op.delay = op.delayBefore
		} else {
			op.endDelay(later(record.Time, event.RetryAt))
		}
	case events.StatusQueried:
		op.Trouble = event.Trouble
	case events.DeadlinePassed:
		op.lateSince = record.Time
	case events.SendingStopped:
		// Queries are now all that can end the doubt, so their waits start over.
		if event.Step != events.StepClose {
			op.queries = 0
		}
	case events.StateChanged:
		op.Held = false
	default:
	}
}

func (op *Operation) endDelay(at time.Time) {
	if call := op.MainCall(); call == nil || call.Answered || !call.InDoubt() {
		op.delay.end(at)
	}
}

func (d *Decision) sendBy(intent events.Intent) time.Time {
	from := d.env.Now
	if intent.SendWithin <= 0 {
		return time.Time{}
	} else if published := d.env.PublishedAt; !published.IsZero() && published.Before(from) {
		from = published.UTC().Truncate(time.Millisecond)
	}
	return from.Add(time.Duration(intent.SendWithin))
}

// Deadline returns the time from which nothing that could charge is sent for a
// payment. It is zero while there is none, and for a payment that the provider has accepted.
func (op *Operation) Deadline(policy Policy) time.Time {
	if call := op.MainCall(); op.SendBy.IsZero() && op.twoStep() && call != nil && call.Stopped != "" && !call.Sendable() {
		// Its sending has ended, and CancelAfter says when it is closed.
		return time.Time{}
	}
	return op.sendingLimit(policy)
}

// pastDeadline reports whether it is too late to order another attempt.
func (op *Operation) pastDeadline(policy Policy, now time.Time) bool {
	limit := op.sendingLimit(policy)
	return op.late() || (!limit.IsZero() && !now.Before(limit))
}

func (op *Operation) sendingLimit(policy Policy) time.Time {
	switch {
	case op.late(), !op.unaccepted():
		return time.Time{}
	case !op.SendBy.IsZero():
		return op.SendBy
	case op.formatOne, policy.SendWithin == 0:
		return time.Time{}
	default:
		return op.delay.reaches(policy.SendWithin)
	}
}

// Overdue reports whether the payment's deadline has come, and is still to be recorded.
func (op *Operation) Overdue(policy Policy, now time.Time) bool {
	deadline := op.Deadline(policy)
	return !deadline.IsZero() && !now.Before(deadline)
}

func (op *Operation) late() bool { return !op.lateSince.IsZero() }

// unaccepted reports whether the operation is a payment that is unsent or in doubt.
func (op *Operation) unaccepted() bool {
	if op.Type != events.KindPayment || op.closing != nil || (op.State != events.StatePending && op.State != events.StateUnknown) {
		return false
	}
	call := op.MainCall()
	return call == nil || call.Step == events.StepCreate || (call.Step == events.StepExecute && !call.Answered)
}

// Expire records that a payment's deadline has passed. One that was never sent is closed at once.
type Expire struct {
	Operation events.OperationID
}

func (c Expire) decide(d *Decision) error {
	op, err := d.find(c.Operation)
	if err != nil {
		return err
	}
	if !op.Overdue(d.policy(op), d.env.Now) || op.Next(d.policy(op)).Kind == WorkAwait {
		return refuseState(op, "it has no deadline that is due")
	}
	d.expire(op)
	return nil
}

func (d *Decision) expire(op *Operation) {
	d.emit(op.ID, events.DeadlinePassed{Deadline: op.Deadline(d.policy(op))})
	if op.unsent() {
		d.emit(op.ID, events.ClosingRequested{Reason: events.ReasonDeadlinePassed, Unsent: true})
	}
}

// Hold notes that a pending operation's attempt must wait, as its account is
// down. One that is in doubt becomes unknown, since no answer will come soon.
type Hold struct {
	Operation events.OperationID
	Trouble   events.Trouble
}

func (c Hold) decide(d *Decision) error {
	op, err := d.find(c.Operation)
	if err != nil || op.Held || op.State != events.StatePending {
		return err
	}
	d.emit(op.ID, events.SendingHeld{Trouble: c.Trouble})
	if call := op.MainCall(); call != nil {
		if slowed := call.Slow(events.ReasonAccountDown); slowed != nil {
			d.emit(op.ID, slowed)
		}
	}
	return nil
}

// Release notes that a held operation's account has not been down since a time. Only a later time than
// the last is news: a process that sees the account up and one that sees it down would else take turns for ever.
type Release struct {
	Operation events.OperationID
	At        time.Time
}

func (c Release) decide(d *Decision) error {
	op, err := d.find(c.Operation)
	if err == nil && op.Held && c.At.After(op.releasedAt) {
		d.emit(op.ID, events.SendingReleased{At: c.At})
	}
	return err
}
