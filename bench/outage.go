package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

const (
	// Each account gets one operation every outageBeat: of five, three payments, a capture and a refund.
	outageBeat = 500 * time.Millisecond
	outageMix  = 5
	// afterOutage is how long the traffic goes on once the providers are back.
	afterOutage = 30 * time.Second
	drainLimit  = 15 * time.Minute
)

// Only the rates are set: they are the defaults of real accounts, which loopback lifts.
const outageSettings = `namespace = "bench"
nats.listen = %q
http.listen = %q
[accounts.stripe]
provider = "stripe"
base_url = %q
api_key = "sk_test_bench"
webhook_secrets = [%q]
rate = 20
concurrency = 20
[accounts.adyen]
provider = "adyen"
base_url = "%s/v72"
api_key = "bench"
merchant_account = %q
return_url = %q
webhook_secrets = [%q]
rate = 50
concurrency = 50
`

var outageAccounts = map[events.AccountName]sandbox.Provider{stripeAccount: sandbox.Stripe, adyenAccount: sandbox.Adyen}

// blackout is a ledger under steady traffic, whose providers both go down.
type blackout struct {
	*ledger
	sandbox *sandbox.Sandbox
	// beats counts the traffic so far, and submitted is what it made.
	beats     int
	submitted []client.Operation
	// whileDown counts the requests that each provider gets while down is set.
	down      atomic.Bool
	whileDown map[events.AccountName]*atomic.Int64
}

func (o *blackout) serveProvider(account events.AccountName, provider http.Handler) *httptest.Server {
	requests := new(atomic.Int64)
	o.whileDown[account] = requests
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if o.down.Load() {
			requests.Add(1)
		}
		provider.ServeHTTP(w, r)
	}))
}

// outage fails every request for a time, some before and some after they take effect, and loses that time's webhooks.
func (b *bench) outage(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	o := &blackout{sandbox: sandbox.New(sandbox.Options{Seed: 1}), whileDown: map[events.AccountName]*atomic.Int64{}}
	stripe, adyen := o.serveProvider(stripeAccount, o.sandbox.Stripe()), o.serveProvider(adyenAccount, o.sandbox.Adyen())
	defer stripe.Close()
	defer adyen.Close()
	go o.sandbox.Run(ctx)
	if err := b.startForOutage(ctx, o, stripe.URL, adyen.URL); err != nil {
		return err
	}
	if err := o.stock(ctx, int((b.outageFor+afterOutage)/outageBeat)/outageMix+1); err != nil {
		return err
	}
	if err := errors.Join(
		o.sandbox.SetFaultRate(1, sandbox.BadGateway, sandbox.Unavailable, sandbox.DisconnectBefore, sandbox.DisconnectAfter),
		o.sandbox.SetWebhookFaultRate(1, 0, sandbox.WebhookDrop)); err != nil {
		return err
	}
	o.down.Store(true)
	began := time.Now()
	if err := o.trade(ctx, b.outageFor); err != nil {
		return err
	}
	o.sandbox.ClearFaults()
	o.down.Store(false)
	ended := time.Now()
	if err := o.trade(ctx, afterOutage); err != nil {
		return err
	}
	if err := o.drain(ctx); err != nil {
		return err
	}
	b.note("outage of %s: %d operations, and none was waiting %s after it", b.outageFor, len(o.submitted), time.Since(ended).Round(time.Second))
	return b.judgeOutage(ctx, o, began, ended)
}

func (b *bench) startForOutage(ctx context.Context, o *blackout, stripeURL, adyenURL string) error {
	addresses, err := freeAddresses(ctx, 2)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(b.scratch, "outage")
	if err != nil {
		return err
	}
	o.ledger = &ledger{settings: filepath.Join(dir, "bench.toml"), natsURL: "nats://" + addresses[0], httpURL: "http://" + addresses[1]}
	err = os.WriteFile(o.settings, fmt.Appendf(nil, outageSettings, addresses[0], addresses[1], stripeURL, sandbox.DefaultStripeWebhookSecret,
		adyenURL, sandbox.DefaultAdyenMerchantAccount, returnURL, sandbox.DefaultAdyenWebhookSecret), 0o600)
	for account, provider := range outageAccounts {
		err = errors.Join(err, o.sandbox.SetWebhookURL(provider, o.httpURL+"/webhooks/"+string(account)))
	}
	if err != nil {
		return err
	}
	return b.serve(ctx, o.ledger)
}

