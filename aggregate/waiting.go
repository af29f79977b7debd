package aggregate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// An intent that only the order's present state refuses can wait as an operation:
// a published one for the operations before it, and any one for a recovery.
// It reserves nothing and no rule sees it, until it is admitted as if it were submitted then.

// Waits reports whether the operation is waiting to be admitted.
func (op *Operation) Waits() bool { return !op.admitted() && op.State == events.StatePending }

func (op *Operation) admitted() bool { return op.Wait == nil }

// All returns the order's operations with those that were never admitted, in order of creation.
func (o *Order) All() []*Operation {
	if len(o.Waiting) == 0 {
		return o.Operations
	}
	all := slices.Concat(o.Operations, o.Waiting)
	slices.SortStableFunc(all, func(a, b *Operation) int { return cmp.Compare(a.position, b.position) })
	return all
}

// place keeps an operation in the list where an event has left it.
func (o *Order) place(op *Operation, event events.Event) {
	without := func(list []*Operation) []*Operation {
		return slices.DeleteFunc(list, func(other *Operation) bool { return other == op })
	}
	switch event := event.(type) {
	case events.OperationRequested:
		if op == o.guard {
			// The plain payment takes over the history that has held its place.
			o.guard, o.Operations = nil, slices.Insert(o.Operations, 0, op)
		} else if op.position = len(o.Operations) + len(o.Waiting); event.Wait != nil {
			o.Operations, o.Waiting = without(o.Operations), append(o.Waiting, op)
		}
	case events.WaitEnded:
		if op.admitted() {
			return
		}
		op.Wait, op.Payment, op.Account, op.Amount, op.Currency = nil, event.Payment, event.Account, event.Amount, event.Currency
		op.OfRest, op.DrawnOn = event.OfRest, event.DrawnOn
		at, _ := slices.BinarySearchFunc(o.Operations, op.position, func(other *Operation, position int) int { return cmp.Compare(other.position, position) })
		o.Operations, o.Waiting = slices.Insert(o.Operations, at, op), without(o.Waiting)
	case events.WaitRefused:
		op.Refusal = event.Message
	default:
	}
}

// SetAside shows an intent that no order can record yet as the waiting operation that it will be.
func SetAside(id events.OperationID, intent events.Intent, at time.Time) *Operation {
	requested := events.OperationRequested{Intent: intent, Key: id.Key(events.CallID{Step: events.StepExecute}), Wait: &events.Wait{}}
	return &Operation{ID: id, OperationRequested: requested, State: events.StatePending, CreatedAt: at, UpdatedAt: at, Since: at, doubt: &doubt{}}
}

// asSubmitted returns a waiting operation's intent without the defaults that were presumed for it.
func (op *Operation) asSubmitted() events.Intent {
	intent := op.Intent
	if op.Wait.NoAccount {
		intent.Account = ""
	}
	if op.Wait.NoCurrency {
		intent.Currency = ""
	}
	if op.Wait.NoAmount {
		intent.Amount = 0
	}
	return intent
}

// likelyPayment returns the payment that a change would act on, or a transfer draw on, if all that waits were admitted, or nil.
func (o *Order) likelyPayment(intent events.Intent) *Operation {
	if !intent.Type.ChangesPayment() && intent.Type != events.KindTransfer {
		return nil
	}
	if intent.PaymentID != "" {
		if named := o.Find(intent.PaymentID); named != nil && named.Type == events.KindPayment {
			return named
		}
		return nil
	}
	var waiting, cancel *Operation
	if intent.Type == events.KindCancel {
		cancel = o.Match(intent)
	}
	for _, op := range o.Waiting {
		if op == cancel {
			// A payment that came after a cancel waits for it, so the cancel must not wait in turn.
			break
		}
		if op.Type == events.KindPayment && op.Waits() {
			waiting = op
		}
	}
	return cmp.Or(waiting, o.payingPayment())
}

// Contradicts refuses an intent that a provider has under another account or destination.
func (k Kept) Contradicts(intent events.Intent) error {
	if other := k.otherAccount(intent.Account); other != "" && !intent.Type.ChangesPayment() && intent.Transfer == "" {
		return refuse(CodeParametersChanged, "account", fmt.Sprintf("this %s was sent to the account %s before the log lost it", intent.Type, other))
	}
	for _, e := range k.Evidence {
		for _, f := range e.Receipt.Findings {
			// A report's line may not say where a transfer went.
			if f.Kind == intent.Type && f.Destination != intent.Destination && (f.Kind == events.KindPayout || f.Destination != "") {
				return refuse(CodeParametersChanged, "destination", fmt.Sprintf("this %s was sent with the destination %q before the log lost it", f.Kind, f.Destination))
			}
		}
	}
	return nil
}

