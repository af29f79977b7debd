package demo

import (
	"context"
	"errors"
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

// marketplace takes a payment, and passes the seller's share on through a lost reply.
func (d *demo) marketplace(ctx context.Context) error {
	const seller = "acct_demo_seller"
	d.heading("A marketplace pays its seller once, through a lost reply (" + string(Stripe) + ")")
	d.providers.HoldWebhooks()
	p := &play{demo: d, intent: events.Intent{
		OrderID: "M-1", Type: events.KindPayment, Account: Stripe, Amount: 4200, Currency: "EUR", Customer: "cus_demo", PaymentMethod: "pm_card",
	}}
	if err := p.pay(ctx, events.StateSucceeded); err != nil {
		return err
	}
	d.say("The shopper has paid 42.00 EUR. Stripe transfers 36.00 EUR of it to the seller, and the reply is lost.")
	p.intent = events.Intent{OrderID: "M-1", Type: events.KindTransfer, Reference: "share", Account: Stripe, Amount: 3600, Currency: "EUR", Destination: seller}
	if err := d.providers.Script(sandbox.Fault{Call: sandbox.CallTransfer, Kind: sandbox.DisconnectAfter}); err != nil {
		return err
	}
	if err := p.pay(ctx, events.StateSucceeded); err != nil {
		return err
	}
	d.say("The marketplace, unsure, submits the transfer again, and gets the same operation.")
	first := p.op.ID
	if err := errors.Join(p.pay(ctx, events.StateSucceeded), p.showHistory(ctx)); err != nil {
		return err
	}
	balance, err := d.providers.Balance(seller, "EUR")
	transfers, has := d.providers.Totals().Transfers, events.Money{Amount: events.Amount(balance.Amount), Currency: "EUR"}
	fmt.Fprintf(d.out, "\nThe provider's count of transfers: %d. The seller's balance: %s\n", transfers, has)
	if err == nil && (p.op.ID != first || transfers != 1 || has != p.intent.Money()) {
		return fmt.Errorf("the provider made %d transfers, and the seller has %s", transfers, has)
	}
	return err
}
