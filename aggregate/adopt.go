package aggregate

import (
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
)

// Adoption is how a payment that the ledger did not make became an order's own.
type Adoption struct {
	events.PaymentAdopted
	// Confirmed means that the provider has shown a stated payment as it was stated.
	Confirmed bool
	// Withdrawn means that it was a mistake, and that nothing of the statement counts any more.
	Withdrawn bool
}

// Adopt makes an existing payment the order's own. A repeat records nothing.
type Adopt struct {
	// Intent is the payment's, as if it had been submitted.
	Intent  events.Intent
	Adopted events.PaymentAdopted
}

// StatedFindings returns what a statement says of its payment.
func StatedFindings(intent events.Intent, adopted events.PaymentAdopted) []events.Finding {
	stated := events.Finding{
		Kind: events.KindPayment, Status: events.StatusAuthorized, Reference: adopted.Reference, Money: intent.Money(), Reason: events.ReasonStated,
	}
	findings := []events.Finding{stated}
	if adopted.Captured > 0 {
		stated.Status, stated.Amount = events.StatusSucceeded, adopted.Captured
		findings = append(findings, stated)
	}
	return findings
}

func (c Adopt) decide(d *Decision) error {
	if existing := d.order.Match(c.Intent); existing != nil {
		return c.compare(existing)
	}
	if err := (Submit{Intent: c.Intent, adopting: true}).decide(d); err != nil {
		return err
	}
	d.emit(d.order.Match(c.Intent).ID, c.Adopted)
	return nil
}

func (c Adopt) compare(existing *Operation) error {
	changed := func(field string) error {
		return refuse(CodeParametersChanged, field, fmt.Sprintf("the order has already adopted %s as %s, with another %s", existing.Adoption.Reference, existing.ID, field))
	}
	switch before := existing.Adoption; {
	case before == nil:
		return refuse(CodeInvalidState, "order_id", fmt.Sprintf("the order already has the payment %s, which the ledger made", existing.ID))
	case before.Reference != c.Adopted.Reference:
		return changed("provider_reference")
	case existing.Account != c.Intent.Account:
		return changed("account")
	case existing.OrderAmount != c.Intent.OrderAmount:
		return changed("order_amount")
	case !before.Stated:
		return nil
	case existing.Currency != c.Intent.Currency:
		return changed("currency")
	case existing.Amount != c.Intent.Amount:
		return changed("amount")
	case before.Captured != c.Adopted.Captured:
		return changed("uncaptured")
	case before.Refunded != c.Adopted.Refunded:
		return changed("refunded")
	default:
		return nil
	}
}

func (op *Operation) applyAdoption(event events.Event) {
	switch event := event.(type) {
	case events.PaymentAdopted:
		op.Adoption = &Adoption{PaymentAdopted: event}
	case events.AdoptionConfirmed:
		if op.Adoption != nil {
			op.Adoption = &Adoption{PaymentAdopted: op.Adoption.PaymentAdopted, Confirmed: true}
		}
	case events.AdoptionWithdrawn:
		op.withdraw()
	default:
	}
}

// onlyAdopted reports whether the ledger made none of the order's payments. Such an order was delivered long ago.
func (o *Order) onlyAdopted() bool {
	return o.lastPayment(func(payment *Operation) bool { return payment.Adoption == nil && payment.paid() }) == nil
}

// paidBeforeAdoption reports whether an order's adopted parts alone reach its amount.
// It was delivered then, so what has gone back since is not owed again.
func (o *Order) paidBeforeAdoption() bool {
	var sum events.Amount
	for part := range o.payments() {
		if part.Adoption != nil {
			sum += min(part.Amount, part.Totals.Captured+part.Totals.Held)
		}
	}
	return o.Amount() > 0 && sum >= o.Amount()
}

// learnsFrom reports whether a receipt adds to what is known of a stated payment. Its lines are worth
// keeping though they change no total, since their dates tell what the statement already includes.
// So are those of the tries at an open checkout.
func (o *Order) learnsFrom(account events.AccountName, receipt events.Receipt) bool {
	op := o.concerned(account, receipt)
	return op != nil && (op.Adoption != nil && op.Adoption.Stated && op.isNews(receipt) || op.awaitsTry(receipt))
}

// before reports whether a change that was made outside the ledger had a status before its payment was adopted.
func (f *family) before(c *change, statuses ...events.Status) bool {
	adoption := f.payment.Adoption
	return adoption != nil && c.op == nil && slices.ContainsFunc(f.findings, func(heard events.Finding) bool {
		return heard.Kind == c.kind && slices.Contains(c.references, heard.Reference) && slices.Contains(statuses, heard.Status) &&
			(slices.Contains(adoption.Findings, heard) || !heard.At.IsZero() && !heard.At.After(f.payment.CreatedAt))
	})
}

// inherited reports whether a change stands as it did when its payment was adopted.
func (f *family) inherited(c *change) bool {
	if c.stands() {
		return f.before(c, events.StatusSucceeded, events.StatusProcessing)
	}
	return f.before(c, events.StatusUndone)
}