// admitOrWait records a new intent as an operation, as a waiting one, or not at all.
func (c Submit) admitOrWait(d *Decision) error {
	intent, id := c.Intent, d.idOf(c.Intent)
	if err := d.kept[id].Contradicts(intent); err != nil {
		return err
	}
	if _, err := d.order.superseded(intent); err != nil {
		return err
	}
	subject := d.order.likelySubject(intent)
	if subject == nil && (intent.Type.ChangesPayment() || intent.Type == events.KindTransferReversal) {
		// With no payment or transfer it has nothing to wait for.
		return d.admit(intent)
	}
	dependent := intent.Supersedes != "" || subject != nil
	inLine := c.InOrder && slices.ContainsFunc(d.order.Waiting, (*Operation).Waits) && !d.order.goesFirst(intent, c.Paused)
	// A part that has run is recorded even if others, or a plain payment, have since taken its share of the order.
	part := intent.OrderAmount > 0 && d.order.latestPayment() != nil && cmp.Or(d.order.Amount(), intent.OrderAmount) == intent.OrderAmount
	if found := d.shown(id, intent.Type); (dependent && inLine) || (found && (dependent || part)) {
		d.wait(intent, c.InOrder)
		return nil
	}
	return c.admitUnlessEarly(d, dependent)
}

// admitUnlessEarly applies the rules to an intent, and lets it wait if their refusal may not last.
func (c Submit) admitUnlessEarly(d *Decision, dependent bool) error {
	intent := c.Intent
	err := d.admit(intent)
	refusal, refused := errors.AsType[*RefusalError](err)
	switch {
	case refused && d.kept[d.idOf(intent)].Superseded && d.order.Root() != nil:
		// Its own successor may be what is in its way, and that cannot come back until this one is on record.
		d.wait(intent, c.InOrder)
		return nil
	case !dependent && (!refused || !d.mayBeForgotten(intent, refusal)), err == nil && d.order.Match(intent) != nil:
		return err
	case err == nil && !c.InOrder && !d.policy(d.order.Find(intent.Supersedes)).Recovery.UnderWay:
		// Its caller waits for the predecessor to be closed, and submits it again.
		return nil
	case err == nil, refused && c.InOrder && d.order.awaitsEarlier(intent, refusal), refused && d.mayBeForgotten(intent, refusal):
		d.wait(intent, c.InOrder)
		d.withhold(intent)
		return nil
	default:
		return err
	}
}

// admit applies the rules of an intent's type. For a successor, it may only start to close the predecessor.
func (d *Decision) admit(intent events.Intent) error {
	predecessor, err := d.order.predecessor(intent)
	if err != nil {
		return err
	}
	switch last := d.order.lastAdmitted(predecessor); {
	case last == nil || last.Type != events.KindPayment:
	case last != predecessor && d.order.confirmable(last):
		return d.closeForSuccessor(last)
	case d.mayHideCapture(last):
		return notSupersedable(string(last.ID) + " may have been captured in part before the log lost records")
	}
	if err := d.checkBesideForgotten(intent, predecessor); err != nil {
		return err
	}
	return rulesOf(intent.Type).submit(d, intent, predecessor)
}

// lastAdmitted returns the latest operation of a chain, up to a given one, that was admitted. It may be nil.
func (o *Order) lastAdmitted(op *Operation) *Operation {
	for op != nil && !op.admitted() {
		op = o.Find(op.Supersedes)
	}
	return op
}

// supersede links an operation to its successor, and so too those before it whose own successor was never admitted.
func (d *Decision) supersede(op *Operation, by events.OperationID) {
	for ; op != nil && op.SupersededBy == ""; op, by = d.order.Find(op.Supersedes), op.ID {
		d.emit(op.ID, events.OperationSuperseded{By: by})
	}
}

func (d *Decision) wait(intent events.Intent, inOrder bool) {
	wait := &events.Wait{InOrder: inOrder, NoAccount: intent.Account == "", NoCurrency: intent.Currency == "", NoAmount: intent.Amount == 0}
	subject := d.order.likelySubject(intent)
	if subject != nil && intent.Type.ChangesPayment() {
		wait.Payment = subject.ID
	}
	requested := d.requested(rulesOf(intent.Type).withDefaults(intent, subject))
	requested.Wait = wait
	d.emit(d.idOf(intent), requested)
}

// waitEnded admits an intent, whose defaults are filled in. subject is what it acts or draws on, if anything.
func waitEnded(intent events.Intent, subject *Operation) events.WaitEnded {
	ended := events.WaitEnded{Account: intent.Account, Money: intent.Money()}
	switch {
	case subject == nil:
	case intent.Type == events.KindTransfer:
		ended.DrawnOn = subject.ID
	case intent.Type.ChangesPayment():
		ended.Payment, ended.OfRest = subject.ID, intent.Type == events.KindCancel && subject.Totals.Captured > 0
	}
	return ended
}

// hurry admits a waiting cancel out of turn if that is possible, for a caller who asks for it directly.
func (d *Decision) hurry(op *Operation) {
	if op.Waits() && op.Type == events.KindCancel && d.order.goesFirst(op.asSubmitted(), true) && d.admit(op.asSubmitted()) != nil {
		d.withhold(op.asSubmitted())
	}
}

