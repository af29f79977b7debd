package server_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/test/ledgertest"
)

const (
	stripe = ledgertest.Stripe
	adyen  = ledgertest.Adyen
)

var bothAccounts = []events.AccountName{stripe, adyen}

// Every test stops its ledgers, so a goroutine that is left was leaked by Stop.
func TestMain(m *testing.M) {
	// A NATS server that stops while it sets up the queue's source waits 30 s for its own reply.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/nats-io/nats-server/v2/server.(*stream).trySetupSourceConsumer.func3"))
}

func options(settings config.Config) server.Options {
	return server.Options{Config: settings, Logger: slog.New(slog.DiscardHandler)}
}

// refusedStart returns why a ledger does not start.
func refusedStart(t *testing.T, settings config.Config) error {
	t.Helper()
	started, err := server.Start(t.Context(), options(settings))
	if err == nil {
		require.NoError(t, started.Stop(t.Context()))
	}
	return err
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(ledgertest.Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), what)
	}
}

func refund(order events.OrderID, reference string) events.Intent {
	return events.Intent{OrderID: order, Type: events.KindRefund, Reference: reference, Amount: 10, Currency: "EUR"}
}

func submit(t *testing.T, r *ledgertest.Rig, intent events.Intent) client.Operation {
	t.Helper()
	op, err := r.Submit(t.Context(), intent, 0)
	require.NoError(t, err)
	return op
}

func succeed(t *testing.T, r *ledgertest.Rig, intent events.Intent) client.Operation {
	t.Helper()
	return r.UntilState(submit(t, r, intent).ID, events.StateSucceeded)
}

// turn pauses or resumes accounts.
func turn(t *testing.T, r *ledgertest.Rig, verb string, accounts ...events.AccountName) {
	t.Helper()
	for _, account := range accounts {
		require.NoError(t, r.Call(t.Context(), verb, map[string]string{"account": string(account), "reason": "a test"}, &struct{}{}))
	}
}

func untilWaiting(t *testing.T, r *ledgertest.Rig, account events.AccountName, count int) {
	t.Helper()
	eventually(t, "the work does not wait", func() bool { return r.Server.EngineStatus().Waiting[account] == count })
}

func withAccount(name events.AccountName, change func(*config.Account)) func(*config.Config) {
	return func(c *config.Config) {
		account := c.Accounts[name]
		change(&account)
		c.Accounts[name] = account
	}
}

func writeConf(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nats.conf")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func stream(t *testing.T, r *ledgertest.Rig, name string) jetstream.Stream {
	t.Helper()
	js, err := jetstream.New(r.Conn)
	require.NoError(t, err)
	found, err := js.Stream(t.Context(), name)
	require.NoError(t, err)
	return found
}

// fulfilmentFeed restarts the ledger, which leaves nothing unannounced, and returns the whole feed.
func fulfilmentFeed(t *testing.T, r *ledgertest.Rig) (ids []events.FulfilmentID) {
	t.Helper()
	r.Stop()
	r.Start()
	feed := stream(t, r, "LEDGER_FULFILMENTS")
	for at := range feed.CachedInfo().State.LastSeq {
		msg, err := feed.GetMsg(t.Context(), at+1)
		require.NoError(t, err)
		var decision client.Fulfilment
		require.NoError(t, json.Unmarshal(msg.Data, &decision))
		ids = append(ids, decision.ID)
	}
	return ids
}

func fulfilmentIDs(r *ledgertest.Rig, orders ...events.OrderID) (ids []events.FulfilmentID) {
	for _, order := range orders {
		ids = append(ids, events.NewFulfilmentID(r.Space, order))
	}
	return ids
}

func request(t *testing.T, r *ledgertest.Rig, method, path, body string, header http.Header) int {
	t.Helper()
	asking, err := http.NewRequestWithContext(t.Context(), method, r.Server.HTTPURL()+path, strings.NewReader(body))
	require.NoError(t, err)
	if asking.Close = true; header != nil {
		asking.Header = header
	}
	response, err := http.DefaultClient.Do(asking)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode
}
