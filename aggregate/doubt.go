package aggregate

import (
	"cmp"
	"slices"
	"time"

	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
)

// After a loss, what the log lacks is no proof of what was never done (rule 16).

// Recovery is where an account stands since the log lost records.
type Recovery struct {
	// HadLoss stays set once the recovery has ended.
	HadLoss, UnderWay bool
	// Elsewhere means that another account's recovery is under way.
	Elsewhere bool
	// From and To bound the window that the log may have forgotten.
	From, To time.Time
}

// doubt is that an operation may have been sent by attempts that the log has lost.
type doubt struct {
	// Those attempts started between from and until, and were given up by deadline.
	from, until, deadline time.Time
	// keyDead means that the provider may have forgotten their key.
	keyDead bool
}

func (op *Operation) applyLoss(record *events.Record, event events.Event) {
	switch event := event.(type) {
	case events.DoubtRaised:
		op.doubt = &doubt{from: event.From, until: record.Time, deadline: event.Deadline}
	case events.KeyDoubted:
		if op.doubt != nil {
			dead := *op.doubt
			dead.keyDead, op.doubt = true, &dead
		}
	case events.DoubtLifted:
		op.doubt = nil
	case events.CreateForgotten:
		op.createForgotten = true
	case events.AccountFound:
		op.moveTo(event.Account)
	case events.PaymentFound:
		op.Payment = event.Payment
		op.moveTo(event.Account)
	case events.SendingBarred:
		op.barred = event.Reason
	default:
	}
}

// moveTo drops the calls that were frozen for another account. None of them can have run.
func (op *Operation) moveTo(account events.AccountName) {
	if account != op.Account {
		op.Account, op.Calls = account, nil
	}
}

// reached reports whether a call in the log may have run at the operation's account.
func (op *Operation) reached() bool { return op.Calls.First((*calls.Call).MayHaveRun) != nil }

// ranElsewhere reports whether the operation's evidence is another account's or another payment's.
func (op *Operation) ranElsewhere() bool {
	return op.barred == events.ReasonOtherAccount || op.barred == events.ReasonOtherPayment
}

// undecided reports whether nothing is known of the operation's effect.
func (op *Operation) undecided() bool {
	return op.State == events.StatePending || op.State == events.StateUnknown
}

func (op *Operation) untried() bool { return op.undecided() && len(op.Calls) == 0 }

// Doubted reports whether the operation may have been sent before a loss, and nothing yet says with what effect.
func (op *Operation) Doubted() bool { return op.doubt != nil && op.undecided() }

// MayHaveKept reports whether evidence that was kept for the operation could still change it.
func (op *Operation) MayHaveKept() bool {
	return op.State == events.StatePending || !op.admitted() || (op.undecided() && (op.doubt != nil || op.barred != ""))
}

// MayHaveSuccessor reports whether a payment has ended, and so may have been superseded by one that the log has lost.
func (op *Operation) MayHaveSuccessor() bool {
	return op.Type == events.KindPayment && op.State.Void() && op.SupersededBy == ""
}

// AwaitsRecovery reports whether nothing is done for the operation until evidence comes or its account's recovery ends.
func (op *Operation) AwaitsRecovery() bool {
	return op.Doubted() && (op.doubt.keyDead || op.withheld() || op.Waits())
}

// withheld reports whether the operation is no longer wanted, but cannot be closed as never sent.
func (op *Operation) withheld() bool {
	return op.barred != "" || (op.closing != nil && (op.doubt != nil || op.closing.Reason == events.ReasonSuperseded || op.sentUnrecorded()))
}

// sentUnrecorded reports whether only the provider tells of the operation's sending.
func (op *Operation) sentUnrecorded() bool {
	return op.Calls.First(func(call *calls.Call) bool { return call.Step != events.StepClose && call.Attempts() > 0 }) == nil && op.heardOfSend()
}

// outcomeInDoubt corrects what the log's own attempts suggest, as they may not be all.
func (op *Operation) outcomeInDoubt(sending outcome) outcome {
	switch {
	case sending.state == events.StateUnknown:
		return sending
	case op.barred != "":
		return outcome{events.StateUnknown, op.barred}
	case op.withheld(), op.doubt != nil && sending.state == events.StateRejected:
		return outcome{events.StateUnknown, events.ReasonMayHaveBeenSent}
	default:
		return sending
	}
}

// unlessAtOtherAccount keeps an operation that another account's provider has from ending on what its own account says.
func (op *Operation) unlessAtOtherAccount(own outcome) outcome {
	if op.barred != events.ReasonOtherAccount || !own.state.Void() {
		return own
	}
	return cmp.Or(op.outcomeOfDecisions(), outcome{events.StateUnknown, op.barred})
}

// keyInDoubt reports whether a call that the log has never sent could move money under a key that a lost attempt used.
func (op *Operation) keyInDoubt(id events.CallID) bool {
	call := op.Call(id)
	return op.doubt != nil && id.Step != events.StepClose && op.rules().movesMoney() && (call == nil || call.Attempts() == 0)
}

