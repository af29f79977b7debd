package stripe_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/providertest"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/providers/stripe"
)

var subject = providertest.Subject{
	New:          func(settings providers.Settings) (providers.Provider, error) { return stripe.New(settings) },
	Settings:     providers.Settings{BaseURL: "http://127.0.0.1", APIKey: "sk_test_123", WebhookSecrets: []string{"whsec_sandbox"}},
	Handler:      (*sandbox.Sandbox).Stripe,
	OtherSecret:  "whsec_other",
	KeyLengthMax: 255,
}

func offline(tb testing.TB, changes ...func(*providers.Settings)) *stripe.Provider {
	settings := subject.Settings
	for _, change := range changes {
		change(&settings)
	}
	p, err := stripe.New(settings)
	require.NoError(tb, err)
	return p
}

func withParams(params string) func(*events.Intent) {
	return func(i *events.Intent) { i.ProviderParams = events.JSON(params) }
}

func withMoney(amount events.Amount, currency events.Currency) func(*events.Intent) {
	return func(i *events.Intent) { i.Amount, i.Currency = amount, currency }
}

func prepared(t *testing.T, target providers.Target, step events.Step) url.Values {
	t.Helper()
	require.NoError(t, offline(t).Check(target.Intent))
	request, err := offline(t).Prepare(providers.Call{Target: target, Step: step})
	require.NoError(t, err)
	form, err := url.ParseQuery(request.Body)
	require.NoError(t, err)
	return form
}

func TestRule05TheProviderClassifiesItsOwnReplies(t *testing.T) {
	t.Parallel()
	providertest.Run(t, subject)
}

func TestTheKeyDecidesTheMode(t *testing.T) {
	t.Parallel()
	for key, scope := range map[string]string{
		"sk_test_1": "stripe/test/api.stripe.com", "sk_live_1": "stripe/live/api.stripe.com", "rk_live_1": "stripe/live/api.stripe.com",
	} {
		require.Equal(t, scope, offline(t, func(s *providers.Settings) { s.BaseURL, s.APIKey = "", key }).Contract().Scope)
	}
	require.Equal(t, "stripe/test/loopback", offline(t).Contract().Scope)
	_, err := stripe.New(providers.Settings{APIKey: "pk_live_1"})
	require.ErrorContains(t, err, "api_key")
}

func TestAPaymentIsCreatedUnconfirmedThenConfirmed(t *testing.T) {
	t.Parallel()
	payment := providertest.Payment("pm_1", providertest.Manual, func(i *events.Intent) { i.Destination = "acct_1" },
		withParams(`{"off_session":true,"application_fee_amount":50,"shipping":{"name":"A & B"},"excluded_payment_method_types":["ideal"]}`))
	require.Equal(t, url.Values{
		"amount": {"4200"}, "currency": {"eur"}, "customer": {"cus_1"}, "payment_method": {"pm_1"}, "capture_method": {"manual"},
		"transfer_data[destination]": {"acct_1"}, "application_fee_amount": {"50"}, "shipping[name]": {"A & B"},
		"excluded_payment_method_types[0]":   {"ideal"},
		"automatic_payment_methods[enabled]": {"true"}, "automatic_payment_methods[allow_redirects]": {"never"},
		"metadata[opledger_operation]": {string(payment.Operation)}, "metadata[opledger_order]": {string(payment.Intent.OrderID)},
	}, prepared(t, payment, events.StepCreate))
	created := providertest.Known(payment, "pi_1")
	require.Equal(t, url.Values{"payment_method": {"pm_1"}, "off_session": {"true"}}, prepared(t, created, events.StepExecute))
	require.Equal(t, url.Values{"cancellation_reason": {"abandoned"}}, prepared(t, created, events.StepClose))

	for _, step := range []events.Step{events.StepExecute, events.StepClose, events.StepDetails} {
		_, err := offline(t).Prepare(providers.Call{Target: payment, Step: step})
		require.Error(t, err, step)
	}
}

func TestAmountsOnTheWireUseStripesExponents(t *testing.T) {
	t.Parallel()
	for money, wire := range map[events.Money]string{
		{Amount: 5000, Currency: "UGX"}: "500000", {Amount: 5000, Currency: "ISK"}: "500000", {Amount: 80, Currency: "JPY"}: "80",
		{Amount: 5000, Currency: "MGA"}: "50", {Amount: 5120, Currency: "KWD"}: "5120", {Amount: 5001, Currency: "HUF"}: "5001",
	} {
		payment := providertest.Known(providertest.Payment("pm_1", withMoney(money.Amount, money.Currency)), "pi_1")
		require.Equal(t, wire, prepared(t, payment, events.StepCreate).Get("amount"))
		refund := providertest.Change(payment, events.KindRefund, "a", money.Amount)
		require.Equal(t, wire, prepared(t, refund, events.StepExecute).Get("amount"))
		capture := providertest.Change(payment, events.KindCapture, "", money.Amount)
		require.Equal(t, wire, prepared(t, capture, events.StepExecute).Get("amount_to_capture"))
	}
}

