package aggregate

import "github.com/opledger/opledger/events"

// checkCall judges an event of one of the operation's calls.
func (a *audit) checkCall(op *Operation, record *events.Record, event events.Event) {
	if breach := op.Calls.Audit(op.ID, event, record.Time); breach != nil {
		a.flag(op.ID, breach.Rule, "%s", breach.Message)
		return
	}
	if frozen, ok := event.(events.RequestFrozen); ok && frozen.Path != "" && frozen.ConnectedAccount != op.connectedAccount() {
		a.flag(op.ID, ruleFrozen, "its call %q is frozen for another connected account than its intent names", frozen.CallID)
	}
	started, ok := event.(events.AttemptStarted)
	movesMoney := ok && started.Step != events.StepClose && op.rules().movesMoney()
	if movesMoney && op.State != events.StatePending && op.State != events.StateUnknown {
		a.flag(op.ID, ruleBounded, "attempt %d of its call %q starts though the operation was %s", started.Attempt, started.CallID, op.State)
	}
	if ok {
		a.checkInDoubt(op, started, record.Time)
	}
	overdue := op.late() || (!op.SendBy.IsZero() && !record.Time.Before(op.SendBy))
	if movesMoney && overdue && started.Step != events.StepDetails {
		a.flag(op.ID, ruleBounded, "attempt %d of its call %q starts after its deadline", started.Attempt, started.CallID)
	}
}

func (a *audit) checkClosing(op *Operation, event events.ClosingRequested) {
	execute := op.Call(events.CallID{Step: events.StepExecute})
	sent, handedOut := execute != nil && execute.MayHaveRun(), op.inBrowser() && op.providerReference != ""
	if op.hosted() {
		sent, handedOut = false, op.Checkout().ID != ""
	}
	if event.Unsent && (op.doubt != nil || op.barred != "") {
		a.flag(op.ID, ruleLoss, "it is closed as never sent, though the log may have lost its attempts")
	}
	if event.Unsent && (sent || handedOut) {
		a.flag(op.ID, ruleEvidence, "it is closed as never sent, though it may have reached the provider")
	}
}

func (a *audit) checkReceipt(op *Operation, account events.AccountName) {
	if account != op.Account {
		a.flag(op.ID, ruleEvidence, "it takes evidence from another account, %q", account)
	}
}
