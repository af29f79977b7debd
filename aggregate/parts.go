package aggregate

import (
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// Amount returns the total of an order that is paid in parts, and zero for any other order.
func (o *Order) Amount() events.Amount {
	return o.orderMoney().Amount
}

// orderMoney is what the first part fixed. A plain payment is beside parts only if a loss had hidden them.
func (o *Order) orderMoney() events.Money {
	for payment := range o.payments() {
		if payment.OrderAmount > 0 {
			return events.Money{Amount: payment.OrderAmount, Currency: payment.Currency}
		}
	}
	return events.Money{}
}

// Outstanding returns how much of an order in parts a new part may still take.
func (o *Order) Outstanding() events.Amount {
	if o.paidBeforeAdoption() {
		return 0
	}
	return o.roomBeside(nil)
}

// roomBeside is Outstanding for the successor of a part, which is closed before it is replaced.
func (o *Order) roomBeside(replaced *Operation) events.Amount {
	claims := shares{}
	for part := range o.payments() {
		if part != replaced {
			claims.count(part, o.claimOf(part))
		}
	}
	return max(0, o.Amount()-claims.sum())
}

// shares has what each part, by its reference, adds to its order.
type shares map[string]events.Amount

// count takes the largest payment of a supersede chain. Any other is a duplicate, which the shopper is owed back.
func (s shares) count(part *Operation, amount events.Amount) {
	s[part.Reference] = max(s[part.Reference], amount)
}

func (s shares) sum() (sum events.Amount) {
	for _, amount := range s {
		sum += amount
	}
	return sum
}

// claimOf returns how much of the order's amount a part has taken, or may yet take.
func (o *Order) claimOf(part *Operation) events.Amount {
	if o.replaceable(part) && !o.confirmable(part) {
		return 0
	}
	t := part.Totals
	claim := part.Amount
	if part.State == events.StateSucceeded {
		claim = max(t.Captured+t.Held, t.Captured+t.Capturing)
	}
	if o.Fulfilment != nil || part.State != events.StateSucceeded {
		return claim
	}
	// Until the order is fulfilled, money that went back for good is owed again.
	for _, dispute := range part.disputes {
		if dispute.Status == events.DisputeLost && dispute.Currency == part.Currency {
			claim -= dispute.Amount
		}
	}
	return max(0, claim-t.Refunded)
}

// checkPart keeps plain payments and parts apart, and the parts within the order's amount (rule 11).
func (o *Order) checkPart(intent events.Intent, predecessor *Operation) error {
	latest, total := o.latestPayment(), o.orderMoney()
	switch {
	case intent.Reference == "" && intent.OrderAmount != 0:
		return refuse(CodeInvalidRequest, "reference", "a part of an order needs a reference beside order_amount")
	case intent.Reference != "" && intent.OrderAmount == 0:
		return refuse(CodeInvalidRequest, "order_amount", "a payment with a reference is a part of an order, and needs order_amount")
	case intent.Reference == "" && latest == nil && slices.ContainsFunc(o.All(), func(op *Operation) bool { return !op.State.Void() }):
		return refuse(CodeInvalidState, "reference", "the order began with money out, so its payment must be a part: give reference and order_amount")
	case intent.Reference == "" && total.Amount > 0:
		return refuse(CodeInvalidState, "reference", "the order is paid in parts: give reference and order_amount")
	case intent.Reference == "":
		return nil
	case latest == nil && intent.Amount > intent.OrderAmount:
		return refuse(CodeAmountExceeded, "amount", "a part cannot be larger than order_amount")
	case latest == nil:
		return nil
	case total.Amount == 0:
		return refuse(CodeInvalidState, "reference", fmt.Sprintf("the order has the plain payment %s, so it cannot be paid in parts", latest.ID))
	case intent.Currency != total.Currency:
		return refuse(CodeInvalidRequest, "currency", fmt.Sprintf("the order is in %s", total.Currency))
	case intent.OrderAmount != total.Amount:
		return refuse(CodeParametersChanged, "order_amount", fmt.Sprintf("the first part fixed the order's amount at %s", total))
	}
	return o.checkRoom(intent.Amount, predecessor)
}

func (o *Order) checkRoom(amount events.Amount, replaced *Operation) error {
	room := o.roomBeside(replaced)
	if amount <= room {
		return nil
	}
	total := o.orderMoney()
	message := fmt.Sprintf("only %s of the order's %s is left, counting the parts that are in flight or unknown",
		events.Money{Amount: room, Currency: total.Currency}, total)
	if declined := o.lastPayment(func(part *Operation) bool {
		return part != replaced && part.State == events.StateFailed && o.confirmable(part)
	}); declined != nil {
		message += fmt.Sprintf("; %s was declined but can be tried again, so supersede or cancel it", declined.ID)
	}
	return refuse(CodeAmountExceeded, "amount", message)
}

// open gives an order that has no plain payment its guard. It takes the place of that
// payment's history, so that a plain payment and a part, or money out, can never both be first.
func (d *Decision) open(order events.OrderID) {
	if d.order.Root() == nil {
		d.emit(RootID(d.env.Namespace, order), events.OrderOpened{OrderID: order})
	}
}

// namedPayment returns the payment that a change or a transfer names, or nil if it may leave that out and does.
func (o *Order) namedPayment(intent events.Intent) (*Operation, error) {
	plain := o.lastPayment(func(payment *Operation) bool { return payment.OrderAmount == 0 && !payment.State.Void() })
	named, inParts := o.Find(intent.PaymentID), o.Amount() > 0 && plain == nil
	switch {
	case inParts && intent.PaymentID == "":
		return nil, refuse(CodeInvalidRequest, "payment_id", fmt.Sprintf("the order is paid in parts: name the one that this %s is for", intent.Type))
	case inParts && intent.Reference == "":
		return nil, refuse(CodeInvalidRequest, "reference", fmt.Sprintf("the order is paid in parts, so each %s needs a reference of its own", intent.Type))
	case intent.PaymentID != "" && (named == nil || named.Type != events.KindPayment):
		return nil, refuse(CodeNotFound, "payment_id", fmt.Sprintf("the order has no payment %s", intent.PaymentID))
	}
	return named, nil
}

// raiseOverpaid flags parts that together have more than the order's amount, as after a late success.
func (d *Decision) raiseOverpaid() {
	amount := d.order.Amount()
	if amount == 0 {
		return
	}
	currency, totals := d.order.Totals()
	last := d.order.lastPayment((*Operation).paid)
	if kept := totals.Net() + totals.Held; kept > amount && last != nil {
		d.raiseOnce(last, events.DiscrepancyOverLimit, "", fmt.Sprintf(
			"the order's parts have %s, of an order of %s", events.Money{Amount: kept, Currency: currency}, d.order.orderMoney()))
	}
}