func TestCheckNamesTheField(t *testing.T) {
	t.Parallel()
	refused := func(intent events.Intent) string {
		var refusal *providers.FieldError
		require.ErrorAs(t, offline(t).Check(intent), &refusal, "%+v", intent)
		return refusal.Field
	}
	operation := string(providertest.Payment("").Operation)
	for params, field := range map[string]string{
		`{"confirm":true}`:                                                           "confirm",
		`{"capture_method":"manual"}`:                                                "capture_method",
		`{"metadata[opledger_operation]":"x"}`:                                       "metadata[opledger_operation]",
		`{"metadata":{"opledger_operation":"x"}}`:                                    "metadata.opledger_operation",
		`{"metadata":{"OpLedger_Order":"x"}}`:                                        "metadata.OpLedger_Order",
		`{"metadata":{"a][b":"x"}}`:                                                  "metadata.a][b",
		`{"metadata":{"` + operation + `":"capture"}}`:                               "metadata." + operation,
		`{"metadata":{"a":"` + strings.Repeat("é", 501) + `"}}`:                      "metadata.a",
		`{"transfer_data":{"destination":"acct_2"}}`:                                 "transfer_data.destination",
		`{"transfer_data":{"amount":1}}`:                                             "transfer_data",
		`{"payment_method_data":{"card":{"number":"1"}}}`:                            "payment_method_data",
		`{"payment_method_options":{"card":{"cvc":"123"}}}`:                          "payment_method_options.card.cvc",
		`{"payment_method_options":{"card":{"capture_method":"manual"}}}`:            "payment_method_options.card.capture_method",
		`{"payment_method_options":{"card][capture_method":"manual"}}`:               "payment_method_options.card][capture_method",
		`{"payment_method_options":{"card":{"request_overcapture":"if_available"}}}`: "payment_method_options.card.request_overcapture",
		`{"shipping":{"colour":"red"}}`:                                              "shipping.colour",
		`{"shipping":{"-":"red"}}`:                                                   "shipping.-",
		`{"application_fee_amount":1.5}`:                                             "application_fee_amount",
		`{"off_session":"yes"}`:                                                      "off_session",
		`{"description":["a"]}`:                                                      "description",
		`{"reason":"duplicate"}`:                                                     "reason",
	} {
		require.Equal(t, "provider_params."+field, refused(providertest.Payment("pm_1", withParams(params)).Intent))
	}
	require.Equal(t, "provider_params.off_session", refused(providertest.Payment("", withParams(`{"off_session":true}`)).Intent))
	require.Equal(t, "payment_method", refused(providertest.Payment("pm 1").Intent))
	for _, change := range []func(*events.Intent){withMoney(5001, "MGA"), withMoney(5125, "KWD"), withMoney(events.MaxAmount, "ISK")} {
		require.Equal(t, "amount", refused(providertest.Payment("pm_1", change).Intent))
	}
	refund := providertest.Change(providertest.Payment("pm_1"), events.KindRefund, "a", 1).Intent
	refund.ProviderParams = `{"charge":"ch_2"}`
	require.Equal(t, "provider_params.charge", refused(refund))
}

// Whatever Check lets through must leave the ledger's own fields alone.
func FuzzCheckedParams(f *testing.F) {
	f.Add(`{"metadata":{"a":"b"},"shipping":{"address":{"city":"x"}},"payment_method_types":["card"]}`)
	f.Add(`{"transfer_data":{"amount":1},"off_session":true}`)
	p := offline(f)
	f.Fuzz(func(t *testing.T, params string) {
		plain := providertest.Payment("pm_1", func(i *events.Intent) { i.Destination, i.ReturnURL = "acct_1", "app://back" })
		extended := plain
		if extended.Intent.ProviderParams = events.JSON(params); p.Check(extended.Intent) != nil {
			return
		}
		form := prepared(t, extended, events.StepCreate)
		for name, values := range prepared(t, plain, events.StepCreate) {
			require.Equal(t, values, form[name])
		}
		require.False(t, form.Has("confirm") || form.Has("capture_method"))
	})
}
