package server_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

// keyedRig's Stripe notes each payment's key, and belongs to another account for a key that says so.
func keyedRig(t *testing.T) (r *ledgertest.Rig, lastKey *atomic.Value) {
	t.Helper()
	r, lastKey = ledgertest.New(t), &atomic.Value{}
	own, other := r.Sandbox.Stripe(), sandbox.New(sandbox.Options{Seed: 2}).Stripe()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		key := strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")
		if request.Method == http.MethodPost {
			lastKey.Store(key)
		}
		if strings.Contains(key, "other") {
			other.ServeHTTP(w, request)
		} else {
			own.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(front.Close)
	r.Stop()
	withAccount(stripe, func(a *config.Account) { a.BaseURL = front.URL })(&r.Config)
	r.Start()
	return r, lastKey
}

func changed(settings config.Config, changes ...func(*config.Config)) config.Config {
	settings.Accounts = maps.Clone(settings.Accounts)
	for _, change := range changes {
		change(&settings)
	}
	return settings
}

func apiKey(name events.AccountName, key string) func(*config.Config) {
	return withAccount(name, func(a *config.Account) { a.APIKey = key })
}

func TestReloadRotatesKeysAndWebhookSecrets(t *testing.T) {
	t.Parallel()
	r, lastKey := keyedRig(t)
	succeed(t, r, ledgertest.Payment(adyen, "before"))
	webhook := r.Sandbox.DueWebhooks()[0]
	deliver := func() int {
		return request(t, r, http.MethodPost, "/webhooks/"+string(adyen), string(webhook.Body), webhook.Header)
	}
	require.Equal(t, http.StatusOK, deliver())

	newSecret := withAccount(adyen, func(a *config.Account) { a.WebhookSecrets = []string{ownAdyenSecret} })
	require.NoError(t, r.Server.Reload(t.Context(), changed(r.Config, apiKey(stripe, "sk_test_rotated"), newSecret)))
	succeed(t, r, ledgertest.Payment(stripe, "after"))
	require.Equal(t, "sk_test_rotated", lastKey.Load())
	require.Equal(t, http.StatusBadRequest, deliver(), "the old secret is gone")
}

func TestABadReloadChangesNothing(t *testing.T) {
	t.Parallel()
	r, lastKey := keyedRig(t)
	for want, spoil := range map[string]func(*config.Config){
		"HMAC key in hexadecimal":        withAccount(adyen, func(a *config.Account) { a.WebhookSecrets = []string{"not hex"} }),
		"adyen-main.api_key: the provid": apiKey(adyen, "invalid"),
		"another account than the store": apiKey(stripe, "sk_test_other"),
		"merchant account takes a resta": withAccount(adyen, func(a *config.Account) { a.MerchantAccount = "OtherECOM" }),
		"removing one takes a restart":   func(c *config.Config) { delete(c.Accounts, adyen) },
		"belongs to namespace":           func(c *config.Config) { c.Namespace = "staging" },
	} {
		require.ErrorContains(t, r.Server.Reload(t.Context(), changed(r.Config, apiKey(stripe, "sk_test_rotated"), spoil)), want)
		succeed(t, r, ledgertest.Payment(stripe, events.OrderID(want)))
		require.Equal(t, sandbox.DefaultStripeAPIKey, lastKey.Load(), want)
	}
	succeed(t, r, ledgertest.Payment(adyen, "still"))
}
