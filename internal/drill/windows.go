package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

var (
	errNoWebhooks = errors.New("it needs --webhooks, and the provider's webhooks sent there")
	errCannotPay  = errors.New("the drill needs a payment that succeeds with no shopper: check the key, --payment-method and --customer")
)

var windows = []struct {
	title, assumption string
	play              func(context.Context, *play) error
}{
	{"A timeout before the send", "A key that never arrived can be sent again", timeoutBefore},
	{"A disconnect after the send", "A repeated key gets the first answer, and no second effect", disconnectAfter},
	{"Two requests at once under one key", "One takes effect, and the other is not called a failure", twoAtOnce},
	{"Changed parameters under one key", "They have no effect of their own", changedParameters},
	{"A disconnect after a refund", "A repeated key refunds once", disconnectAfterRefund},
	{"A late webhook", "A signed webhook names our operation, and ends the doubt", lateWebhook},
}

// play is one window.
type play struct {
	*drill
	intent events.Intent
	op     client.Operation
	// payment is the one that op refunds, if it is a refund.
	payment client.Operation
	// changed means that the drill sent other parameters under a key, which the provider may refuse.
	changed bool
}

func timeoutBefore(ctx context.Context, p *play) error {
	p.proxy.script(p.key(events.StepExecute), swallow)
	if err := p.submit(ctx); err != nil {
		return err
	}
	// The provider has seen no fault yet, so a failure here says nothing of its keys.
	if err := p.expect(events.StateSucceeded); err != nil {
		return fmt.Errorf("%w: %w", errCannotPay, err)
	}
	return nil
}

func disconnectAfter(ctx context.Context, p *play) error { return p.succeedThrough(ctx, loseReply) }

func twoAtOnce(ctx context.Context, p *play) error { return p.succeedThrough(ctx, sendTwice) }

func changedParameters(ctx context.Context, p *play) error {
	if err := p.succeedThrough(ctx, passOn); err != nil {
		return err
	}
	changed := p.intent
	changed.Amount *= 2
	if _, err := p.ledger.Submit(ctx, changed, 0); !errors.Is(err, client.ErrParametersChanged) {
		return errors.Join(errors.New("the ledger did not refuse another amount"), err)
	}
	// The ledger never sends such a request, so the drill does.
	step := p.steps()[0]
	call := p.call(step)
	call.Intent.Amount, call.Payment.Intent.Amount, call.Reference, call.Payment.Reference = changed.Amount, changed.Amount, "", ""
	request, err := p.provider.Prepare(call)
	if err != nil {
		return err
	}
	if reply := p.proxy.forward(ctx, p.provider.Address(request, p.key(step))); reply.Failure != "" {
		return fmt.Errorf("the changed request got no reply: %s", reply.Failure)
	}
	p.changed = true
	return nil
}

func disconnectAfterRefund(ctx context.Context, p *play) error {
	if err := p.succeedThrough(ctx, passOn); err != nil {
		return err
	}
	// A part, so that a second refund would not be refused for its amount.
	p.payment = p.op
	p.intent = events.Intent{OrderID: p.intent.OrderID, Type: events.KindRefund, Reference: "drill", Amount: p.intent.Amount / 4, Currency: p.intent.Currency}
	p.proxy.script(p.key(events.StepExecute), loseReply)
	if err := p.submit(ctx); err != nil {
		return err
	}
	return p.expect(events.StateSucceeded, events.StateProcessing)
}

func lateWebhook(ctx context.Context, p *play) error {
	if p.mailbox == nil {
		return errNoWebhooks
	}
	p.proxy.script(p.key(events.StepExecute), slices.Repeat([]fault{loseReply}, attempts)...)
	if err := p.submit(ctx); err != nil {
		return err
	}
	if err := p.expect(events.StateUnknown); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for p.op.State == events.StateUnknown {
		// Each round delivers all of them again, so they also come repeated and in reverse.
		held, unsigned := p.mailbox.about(p.op.ID)
		for _, webhook := range held {
			if err := webhook.deliver(ctx, p.server.HTTPURL()+"/webhooks/"+string(p.intent.Account)); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("still unknown after %d webhooks about it; %d others did not verify with webhook_secrets", len(held), unsigned)
		case <-time.After(200 * time.Millisecond):
		}
		if op, err := p.ledger.Get(ctx, p.op.ID); err == nil {
			p.op = op
		}
	}
	return p.expect(events.StateSucceeded)
}

// succeedThrough pays with a fault on the first attempt of every call.
func (p *play) succeedThrough(ctx context.Context, f fault) error {
	for _, step := range p.steps() {
		p.proxy.script(p.key(step), f)
	}
	if err := p.submit(ctx); err != nil {
		return err
	}
	return p.expect(events.StateSucceeded)
}

func (p *play) submit(ctx context.Context) (err error) {
	if p.op, err = p.ledger.Submit(ctx, p.intent, patience); errors.Is(err, client.ErrInvalidRequest) {
		return fmt.Errorf("%w: %w", errCannotPay, err)
	}
	return err
}

func (p *play) expect(states ...events.State) error {
	if slices.Contains(states, p.op.State) {
		return nil
	}
	return fmt.Errorf("the %s is %s, not %s", p.op.Type, strings.TrimSpace(string(p.op.State)+" "+string(p.op.Reason)), states[0])
}