// withhold keeps a payment in doubt from being sent while its cancel waits: if it was never sent, it must not be now.
func (d *Decision) withhold(intent events.Intent) {
	if intent.Type != events.KindCancel {
		return
	}
	payment := cmp.Or(d.order.Find(intent.PaymentID), d.order.latestPayment())
	if payment.Doubted() && payment.admitted() && payment.closing == nil && payment.noSendKnown() {
		d.emit(payment.ID, events.ClosingRequested{Reason: events.ReasonCancelRequested})
	}
}

// releaseWaiting takes the first step that the order's state allows for a waiting operation, and reports whether there was one.
func (d *Decision) releaseWaiting() bool {
	// What has run comes first, whenever it was submitted, so that the others are judged by what is really left.
	if slices.ContainsFunc(d.order.Waiting, d.admitFound) || slices.ContainsFunc(d.order.Waiting, d.admitBeforeFound) {
		return true
	}
	// ahead are those that wait for work under way. One that waits for a recovery holds up no other.
	var ahead []*Operation
	before := d.emitted
	for _, op := range d.order.Waiting {
		if !d.awaitsJudgement(op) {
			continue
		}
		intent := op.asSubmitted()
		if op.Wait.InOrder && slices.ContainsFunc(ahead, op.follows) && !d.order.goesFirst(intent, false) {
			ahead = append(ahead, op)
			continue
		}
		refusal, refused := errors.AsType[*RefusalError](d.admit(intent))
		switch {
		case refused && d.order.awaitsEarlier(intent, refusal) && d.order.awaitsLaterPayment(op):
			// That payment may be waiting for a cancel, which must then not wait for this one.
		case !refused, d.order.awaitsEarlier(intent, refusal):
			ahead = append(ahead, op)
		case !d.mayBeForgotten(intent, refusal):
			d.emit(op.ID, events.WaitRefused{Code: string(refusal.Code), Message: refusal.Message})
			d.enter(op, outcome{events.StateRejected, events.Reason(refusal.Code)}, "")
		}
		if op.Waits() {
			d.withhold(intent)
		}
		if d.emitted > before {
			return true
		}
	}
	return false
}

// awaitsLaterPayment reports whether a waiting change would act on a payment that came after it, and is waiting too.
// A reversal waits for whatever its transfer does.
func (o *Order) awaitsLaterPayment(op *Operation) bool {
	if transfer := o.namedTransfer(op.Intent); transfer != nil && transfer.Waits() {
		op = transfer
	}
	payment := o.likelyPayment(op.asSubmitted())
	return payment != nil && payment.Waits() && payment.position > op.position
}

// follows reports whether a waiting operation must let an earlier one go first.
func (op *Operation) follows(earlier *Operation) bool {
	if op.Type == events.KindPayment {
		return earlier.Type == events.KindPayment || earlier.Type == events.KindCancel
	}
	return earlier.Type == events.KindPayment || earlier.PaymentID == op.PaymentID
}

// goesFirst reports whether an intent is the cancel of a payment for which those before it could wait without end.
func (o *Order) goesFirst(intent events.Intent, paused bool) bool {
	payment := o.likelyPayment(intent)
	if intent.Type != events.KindCancel || payment == nil || !payment.admitted() {
		return false
	}
	stalled := payment.State == events.StatePending && payment.noSendKnown() && (paused || payment.Held || payment.AwaitsRecovery())
	return stalled || payment.State == events.StateUnknown || payment.State == events.StateRequiresAction
}

// awaitsEarlier reports whether an intent was refused only because an earlier one has no outcome yet.
func (o *Order) awaitsEarlier(intent events.Intent, refusal *RefusalError) bool {
	if !refusal.dependsOnState() {
		return false
	}
	if old := o.Find(intent.Supersedes); old != nil && !o.replaceable(old) {
		// An unknown one is not waited for: its successor could be sent days after anybody wanted it.
		return old.State == events.StatePending || o.hasCancel(old, events.State.Open)
	}
	subject := o.likelySubject(intent)
	return subject != nil && slices.ContainsFunc(o.All(), func(op *Operation) bool {
		if refusal.Code == CodeAmountExceeded {
			capturing := op.Type == events.KindCapture && op.Payment == subject.ID && intent.Type != events.KindCapture
			reversing := op.Type == events.KindTransferReversal && op.admitted() && intent.Type == events.KindTransfer
			return (capturing || reversing) && op.State.Open()
		}
		return op.State.Open() && (op == subject || (op.Payment == subject.ID && op.Type != events.KindRefund))
	})
}

// dependsOnState reports whether the same intent could be admitted once the order has changed.
func (e *RefusalError) dependsOnState() bool {
	otherPayment := e.Code == CodeInvalidRequest && (e.Field == "account" || e.Field == "currency")
	return otherPayment || e.Code == CodeInvalidState || e.Code == CodeAmountExceeded || e.Code == CodeNotSupersedable
}

// awaitedSuccessor reports whether a successor of the operation waits, or is known to a provider.
func (o *Order) awaitedSuccessor(op *Operation) bool {
	return (op.closing != nil && op.closing.Reason == events.ReasonSuperseded) ||
		slices.ContainsFunc(o.Waiting, func(other *Operation) bool { return other.Supersedes == op.ID && other.Waits() })
}
