package providertest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// Run tests an adapter against everything that the ledger relies on.
func Run(t *testing.T, subject Subject) {
	for name, test := range map[string]func(*testing.T, *Account){
		"settings are checked without showing secrets": checksSettings,
		"scope follows the host but not a local port":  scopesKeys,
		"a request is frozen without credentials":      freezesRequests,
		"parameters cannot override the ledger's":      guardsParameters,
		"a repeated payment charges once":              paysOnce,
		"a decline is a failure":                       declines,
		"a slow payment is accepted":                   acceptsSlowPayments,
		"a shopper's action is followed up":            followsActions,
		"a hold is captured in part":                   captures,
		"a hold is cancelled":                          cancels,
		"an expired hold is cancelled":                 expires,
		"equal refunds are told apart":                 refunds,
		"a refund can be undone":                       undoesRefunds,
		"an outside refund is found":                   findsOutsideRefunds,
		"a dispute is followed":                        followsDisputes,
		"amounts convert both ways":                    convertsAmounts,
		"a key in use is ambiguous":                    waitsForKeyInUse,
		"a key lasts as long as the contract says":     keepsKeys,
		"looking never charges":                        looksOnly,
		"a redelivery has the same receipt":            repeatsReceipts,
		"a webhook needs a configured secret":          verifiesWebhooks,
		"a live webhook is not a test account's":       refusesOtherMode,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, Start(t, subject))
		})
	}
	t.Run("faults", func(t *testing.T) { runFaults(t, subject) })
}

func checksSettings(t *testing.T, a *Account) {
	const secret = "hunter2"
	for _, bad := range []struct {
		setting string
		change  func(*providers.Settings)
	}{
		{"base_url", func(s *providers.Settings) { s.BaseURL = "http://provider.invalid" }},
		{"base_url", func(s *providers.Settings) { s.BaseURL = "http://127.0.0.1.provider.invalid" }},
		{"base_url", func(s *providers.Settings) { s.BaseURL = "https://user:" + secret + "@provider.invalid" }},
		{"base_url", func(s *providers.Settings) { s.BaseURL = "https://provider.invalid/?key=" + secret }},
		{"base_url", func(s *providers.Settings) { s.BaseURL = "://" + secret }},
		{"api_key", func(s *providers.Settings) { s.APIKey = "" }},
		{"api_key", func(s *providers.Settings) { s.APIKey = secret + "\n" + secret }},
		{"webhook_secrets", func(s *providers.Settings) { s.WebhookSecrets = []string{""} }},
		{"webhook_secrets", func(s *providers.Settings) { s.WebhookSecrets = []string{secret + " " + secret} }},
		{"return_url", func(s *providers.Settings) { s.ReturnURL = "shop.invalid/return" }},
	} {
		settings := a.Settings
		bad.change(&settings)
		_, err := a.subject.New(settings)
		require.ErrorContains(t, err, bad.setting)
		require.NotContains(t, err.Error(), secret)
	}
}

// with returns another adapter of the account's provider.
func (a *Account) with(change func(*providers.Settings)) providers.Provider {
	settings := a.Settings
	change(&settings)
	other, err := a.subject.New(settings)
	require.NoError(a.t, err)
	return other
}

func scopesKeys(t *testing.T, a *Account) {
	at := func(address string) providers.Contract {
		return a.with(func(s *providers.Settings) { s.BaseURL = address }).Contract()
	}
	require.Equal(t, a.Contract(), at("http://localhost:1/"))
	require.Equal(t, a.Contract(), at("http://[::1]:2"))
	require.Equal(t, at("https://a.invalid").Scope, at("https://A.invalid:443/").Scope)
	require.NotEqual(t, at("https://a.invalid").Scope, at("https://b.invalid").Scope)
	require.NotEqual(t, a.Contract().Scope, at("").Scope)
	require.Less(t, at("").Rate, a.Contract().Rate)
	require.Positive(t, at("").Concurrency)
	rotated := a.with(func(s *providers.Settings) { s.APIKey += "2\n" })
	require.Equal(t, a.Contract().Scope, rotated.Contract().Scope)
}

func freezesRequests(t *testing.T, a *Account) {
	payment := Known(Payment("pm_card", func(i *events.Intent) {
		i.ProviderParams = `{"metadata":{"a":"1","b":"2","c":"3","d":"&amount=1"}}`
	}), "ref_1")
	calls := []providers.Call{{Target: payment, Step: events.StepExecute}}
	if a.Contract().TwoStep {
		calls = append(calls, providers.Call{Target: payment, Step: events.StepCreate}, providers.Call{Target: payment, Step: events.StepClose})
	}
	for _, kind := range []events.Kind{events.KindCapture, events.KindCancel, events.KindRefund} {
		calls = append(calls, providers.Call{Target: Change(payment, kind, "r", 100), Step: events.StepExecute})
	}
	for _, call := range calls {
		first, err := a.Prepare(call)
		require.NoError(t, err)
		require.NotEmpty(t, first.Body)
		for range 10 {
			again, err := a.with(func(*providers.Settings) {}).Prepare(call)
			require.NoError(t, err)
			require.Equal(t, first, again)
		}
		stored, err := json.Marshal(first)
		require.NoError(t, err)
		require.NotContains(t, string(stored), a.Settings.APIKey)

		key := call.Operation.Key(events.CallID{Step: events.StepDetails, Round: 1000})
		outgoing := a.Address(first, key)
		require.LessOrEqual(t, len(key), a.subject.KeyLengthMax)
		require.Equal(t, string(key), outgoing.Header.Get("Idempotency-Key"))
		require.Equal(t, first.Body, outgoing.Body)
	}
	escape := Change(Known(payment, "../refunds"), events.KindCapture, "", 100)
	_, err := a.Prepare(providers.Call{Target: escape, Step: events.StepExecute})
	require.Error(t, err, "a reference must not choose the path")
}

func guardsParameters(t *testing.T, a *Account) {
	for params, field := range map[string]string{
		`[]`:                                "",
		`"text"`:                            "",
		`{"metadata":`:                      "",
		`{"amount":1}`:                      ".amount",
		`{"Amount":1}`:                      ".Amount",
		`{"\u0061mount":1}`:                 ".amount",
		`{"amount[value]":1}`:               ".amount[value]",
		`{" amount":1}`:                     ". amount",
		`{"no_such_field":1}`:               ".no_such_field",
		`{"metadata":{},"metadata":{}}`:     ".metadata",
		`{"metadata":"text"}`:               ".metadata",
		`{"metadata":{"a":{"b":"c"}}}`:      ".metadata.a",
		`{"metadata":[[[[[[[[[[]]]]]]]]]]}`: ".metadata.0.0.0.0.0.0.0",
		`{"a":"` + strings.Repeat("x", 70_000) + `"}`: "",
	} {
		var refusal *providers.FieldError
		intent := Payment("pm_card", func(i *events.Intent) { i.ProviderParams = events.JSON(params) }).Intent
		require.ErrorAs(t, a.Check(intent), &refusal, "%.60s", params)
		require.Equal(t, "provider_params"+field, refusal.Field)
	}
	a.Pay(Payment("pm_card", func(i *events.Intent) {
		i.ProviderParams = `{"metadata":{"number":"1700000000000","amount":"&amount=1","unset":null}}`
	}))
	require.Equal(t, int64(4200), a.Sandbox.Effects()[0].Amount)
}
