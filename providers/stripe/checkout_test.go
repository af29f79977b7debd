package stripe_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/providertest"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/providers/stripe"
)

func hosted(changes ...func(*events.Intent)) providers.Target {
	return providertest.Payment("", append([]func(*events.Intent){func(i *events.Intent) {
		i.Flow, i.ReturnURL = events.FlowHosted, "https://shop.invalid/return?session={CHECKOUT_SESSION_ID}"
	}}, changes...)...)
}

func opening(target providers.Target) providers.Call {
	return providers.Call{Target: target, Step: events.StepCreate}
}

const twoItems = `{"line_items":[{"quantity":2,"price_data":{"unit_amount":2000,"product_data":{"name":"Socks"}}},
	{"price_data":{"unit_amount":200,"currency":"EUR","product":"prod_1"}}]}`

func TestASessionAsksForExactlyTheIntentsAmount(t *testing.T) {
	t.Parallel()
	payment := hosted(providertest.Manual, withMoney(2790, "ISK"), func(i *events.Intent) { i.Destination = "acct_1" })
	id, order := string(payment.Operation), string(payment.Intent.OrderID)
	require.Equal(t, url.Values{
		"mode": {"payment"}, "customer": {"cus_1"}, "success_url": {payment.Intent.ReturnURL}, "adaptive_pricing[enabled]": {"false"},
		"line_items[0][quantity]": {"1"}, "line_items[0][price_data][currency]": {"isk"}, "line_items[0][price_data][unit_amount]": {"279000"},
		"line_items[0][price_data][product_data][name]": {"Order " + order},
		"metadata[opledger_operation]":                  {id}, "metadata[opledger_order]": {order},
		"payment_intent_data[metadata][opledger_operation]": {id}, "payment_intent_data[metadata][opledger_order]": {order},
		"payment_intent_data[capture_method]": {"manual"}, "payment_intent_data[transfer_data][destination]": {"acct_1"},
	}, prepared(t, payment, events.StepCreate))

	result := providertest.Start(t, subject).Send(opening(hosted(withParams(twoItems))))
	require.Equal(t, events.Rule("stripe.checkout_opened"), result.Rule)
	require.Empty(t, result.Action, "the link is fetched, and never stored")
}

func TestWhatCouldChangeASessionsAmountOrReviveItIsRefused(t *testing.T) {
	t.Parallel()
	item := func(fields string) string { return `{"line_items":[{` + fields + `}]}` }
	for params, field := range map[string]string{
		`{"allow_promotion_codes":true}`:                                                 "allow_promotion_codes",
		`{"automatic_tax":{"enabled":true}}`:                                             "automatic_tax",
		`{"adaptive_pricing":{"enabled":true}}`:                                          "adaptive_pricing",
		`{"discounts":[{"coupon":"c"}]}`:                                                 "discounts",
		`{"shipping_options":[{"shipping_rate":"shr_1"}]}`:                               "shipping_options",
		`{"optional_items":[{"price":"price_1"}]}`:                                       "optional_items",
		`{"after_expiration":{"recovery":{"enabled":true}}}`:                             "after_expiration",
		`{"expires_at":1900000000}`:                                                      "expires_at",
		`{"mode":"subscription"}`:                                                        "mode",
		`{"ui_mode":"elements"}`:                                                         "ui_mode",
		`{"payment_intent_data":{"capture_method":"manual"}}`:                            "payment_intent_data.capture_method",
		`{"payment_intent_data":{"transfer_data":{"amount":1}}}`:                         "payment_intent_data.transfer_data",
		`{"payment_intent_data":{"metadata":{"opledger_operation":"x"}}}`:                "payment_intent_data.metadata.opledger_operation",
		`{"line_items":[]}`:                                                              "line_items",
		item(`"price":"price_1"`):                                                        "line_items.0.price",
		item(`"price_data":{"unit_amount":4199}`):                                        "line_items",
		item(`"quantity":4611686018427388954,"price_data":{"unit_amount":4}`):            "line_items",
		item(`"quantity":-1,"price_data":{"unit_amount":-4200}`):                         "line_items.0",
		item(`"price_data":{"unit_amount":4200,"currency":"usd"}`):                       "line_items.0.price_data.currency",
		item(`"price_data":{"unit_amount":4200},"tax_rates":["txr_1"]`):                  "line_items.0.tax_rates",
		item(`"price_data":{"unit_amount":4200},"adjustable_quantity":{"enabled":true}`): "line_items.0.adjustable_quantity",
	} {
		var refusal *providers.FieldError
		require.ErrorAs(t, offline(t).Check(hosted(withParams(params)).Intent), &refusal, params)
		require.Equal(t, "provider_params."+field, refusal.Field)
	}
	require.ErrorContains(t, offline(t).Check(hosted(func(i *events.Intent) { i.ReturnURL = "" }).Intent), "return_url")
}

func TestASessionForAnotherAmountIsNeverOffered(t *testing.T) {
	t.Parallel()
	a := providertest.Start(t, subject)
	payment := hosted()
	payment.Payment.Checkout = a.Send(opening(payment)).Findings[0].Checkout.ID
	payment.Payment.Intent.Amount++
	_, err := a.Provider.(*stripe.Provider).CheckoutAction(t.Context(), a.Transport, payment.Payment)
	require.ErrorContains(t, err, "is not for")

	body := `{"id":"cs_1","object":"checkout.session","status":"open","amount_total":4500,"currency":"eur","metadata":{"opledger_operation":"` + string(payment.Operation) + `"}}`
	result := a.Classify(opening(payment), providers.Reply{Status: http.StatusOK, Body: []byte(body)})
	require.Equal(t, events.Rule("stripe.unexpected_amount"), result.Rule)
	require.Empty(t, result.Findings)
}

