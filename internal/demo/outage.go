package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

const (
	outageOrders = 6
	outageLasts  = 2 * time.Second
)

func outage(ctx context.Context, p *play) error {
	p.kill()
	p.waitsOut = true
	if err := errors.Join(p.start(ctx, 0), p.providers.Script(sandbox.Fault{Kind: sandbox.BadGateway, Times: sandbox.Always})); err != nil {
		return err
	}
	p.say(fmt.Sprintf("The provider answers every request with 502, and %d orders come in.", outageOrders))
	for n := 1; n < outageOrders; n++ {
		other := p.intent
		other.OrderID += events.OrderID(fmt.Sprint("-", n))
		op, err := p.client.Submit(ctx, other, 0)
		if err != nil {
			return err
		}
		p.others = append(p.others, op)
	}
	var account client.AccountStatus
	err := until(ctx, "the account to be down", func() bool {
		if status, err := p.client.Status(ctx); err == nil {
			account = status.Accounts[slices.IndexFunc(status.Accounts, func(a client.AccountStatus) bool { return a.Account == p.intent.Account })]
		}
		return account.State == client.AccountDown
	})
	if err := errors.Join(err, p.pay(ctx, events.StatePending)); err != nil {
		return err
	}
	time.Sleep(outageLasts)
	p.say("The ledger finds the account down, as " + account.Why + ". It holds the work, and sends one probe at a time.")
	p.providers.ClearFaults()
	p.say("The provider is back. Every order is paid, with no webhook and no person. This is the last one's history.")
	return errors.Join(p.reach(ctx, events.StateSucceeded), until(ctx, "the other orders", func() bool {
		open, err := p.client.List(ctx, client.ListRequest{})
		return err == nil && open.Total == 0
	}))
}
