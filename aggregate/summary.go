package aggregate

import (
	"cmp"
	"iter"

	"github.com/opledger/opledger/events"
)

// payments yields the order's payments, oldest first.
func (o *Order) payments() iter.Seq[*Operation] {
	return func(yield func(*Operation) bool) {
		for _, op := range o.Operations {
			if op.Type == events.KindPayment && !yield(op) {
				return
			}
		}
	}
}

// Totals sums the totals of the payments in one currency: that of the latest
// payment that was ever authorised or, failing that, of the latest payment.
func (o *Order) Totals() (events.Currency, events.Totals) {
	var currency events.Currency
	var sum events.Totals
	for op := range o.payments() {
		if op.Totals.Authorized == 0 && sum.Authorized > 0 {
			continue
		}
		if op.Currency != currency {
			currency, sum = op.Currency, events.Totals{}
		}
		sum = sum.Add(op.Totals.In(op.State))
	}
	return currency, sum
}

// Summary returns the totals and disputes of an order that has an operation.
func (o *Order) Summary() events.OrderChanged {
	summary := events.OrderChanged{OrderID: o.Operations[0].OrderID, OrderAmount: o.Amount()}
	summary.Currency, summary.Totals = o.Totals()
	summary.Currency = cmp.Or(summary.Currency, o.Operations[0].Currency)
	summary.MoneyOut = o.moneyOutIn(summary.Currency)
	for payment := range o.payments() {
		f := o.family(payment)
		summary.Disputes = append(summary.Disputes, f.shownDisputes()...)
		if payment.Currency == summary.Currency && !f.disputedUnknown() {
			summary.Refundable += Refundable(payment.Totals)
		}
	}
	return summary
}

// SavedPaymentMethod returns the token of the card or mandate that a payment stored, if it did.
func (op *Operation) SavedPaymentMethod() string {
	for _, f := range op.findings {
		if f.SavedPaymentMethod != "" {
			return f.SavedPaymentMethod
		}
	}
	return ""
}
