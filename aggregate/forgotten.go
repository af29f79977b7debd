package aggregate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/opledger/opledger/aggregate/calls"
	"github.com/opledger/opledger/events"
)

// A payment or transfer that a provider has counts against its order's limits (rule 11), also while the log
// lacks it (rule 16). No provider keeps those limits for us, as it does for captures and refunds.

// forgotten is money that operations which the order lacks have moved, or may yet move.
type forgotten struct {
	amount events.Amount
	// example is one of those operations.
	example events.OperationID
}

func (f forgotten) refuse(code Code, field string, kind events.Kind) error {
	return refuse(code, field, fmt.Sprintf("the provider has a %s of this order, %s, that the log has lost: submit that again first", kind, f.example))
}

// forgottenOf sums the order's forgotten operations of a kind, other than its plain payments and one given.
func (d *Decision) forgottenOf(kind events.Kind, intent events.Intent, except events.OperationID) (sum forgotten) {
	root := RootID(d.env.Namespace, intent.OrderID)
	for _, id := range slices.Sorted(maps.Keys(d.kept)) {
		if op := d.order.Find(id); id == except || id == root || id.OrderTag() != root.OrderTag() || (op != nil && op.admitted()) {
			continue
		}
		if amount := d.forgottenAmount(id, kind, intent); amount > 0 {
			sum = forgotten{sum.amount + amount, id}
		}
	}
	return sum
}

// forgottenAmount weighs an operation's evidence as if it were back. beside is an intent of the same order.
func (d *Decision) forgottenAmount(id events.OperationID, kind events.Kind, beside events.Intent) events.Amount {
	presumed := events.Intent{OrderID: beside.OrderID, Type: kind}
	var money events.Money
	var reversed events.Amount
	for account, f := range d.sightings(id) {
		if f.Kind != kind {
			continue
		}
		presumed.Account, money, reversed = account, larger(money, f.Money), max(reversed, f.Reversed)
		if f.Checkout.ID != "" {
			presumed.Flow = events.FlowHosted
		}
	}
	switch {
	case presumed.Account == "":
		return 0
	case kind == events.KindTransfer:
		return max(0, money.Amount-reversed)
	}
	// A payment of unknown size is taken to be of the whole order, which errs towards refusing.
	presumed.Amount, presumed.Currency = cmp.Or(money.Amount, beside.OrderAmount, beside.Amount), cmp.Or(money.Currency, beside.Currency)
	trial := NewDecision(&Order{Fulfilment: d.order.Fulfilment}, d.env)
	trial.kept = d.kept
	trial.emit(id, events.OperationRequested{Intent: presumed})
	trial.noteLosses()
	trial.conclude()
	return trial.order.claimOf(trial.order.Find(id))
}

// checkBesideForgotten refuses a new payment or transfer that forgotten ones rule out. One that ran before the loss is always recorded.
func (d *Decision) checkBesideForgotten(intent events.Intent, predecessor *Operation) error {
	if len(d.kept) == 0 {
		return nil
	}
	id, recovery := d.idOf(intent), d.env.Policy(intent.Account).Recovery
	if d.shown(id, intent.Type) || d.kept[id].Superseded {
		return nil
	}
	if err := d.checkOtherShape(intent, id); err != nil || recovery.UnderWay || recovery.Elsewhere {
		// Amounts are judged when all the evidence is in: at the latest, before the first attempt.
		return err
	}
	switch payment := d.order.likelyPayment(intent); {
	case intent.Type == events.KindPayment && intent.OrderAmount > 0:
		room := intent.OrderAmount
		if d.order.Amount() > 0 {
			room = d.order.roomBeside(predecessor)
		}
		if lost := d.forgottenOf(events.KindPayment, intent, id); intent.Amount <= room && intent.Amount > room-lost.amount {
			return lost.refuse(CodeAmountExceeded, "amount", events.KindPayment)
		}
	case intent.Type == events.KindTransfer && payment != nil:
		room := Refundable(payment.Totals) - d.order.drawnOn(payment)
		if lost := d.forgottenTransfers(intent, id, payment); intent.Amount <= room && intent.Amount > room-lost.amount {
			return lost.refuse(CodeAmountExceeded, "amount", events.KindTransfer)
		}
	}
	return nil
}

