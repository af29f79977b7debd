package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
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
	s := p.tellMoneyOut()
	if !p.OnlyMoneyOut() {
		s = p.answer(b).with(s)
	}
	if spare := b.spareHeld(); spare > 0 && b.extra == 0 {
		s.Tone, s.Tell = "bad", "We reserved "+b.money(spare)+" too much by mistake, and are putting it right"
		s.Detail += " A second payment holds " + b.money(spare) + " that the order does not need."
	}
	if i := slices.IndexFunc(p.All, operation.CanReview); i >= 0 && s.Tone != "bad" {
		s.Tone, s.Detail, s.About = "bad", s.Detail+" But the provider's facts differ from ours: read the discrepancy first.", &p.All[i]
	}
	if slices.ContainsFunc(p.Breaks, unexplained) && s.Tone != "bad" {
		s.Tone, s.Detail = "warn", s.Detail+" But the provider's reports differ from the ledger: read the break first."
	}
	if s.Next = p.next(b); p.OnlyMoneyOut() {
		return s
	}
	s.Figures, s.Tell = append(b.figures(), p.fulfilled()), cmp.Or(s.Tell, p.CustomerMessage)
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

func awaitsAnswer(status events.DisputeStatus) bool {
	return status == events.DisputeOpen || status == events.DisputeInquiry
}

func unexplained(b reconcile.Break) bool { return b.Explanation.At.IsZero() }

// failedRefund returns a refund that has not reached the customer, if they may still be waiting for that money.
func (p *orderPage) failedRefund(b *balance) *operation {
	stands := func(op operation) bool { return op.State == events.StateSucceeded || op.State.Open() }
	return p.latest(func(op operation) bool {
		if op.Type != events.KindRefund || stands(op) || b.Net() < max(op.Amount, 1) {
			return false
		}
		failedAt := cmp.Or(op.Row.StateSince, op.UpdatedAt)
		return !slices.ContainsFunc(p.All, func(again operation) bool {
			return again.Type == events.KindRefund && stands(again) && !again.CreatedAt.Before(failedAt)
		})
	})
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

func (op operation) awaitsCheckout() bool {
	return op.Reason == events.ReasonCheckoutExpired || op.Reason == events.ReasonCheckoutClosing
}

// answer says whether money moved, for the order as a whole.
func (p *orderPage) answer(b *balance) story {
	unknown := p.latest(func(op operation) bool { return op.State == events.StateUnknown && !op.isMoneyOut() })
	open := p.latest(func(op operation) bool { return op.State.Open() && !op.isMoneyOut() })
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
	case open != nil && open.awaitsCheckout():
		return story{Headline: "Not so far", Detail: open.Outcome(), About: open}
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
	if failed := p.failedRefund(b); failed != nil && s.Tone != "bad" {
		s.Tone, s.Headline, s.About = "warn", "Paid, and a refund did not go through", failed
		s.Detail += " The " + failed.Name() + " has not reached the customer."
		s.Tell = "Your " + failed.Name() + " did not go through, and we are looking into it"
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
	if failed := p.failedRefund(b); failed != nil {
		steps = append(steps, step{What: "If the refund is still owed, the shop's own service must make a new one.", About: failed})
	}
	if out := p.tellMoneyOut(); out.About != nil && !out.About.State.Open() && out.About.State != events.StateSucceeded {
		steps = append(steps, step{What: "If the money is still owed, the shop's own service must send a successor.", About: out.About})
	}
	if slices.ContainsFunc(p.Breaks, unexplained) {
		steps = append(steps, step{What: "An operator must explain the break."})
	}
	if p.Outstanding > 0 || p.Stale != "" && p.Fulfilment == nil && b.Captured+b.Held < p.OrderAmount {
		steps = append(steps, step{What: "The order is fulfilled once the rest is paid."})
	}
	for _, d := range p.Disputes {
		if awaitsAnswer(d.Status) {
			steps = append(steps, step{What: "Somebody must answer the dispute, in the provider's dashboard.", At: d.Deadline})
		}
	}
	for i, op := range p.All {
		changing := slices.ContainsFunc(p.All, func(other operation) bool {
			return other.PaymentID == op.ID && other.State.Open() && !other.isMoneyOut()
		})
		spare := b.spare[op.ID] > 0
		if spare && !changing {
			steps = append(steps, step{What: "The shop's own service must cancel the second hold.", About: &p.All[i]})
		}
		var next step
		switch {
		case op.CanReview() && !op.State.Open():
			next.What = "An operator must review the discrepancy."
		case changing || spare:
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
		return cmp.Or(words(op.Type), "operation")
	}
	return words(op.Type) + " of " + money(events.Money{Amount: op.Amount, Currency: op.Currency})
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
		if op.awaitsCheckout() {
			return "No payment at the checkout is known. The order waits until the provider shows that none can still come."
		}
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