func TestAnEmbeddedSessionGivesItsClientSecret(t *testing.T) {
	t.Parallel()
	a := providertest.Start(t, subject)
	payment := hosted(withParams(`{"ui_mode":"embedded_page"}`))
	payment.Payment.Checkout = a.Send(opening(payment)).Findings[0].Checkout.ID
	action, err := a.Provider.(*stripe.Provider).CheckoutAction(t.Context(), a.Transport, payment.Payment)
	require.NoError(t, err)
	require.Contains(t, action, `"client_secret":"`+string(payment.Payment.Checkout)+"_secret_")
}

func TestASessionIsFoundWithoutItsID(t *testing.T) {
	t.Parallel()
	a := providertest.Start(t, subject)
	payment := hosted()
	require.Equal(t, events.QueryNotFound, a.Provider.Query(t.Context(), a.Transport, payment).Result)
	opened := a.Send(opening(payment)).Findings
	require.Equal(t, opened, a.Provider.Query(t.Context(), a.Transport, payment).Findings)
	require.NoError(t, a.Sandbox.PayAtCheckout(string(payment.Operation), ""))
	found := a.Provider.Query(t.Context(), a.Transport, payment).Findings
	require.Equal(t, events.CheckoutComplete, found[0].Checkout.Status)
	providertest.Find(t, found, events.KindPayment, events.StatusSucceeded)
}

func TestAQueryRulesOutTheCaptureOfACheckoutsCancelledHold(t *testing.T) {
	t.Parallel()
	a := providertest.Start(t, subject)
	payment := hosted(providertest.Manual)
	a.Send(opening(payment))
	require.NoError(t, a.Sandbox.PayAtCheckout(string(payment.Operation), ""))
	require.NoError(t, a.Sandbox.CancelOutside(string(payment.Operation)))
	capture := providertest.Change(providertest.Known(payment, events.Reference(a.Sandbox.Effects()[0].PaymentReference)), events.KindCapture, "", 100)
	capture.Payment.Processing = true
	providertest.Find(t, a.Provider.Query(t.Context(), a.Transport, capture).Findings, events.KindCapture, events.StatusPrecluded)
}

func TestThinEventsTellOfASession(t *testing.T) {
	t.Parallel()
	a := providertest.Start(t, subject)
	require.NoError(t, a.Sandbox.SetBehavior(sandbox.Behavior{StripeThinEvents: true}))
	a.Send(opening(hosted()))
	a.Sandbox.Advance(25 * time.Hour)
	thin := a.Receipts()[0]
	receipt, err := a.Complete(t.Context(), a.Transport, thin)
	require.NoError(t, err)
	require.Equal(t, events.CheckoutExpired, receipt.Findings[0].Checkout.Status)

	a.Script(sandbox.Forbidden)
	receipt, err = a.Complete(t.Context(), a.Transport, thin)
	require.NoError(t, err, "a key without that right must not make Stripe deliver the event for days")
	require.Empty(t, receipt.Findings)
}

func TestAKeyThatMayNotReadSessionsStillRecovers(t *testing.T) {
	t.Parallel()
	a := providertest.Start(t, subject)
	require.NoError(t, a.Sandbox.Script(sandbox.Fault{Kind: sandbox.Pass}, sandbox.Fault{Kind: sandbox.Forbidden}))
	require.NoError(t, a.Provider.(*stripe.Provider).ListSince(t.Context(), a.Transport, time.Time{}, func(events.Receipt) error { return nil }))
	require.True(t, strings.HasPrefix(a.Sandbox.Requests("")[1].Path, "/v1/checkout/sessions"))
}

func TestStripeMockAcceptsOurSessions(t *testing.T) {
	t.Parallel()
	address, pool := startMock(t), providers.NewHTTPTransport(1)
	defer pool.Close()
	p, transport := offline(t, func(s *providers.Settings) { s.BaseURL = address }), accepting{pool, t}
	known := hosted()
	known.Payment.Checkout = "cs_1"
	for _, call := range []providers.Call{
		opening(hosted()), opening(hosted(withParams(twoItems))), opening(hosted(withParams(`{"ui_mode":"embedded_page"}`))),
		opening(hosted(providertest.Manual, func(i *events.Intent) { i.Destination = "acct_1" }, withParams(`{"cancel_url":"https://shop.invalid/cart",
			"locale":"de","metadata":{"cart":"7"},"payment_intent_data":{"application_fee_amount":100,"setup_future_usage":"off_session"}}`))),
		{Target: known, Step: events.StepClose},
	} {
		require.NoError(t, p.Check(call.Intent))
		request, err := p.Prepare(call)
		require.NoError(t, err)
		result := p.Classify(call, transport.Send(t.Context(), p.Address(request, "key")))
		require.NotEqual(t, events.Rule("stripe.unreadable"), result.Rule, "Stripe's own fixtures are readable")
	}
	require.Equal(t, events.QueryFound, p.Query(t.Context(), transport, known).Result)
	require.Equal(t, events.QueryNotFound, p.Query(t.Context(), transport, hosted()).Result)
}
