package aggregate

import (
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// A waiting operation that a provider turns out to have is admitted out of turn, and unchecked.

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

// OnlyComesBack reports whether an operation that is not admitted had run or ended before a loss. It is never sent, and its account is a guess.
func (d *Decision) OnlyComesBack(op *Operation) bool {
	return !op.admitted() && (d.shown(op.ID, op.Type) || d.kept[op.ID].Superseded)
}

// awaitsJudgement is false for a waiting operation that has run, on a payment that is still to be submitted again.
func (d *Decision) awaitsJudgement(op *Operation) bool {
	return op.Waits() && !slices.ContainsFunc(d.findingsOf(op.ID), namesPayment)
}

// admitBeforeFound admits an operation out of turn if a successor that has run is waiting for it. Payments keep their order.
func (d *Decision) admitBeforeFound(op *Operation) bool {
	before := d.emitted
	return op.Type != events.KindPayment && d.kept[op.ID].Superseded && d.awaitsJudgement(op) && d.admit(op.asSubmitted()) == nil && d.emitted > before
}
