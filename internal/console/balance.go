package console

import (
	"slices"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

// balance is the customer's side of an order: the ledger's totals, with the duplicate charges that they leave out.
type balance struct {
	currency events.Currency
	events.Totals
	// paying is what open payments may have taken.
	paying events.Amount
	// extra is what the customer has paid too much, by being charged twice.
	extra events.Amount
	// spare is what each payment holds of money that another has already taken or holds.
	spare map[events.OperationID]events.Amount
	// twice is the operation that charged once too often, whether or not the money has gone back.
	twice *operation
	// disputedUnknown means that a dispute has taken an amount which the provider did not name.
	disputedUnknown bool
}

func (b *balance) money(amount events.Amount) string {
	return money(events.Money{Amount: amount, Currency: b.currency})
}

func (p *orderPage) balance() *balance {
	t := p.Totals
	b := &balance{currency: t.Currency, spare: map[events.OperationID]events.Amount{}, Totals: events.Totals{
		Authorized: t.Authorized, Held: t.Held, Released: t.Released, Captured: t.Captured,
		Refunded: t.Refunded, Disputed: t.Disputed, Capturing: t.Capturing, Refunding: t.Refunding,
	}}
	tries := map[string][]try{}
	for i, op := range slices.Backward(p.All) {
		if op.Type == events.KindPayment && op.inDoubt() && op.Row.Authorized == 0 {
			b.paying += op.Amount
		}
		if !op.paid() {
			continue
		}
		this := tryOf(&p.All[i])
		if this.charged && slices.ContainsFunc(tries[op.Reference], func(other try) bool { return other.charged }) {
			b.twice = this.of
		}
		tries[op.Reference] = append(tries[op.Reference], this)
	}
	for _, d := range p.Duplicates() {
		b.twice = d.of
		tries[d.of.Reference] = append(tries[d.of.Reference], try{of: d.of, charged: true, kept: d.Amount - d.Returned})
		if d.Currency == b.currency {
			b.Captured, b.Refunded = b.Captured+d.Amount, b.Refunded+d.Returned
		}
	}
	for _, same := range tries {
		b.addSurplus(same)
	}
	b.disputedUnknown = slices.ContainsFunc(p.Disputes, func(d events.Dispute) bool { return d.Status.Taken() && d.Currency == "" })
	return b
}

// try is what one charge or hold has of the customer's money. Payments that
// share a reference are tries at the same money, of which one should stand.
type try struct {
	of         *operation
	charged    bool
	kept, held events.Amount
}

func tryOf(payment *operation) try {
	switch {
	case payment.Row.Version == payment.Version:
		return try{of: payment, charged: payment.Row.Captured > 0, kept: payment.Row.Net(), held: payment.Row.Held}
	case payment.State == events.StateAuthorized:
		return try{of: payment, held: payment.Amount}
	}
	return try{of: payment, charged: true, kept: payment.Amount}
}

// addSurplus lets a charge stand before a hold. Returning the only charge would leave the order unpaid.
func (b *balance) addSurplus(tries []try) {
	stands := slices.IndexFunc(tries, func(t try) bool { return t.kept > 0 })
	if stands < 0 {
		stands = slices.IndexFunc(tries, func(t try) bool { return t.held > 0 })
	}
	for i, t := range tries {
		if i != stands {
			b.extra += max(t.kept, 0)
			b.spare[t.of.ID] += t.held
		}
	}
}

func (b *balance) spareHeld() (sum events.Amount) {
	for _, held := range b.spare {
		sum += held
	}
	return sum
}

// duplicate is what a provider took by performing one payment more than once. The ledger's totals leave it out.
type duplicate struct {
	events.Money
	Returned   events.Amount
	References []events.Reference
	// Back means that one of the two charges has gone back, whichever the ledger takes for its own.
	Back bool
	of   *operation
}

// Duplicates returns one for each payment that has any.
func (p *orderPage) Duplicates() (all []duplicate) {
	for i, op := range p.All {
		d := duplicate{Money: events.Money{Amount: op.Row.Duplicated, Currency: op.Currency}, Returned: op.Row.DuplicatesReturned, of: &p.All[i]}
		for _, further := range p.Views.Duplicates {
			if further.Operation == op.ID {
				d.References = append(d.References, further.Reference)
			}
		}
		flagged := slices.ContainsFunc(op.Discrepancies, func(each client.Discrepancy) bool {
			return each.Kind == events.DiscrepancyDuplicateCharge && op.SupersededBy == ""
		})
		if d.Amount == 0 && flagged && op.Type == events.KindPayment && op.Capture != events.CaptureManual {
			d.Amount = op.Amount // The first release recorded no amount, and the views may be behind.
		}
		if d.Back = d.Returned >= d.Amount || op.Row.Refunded >= d.Amount; d.Amount > 0 {
			all = append(all, d)
		}
	}
	return all
}