// unlisted returns how much of what an adopted payment had captured or refunded no change of its own accounts for yet.
func (f *family) unlisted(kind events.Kind) events.Amount {
	adoption := f.payment.Adoption
	var rest events.Amount
	switch {
	case adoption != nil && kind == events.KindRefund:
		rest = adoption.Refunded
	case adoption != nil && kind == events.KindCapture && f.payment.Capture == events.CaptureManual:
		rest = adoption.Captured
	default:
		return 0
	}
	for i := range f.changes {
		// One that has been undone since was part of the figure too.
		if c := &f.changes[i]; c.kind == kind && f.before(c, events.StatusSucceeded) && (c.stands() || !f.before(c, events.StatusUndone)) {
			rest -= f.amountIn(c.money, rest)
		}
	}
	return max(0, rest)
}

// decidedBeforeAdoption reports whether a dispute was over when its payment was adopted.
func (f *family) decidedBeforeAdoption(d dispute) bool {
	if f.payment.Adoption == nil {
		return false
	}
	return slices.ContainsFunc(weighDisputes(f.payment.Adoption.Reference, f.payment.Adoption.Findings), func(then dispute) bool {
		return then.same(d) && then.status() != events.DisputeOpen && then.status() != events.DisputeInquiry
	})
}

// checkStatement holds a person's figures against what the provider has shown since.
func (d *Decision) checkStatement(f *family) {
	op := f.payment
	if op.Adoption == nil || !op.Adoption.Stated || op.withdrawn() {
		return
	}
	var refunded events.Amount
	for i := range f.changes {
		if c := &f.changes[i]; c.kind == events.KindRefund && c.stands() && f.inherited(c) {
			refunded += f.amountIn(c.money, 0)
		}
	}
	if refunded > op.Adoption.Refunded {
		d.raiseOnce(op, events.DiscrepancyAmount, "refunded", fmt.Sprintf("%s was stated as refunded, and the provider shows %s by then",
			events.Money{Amount: op.Adoption.Refunded, Currency: op.Currency}, events.Money{Amount: refunded, Currency: op.Currency}))
	}
	stated, shown := f.statedAndShown()
	switch {
	case op.Adoption.Confirmed || shown.Currency == "":
	case shown == stated:
		d.emit(op.ID, events.AdoptionConfirmed{})
	default:
		d.raiseOnce(op, events.DiscrepancyAmount, op.providerReference, fmt.Sprintf("%s was stated, and the provider shows %s", stated, shown))
	}
}

// statedAndShown returns what was stated as captured, or else as held, and what the provider has shown of that.
func (f *family) statedAndShown() (stated, shown events.Money) {
	op, status := f.payment, events.StatusSucceeded
	if stated = (events.Money{Amount: op.Adoption.Captured, Currency: op.Currency}); stated.Amount == 0 {
		stated, status = op.Money(), events.StatusAuthorized
	}
	captures := map[events.Reference]events.Money{}
	for _, heard := range f.findings {
		switch {
		case heard.Reason == events.ReasonStated || heard.Status != status || heard.Currency == "":
		case heard.Kind == events.KindPayment:
			shown = larger(shown, heard.Money)
		case heard.Kind == events.KindCapture && !heard.At.After(op.CreatedAt) && !f.ownCapture(heard):
			captures[heard.Reference] = heard.Money
		}
	}
	var sum events.Money
	for _, capture := range captures {
		sum = events.Money{Amount: sum.Amount + capture.Amount, Currency: max(sum.Currency, capture.Currency)}
	}
	return stated, larger(shown, sum)
}

// withinShown lowers an amount that rests on a statement to the most that the provider says the payment had.
// Captures alone set no limit, since a report may list only some of them.
func (f *family) withinShown(amount events.Amount) events.Amount {
	op := f.payment
	if op.Adoption == nil || !op.Adoption.Stated {
		return amount
	}
	var authorized events.Money
	for _, heard := range f.findings {
		if heard.Kind == events.KindPayment && heard.Status == events.StatusAuthorized && heard.Reason != events.ReasonStated {
			authorized = larger(authorized, heard.Money)
		}
	}
	stated, shown := f.statedAndShown()
	if authorized.Currency != op.Currency || shown.Currency != op.Currency || shown.Amount >= stated.Amount {
		return amount
	}
	return min(amount, max(authorized.Amount, shown.Amount))
}

func (f *family) ownCapture(heard events.Finding) bool {
	return slices.ContainsFunc(f.changes, func(c change) bool {
		return c.op != nil && (c.named(heard) || slices.Contains(c.references, heard.Reference))
	})
}

// checkAdoption sees an operation as it was just before an event.
func (a *audit) checkAdoption(op *Operation, event events.Event) {
	switch event := event.(type) {
	case events.AdoptionWithdrawn:
		a.checkWithdrawal(op, event)
	case events.PaymentAdopted:
		if before := a.order.Find(op.Supersedes); op.Type != events.KindPayment || op.Version != 1 || before != nil && !before.withdrawn() {
			a.flag(op.ID, ruleOneOperation, "only a payment that has just been requested can be adopted")
		}
	case events.AdoptionConfirmed:
		if op.Adoption == nil || !op.Adoption.Stated {
			a.flag(op.ID, ruleEvidence, "it is confirmed, but was never stated")
		}
	case events.RequestFrozen, events.OperationSuperseded:
		if _, superseded := event.(events.OperationSuperseded); op.Adoption != nil && (!superseded || !op.withdrawn()) {
			a.flag(op.ID, ruleOneOperation, "it was adopted, and is being paid again")
		}
	case events.FulfilmentDecided:
		if a.order.Operations[0].Adoption != nil && a.order.onlyAdopted() {
			a.flag(op.ID, ruleFulfilment, "the order was paid before it was adopted, and is fulfilled again")
		}
	default:
	}
}