func outagePayment(account events.AccountName, name string, number int) events.Intent {
	return events.Intent{
		OrderID: events.OrderID(fmt.Sprint(account, "-", name, "-", number)), Type: events.KindPayment, Account: account,
		Amount: 4200, Currency: "EUR", Customer: "cus_1", PaymentMethod: "pm_card",
	}
}

// stock makes the payments that the traffic will refund, and the holds that it will capture.
func (o *blackout) stock(ctx context.Context, count int) error {
	for account := range outageAccounts {
		for n := range count {
			hold := outagePayment(account, "held", n)
			hold.Capture = events.CaptureManual
			for _, intent := range []events.Intent{outagePayment(account, "paid", n), hold} {
				if _, err := o.client.Submit(ctx, intent, submitWait); err != nil {
					return err
				}
			}
		}
	}
	return o.server.await(ctx, func(context.Context) error {
		if waiting := o.sandbox.Totals().WebhooksWaiting; waiting > 0 {
			return fmt.Errorf("%d webhooks are waiting", waiting)
		}
		return nil
	})
}

func (o *blackout) trade(ctx context.Context, length time.Duration) error {
	beat := time.NewTicker(outageBeat)
	defer beat.Stop()
	for range length / outageBeat {
		for account := range outageAccounts {
			intent := outagePayment(account, "new", o.beats)
			switch round := o.beats / outageMix; o.beats % outageMix {
			case 1:
				intent = events.Intent{OrderID: outagePayment(account, "held", round).OrderID, Type: events.KindCapture}
			case 3:
				intent = events.Intent{OrderID: outagePayment(account, "paid", round).OrderID, Type: events.KindRefund, Reference: "r", Amount: 1000}
			}
			op, err := o.client.Submit(ctx, intent, 0)
			if err != nil {
				return err
			}
			o.submitted = append(o.submitted, op)
		}
		o.beats++
		select {
		case <-beat.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// drain waits until nothing is pending or unknown, and the webhooks of that have been delivered.
func (o *blackout) drain(ctx context.Context) error {
	for limit := time.Now().Add(drainLimit); time.Now().Before(limit); time.Sleep(time.Second) {
		status, err := o.client.Status(ctx)
		if err != nil {
			return err
		}
		busy := slices.ContainsFunc(status.Accounts, func(a client.AccountStatus) bool { return a.Pending+a.Unknown > 0 })
		if !busy && o.sandbox.Totals().WebhooksWaiting == 0 {
			break
		}
	}
	return nil
}

func (b *bench) judgeOutage(ctx context.Context, o *blackout, began, ended time.Time) error {
	var done, closed, webhookLost, wrong int
	firstSuccess := map[events.AccountName]time.Duration{}
	for _, submitted := range o.submitted {
		history, err := o.client.History(ctx, submitted.ID, "")
		if err != nil {
			return err
		}
		effects := o.sandbox.Charges(string(submitted.ID)) + o.sandbox.Refunds(string(submitted.ID))
		switch {
		case history.State == events.StateSucceeded && effects == 1:
			done++
			at := history.Events[slices.IndexFunc(history.Events, func(e client.Event) bool { return e.State == events.StateSucceeded })].Time
			if first, seen := firstSuccess[submitted.Account]; at.After(ended) && (!seen || at.Sub(ended) < first) {
				firstSuccess[submitted.Account] = at.Sub(ended)
			}
		case history.State == events.StateCanceled && effects == 0:
			closed++
		case history.State == events.StateProcessing && effects == 1 && submitted.Account == adyenAccount && submitted.Type != events.KindPayment:
			webhookLost++
		default:
			wrong++
			fmt.Printf("%s %s is %s, and took effect %d times\n", submitted.Type, submitted.ID, history.State, effects)
		}
	}
	b.judge(wrong == 0, "each once, none by hand", "%d succeeded, %d closed by their deadline, %d others; "+
		"%d Adyen captures and refunds ran once in the outage, and are processing since only their lost webhook could say so", done, closed, wrong, webhookLost)
	for _, account := range []events.AccountName{stripeAccount, adyenAccount} {
		first, seen := firstSuccess[account]
		b.judge(seen && first < 30*time.Second, "first success within 30 s", "%s after %s", account, first.Round(100*time.Millisecond))
		requests := o.whileDown[account].Load()
		rate := float64(requests) / ended.Sub(began).Seconds()
		b.judge(rate < 1, "under one request a second while down", "%s saw %d, or %.2f a second", account, requests, rate)
	}
	if wrong > 0 {
		return fmt.Errorf("%d operations did not end once", wrong)
	}
	return nil
}
