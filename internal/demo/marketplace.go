package demo

import (
	"context"
	"errors"
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

// marketplace takes a payment, and passes the seller's share on through a lost reply.
func marketplace(ctx context.Context, p *play) error {
	const seller = "acct_demo_seller"
	if err := errors.Join(p.pay(ctx, events.StateSucceeded), p.providers.Script(sandbox.Fault{Call: sandbox.CallTransfer, Kind: sandbox.DisconnectAfter})); err != nil {
		return err
	}
	p.say("The shopper has paid 42.00 EUR. Stripe transfers 36.00 EUR of it to the seller, and the reply is lost.")
	share := &play{demo: p.demo, intent: events.Intent{
		OrderID: p.intent.OrderID, Type: events.KindTransfer, Reference: "share", Account: p.intent.Account, Amount: 3600, Currency: "EUR", Destination: seller,
	}}
	if err := share.pay(ctx, events.StateSucceeded); err != nil {
		return err
	}
	p.say("The marketplace, unsure, submits the transfer again, and gets the same operation.")
	first := share.op.ID
	if err := errors.Join(share.pay(ctx, events.StateSucceeded), share.showHistory(ctx)); err != nil {
		return err
	}
	balance, err := p.providers.Balance(seller, "EUR")
	transfers, has := p.providers.Totals().Transfers, events.Money{Amount: events.Amount(balance.Amount), Currency: "EUR"}
	fmt.Fprintf(p.out, "\nThe provider's count of transfers: %d. The seller's balance: %s. The shopper's payment:\n", transfers, has)
	if err == nil && (share.op.ID != first || transfers != 1 || has != share.intent.Money()) {
		return fmt.Errorf("the provider made %d transfers, and the seller has %s", transfers, has)
	}
	return err
}
