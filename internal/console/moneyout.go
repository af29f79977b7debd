package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
)

func (op operation) isMoneyOut() bool { return op.Type.IsMoneyOut() }

// OnlyMoneyOut reports whether the order is a payout run or the like, which has no customer.
func (p *orderPage) OnlyMoneyOut() bool {
	return !slices.ContainsFunc(p.All, func(op operation) bool { return !op.isMoneyOut() })
}

// tellMoneyOut says what became of an order's transfers and payouts, beginning with what needs a person. It is empty if there are none.
func (p *orderPage) tellMoneyOut() story {
	out := func(holds func(operation) bool) *operation {
		return p.latest(func(op operation) bool { return op.isMoneyOut() && holds(op) })
	}
	twice := out(func(op operation) bool {
		return op.Transferred-op.TransfersReversed > op.Amount || op.PaidOut > op.Amount
	})
	unknown := out(func(op operation) bool { return op.State == events.StateUnknown })
	ended := out(func(op operation) bool {
		return !op.State.Open() && op.State != events.StateSucceeded && op.SupersededBy == ""
	})
	open, last := out(func(op operation) bool { return op.State.Open() }), out(func(op operation) bool { return op.State == events.StateSucceeded })
	switch {
	case twice != nil:
		return story{Tone: "bad", Headline: "Yes, and too much", About: twice, Detail: fmt.Sprintf("The provider sent more than the %s.", twice.Name())}
	case unknown != nil:
		return story{Tone: "warn", Headline: "It may have", About: unknown, Detail: fmt.Sprintf(
			"Nobody knows yet whether the %s took effect. Until there is evidence, do not repeat it anywhere.", unknown.Name())}
	case ended != nil && ended.State == events.StateReversed:
		return story{Tone: "bad", Headline: "Yes, and then it came back", About: ended, Detail: fmt.Sprintf("The %s came back. %s", ended.Name(), ended.Outcome())}
	case ended != nil:
		headline := "No, nothing was sent"
		if last != nil || open != nil {
			headline = "Not all of it"
		}
		return story{Tone: "warn", Headline: headline, About: ended, Detail: fmt.Sprintf("The %s was not made. %s", ended.Name(), ended.Outcome())}
	case open != nil:
		return story{Headline: "Not confirmed yet", About: open, Detail: fmt.Sprintf("The %s is under way.", open.Name())}
	case last != nil:
		return story{Tone: "good", Headline: "Yes, it was sent", Detail: "The provider has confirmed all of the money out."}
	}
	return story{}
}

// with adds to a customer's story what a reader must also know of the order's money out.
func (s story) with(out story) story {
	if out.About == nil {
		return s
	}
	if s.Detail += " " + out.Detail; s.Tone != "bad" && out.Tone != "" {
		s.Tone, s.About = out.Tone, cmp.Or(s.About, out.About)
	}
	return s
}

// Sellers sums the order's money out by destination and currency.
func (p *orderPage) Sellers() (sellers []projections.Seller) {
	for _, op := range p.All {
		if op.MoneyOut == (events.MoneyOut{}) {
			continue
		}
		var s projections.Seller
		s.Destination, s.Account, s.Currency = op.Destination, op.Account, op.Currency
		at := slices.IndexFunc(sellers, func(other projections.Seller) bool { return other.SellerKey == s.SellerKey })
		if at < 0 {
			at, sellers = len(sellers), append(sellers, s)
		}
		sellers[at].MoneyOut = sellers[at].Plus(op.MoneyOut)
	}
	return sellers
}
