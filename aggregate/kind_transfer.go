package aggregate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// transferRules send money to a connected account: out of the order's payment if it has one, and otherwise out of the balance.
type transferRules struct{ moneyOutRules }

func (transferRules) submit(d *Decision, intent events.Intent, predecessor *Operation) error {
	named, err := d.order.namedPayment(intent)
	if err != nil {
		return err
	}
	payment := cmp.Or(named, d.order.likelyPayment(intent))
	if payment == nil {
		return d.submitAlone(intent, predecessor)
	}
	if err := d.order.checkTransfer(payment, intent); err != nil {
		return err
	}
	d.request(intent, predecessor, payment.ID)
	return nil
}

func (transferRules) conclude(d *Decision, transfer *Operation) {
	t := d.order.transfer(transfer)
	d.concludeOutflow(&t.own)
	for i := range t.reversals {
		switch reversal := &t.reversals[i]; {
		case reversal.op != nil:
			d.concludeOutflow(reversal)
		case reversal.outside:
			d.raiseOnce(transfer, events.DiscrepancyOutside, reversal.reference(), fmt.Sprintf("a reversal of %s was made outside the ledger", reversal.money))
		}
	}
	d.recordMoneyOut(transfer, t.moneyOut())
}

func (transferRules) message(state events.State) string {
	return changeMessages{
		"We're processing your transfer", "We're confirming your transfer", "Your transfer is complete", "Your transfer didn't go through",
	}.in(state)
}

func (transferRules) audit(o *Order, requested events.OperationRequested) error {
	switch payment := o.Find(requested.DrawnOn); {
	case payment != nil && payment.Type == events.KindPayment:
		return o.checkTransfer(payment, requested.Intent)
	case requested.DrawnOn != "" || o.latestPayment() != nil:
		return refuse(CodeInvalidState, "", "it is not drawn on a payment of its order")
	default:
		return nil
	}
}

// checkTransfer keeps the transfers that are drawn on a payment within what the merchant has of it (rule 11).
func (o *Order) checkTransfer(payment *Operation, intent events.Intent) error {
	switch {
	case intent.Account != payment.Account:
		return refuse(CodeInvalidRequest, "account", fmt.Sprintf(
			"the order's payment was made on account %s: to transfer out of another's balance, use an order id of its own", payment.Account))
	case intent.Currency != payment.Currency:
		return refuse(CodeInvalidRequest, "currency", fmt.Sprintf(
			"the order's payment is in %s: to transfer another currency out of the balance, use an order id of its own", payment.Currency))
	case payment.State != events.StateSucceeded:
		return refuseState(payment, "only captured money can be transferred")
	case payment.disowned():
		return refuseState(payment, "it was adopted by mistake, and its money is another order's")
	case o.ReviewHold(payment) != "":
		return refuseState(payment, "the provider's risk review has not accepted it")
	case o.family(payment).disputedUnknown():
		return refuseState(payment, "a dispute has taken an amount that the provider has not named")
	}
	if left := max(0, Refundable(payment.Totals)-o.drawnOn(payment)); intent.Amount > left {
		return refuse(CodeAmountExceeded, "amount", fmt.Sprintf("only %s of the payment is left to transfer, counting what is in flight or unknown",
			events.Money{Amount: left, Currency: payment.Currency}))
	}
	return nil
}

// leftFor returns what the merchant still has of a payment for a transfer. A refund that was submitted after the transfer leaves it alone.
func (o *Order) leftFor(transfer, payment *Operation) events.Amount {
	t := payment.Totals
	for _, op := range o.Operations[slices.Index(o.Operations, transfer):] {
		if op.Type == events.KindRefund && op.Payment == payment.ID && (op.State.Open() || op.State == events.StateSucceeded) {
			t.Refunded -= op.Amount
		}
	}
	return Refundable(t)
}

// drawnOn returns what sellers have, or may yet get, of a payment.
func (o *Order) drawnOn(payment *Operation) events.Amount {
	m := o.moneyOutOf(payment)
	return m.Transferred + m.Transferring - m.TransfersReversed
}

// moneyOutOf sums a payment's transfers. A supersede chain counts as one payment.
func (o *Order) moneyOutOf(payment *Operation) events.MoneyOut {
	sum := payment.MoneyOut
	for _, op := range o.Operations {
		if source := o.Find(op.DrawnOn); source != nil && source.Reference == payment.Reference && op.Currency == payment.Currency {
			sum = sum.Plus(op.MoneyOut)
		}
	}
	return sum
}

// raiseOverdrawn flags a payment of which sellers have more than was captured, as after a late success or a loss.
func (d *Decision) raiseOverdrawn() {
	for payment := range d.order.payments() {
		drawn := slices.ContainsFunc(d.order.Operations, func(op *Operation) bool { return op.DrawnOn == payment.ID })
		if !drawn || payment.State != events.StateSucceeded {
			continue
		}
		if m := d.order.moneyOutOf(payment); m.Transferred-m.TransfersReversed > payment.Totals.Captured {
			d.raiseOnce(payment, events.DiscrepancyOverLimit, "transfers", fmt.Sprintf(
				"%d was captured, %d transferred and %d reversed, in minor units", payment.Totals.Captured, m.Transferred, m.TransfersReversed))
		}
	}
}

// ChargeOf returns the provider's id for the charge that a transfer's money comes from. It is empty if that
// is not known, or was captured in several steps: the money then comes from the balance.
func (o *Order) ChargeOf(transfer *Operation) events.Reference {
	payment := o.Find(transfer.DrawnOn)
	if payment == nil || payment.Totals.Held > 0 {
		return ""
	}
	f := o.family(payment)
	if f.charge.heldAfter.Amount > 0 {
		return ""
	}
	for _, found := range f.findings {
		if found.Kind == events.KindPayment && found.Status == events.StatusSucceeded && f.concerns(found) && found.Try.Charge != "" {
			return found.Try.Charge
		}
	}
	return ""
}