// checkOtherShape refuses a part of an order that a forgotten plain payment pays, and the reverse.
func (d *Decision) checkOtherShape(intent events.Intent, id events.OperationID) error {
	var lost forgotten
	switch root := RootID(d.env.Namespace, intent.OrderID); {
	case intent.Type != events.KindPayment:
	case intent.Reference == "":
		lost = d.forgottenOf(events.KindPayment, intent, id)
	case d.order.Find(root) == nil && (d.kept[root].Superseded || d.forgottenAmount(root, events.KindPayment, intent) > 0):
		lost.example = root
	}
	if lost.example == "" {
		return nil
	}
	return lost.refuse(CodeInvalidState, "reference", events.KindPayment)
}

// isForgottenRoot reports whether an intent is a plain first payment of which a provider knows. It is recorded whatever has taken its place.
func (d *Decision) isForgottenRoot(intent events.Intent) bool {
	id := d.idOf(intent)
	kept := d.kept[id]
	return id == RootID(d.env.Namespace, intent.OrderID) && intent.OrderAmount == 0 && (kept.has(intent.Account) || kept.Superseded)
}

// forgottenTransfers returns those that must have been drawn on a payment, since the order's other parts have no room for them.
func (d *Decision) forgottenTransfers(intent events.Intent, except events.OperationID, payment *Operation) forgotten {
	lost := d.forgottenOf(events.KindTransfer, intent, except)
	for other := range d.order.payments() {
		if other.Reference != payment.Reference && other.Account == payment.Account {
			lost.amount -= min(lost.amount, max(0, other.Totals.Captured-d.order.drawnOn(other)))
		}
	}
	return lost
}

// displaced says why a payment or transfer that was never sent has lost its room, or is empty. During a recovery
// it is recorded before the evidence of the others is in, and one that had been cancelled unsent comes back as new.
// A transfer's money can also go back to the shopper while it waits.
func (d *Decision) displaced(op *Operation, call *calls.Call) events.Reason {
	if (!d.policy(op).Recovery.HadLoss && op.DrawnOn == "") || call.Step == events.StepClose || op.closing != nil || !op.unsent() {
		return ""
	}
	switch payment := d.order.Find(op.DrawnOn); {
	case d.checkOtherShape(op.Intent, op.ID) != nil,
		op.OrderAmount > 0 && op.Amount > d.order.roomBeside(op)-d.forgottenOf(events.KindPayment, op.Intent, op.ID).amount:
		return events.ReasonOrderAlreadyPaid
	case payment != nil && d.order.drawnOn(payment)+d.forgottenTransfers(op.Intent, op.ID, payment).amount > d.order.leftFor(op, payment):
		return events.ReasonPrecluded
	default:
		return ""
	}
}

// checkWhoseCancel refuses a cancel that names no payment, if it may be the forgotten one that made way for the present payment.
// A provider need not say whose cancel it carried out, and none has heard of the cancel of a payment that was never sent.
func (d *Decision) checkWhoseCancel(payment *Operation, intent events.Intent) error {
	if intent.PaymentID != "" || payment.State.Void() {
		return nil
	}
	for old := d.order.Find(payment.Supersedes); old != nil; old = d.order.Find(old.Supersedes) {
		if d.mayHaveLostCancel(old) {
			return refuse(CodeInvalidRequest, "payment_id", fmt.Sprintf(
				"the log may have lost the cancel of %s, which needs no repeat: to cancel its successor, name %s in payment_id", old.ID, payment.ID))
		}
	}
	return nil
}

// mayHaveLostCancel reports whether a superseded payment may have been ended by a cancel that the log has lost.
func (d *Decision) mayHaveLostCancel(old *Operation) bool {
	recovery := d.policy(old).Recovery
	closings, _ := old.Calls.Rounds(events.StepClose)
	endedInLog := d.order.hasCancel(old, func(events.State) bool { return true }) || (old.closing == nil && closings > 0) ||
		(old.closing != nil && old.closing.Reason != events.ReasonSuperseded)
	if !recovery.HadLoss || !old.admitted() || endedInLog || (old.Attempts() > 0 && old.closing == nil && old.CreatedAt.After(recovery.To)) {
		return false
	}
	c := d.order.family(old).charge
	if !c.canceled {
		return !c.failed && !c.captured && old.State != events.StateRejected
	}
	// A checkout expires in the same way whoever asks for it.
	return old.hosted() || (c.cancelReason != events.ReasonAbandoned && c.cancelReason != events.ReasonExpired)
}
