package aggregate

import (
	"time"

	"github.com/opledger/opledger/events"
)

func (a *audit) frozen(op *Operation, id events.CallID) *Call {
	call := op.Call(id)
	if call == nil {
		a.flag(op.ID, ruleFrozen, "the request of its call %q was never frozen", id)
	}
	return call
}

func (a *audit) checkFrozen(op *Operation, event events.RequestFrozen) {
	if op.Call(event.CallID) != nil {
		a.flag(op.ID, ruleFrozen, "the request of its call %q is frozen a second time", event.CallID)
	}
	if event.Key != op.ID.Key(event.CallID) {
		a.flag(op.ID, ruleDerivedKey, "the key of its call %q does not derive from its id", event.CallID)
	}
}

func (a *audit) checkStarted(op *Operation, event events.AttemptStarted, at time.Time) {
	call := a.frozen(op, event.CallID)
	if call == nil {
		return
	}
	flag := func(rule int, problem string) {
		a.flag(op.ID, rule, "attempt %d of its call %q %s", event.Attempt, event.CallID, problem)
	}
	movesMoney := event.Step != events.StepClose && op.Type != events.KindCancel
	switch {
	case event.Attempt != call.Attempts()+1:
		flag(ruleWriteThenSend, "is out of turn")
	case !call.sendable():
		flag(ruleBounded, "starts though the call was answered, stopped or still under way")
	case movesMoney && op.State != events.StatePending && op.State != events.StateUnknown:
		flag(ruleBounded, "starts though the operation was "+string(op.State))
	case event.Attempt == 1 && (event.SendBefore.IsZero() || event.SendBefore.After(event.KeyExpiresAt)):
		flag(ruleKeyLifetime, "sets no end to sending within the key's life")
	case event.Attempt > 1 && !at.Before(call.sendBefore):
		flag(ruleKeyLifetime, "starts after its send_before, "+call.sendBefore.Format(time.RFC3339))
	}
}

func (a *audit) checkClassified(op *Operation, event events.AttemptClassified) {
	call := op.Call(event.CallID)
	if call == nil || event.Attempt < 1 || event.Attempt > call.Attempts() {
		a.flag(op.ID, ruleWriteThenSend, "attempt %d of its call %q is classified, but was never started", event.Attempt, event.CallID)
		return
	}
	if known := call.attempts[event.Attempt-1]; known.class != "" && !known.lost {
		a.flag(op.ID, ruleWriteThenSend, "attempt %d of its call %q is classified a second time", event.Attempt, event.CallID)
	}
}

func (a *audit) checkClosing(op *Operation, event events.ClosingRequested) {
	execute := op.Call(events.CallID{Step: events.StepExecute})
	sent, handedOut := execute != nil && (execute.answered || execute.inDoubt()), op.inBrowser() && op.reference != ""
	if event.Unsent && (sent || handedOut) {
		a.flag(op.ID, ruleEvidence, "it is closed as never sent, though it may have reached the provider")
	}
}

func (a *audit) checkReceipt(op *Operation, account events.AccountName) {
	if account != op.Account {
		a.flag(op.ID, ruleEvidence, "it takes evidence from another account, %q", account)
	}
}
