package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/providers/sandbox"
)

var both = []events.AccountName{Stripe, Adyen}

var windows = []struct {
	title    string
	accounts []events.AccountName
	play     func(context.Context, *play) error
}{
	{"A timeout before the provider acts", both, timeoutBefore},
	{"A disconnect after the provider has charged", both, disconnectAfter},
	{"Twenty concurrent submits of one intent", both, concurrentSubmits},
	{"A retry with a changed amount", both, changedAmount},
	{"kill -9 between the send and its record", both, killAfterSend},
	{"A 401 after an ambiguous attempt", both, unauthorizedAfterDoubt},
	{"A delayed webhook", both, delayedWebhook},
	{"A restart after the key has expired", both, expiredKey},
	{"An outage", both, outage},
	{"A marketplace's transfer with a lost reply", []events.AccountName{Stripe}, marketplace},
	{"A restore from a stale backup", both, staleBackup},
}

// play is one window at one provider.
type play struct {
	*demo
	intent events.Intent
	op     client.Operation
	// others are further orders of the same window.
	others []client.Operation
}

func timeoutBefore(ctx context.Context, p *play) error {
	p.say("The first attempt hangs and is never executed. The ledger gives it up and sends the same key again.")
	return p.pay(ctx, events.StateSucceeded, sandbox.HangBefore)
}

func disconnectAfter(ctx context.Context, p *play) error {
	p.say("The provider charges, and the reply is lost. The same key fetches that reply instead of charging again.")
	return p.pay(ctx, events.StateSucceeded, sandbox.DisconnectAfter)
}

func concurrentSubmits(ctx context.Context, p *play) error {
	replies := make([]client.Operation, 20)
	var callers errgroup.Group
	for i := range replies {
		callers.Go(func() (err error) {
			replies[i], err = p.client.Submit(ctx, p.intent, patience)
			return err
		})
	}
	if err := callers.Wait(); err != nil {
		return err
	}
	p.op = replies[0]
	for _, reply := range replies {
		if reply.ID != p.op.ID {
			return fmt.Errorf("one intent became %s and %s", p.op.ID, reply.ID)
		}
	}
	p.say("All twenty callers got " + string(p.op.ID) + ".")
	return nil
}

func changedAmount(ctx context.Context, p *play) error {
	if err := p.pay(ctx, events.StateSucceeded); err != nil {
		return err
	}
	changed := p.intent
	changed.Amount += 100
	_, err := p.client.Submit(ctx, changed, 0)
	if !errors.Is(err, client.ErrParametersChanged) {
		return errors.Join(errors.New("a changed amount was not refused"), err)
	}
	p.say("The same order again, for 43.00 EUR, is refused: " + err.Error())
	return nil
}

func killAfterSend(ctx context.Context, p *play) error {
	if err := p.killMidCharge(ctx); err != nil {
		return err
	}
	p.say("The provider has charged; the ledger is killed before it hears so. Restarted, it finishes by itself.")
	if err := p.start(ctx, 0); err != nil {
		return err
	}
	return p.reach(ctx, events.StateSucceeded)
}

func unauthorizedAfterDoubt(ctx context.Context, p *play) (err error) {
	if err := p.pay(ctx, events.StateUnknown, sandbox.DisconnectAfter, sandbox.Unauthorized, sandbox.Unauthorized); err != nil {
		return err
	}
	p.say("A lost reply, then two 401s. They prove nothing about the first attempt, so the payment is unknown, not failed.")
	p.say(fmt.Sprintf("The shopper reads %q; may_pay_again is %t. An operator then resends the same key.", p.op.CustomerMessage, p.op.MayPayAgain))
	if p.op, err = p.client.Resend(ctx, p.op.ID, "the API key is valid again"); err != nil {
		return err
	}
	return p.reach(ctx, events.StateSucceeded)
}

func delayedWebhook(ctx context.Context, p *play) error {
	if err := p.pay(ctx, events.StateUnknown, sandbox.StoredErrorAfter); err != nil {
		return err
	}
	p.say("The provider charges but answers 500, and would replay that for ever. The payment is unknown until its webhook comes.")
	p.providers.ReleaseWebhooks(sandbox.Reversed)
	return p.reach(ctx, events.StateSucceeded)
}

func expiredKey(ctx context.Context, p *play) (err error) {
	const retention = 3 * time.Second
	p.kill()
	if err := p.start(ctx, retention); err != nil {
		return err
	}
	if err := p.killMidCharge(ctx); err != nil {
		return err
	}
	p.say(fmt.Sprintf("The ledger is killed mid-charge, and stays down until the provider has forgotten the key (here after %s).", retention))
	time.Sleep(retention)
	p.providers.Advance(8 * 24 * time.Hour)
	if err := errors.Join(p.start(ctx, 0), p.reach(ctx, events.StateUnknown)); err != nil {
		return err
	}
	if _, err = p.client.Resend(ctx, p.op.ID, "try again"); !errors.Is(err, client.ErrInvalidState) {
		return errors.Join(errors.New("a resend under an expired key was not refused"), err)
	}
	p.say("Restarted, it sends nothing, and refuses an operator's resend: " + err.Error())
	if p.intent.Account == Stripe {
		p.say("A status query ends the doubt.")
		_, err = p.client.Refresh(ctx, p.op.ID)
		return errors.Join(err, p.reach(ctx, events.StateSucceeded))
	}
	p.say("Adyen has no status query. Its webhook ends the doubt.")
	p.providers.ReleaseWebhooks(sandbox.InOrder)
	return p.reach(ctx, events.StateSucceeded)
}

// pay submits the intent, with a fault on each of the first calls that would move its money.
func (p *play) pay(ctx context.Context, want events.State, faults ...sandbox.FaultKind) (err error) {
	for _, kind := range faults {
		if err := p.providers.Script(sandbox.Fault{Call: sandbox.CallCharge, Kind: kind}); err != nil {
			return err
		}
	}
	if p.op, err = p.client.Submit(ctx, p.intent, 0); err != nil {
		return err
	}
	return p.reach(ctx, want)
}

func (p *play) killMidCharge(ctx context.Context) error {
	if err := p.pay(ctx, events.StatePending, sandbox.HangAfter); err != nil {
		return err
	}
	err := until(ctx, "the provider to charge", func() bool { return p.providers.Charges(string(p.op.ID)) > 0 })
	p.kill()
	p.providers.Release()
	return err
}

func (p *play) reach(ctx context.Context, want events.State) error {
	return until(ctx, "the "+string(p.intent.Type)+" to be "+string(want), func() bool {
		if op, err := p.client.Get(ctx, p.op.ID); err == nil {
			p.op = op
		}
		return p.op.State == want
	})
}

func (p *play) show(ctx context.Context) error {
	err := p.showHistory(ctx)
	fmt.Fprintf(p.out, "\nThe provider's count of charges: %d\n", p.providers.Charges(string(p.op.ID)))
	return err
}

func (p *play) showHistory(ctx context.Context) error {
	history, err := p.client.History(ctx, p.op.ID, "")
	if err != nil {
		return err
	}
	fmt.Fprintln(p.out)
	return cli.PrintHistory(p.out, history)
}
