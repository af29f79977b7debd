// Package ledgertest runs a real ledger against the sandbox, for tests.
package ledgertest

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
)

// Patience bounds every wait. It is generous, as a test that passes never uses it up.
const Patience = 45 * time.Second

// The accounts.
const (
	Stripe = demo.Stripe
	Adyen  = demo.Adyen
)

// Rig is a ledger, its providers and a client. No webhook is delivered until EnableWebhooks.
type Rig struct {
	*client.Client
	Sandbox *demo.Playground
	Server  *server.Server
	// Config is what the next Start uses.
	Config config.Config
	Conn   *nats.Conn
	// Space is the namespace from which the store's ids derive.
	Space events.Namespace

	t        testing.TB
	clock    *clock
	webhooks bool
}

type clock struct {
	ledger.SystemClock
	ahead atomic.Int64
}

func (c *clock) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

// New starts a rig that retries three times, quickly, and queries only after an hour.
func New(t testing.TB, adjust ...func(*config.Config)) *Rig {
	t.Helper()
	providers, err := demo.StartPlayground(sandbox.Options{Seed: 1}, demo.AnyPort, demo.AnyPort)
	require.NoError(t, err)
	t.Cleanup(providers.Close)
	r := &Rig{Sandbox: providers, Config: providers.Config(t.TempDir()), t: t, clock: &clock{}}
	retry := &r.Config.Retry
	retry.MaxAttempts, retry.Initial, retry.Max = 3, config.For(5*time.Millisecond), config.For(20*time.Millisecond)
	retry.FirstQuery, retry.CancelAfter = config.For(time.Hour), config.For(2*time.Hour)
	for _, change := range adjust {
		change(&r.Config)
	}
	t.Cleanup(r.Stop)
	r.Start()
	return r
}

// Start starts the ledger on its store, on new ports.
func (r *Rig) Start() {
	r.t.Helper()
	logger := slog.New(slog.NewTextHandler(r.t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	var err error
	r.Server, err = server.Start(r.t.Context(), server.Options{Config: r.Config, Logger: logger, Clock: r.clock})
	require.NoError(r.t, err)
	r.Space = r.Server.Identity().Space()
	connection := r.Config.NATS.Connection()
	connection.URL = r.Server.NATSURL()
	r.Conn, err = streams.Connect(connection)
	require.NoError(r.t, err)
	r.Client = client.New(r.Conn)
	if r.webhooks {
		r.EnableWebhooks()
	}
}

// Stop drains the ledger, if it is running. Requests that hang at the sandbox are released first.
func (r *Rig) Stop() {
	r.t.Helper()
	if r.Server == nil {
		return
	}
	r.Sandbox.Release()
	if r.Conn != nil {
		r.Conn.Close()
	}
	require.NoError(r.t, r.Server.Stop(context.Background()))
	r.Server = nil
}

// EnableWebhooks has the providers deliver their webhooks, those so far included.
func (r *Rig) EnableWebhooks() {
	r.t.Helper()
	r.webhooks = true
	require.NoError(r.t, r.Sandbox.SendWebhooksTo(r.Server.HTTPURL()))
}

// Advance moves the ledger's clock and the providers' together.
func (r *Rig) Advance(d time.Duration) {
	r.Sandbox.Advance(d)
	r.clock.ahead.Add(int64(d))
}

// Script adds faults at the providers.
func (r *Rig) Script(faults ...sandbox.Fault) {
	r.t.Helper()
	require.NoError(r.t, r.Sandbox.Script(faults...))
}

// Payment returns an intent to pay 42.00 EUR with a card that works.
func Payment(account events.AccountName, order events.OrderID) events.Intent {
	return events.Intent{
		OrderID: order, Type: events.KindPayment, Account: account, Amount: 4200, Currency: "EUR", Customer: "cus_1", PaymentMethod: "pm_card",
	}
}

// SubmitAndWait submits an intent, and returns its operation once that has left pending.
func (r *Rig) SubmitAndWait(intent events.Intent) client.Operation {
	r.t.Helper()
	op, err := r.Submit(r.t.Context(), intent, Patience)
	require.NoError(r.t, err)
	return op
}

// Until returns an operation once a condition holds for it.
func (r *Rig) Until(id events.OperationID, holds func(client.Operation) bool) client.Operation {
	r.t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(10 * time.Millisecond) {
		op, err := r.Get(r.t.Context(), id)
		if err == nil && holds(op) {
			return op
		}
		if time.Now().After(deadline) {
			history, _ := r.History(r.t.Context(), id, "")
			for _, event := range history.Events {
				r.t.Log(event.Summary)
			}
			require.FailNow(r.t, "the operation never got there", "state %s, error %v", op.State, err)
		}
	}
}

// UntilState returns an operation once it is in a state.
func (r *Rig) UntilState(id events.OperationID, state events.State) client.Operation {
	r.t.Helper()
	return r.Until(id, func(op client.Operation) bool { return op.State == state })
}

// OperationID returns the id that an intent gets in the rig's store.
func (r *Rig) OperationID(order events.OrderID, kind events.Kind, reference string, generation int) events.OperationID {
	return events.NewOperationID(r.Space, order, kind, reference, generation)
}

// Charges is the provider's own count for an operation.
func (r *Rig) Charges(id events.OperationID) int { return r.Sandbox.Charges(string(id)) }
