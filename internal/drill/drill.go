// Package drill plays the failure windows against a provider's test mode. A ledger of its own
// sends through a fault proxy, and the provider's own answers say which assumptions held.
package drill

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

const (
	anyPort = "127.0.0.1:0"
	// attempts are those of one call. A window that needs its operation unknown loses them all.
	attempts = 4
	// patience bounds each wait.
	patience = time.Minute
)

// Options configures a drill.
type Options struct {
	Settings config.Config
	// Payment is what each window pays: its account, money and payment method. The drill gives it an order.
	Payment events.Intent
	// Timeout is that of one attempt, which the first window waits out.
	Timeout time.Duration
	// Webhooks, if not nil, is where the provider's webhooks arrive.
	Webhooks net.Listener
	Logger   *slog.Logger
	// Played, if not nil, is told each result at once.
	Played func(Result)
}

// Outcome says whether an assumption held.
type Outcome string

// The outcomes.
const (
	Held      Outcome = "held"
	Failed    Outcome = "failed"
	NotTested Outcome = "not_tested"
)

// Result is how one window ended.
type Result struct {
	Window     string             `json:"window"`
	Assumption string             `json:"assumption"`
	Outcome    Outcome            `json:"outcome"`
	Operation  events.OperationID `json:"operation_id,omitempty"`
	// Effects are the provider's ids for all that it made of the one operation.
	Effects []events.Reference `json:"effects"`
	Detail  string             `json:"detail,omitempty"`
}

// ErrAssumptionFailed means that the provider does not keep the contract on which "never twice" rests.
var ErrAssumptionFailed = errors.New("an assumption about the provider did not hold")

type drill struct {
	Options
	provider providers.Provider
	proxy    *proxy
	mailbox  *mailbox
	server   *server.Server
	ledger   *client.Client
}

// Run plays every window. It touches neither the settings' store nor their ports.
func Run(ctx context.Context, options Options) (results []Result, err error) {
	d := &drill{Options: options}
	account, err := d.testAccount()
	if err != nil {
		return nil, err
	}
	if options.Webhooks != nil {
		d.mailbox = &mailbox{provider: d.provider}
		defer serve(options.Webhooks, d.mailbox)()
	}
	upstream := providers.NewHTTPTransport(attempts)
	defer upstream.Close()
	d.proxy = newProxy(d.provider.Address(events.Request{}, "").URL, upstream)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", anyPort)
	if err != nil {
		return nil, err
	}
	defer serve(listener, d.proxy)()
	dir, err := os.MkdirTemp("", "opledger-drill-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if d.server, err = server.Start(ctx, server.Options{Config: d.ownSettings(account, dir, listener.Addr()), Logger: d.Logger}); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, d.server.Stop(context.WithoutCancel(ctx))) }()
	conn, err := streams.Connect(streams.Connection{URL: d.server.NATSURL()})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	d.ledger = client.New(conn)
	return d.playWindows(ctx)
}

// testAccount refuses an account that is, or may be, live.
func (d *drill) testAccount() (config.Account, error) {
	name := d.Payment.Account
	account := d.Settings.Accounts[name]
	if err := d.Settings.Need("accounts." + string(name) + "."); err != nil {
		return account, err
	}
	if d.Settings.Mode(name) == events.ModeLive {
		return account, fmt.Errorf("%s is a live account, and a drill makes payments: give it the provider's test mode", name)
	}
	open, err := d.Settings.OpenAccount(name)
	if err != nil {
		return account, err
	}
	base, _ := url.Parse(strings.TrimSpace(account.BaseURL)) // The adapter has checked it.
	keyShowsTest := strings.Contains(account.APIKey, "_test_") || strings.Contains(account.APIKey, "sandbox")
	if account.Live == nil && providers.IsLoopback(base.Host) && !keyShowsTest {
		return account, fmt.Errorf("%s may be a proxy for a live account: if it is not, add live = false to it", name)
	}
	d.provider, account.BaseURL, account.Rate = open.Provider, base.Path, open.Rate
	return account, nil
}

// ownSettings are those of a ledger that reaches the account through the proxy, and never asks or cancels by itself.
func (d *drill) ownSettings(account config.Account, dir string, proxy net.Addr) config.Config {
	settings := config.Default()
	settings.Namespace = "drill"
	settings.NATS.Listen, settings.NATS.DataDir, settings.HTTP.Listen = anyPort, dir, anyPort
	account.BaseURL, account.Live, account.Pull = "http://"+proxy.String()+account.BaseURL, new(false), new(false)
	account.Retry, account.RetryTable = config.Retry{
		MaxAttempts: attempts, Initial: config.For(200 * time.Millisecond), Timeout: config.For(d.Timeout),
		FirstQuery: config.For(time.Hour), CancelAfter: config.For(time.Hour),
	}, config.Retry{}
	settings.Accounts = map[events.AccountName]config.Account{d.Payment.Account: account}
	return settings
}

func serve(listener net.Listener, handler http.Handler) (stop func()) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: patience}
	go func() { _ = server.Serve(listener) }() // It returns only once it is closed.
	return func() { _ = server.Close() }       // Nothing is left to do about a failure.
}

func (d *drill) playWindows(ctx context.Context) (results []Result, failure error) {
	for i, window := range windows {
		p := &play{drill: d, intent: d.Payment}
		p.intent.Type, p.intent.OrderID = events.KindPayment, events.OrderID(fmt.Sprintf("drill-%d", i+1))
		result := Result{Window: window.title, Assumption: window.assumption, Outcome: Held}
		err := window.play(ctx, p)
		result.Operation, result.Effects = p.op.ID, p.effects(ctx)
		if err == nil || len(result.Effects) > 1 {
			err = p.judge(result.Effects)
		}
		switch {
		case errors.Is(err, errNoWebhooks):
			result.Outcome, result.Detail = NotTested, err.Error()
		case errors.Is(err, errCannotPay), ctx.Err() != nil:
			return results, errors.Join(failure, err)
		case err != nil:
			result.Outcome, result.Detail, failure = Failed, err.Error(), ErrAssumptionFailed
		}
		if results = append(results, result); d.Played != nil {
			d.Played(result)
		}
	}
	return results, failure
}
