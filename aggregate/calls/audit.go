package calls

import (
	"fmt"
	"time"

	"github.com/opledger/opledger/events"
)

// Breach is an event that the rules of sending do not allow.
type Breach struct {
	// Rule is the rule's number in docs/guarantees.md.
	Rule    int
	Message string
}

// The rules that a call's events can be seen to break.
const (
	ruleDerivedKey    = 2
	ruleFrozen        = 3
	ruleWriteThenSend = 4
	ruleBounded       = 7
	ruleKeyLifetime   = 8
)

func breach(rule int, format string, args ...any) *Breach {
	return &Breach{Rule: rule, Message: fmt.Sprintf(format, args...)}
}

// Audit judges an operation's next event by the calls as they stand before it,
// and returns nil if it is allowed. These checks hold for every revision of the rules.
func (l List) Audit(id events.OperationID, event events.Event, at time.Time) *Breach {
	switch event := event.(type) {
	case events.RequestFrozen:
		return l.auditFrozen(id, event)
	case events.AttemptStarted:
		if call := l.Find(event.CallID); call != nil {
			return call.auditStarted(event, at)
		}
		return l.requireFrozen(event.CallID)
	case events.AttemptClassified:
		return l.auditClassified(event)
	case events.SendingStopped:
		return l.requireFrozen(event.CallID)
	case events.SendingSlowed:
		return l.requireFrozen(event.CallID)
	case events.ResendRequested:
		return l.requireFrozen(event.CallID)
	default:
		return nil
	}
}

func (l List) requireFrozen(id events.CallID) *Breach {
	if l.Find(id) == nil {
		return breach(ruleFrozen, "the request of its call %q was never frozen", id)
	}
	return nil
}

func (l List) auditFrozen(id events.OperationID, event events.RequestFrozen) *Breach {
	switch {
	case l.Find(event.CallID) != nil:
		return breach(ruleFrozen, "the request of its call %q is frozen a second time", event.CallID)
	case event.Key != id.Key(event.CallID):
		return breach(ruleDerivedKey, "the key of its call %q does not derive from its id", event.CallID)
	default:
		return nil
	}
}

func (c *Call) auditStarted(event events.AttemptStarted, at time.Time) *Breach {
	because := func(rule int, problem string) *Breach {
		return breach(rule, "attempt %d of its call %q %s", event.Attempt, event.CallID, problem)
	}
	switch {
	case event.Attempt != c.Attempts()+1:
		return because(ruleWriteThenSend, "is out of turn")
	case !c.Sendable():
		return because(ruleBounded, "starts though the call was answered, stopped or still under way")
	case event.Attempt == 1 && (event.SendBefore.IsZero() || event.SendBefore.After(event.KeyExpiresAt)):
		return because(ruleKeyLifetime, "sets no end to sending within the key's life")
	case event.Attempt > 1 && !at.Before(c.sendBefore):
		return because(ruleKeyLifetime, "starts after its send_before, "+c.sendBefore.Format(time.RFC3339))
	default:
		return nil
	}
}

func (l List) auditClassified(event events.AttemptClassified) *Breach {
	call := l.Find(event.CallID)
	if call == nil || !call.HasAttempt(event.Attempt) {
		return breach(ruleWriteThenSend, "attempt %d of its call %q is classified, but was never started", event.Attempt, event.CallID)
	}
	if known := call.attempts[event.Attempt-1]; known.class != "" && !known.lost {
		return breach(ruleWriteThenSend, "attempt %d of its call %q is classified a second time", event.Attempt, event.CallID)
	}
	return nil
}
