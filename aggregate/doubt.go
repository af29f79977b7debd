package aggregate

import (
	"cmp"
	"fmt"
	"maps"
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

// Kept is what the ledger has heard of an operation that no order could take.
type Kept struct {
	Evidence []KeptEvidence
	// Superseded means that a provider has a later operation of its chain, so it had ended without effect.
	Superseded bool
}

// KeptEvidence is a webhook or a report's lines. Event is what records it.
type KeptEvidence struct {
	Account events.AccountName
	Receipt events.Receipt
	Event   events.Event
}

// otherAccount returns an account, other than the given one, whose provider has the operation.
func (k Kept) otherAccount(account events.AccountName) events.AccountName {
	for _, e := range k.Evidence {
		if e.Account != account && len(e.Receipt.Findings) > 0 {
			return e.Account
		}
	}
	return ""
}

func (k Kept) has(account events.AccountName) bool {
	return slices.ContainsFunc(k.Evidence, func(e KeptEvidence) bool { return e.Account == account && len(e.Receipt.Findings) > 0 })
}

// Recall brings an order up to date with its accounts' recoveries. It comes first in a decision,
// and its Kept also serves an operation that a later command of that decision records.
type Recall struct {
	Kept map[events.OperationID]Kept
}

func (c Recall) decide(d *Decision) error { //nolint:unparam // Every Command has this signature.
	if d.kept == nil {
		d.kept = map[events.OperationID]Kept{}
	}
	maps.Copy(d.kept, c.Kept)
	d.noteLosses()
	for _, op := range d.order.All() {
		if op.Doubted() && !d.recovery(op).UnderWay && d.policy(op).Scope != "" {
			d.lift(op)
		}
	}
	if d.emitted == 0 {
		d.releaseWaiting()
	}
	return nil
}

// recovery is that of the operation's account. A waiting one may turn out to be any account's, and so may the successor of one that was found unpaid.
func (d *Decision) recovery(op *Operation) Recovery {
	recovery := d.policy(op).Recovery
	recovery.UnderWay = recovery.UnderWay || (recovery.Elsewhere && (op.Waits() || op.foundUnpaid()))
	return recovery
}

// noteLosses puts in doubt what a recovery concerns, and gives each operation what was kept for it.
func (d *Decision) noteLosses() {
	for _, op := range d.order.All() {
		if op.Adoption != nil {
			// The ledger never sent it, so it can have forgotten no send.
			continue
		}
		if d.raiseDoubt(op); !op.admitted() || op.Type.ChangesPayment() {
			continue
		}
		d.takeKept(op, d.kept[op.ID])
		forgotten := d.policy(op).Recovery.HadLoss && len(op.Calls) == 0 && len(op.findings) > 0 && !op.createForgotten
		if forgotten && op.rules().firstStep(d.policy(op)) == events.StepCreate {
			d.emit(op.ID, events.CreateForgotten{})
		}
		d.raiseDoubt(op)
	}
	// The payments come first, since their evidence says which of them a change ran on.
	for _, op := range d.order.Operations {
		if op.Type.ChangesPayment() {
			if d.policy(op).Recovery.HadLoss {
				d.followPayment(op)
			}
			d.takeKept(op, d.kept[op.ID])
		}
	}
}

func (d *Decision) raiseDoubt(op *Operation) {
	if !op.undecided() || (!op.Waits() && !op.rules().movesMoney()) {
		return
	}
	if recovery := d.recovery(op); recovery.UnderWay && (op.doubt == nil || recovery.From.Before(op.doubt.from)) {
		d.emit(op.ID, events.DoubtRaised{From: recovery.From, Deadline: d.env.Now.Add(d.policy(op).Timeout)})
	}
}

// foundUnpaid reports whether a payment waits at its provider for a shopper, by evidence alone. Before a loss it may
// have been closed as never sent and superseded, so while it is in doubt no shopper is given the means to pay it.
func (op *Operation) foundUnpaid() bool {
	answered := op.Calls.First(func(call *calls.Call) bool { return call.Answered })
	return (op.hosted() || op.inBrowser()) && len(op.findings) > 0 && answered == nil
}

func (d *Decision) takeKept(op *Operation, kept Kept) {
	if other := kept.otherAccount(op.Account); other != "" {
		d.followAccount(op, other, kept.has(op.Account))
	}
	for _, e := range kept.Evidence {
		if e.Account == op.Account {
			_ = d.receive(e.Account, e.Receipt, e.Event) // It names the operation, so it is not refused.
		}
	}
	if kept.Superseded && op.closing == nil && (op.undecided() || op.hosted() && op.State.Open()) {
		d.emit(op.ID, events.ClosingRequested{Reason: events.ReasonSuperseded, Unsent: op.unsent()})
	}
}

// followAccount lets an operation that has not touched its own account meet its effect at another. Any other is for a person.
func (d *Decision) followAccount(op *Operation, account events.AccountName, alsoHere bool) {
	if op.Type == events.KindPayment && !alsoHere && !d.order.touched(op) {
		for _, member := range d.order.Operations {
			if member.familyID() == op.ID {
				d.emit(member.ID, events.AccountFound{Account: account})
			}
		}
		return
	}
	if op.barred == events.ReasonOtherPayment && !op.reached() {
		// It moves once its payment is back.
		return
	}
	d.raiseOnce(op, events.DiscrepancyDuplicateCharge, "", fmt.Sprintf(
		"this %s was sent to %s before the log lost it, and was then submitted again for %s", op.Type, account, op.Account))
	if (op.undecided() || op.State.Void()) && op.barred != events.ReasonOtherAccount && op.barred != events.ReasonSalvaged {
		d.emit(op.ID, events.SendingBarred{Reason: events.ReasonOtherAccount})
	}
}

// touched reports whether a payment, or a change of it, may have reached the provider of its account.
func (o *Order) touched(payment *Operation) bool {
	return slices.ContainsFunc(o.Operations, func(op *Operation) bool {
		return op.familyID() == payment.ID && (op.reached() || len(op.findings) > 0 || op.barred == events.ReasonSalvaged)
	})
}

// lift ends a doubt, and closes what only the doubt had kept open.
func (d *Decision) lift(op *Operation) {
	d.emit(op.ID, events.DoubtLifted{})
	switch {
	case !op.unsent():
	case op.closing != nil:
		d.emit(op.ID, events.ClosingRequested{Reason: op.closing.Reason, Unsent: true})
	case op.late():
		d.emit(op.ID, events.ClosingRequested{Reason: events.ReasonDeadlinePassed, Unsent: true})
	}
}

// admitFound admits a waiting or refused operation that a provider already has. No check
// applies, since it passed them all before the loss. A change needs its own payment.
func (d *Decision) admitFound(op *Operation) bool {
	findings, predecessor := d.findingsOf(op.ID), d.order.Find(op.Supersedes)
	if !d.shown(op.ID, op.Type) || (predecessor != nil && predecessor.Waits()) {
		return false
	}
	intent := op.asSubmitted()
	subject, found := d.order.subjectIn(intent, findings)
	if !found && !d.order.reversedAnother(op) {
		return false
	}
	if subject != nil && op.Type != events.KindTransfer {
		intent.Account, intent.Currency = subject.Account, subject.Currency
	}
	intent = op.rules().withDefaults(intent, subject)
	ended := waitEnded(intent, subject)
	ended.Found = true
	if d.emit(op.ID, ended); op.State != events.StatePending {
		// It was refused before the evidence came, and its caller has been told so.
		d.emit(op.ID, events.SendingBarred{Reason: events.ReasonMayHaveBeenSent})
	}
	if d.supersede(predecessor, op.ID); predecessor != nil {
		d.takeKept(predecessor, Kept{Superseded: true})
		if predecessor.State == events.StateSucceeded {
			d.raiseOnce(predecessor, events.DiscrepancyDuplicateCharge, predecessor.providerReference,
				fmt.Sprintf("the %s took effect, and the provider also has its successor, %s", op.Type, op.ID))
		}
	}
	return true
}

// subjectIn returns what a found operation acts or draws on, if anything. It reports false while that is still to come back.
func (o *Order) subjectIn(intent events.Intent, findings []events.Finding) (*Operation, bool) {
	if intent.Type.ChangesPayment() {
		payment := o.paymentIn(findings)
		return payment, payment != nil
	}
	subject := o.likelySubject(intent)
	if subject == nil {
		return nil, intent.Transfer == ""
	}
	return subject, subject.admitted()
}

// paymentIn returns the order's payment that some findings concern, or nil.
func (o *Order) paymentIn(findings []events.Finding) *Operation {
	return o.lastPayment(func(payment *Operation) bool {
		return slices.ContainsFunc(findings, func(f events.Finding) bool {
			return payment.KnownAs(f.PaymentReference()) || payment.hadTry(f.PaymentReference())
		})
	})
}

// hadTry reports whether a hosted payment has heard of a try, whose reference it does not take for its own.
func (op *Operation) hadTry(ref events.Reference) bool {
	return op.hosted() && ref != "" && slices.ContainsFunc(op.findings, func(f events.Finding) bool { return f.PaymentReference() == ref })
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
