package aggregate

import (
	"cmp"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// moneyOutRules is what a transfer, its reversal and a payout share: one call, which moves money, and no fulfilment.
type moneyOutRules struct{}

func (moneyOutRules) withDefaults(intent events.Intent, _ *Operation) events.Intent { return intent }

func (moneyOutRules) firstStep(Policy) events.Step { return events.StepExecute }

func (moneyOutRules) movesMoney() bool { return true }

// submitAlone records money out that needs no payment. As an order's first operation it takes the place of a
// plain payment, so after a loss it must not overtake one that the log has forgotten (rule 16).
func (d *Decision) submitAlone(intent events.Intent, predecessor *Operation) error {
	recovery, payment := d.env.Policy(intent.Account).Recovery, d.kept[RootID(d.env.Namespace, intent.OrderID)]
	if d.order.Root() == nil && (recovery.UnderWay || len(payment.Evidence) > 0 || payment.Superseded) {
		return refuse(CodeNotFound, "order_id", "the log has lost this order's payment: submit that again first")
	}
	d.open(intent.OrderID)
	d.request(intent, predecessor, "")
	return nil
}

// SubjectOf returns the operation with which one is weighed: a change's payment, a reversal's transfer, and any other itself.
func (o *Order) SubjectOf(op *Operation) *Operation {
	if op.Type.ChangesPayment() {
		return o.PaymentOf(op)
	}
	return cmp.Or(o.namedTransfer(op.Intent), op)
}

// likelySubject returns the payment or transfer that an intent would act or draw on if all that waits were admitted, or nil.
func (o *Order) likelySubject(intent events.Intent) *Operation {
	return cmp.Or(o.namedTransfer(intent), o.likelyPayment(intent))
}

// SentSince returns a time before which no attempt of the operation began, or zero if the log cannot tell.
func (op *Operation) SentSince() time.Time {
	if op.barred != "" {
		return time.Time{}
	}
	from, _ := op.Window()
	return from
}

func (d *Decision) recordMoneyOut(op *Operation, m events.MoneyOut) {
	if m != op.MoneyOut {
		d.moneyChanged = true
		d.emit(op.ID, events.MoneyOutChanged{MoneyOut: m})
	}
}

// moneyOutIn sums the order's money out in one currency.
func (o *Order) moneyOutIn(currency events.Currency) (sum events.MoneyOut) {
	for _, op := range o.Operations {
		if op.Currency == currency {
			sum = sum.Plus(op.MoneyOut)
		}
	}
	return sum
}

// passedOn returns the transfer that comes with a payment to a destination, and what its refunds have reversed of it.
func (f *family) passedOn() (m events.MoneyOut) {
	if f.payment.Destination == "" {
		return m
	}
	m.Transferred = f.transferred()
	var counted []events.Reference
	for _, found := range f.findings {
		if found.Reversal != "" && f.concerns(found) && !slices.Contains(counted, found.Reversal) {
			counted, m.TransfersReversed = append(counted, found.Reversal), m.TransfersReversed+f.reversedBy(found)
		}
	}
	m.TransfersReversed = min(m.TransfersReversed, m.Transferred)
	return m
}

// transferred is all that was captured, unless the provider names less. A capture can change the amount, so what is named before it weighs less.
func (f *family) transferred() events.Amount {
	var made, planned events.Amount
	for _, found := range f.findings {
		switch {
		case found.Kind != events.KindPayment || !f.concerns(found):
		case found.Status == events.StatusSucceeded:
			made = max(made, found.Transferred)
		default:
			planned = max(planned, found.Transferred)
		}
	}
	return min(cmp.Or(made, planned, f.payment.Totals.Captured), f.payment.Totals.Captured)
}

// reversedBy returns what a refund took back of its payment's transfer: the refund's own share, unless the provider names the amount.
func (f *family) reversedBy(refund events.Finding) events.Amount {
	var named events.Amount
	for _, found := range f.findings {
		if found.Reversal == refund.Reversal {
			named = max(named, found.Reversed)
		}
	}
	return cmp.Or(named, f.transferred().Share(refund.Amount, f.payment.Totals.Captured))
}

// ReversalBy returns the provider's id for the reversal of a transfer that a refund made, and its amount. The id is empty if it made none.
func (o *Order) ReversalBy(refund *Operation) (events.Reference, events.Amount) {
	if refund.Type != events.KindRefund || !refund.admitted() {
		return "", 0
	}
	f := o.family(o.PaymentOf(refund))
	i := slices.IndexFunc(f.findings, func(found events.Finding) bool { return found.Reversal != "" && refund.KnownAs(found.Reference) })
	if i < 0 {
		return "", 0
	}
	for _, op := range o.Operations {
		for _, found := range op.findings {
			if found.Kind == events.KindTransferReversal && found.Reference == f.findings[i].Reversal {
				return found.Reference, found.Amount
			}
		}
	}
	return f.findings[i].Reversal, f.reversedBy(f.findings[i])
}
