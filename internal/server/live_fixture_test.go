package server_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

const (
	natsPassword     = "pass"
	ownStripeSecret  = "whsec_0123456789abcdefghijklmnopqrstuv"
	ownAdyenSecret   = "0123456789ABCDEF0123456789ABCDEF"
	liveStripeAPIKey = "sk_live_simulated"
)

// liveShop has safe settings for two live accounts, whose providers are a sandbox. It has no store yet.
type liveShop struct {
	*demo.Playground
	t        *testing.T
	settings config.Config
	server   *server.Server
}

func newLiveShop(t *testing.T) *liveShop {
	t.Helper()
	s := &liveShop{Playground: liveProviders(t, 1), t: t}
	s.settings = s.Config(t.TempDir())
	s.settings.NATS.ConfigFile = writeConf(t, shippedConf(t))
	s.settings.Retry.Initial, s.settings.Retry.Max = config.For(20*time.Millisecond), config.For(100*time.Millisecond)
	s.change(stripe, func(a *config.Account) { a.APIKey, a.WebhookSecrets = liveStripeAPIKey, []string{ownStripeSecret} })
	s.change(adyen, func(a *config.Account) { a.Live, a.WebhookSecrets = new(true), []string{ownAdyenSecret} })
	t.Cleanup(s.stop)
	return s
}

// liveProviders are other accounts for each seed.
func liveProviders(t *testing.T, seed uint64) *demo.Playground {
	t.Helper()
	providers, err := demo.StartPlayground(sandbox.Options{
		Seed: seed, StripeWebhookSecret: ownStripeSecret, AdyenWebhookSecret: ownAdyenSecret, Behavior: sandbox.Behavior{Live: true},
	}, demo.AnyPort, demo.AnyPort)
	require.NoError(t, err)
	t.Cleanup(providers.Close)
	return providers
}

func shippedConf(t *testing.T) string {
	t.Helper()
	conf, err := os.ReadFile("../../nats.conf")
	require.NoError(t, err)
	return regexp.MustCompile(`\$\w+_NATS_PASSWORD`).ReplaceAllString(string(conf), natsPassword)
}

func (s *liveShop) change(name events.AccountName, change func(*config.Account)) {
	withAccount(name, change)(&s.settings)
}

// useExternal moves the settings to a server of its own with a configuration.
func (s *liveShop) useExternal(conf string) {
	s.t.Helper()
	options, err := natsserver.ProcessConfigFile(writeConf(s.t, conf))
	require.NoError(s.t, err)
	options.Host, options.Port, options.JetStream, options.StoreDir, options.NoSigs = "127.0.0.1", -1, true, s.t.TempDir(), true
	external, err := natsserver.NewServer(options)
	require.NoError(s.t, err)
	external.Start()
	s.t.Cleanup(func() { s.stop(); external.Shutdown(); external.WaitForShutdown() })
	require.True(s.t, external.ReadyForConnections(ledgertest.Patience))
	s.settings.NATS.URL, s.settings.NATS.User, s.settings.NATS.Password = external.ClientURL(), "ledger", natsPassword
}

func (s *liveShop) initialize() events.Identity {
	s.t.Helper()
	identity, err := server.Init(s.t.Context(), options(s.settings), nil)
	require.NoError(s.t, err)
	return identity
}

func (s *liveShop) start() {
	s.t.Helper()
	var err error
	s.server, err = server.Start(s.t.Context(), options(s.settings))
	require.NoError(s.t, err)
}

func (s *liveShop) stop() {
	if s.server != nil {
		s.Release()
		require.NoError(s.t, s.server.Stop(context.Background()))
		s.server = nil
	}
}

func (s *liveShop) as(user string) *client.Client {
	s.t.Helper()
	conn, err := streams.Connect(streams.Connection{URL: s.server.NATSURL(), User: user, Password: natsPassword})
	require.NoError(s.t, err)
	s.t.Cleanup(conn.Close)
	return client.New(conn)
}

func (s *liveShop) pay(account events.AccountName, order events.OrderID) client.Operation {
	s.t.Helper()
	op, err := s.as("service").Submit(s.t.Context(), ledgertest.Payment(account, order), ledgertest.Patience)
	require.NoError(s.t, err)
	require.Equal(s.t, events.StateSucceeded, op.State)
	return op
}

// failedChecks returns what `ledger check` finds wrong.
func (s *liveShop) failedChecks() string {
	var failed []string
	for _, result := range server.Check(s.t.Context(), options(s.settings)) {
		if !result.OK {
			failed = append(failed, result.Name+": "+result.Detail)
		}
	}
	return strings.Join(failed, "\n")
}

// switchboard passes requests on to one address at a time, and answers 503 while it has none.
type switchboard struct {
	*httptest.Server
	target atomic.Pointer[url.URL]
}

func newSwitchboard(t *testing.T) *switchboard {
	t.Helper()
	b := &switchboard{}
	b.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target := b.target.Load()
		if target == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.Transport = &http.Transport{DisableKeepAlives: true}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(b.Close)
	return b
}

func (b *switchboard) connect(t *testing.T, address string) {
	t.Helper()
	target, err := url.Parse(address)
	require.NoError(t, err)
	b.target.Store(target)
}