// unlessKeyDead drops a first attempt that must wait for the recovery.
func (op *Operation) unlessKeyDead(work Work) Work {
	if (work.Kind == WorkPrepare || work.Kind == WorkSend) && op.keyInDoubt(work.Call) && op.doubt.keyDead {
		return Work{}
	}
	return work
}

// start returns the event of a call's next attempt, or of what takes its place.
func (d *Decision) start(op *Operation, call *calls.Call) events.Event {
	policy := d.policy(op)
	switch {
	case d.ranUnrecorded(op, call.CallID):
		return events.SendingBarred{Reason: events.ReasonMayHaveBeenSent}
	case op.keyInDoubt(call.CallID):
		return call.StartInDoubt(policy.Limits, d.env.Now, op.doubt.from)
	case policy.Recovery.HadLoss && call.Attempts() == 0 && d.order.resemblesUnclaimed(op):
		return events.SendingBarred{Reason: events.ReasonMayHaveBeenSent}
	default:
		return call.Start(policy.Limits, d.env.Now)
	}
}

// resemblesUnclaimed reports whether the provider shows a change of an operation's type and
// amount, without saying whose. After a loss it could be this one. A person's word decides that for its successor.
func (o *Order) resemblesUnclaimed(op *Operation) bool {
	if old := o.Find(op.Supersedes); !op.Type.ChangesPayment() || !op.rules().movesMoney() || (old != nil && old.verdict != nil) {
		return false
	}
	f := o.family(o.PaymentOf(op))
	return slices.ContainsFunc(f.changes, func(c change) bool {
		claimed := slices.ContainsFunc(f.findings, func(found events.Finding) bool {
			return found.Kind == c.kind && slices.Contains(c.references, found.Reference) && found.Operation != "" && found.Operation != f.payment.ID
		})
		moved := c.stands() || (c.processing && !c.failed && !c.undone)
		return c.op == nil && c.kind == op.Type && moved && !claimed && (c.money.Amount == 0 || c.money == op.Money())
	})
}

// forgottenExecute returns a doubted payment's execute call as it may really be, or nil if the provider has answered it.
func (op *Operation) forgottenExecute(execute *calls.Call) *calls.Call {
	var widened calls.Call
	if execute != nil {
		widened = *execute
	}
	if widened.Answered {
		return nil
	}
	if widened.Attempts() == 0 || op.doubt.from.Before(widened.FirstAt) {
		widened.FirstAt = op.doubt.from
	}
	if op.doubt.until.After(widened.LatestAt) {
		widened.LatestAt, widened.Deadline = op.doubt.until, op.doubt.deadline
	}
	return &widened
}

// mayHideCapture reports whether a hold that has ended may have ended with only its rest. A provider that can be queried says which.
func (d *Decision) mayHideCapture(payment *Operation) bool {
	policy := d.policy(payment)
	// A cancel by our own id can end a hold of which the log knows nothing.
	held := payment.Totals.Authorized > 0 || (payment.State == events.StateCanceled && !payment.closedUnsent())
	return policy.Recovery.UnderWay && !policy.Queryable && payment.Capture == events.CaptureManual && held
}

// mayBeForgotten reports whether something that the log has lost could make a refused intent right.
func (d *Decision) mayBeForgotten(intent events.Intent, refusal *RefusalError) bool {
	if payment := d.order.likelyPayment(intent); payment != nil && payment.MayHaveSuccessor() && d.kept[payment.ID].Superseded &&
		intent.PaymentID == "" && intent.Type != events.KindCancel {
		// The provider has the payment that it is for.
		return refusal.dependsOnState()
	}
	var here, elsewhere bool
	for _, op := range d.order.Operations {
		recovery := d.policy(op).Recovery
		here, elsewhere = here || op.Doubted() || recovery.UnderWay, elsewhere || recovery.Elsewhere
	}
	if (!here && !elsewhere) || !refusal.dependsOnState() {
		return false
	}
	if old := d.order.Find(intent.Supersedes); old != nil && refusal.Code == CodeNotSupersedable {
		rival := cmp.Or(d.order.rival(old), old)
		return rival.State != events.StateSucceeded && old.State != events.StateSucceeded && (here || old.Waits() || rival.untried())
	}
	payment := d.order.likelyPayment(intent)
	switch {
	case intent.Type == events.KindPayment:
		// A part that has its room may have ended in the window, and this one may have run.
		return refusal.Code == CodeAmountExceeded && d.order.Amount() > 0
	case intent.Type.IsMoneyOut():
		// A forgotten capture or reversal may have made room for it.
		return d.order.likelySubject(intent) != nil
	case payment == nil:
		return false
	case d.mayHaveRunOn(intent, payment) != nil:
		return true
	case !here:
		// The payment, or a successor of it, may yet be found at the other account.
		return intent.Type != events.KindCancel && (payment.State.Void() || payment.untried())
	case intent.Type == events.KindCancel:
		return payment.undecided()
	case payment.State != events.StateSucceeded:
		return true
	default:
		// More may have been captured, or what has used the amount up may be this very intent.
		return payment.Capture == events.CaptureManual || payment.Totals.Refunded+payment.Totals.Refunding > 0
	}
}
