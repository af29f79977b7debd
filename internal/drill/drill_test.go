package drill_test

import (
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/internal/drill"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

func prepare(t *testing.T, account events.AccountName, behavior sandbox.Behavior) (*demo.Playground, drill.Options) {
	t.Helper()
	providers, err := demo.StartPlayground(sandbox.Options{Behavior: behavior}, demo.AnyPort, demo.AnyPort)
	require.NoError(t, err)
	t.Cleanup(providers.Close)
	return providers, drill.Options{
		Settings: providers.Config(t.TempDir()), Payment: ledgertest.Payment(account, ""), Timeout: 3 * time.Second, Logger: slog.New(slog.DiscardHandler),
	}
}

func change(options *drill.Options, edit func(*config.Account)) {
	account := options.Settings.Accounts[options.Payment.Account]
	edit(&account)
	options.Settings.Accounts[options.Payment.Account] = account
}

func outcomes(results []drill.Result) (all []drill.Outcome) {
	for _, result := range results {
		all = append(all, result.Outcome)
	}
	return all
}

// Each reading of a contract that the sandbox offers is in one of these.
func TestEveryAssumptionHoldsUnderEachReadingOfTheContracts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		account  events.AccountName
		behavior sandbox.Behavior
	}{
		"Stripe":                 {demo.Stripe, sandbox.Behavior{}},
		"Stripe, lagging search": {demo.Stripe, sandbox.Behavior{SearchLag: time.Hour, StripeEventRequest: "string", StripeAPIVersion: "2017-05-25"}},
		"Stripe, small pages":    {demo.Stripe, sandbox.Behavior{StripePageSize: 1, StripeEventRequest: "null"}},
		"Adyen":                  {demo.Adyen, sandbox.Behavior{}},
		"Adyen, 422":             {demo.Adyen, sandbox.Behavior{AdyenInProgressStatus: 422, AdyenMerchantReference: "payment", AdyenCancelOfNothing: "succeeds"}},
		"Adyen, new references": {demo.Adyen, sandbox.Behavior{
			AdyenNewReferences: true, AdyenMerchantReference: "none", AdyenCancelOfNothing: "silent", AdyenMultipleCaptures: true,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			providers, options := prepare(t, c.account, c.behavior)
			var err error
			options.Webhooks, err = new(net.ListenConfig).Listen(t.Context(), "tcp", demo.AnyPort)
			require.NoError(t, err)
			require.NoError(t, providers.SendWebhooksTo("http://"+options.Webhooks.Addr().String()))
			// Each charge takes a moment, so that the second of two meets the first in progress.
			require.NoError(t, providers.Script(sandbox.Fault{Call: sandbox.CallCharge, Kind: sandbox.HoldInFlight, Times: 100}))
			go func() {
				for ticks := time.Tick(50 * time.Millisecond); t.Context().Err() == nil; <-ticks {
					providers.Release()
				}
			}()
			results, err := drill.Run(t.Context(), options)
			require.NoError(t, err, results)
			require.Len(t, results, 6)
			for _, result := range results {
				require.Equal(t, drill.Held, result.Outcome, result)
				require.Len(t, result.Effects, 1)
			}
			require.Equal(t, 6, providers.Totals().Charges)
			require.Equal(t, 1, providers.Totals().Refunds)
		})
	}
}

func TestAProviderThatIgnoresKeysFails(t *testing.T) {
	t.Parallel()
	for _, account := range []events.AccountName{demo.Stripe, demo.Adyen} {
		t.Run(string(account), func(t *testing.T) {
			t.Parallel()
			providers, options := prepare(t, account, sandbox.Behavior{})
			handler := map[events.AccountName]http.Handler{demo.Stripe: providers.Stripe(), demo.Adyen: providers.Adyen()}[account]
			careless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				r.Header.Del("Idempotency-Key")
				handler.ServeHTTP(w, r)
			}))
			defer careless.Close()
			change(&options, func(a *config.Account) { a.BaseURL = careless.URL })
			results, err := drill.Run(t.Context(), options)
			require.ErrorIs(t, err, drill.ErrAssumptionFailed)
			require.Equal(t, []drill.Outcome{drill.Held, drill.Failed, drill.Failed, drill.Failed, drill.Failed, drill.NotTested}, outcomes(results))
			require.Len(t, results[4].Effects, providers.Refunds(string(results[4].Operation)))
			require.Equal(t, "the provider made 2 of one refund", results[4].Detail)
		})
	}
}

func TestAnAccountThatMayBeLiveIsSentNothing(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		account events.AccountName
		edit    func(*config.Account)
	}{
		"stripe-main is a live account": {demo.Stripe, func(a *config.Account) { a.APIKey = "sk_live_sandbox" }},
		"adyen-main is a live account":  {demo.Adyen, func(a *config.Account) { a.Live = new(true) }},
		"add live = false":              {demo.Adyen, func(a *config.Account) { a.APIKey = "AQE0123" }},
	} {
		providers, options := prepare(t, c.account, sandbox.Behavior{})
		change(&options, c.edit)
		_, err := drill.Run(t.Context(), options)
		require.ErrorContains(t, err, want)
		require.Zero(t, providers.Totals().Requests)
	}
}

func TestADeclinedCardIsNotTheProvidersFault(t *testing.T) {
	t.Parallel()
	_, options := prepare(t, demo.Adyen, sandbox.Behavior{})
	options.Payment.PaymentMethod = "pm_card_declined"
	results, err := drill.Run(t.Context(), options)
	require.ErrorContains(t, err, "--payment-method")
	require.NotErrorIs(t, err, drill.ErrAssumptionFailed)
	require.Empty(t, results)
}
