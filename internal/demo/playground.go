package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/sandbox"
)

// The providers' usual addresses, and a free port on loopback.
const (
	StripeListen = "127.0.0.1:12111"
	AdyenListen  = "127.0.0.1:12112"
	AnyPort      = "127.0.0.1:0"
)

// Namespace is that of Config.
const Namespace events.Namespace = "sandbox"

// The accounts of Config.
const (
	Stripe events.AccountName = "stripe-main"
	Adyen  events.AccountName = "adyen-main"
)

// Playground is a sandbox that is being served.
type Playground struct {
	*sandbox.Sandbox
	StripeURL, AdyenURL string

	servers []*http.Server
	stop    context.CancelFunc
	running sync.WaitGroup
}

// StartPlayground serves a sandbox at two loopback addresses, and delivers its webhooks.
func StartPlayground(options sandbox.Options, stripeListen, adyenListen string) (*Playground, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &Playground{Sandbox: sandbox.New(options), stop: stop}
	var stripeErr, adyenErr error
	p.StripeURL, stripeErr = p.serve(ctx, stripeListen, p.Stripe())
	p.AdyenURL, adyenErr = p.serve(ctx, adyenListen, p.Adyen())
	if err := errors.Join(stripeErr, adyenErr); err != nil {
		p.Close()
		return nil, err
	}
	p.running.Go(func() { p.Run(ctx) })
	return p, nil
}

func (p *Playground) serve(ctx context.Context, address string, handler http.Handler) (string, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return "", err
	}
	if !providers.IsLoopback(resolved.String()) {
		return "", fmt.Errorf("%s is not on loopback, and the sandbox has no authentication", address)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	p.servers = append(p.servers, server)
	p.running.Go(func() { _ = server.Serve(listener) }) // It returns only once it is closed.
	return "http://" + listener.Addr().String(), nil
}

// Close stops serving.
func (p *Playground) Close() {
	p.stop()
	for _, server := range p.servers {
		_ = server.Close() // There is nothing left to do about it.
	}
	p.running.Wait()
}

// SendWebhooksTo has both providers deliver to a ledger's HTTP address.
func (p *Playground) SendWebhooksTo(ledgerURL string) error {
	return errors.Join(
		p.SetWebhookURL(sandbox.Stripe, ledgerURL+"/webhooks/"+string(Stripe)),
		p.SetWebhookURL(sandbox.Adyen, ledgerURL+"/webhooks/"+string(Adyen)))
}

// Config returns the settings of a ledger that keeps its data in a directory,
// listens on free ports, and has an account at each simulated provider.
func (p *Playground) Config(dir string) config.Config {
	settings := config.Default()
	settings.Namespace = Namespace
	settings.NATS.Listen, settings.HTTP.Listen, settings.Projector.Listen = AnyPort, AnyPort, AnyPort
	settings.NATS.DataDir, settings.Projector.Database = filepath.Join(dir, "data"), filepath.Join(dir, "views.db")
	settings.Accounts = map[events.AccountName]config.Account{
		Stripe: {Provider: "stripe", BaseURL: p.StripeURL, APIKey: "sk_test_sandbox", WebhookSecrets: []string{sandbox.DefaultStripeWebhookSecret}},
		Adyen: {
			Provider: "adyen", BaseURL: p.AdyenURL + "/v72", APIKey: "sandbox", WebhookSecrets: []string{sandbox.DefaultAdyenWebhookSecret},
			MerchantAccount: sandbox.DefaultAdyenMerchantAccount, ReturnURL: "https://shop.example/return",
			ReportURL: p.AdyenURL, ReportAPIKey: "sandbox", TimeZone: "UTC",
		},
	}
	return settings
}
