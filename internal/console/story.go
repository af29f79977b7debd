package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

// story is what an order's page opens with. A tone is a class of the style sheet.
type story struct {
	Tone, Headline, Detail string
	// About is the operation that the detail speaks of, if the reader should go there.
	About   *operation
	Figures []figure
	// Tell is words for the customer, and Advice is for whoever says them.
	Tell, Advice string
	Next         []step
}

// figure is an amount, or the words that stand for one that is not known.
type figure struct{ Label, Value, Note, Tone string }

type step struct {
	What string
	At   time.Time
	// About names the operation, if the order has several.
	About *operation
}

const notKnown = "Not known"

// balance is the customer's side of an order: the ledger's totals, with the duplicate charges that they leave out.
type balance struct {
	currency events.Currency
	events.Totals
	// paying is what open payments may have taken.
	paying events.Amount
	// extra is what the customer has paid too much, by being charged twice.
	extra events.Amount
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
	b := &balance{currency: t.Currency, Totals: events.Totals{
		Authorized: t.Authorized, Held: t.Held, Released: t.Released, Captured: t.Captured,
		Refunded: t.Refunded, Disputed: t.Disputed, Capturing: t.Capturing, Refunding: t.Refunding,
	}}
	// Payments that share a reference are tries at the same money, of which one should stand.
	charged, standing := map[string]bool{}, map[string]bool{}
	for i, op := range slices.Backward(p.All) {
		if op.Type != events.KindPayment {
			continue
		}
		if op.inDoubt() && op.Row.Authorized == 0 {
			b.paying += op.Amount
		}
		if !op.paid() {
			continue
		}
		kept := op.Amount
		if op.Row.Version == op.Version {
			kept = op.Row.Net() + op.Row.Held
		}
		if charged[op.Reference] {
			b.twice = &p.All[i]
		}
		if standing[op.Reference] {
			b.extra += kept
		}
		charged[op.Reference], standing[op.Reference] = true, standing[op.Reference] || kept > 0
	}
	p.addDuplicates(b, standing)
	b.disputedUnknown = slices.ContainsFunc(p.Disputes, func(d events.Dispute) bool { return d.Status.Taken() && d.Currency == "" })
	return b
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

func (p *orderPage) addDuplicates(b *balance, standing map[string]bool) {
	for _, d := range p.Duplicates() {
		kept := d.Amount - d.Returned
		if b.twice = d.of; standing[d.of.Reference] {
			b.extra += kept
		}
		standing[d.of.Reference] = standing[d.of.Reference] || kept > 0
		if d.Currency == b.currency {
			b.Captured, b.Refunded = b.Captured+d.Amount, b.Refunded+d.Returned
		}
	}
}

// inDoubt reports whether the operation may have taken effect at the provider without our knowing.
func (op operation) inDoubt() bool {
	return op.State == events.StateUnknown || op.State == events.StateProcessing || op.State == events.StatePending && op.Attempts > 0
}

func (p *orderPage) tell() story {
	if p.Incomplete {
		return story{
			Tone: "bad", Headline: "It is not known", Detail: "The ledger cannot give this order, and the views may lack part of it. Look at the provider's dashboard.",
			Figures: []figure{{Label: "Taken", Value: notKnown}, {Label: "Refunded", Value: notKnown}, {Label: "Disputed", Value: notKnown}, {Label: "Net", Value: notKnown}},
			Tell:    "We're looking into your payment", Advice: "They must not pay again until this is known.",
			Next: []step{{What: "An operator must bring the ledger, or this order's history, back."}},
		}
	}
	b := p.balance()
	s := p.answer(b)
	if i := slices.IndexFunc(p.All, operation.CanReview); i >= 0 && s.Tone != "bad" {
		s.Tone, s.Detail, s.About = "bad", s.Detail+" But the provider's facts differ from ours: read the discrepancy first.", &p.All[i]
	}
	s.Figures = append(b.figures(), p.fulfilled())
	s.Tell, s.Next = cmp.Or(s.Tell, p.CustomerMessage), p.next(b)
	switch {
	case p.Outstanding > 0:
		s.Advice = "They may pay the remaining " + b.money(p.Outstanding) + "."
	case p.MayPayAgain:
		s.Advice = "They may pay again."
	case p.Stale != "" && b.paying == 0 && b.Captured+b.Held < max(p.OrderAmount, 1):
		s.Advice = "Only the ledger can say whether they may pay again."
	default:
		s.Advice = "They must not pay again for this order."
	}
	return s
}

// latest returns the newest operation of which something holds, or nil.
func (p *orderPage) latest(holds func(operation) bool) *operation {
	for i, op := range slices.Backward(p.All) {
		if holds(op) {
			return &p.All[i]
		}
	}
	return nil
}

// answer says whether money moved, for the order as a whole.
func (p *orderPage) answer(b *balance) story {
	unknown := p.latest(func(op operation) bool { return op.State == events.StateUnknown })
	open := p.latest(func(op operation) bool { return op.State.Open() })
	switch {
	case b.extra > 0:
		return story{
			Tone: "bad", Headline: "The customer was charged twice", About: b.twice,
			Detail: fmt.Sprintf("They have paid %s too much, and the ledger has heard of no refund of that.", b.money(b.extra)),
			Tell:   "We charged you twice by mistake, and are putting it right",
		}
	case unknown != nil:
		s := story{Tone: "warn", Headline: "It may have", About: unknown, Detail: fmt.Sprintf(
			"Nobody knows yet whether the %s took effect. Until there is evidence, do not repeat it anywhere.", unknown.Name())}
		if b.Captured > 0 {
			s.Headline = b.money(b.Captured) + " was taken, and more may have moved"
		}
		s.Tell = map[events.Kind]string{events.KindRefund: "We're confirming your refund", events.KindCapture: "We're confirming your payment"}[unknown.Type]
		return s
	case b.Captured > 0:
		return p.answerPaid(b)
	case open != nil && open.State == events.StateRequiresAction:
		return story{Headline: "Not so far", Detail: "The shopper has yet to complete the payment."}
	case open != nil && !open.inDoubt() && b.paying == 0:
		return story{Headline: "Not so far", Detail: fmt.Sprintf("The %s has not been sent yet.", open.Name()), About: open}
	case open != nil:
		return story{Headline: "Not known yet", Detail: fmt.Sprintf("The %s is under way. %s", open.Name(), open.Outcome()), About: open}
	case b.Held > 0:
		return story{Tone: "s-authorized", Headline: "Held, not taken", Detail: b.money(b.Held) + " is reserved until it is captured or released."}
	}
	last := cmp.Or(p.latest(func(op operation) bool { return op.Type == events.KindPayment }), &p.All[len(p.All)-1])
	if last.State == events.StateReversed {
		return story{Tone: "bad", Headline: "Yes, and then it was undone", Detail: last.Outcome()}
	}
	return story{Headline: "No, nothing was taken", Detail: last.Outcome()}
}

func (p *orderPage) answerPaid(b *balance) story {
	s := story{Tone: "good", Headline: "Yes, the order is paid", Detail: b.money(b.Captured) + " was taken."}
	switch {
	case b.Disputed > 0 || b.disputedUnknown:
		s.Tone, s.Headline, s.Tell = "bad", "Paid, and then disputed", "Your bank is handling a dispute of this payment"
		s.Detail += " The customer's bank has taken money back."
		if !b.disputedUnknown && len(p.Disputes) > 0 && !slices.ContainsFunc(p.Disputes, func(d events.Dispute) bool { return d.Status == events.DisputeOpen }) {
			s.Tell = "Your bank has returned " + b.money(b.Disputed) + " to you"
		}
	case b.Refunded >= b.Captured:
		s.Tone, s.Headline, s.Tell = "note", "Paid, and refunded in full", "We have refunded your payment of "+b.money(b.Refunded)
		s.Detail += " All of it has gone back."
	case b.twice != nil:
		s.Detail, s.Tell = "The customer was charged twice, and has had the extra charge back.", "Your payment is complete, and we have returned the extra charge"
	case b.Refunded > 0:
		s.Headline, s.Tell = "Paid, and partly refunded", fmt.Sprintf("You paid %s, and we have refunded %s", b.money(b.Captured), b.money(b.Refunded))
		s.Detail += " " + b.money(b.Refunded) + " has gone back."
	case b.Captured+b.Held < p.OrderAmount:
		s.Tone, s.Headline, s.Tell = "warn", "Partly paid", fmt.Sprintf("We have received %s of %s", b.money(b.Captured), b.money(p.OrderAmount))
		s.Detail = fmt.Sprintf("%s of %s was taken.", b.money(b.Captured), b.money(p.OrderAmount))
	}
	if b.Refunding > 0 {
		s.Detail += " A refund of " + b.money(b.Refunding) + " is under way."
		s.Tell = "Your refund of " + b.money(b.Refunding) + " is being processed"
	}
	if verdict := p.latest(func(op operation) bool { return op.paid() && op.Reason == events.ReasonResolved }); verdict != nil {
		s.Detail += " " + verdict.Outcome()
	}
	return s
}

func (b *balance) figures() []figure {
	amount := func(label string, confirmed, more events.Amount) figure {
		switch {
		case more > 0 && confirmed == 0:
			return figure{label, notKnown, "Up to " + b.money(more), "warn"}
		case more > 0:
			return figure{label, b.money(confirmed), "And " + b.money(more) + " not confirmed", ""}
		case confirmed == 0:
			return figure{label, "None", "", "nil"}
		}
		return figure{Label: label, Value: b.money(confirmed)}
	}
	taken, disputed, net := amount("Taken", b.Captured, b.paying+b.Capturing), amount("Disputed", b.Disputed, 0), amount("Net", b.Net(), 0)
	switch {
	case taken.Note != "":
	case b.Held > 0:
		taken.Note = b.money(b.Held) + " is held"
	case b.Released > 0:
		taken.Note = b.money(b.Released) + " was released"
	}
	if b.disputedUnknown {
		disputed = figure{"Disputed", notKnown, "The provider named no amount", "warn"}
	}
	switch {
	case b.disputedUnknown || b.paying+b.Capturing+b.Refunding > 0:
		if net.Value, net.Tone = notKnown, "warn"; b.Net() != 0 {
			net.Note = b.money(b.Net()) + " so far"
		}
	case b.Captured > 0:
		net = figure{"Net", b.money(b.Net()), "Before fees", ""}
	}
	return []figure{taken, amount("Refunded", b.Refunded, b.Refunding), disputed, net}
}

func (p *orderPage) fulfilled() figure {
	switch {
	case p.Fulfilment != nil:
		return figure{Label: "Fulfilled", Value: "Yes", Note: "Decided " + relative(time.Until(p.Fulfilment.DecidedAt))}
	case slices.ContainsFunc(p.All, func(op operation) bool { return op.Row.Adopted }):
		return figure{"Fulfilled", "Not here", "It was paid before the ledger had it", "nil"}
	}
	return figure{"Fulfilled", "No", "", "nil"}
}

func (p *orderPage) next(b *balance) (steps []step) {
	if b.extra > 0 {
		steps = append(steps, step{What: "Somebody must return the extra charge, in the provider's dashboard."})
	}
	if p.Outstanding > 0 {
		steps = append(steps, step{What: "The order is fulfilled once the rest is paid."})
	}
	for _, d := range p.Disputes {
		if d.Status == events.DisputeOpen || d.Status == events.DisputeInquiry {
			steps = append(steps, step{What: "Somebody must answer the dispute, in the provider's dashboard.", At: d.Deadline})
		}
	}
	for i, op := range p.All {
		changing := slices.ContainsFunc(p.All, func(other operation) bool { return other.PaymentID == op.ID && other.State.Open() })
		var next step
		switch {
		case op.CanReview() && !op.State.Open():
			next.What = "An operator must review the discrepancy."
		case changing:
			continue
		case !op.HoldExpiresAt.IsZero() && op.paid() && op.Reason != events.ReasonUnderReview:
			next = step{What: "The shop's own service must capture or cancel the hold before it expires.", At: op.HoldExpiresAt}
		case op.NextStep != nil:
			next = step{What: plain(op.NextStep.What), At: op.NextStep.At}
		default:
			continue
		}
		if len(p.All) > 1 {
			next.About = &p.All[i]
		}
		steps = append(steps, next)
	}
	return steps
}

// Name is the operation in a sentence, as in "refund of 10.00 EUR".
func (op operation) Name() string {
	if op.Amount == 0 {
		return cmp.Or(string(op.Type), "operation")
	}
	return string(op.Type) + " of " + money(events.Money{Amount: op.Amount, Currency: op.Currency})
}

// Outcome says in a sentence how the operation came to its state.
func (op operation) Outcome() string {
	if op.Reason == events.ReasonResolved {
		return op.verdict()
	}
	because := func(what string) string {
		if op.Reason == "" {
			return what + "."
		}
		return what + ": " + reasonWords(op.Reason) + "."
	}
	switch op.State {
	case events.StatePending:
		if op.Waiting {
			return "It waits until the order's state allows it."
		}
		return "It is waiting to be sent, or for the provider's reply."
	case events.StateRequiresAction:
		return "The shopper has yet to complete it."
	case events.StateProcessing:
		return because("The provider has it, and its outcome follows")
	case events.StateUnknown:
		return because("It may have taken effect")
	case events.StateAuthorized:
		return "The money is reserved."
	case events.StateSucceeded:
		if op.Adoption != nil && !op.Adoption.Confirmed {
			return "It was adopted on a person's word, which the provider has yet to confirm."
		} else if op.Row.Adopted {
			return "It was made before the ledger had it, and was adopted."
		}
		return "The provider has confirmed it."
	case events.StateRejected:
		if op.Refusal != "" {
			return "It was never sent: " + plain(op.Refusal) + "."
		}
		return because("It never started at the provider")
	case events.StateFailed:
		return because("It did not go through")
	case events.StateCanceled:
		return because("It was canceled")
	case events.StateReversed:
		return because("The provider undid it after it had succeeded")
	}
	return ""
}

func (op operation) verdict() string {
	switch row := op.Row; {
	case row.VerdictBy == "":
		return "That is an operator's verdict, and not the provider's word."
	case row.ProposedBy != "":
		return fmt.Sprintf("That is two people's verdict, and no proof: %s and %s declared that it %s.", row.ProposedBy, row.VerdictBy, verdictWords(row.Verdict))
	default:
		return fmt.Sprintf("That is a person's verdict: %s declared that it %s.", row.VerdictBy, verdictWords(row.Verdict))
	}
}
