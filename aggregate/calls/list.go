package calls

import (
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// List is an operation's calls, in the order in which they were frozen.
type List []Call

// Apply returns the list after an event. It ignores one about a call that was
// never frozen: the ledger writes none, and an audit reports them.
func (l List) Apply(event events.Event, at time.Time) List {
	switch event := event.(type) {
	case events.RequestFrozen:
		return append(l, Call{RequestFrozen: event, RetryAt: at})
	case events.AttemptStarted:
		if call := l.Find(event.CallID); call != nil {
			call.started(event, at)
		}
	case events.AttemptClassified:
		if call := l.Find(event.CallID); call != nil {
			call.classified(event, at)
		}
	case events.SendingStopped:
		if call := l.Find(event.CallID); call != nil {
			call.Stopped, call.resend, call.EndedAt = event.Reason, false, at
		}
	case events.SendingSlowed:
		if call := l.Find(event.CallID); call != nil {
			call.slowed = event.Reason
		}
	case events.ResendRequested:
		if call := l.Find(event.CallID); call != nil {
			call.resend, call.RetryAt = true, at
		}
	default:
	}
	return l
}

// Clone returns a copy to which events can be applied without changing the original.
func (l List) Clone() List {
	clone := slices.Clone(l)
	for i := range clone {
		clone[i].attempts = slices.Clone(l[i].attempts)
	}
	return clone
}

// First returns the earliest call that matches, or nil.
func (l List) First(matches func(*Call) bool) *Call {
	for i := range l {
		if matches(&l[i]) {
			return &l[i]
		}
	}
	return nil
}

// Find returns the call that has an id, or nil.
func (l List) Find(id events.CallID) *Call {
	return l.First(func(c *Call) bool { return c.CallID == id })
}

// Main returns the latest call made to perform the operation, or nil.
func (l List) Main() *Call {
	for i := range slices.Backward(l) {
		if l[i].Step != events.StepClose {
			return &l[i]
		}
	}
	return nil
}

// Attempts counts the attempts of all calls.
func (l List) Attempts() int {
	count := 0
	for i := range l {
		count += len(l[i].attempts)
	}
	return count
}

// Rounds counts the calls of a step, and returns the latest.
func (l List) Rounds(step events.Step) (count int, latest *Call) {
	for i := range l {
		if l[i].Step == step {
			count, latest = count+1, &l[i]
		}
	}
	return count, latest
}
