package webhooks_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/lobby"
	"github.com/opledger/opledger/internal/api/webhooks"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/adyen"
	"github.com/opledger/opledger/providers/sandbox"
)

type receiver func(context.Context, events.AccountName, events.Receipt) error

func (r receiver) Receive(ctx context.Context, account events.AccountName, receipt events.Receipt) error {
	return r(ctx, account, receipt)
}

func (receiver) ReceiveForeign(context.Context, events.ForeignWebhook) error {
	return errors.New("no test here sends one")
}

// endpoint returns a way to post to two Adyen accounts, and a webhook that both accept.
func endpoint(t *testing.T, receive receiver) (func(account string, body []byte) *httptest.ResponseRecorder, []byte) {
	t.Helper()
	provider, err := adyen.New(providers.Settings{
		BaseURL: "http://127.0.0.1:12112", APIKey: "sandbox", MerchantAccount: sandbox.DefaultAdyenMerchantAccount,
		WebhookSecrets: []string{sandbox.DefaultAdyenWebhookSecret},
	})
	require.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("POST /webhooks/{account}", webhooks.Handler(webhooks.Options{
		Providers: map[events.AccountName]providers.Provider{"a": provider, "b": provider}, Ledger: receive,
		Lobby: lobby.New(64 << 20), Logger: slog.New(slog.DiscardHandler),
	}))
	simulated := sandbox.New(sandbox.Options{})
	_, err = simulated.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, Amount: 100, Currency: "EUR"})
	require.NoError(t, err)
	return func(account string, body []byte) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		mux.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/webhooks/"+account, bytes.NewReader(body)))
		return reply
	}, simulated.DueWebhooks()[0].Body
}

func TestOnlyAStoredWebhookIsAcknowledged(t *testing.T) {
	failure := errors.New("/data is full")
	post, webhook := endpoint(t, func(context.Context, events.AccountName, events.Receipt) error { return failure })
	reply := post("a", webhook)
	require.Equal(t, http.StatusServiceUnavailable, reply.Code)
	require.NotContains(t, reply.Body.String(), "/data")

	failure = nil
	reply = post("a", webhook)
	require.Equal(t, http.StatusOK, reply.Code)
	require.Equal(t, "[accepted]", reply.Body.String())
}

func TestBadDeliveriesReachNoStore(t *testing.T) {
	stored := 0
	post, webhook := endpoint(t, func(context.Context, events.AccountName, events.Receipt) error { stored++; return nil })
	require.Equal(t, http.StatusNotFound, post("nobody", webhook).Code)
	require.Equal(t, http.StatusBadRequest, post("a", nil).Code)
	require.Equal(t, http.StatusBadRequest, post("a", webhook[:len(webhook)/2]).Code)
	require.Equal(t, http.StatusRequestEntityTooLarge, post("a", append(webhook, bytes.Repeat([]byte(" "), 1<<20)...)).Code)
	items := `{"notificationItems":[` + strings.Repeat("{},", 340_000) + `{}]}`
	require.Contains(t, post("a", []byte(items)).Body.String(), "more than 10,000 items")
	require.Zero(t, stored)
}

func TestFloodOnOneAccountSparesTheOthers(t *testing.T) {
	const room = 256
	entered, release := make(chan struct{}), make(chan struct{})
	post, webhook := endpoint(t, func(_ context.Context, account events.AccountName, _ events.Receipt) error {
		if account == "a" {
			entered <- struct{}{}
			<-release
		}
		return nil
	})
	var flood sync.WaitGroup
	defer flood.Wait()
	defer close(release)
	for range room {
		flood.Go(func() { post("a", webhook) })
		<-entered
	}
	require.Equal(t, http.StatusServiceUnavailable, post("a", webhook).Code)
	require.Equal(t, http.StatusOK, post("b", webhook).Code)
}
