package adyen_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/adyen"
	"github.com/opledger/opledger/providers/providertest"
	"github.com/opledger/opledger/providers/sandbox"
)

const sandboxKey = "73616E64626F782D73616E64626F782D73616E64626F782D73616E64626F7821"

var subject = providertest.Subject{
	New: func(settings providers.Settings) (providers.Provider, error) { return adyen.New(settings) },
	Settings: providers.Settings{
		BaseURL: "http://127.0.0.1/v72", APIKey: "AQE-test", MerchantAccount: "ShopECOM",
		ReturnURL: "https://shop.invalid/return", WebhookSecrets: []string{sandboxKey},
	},
	Handler:      (*sandbox.Sandbox).Adyen,
	OtherSecret:  "00FF",
	KeyLengthMax: 64,
}

func offline(tb testing.TB, changes ...func(*providers.Settings)) *adyen.Provider {
	settings := subject.Settings
	for _, change := range changes {
		change(&settings)
	}
	p, err := adyen.New(settings)
	require.NoError(tb, err)
	return p
}

func start(t *testing.T) *providertest.Account {
	t.Parallel()
	return providertest.Start(t, subject)
}

func withParams(params string) func(*events.Intent) {
	return func(i *events.Intent) { i.ProviderParams = events.JSON(params) }
}

func withMoney(amount events.Amount, currency events.Currency) func(*events.Intent) {
	return func(i *events.Intent) { i.Amount, i.Currency = amount, currency }
}

func execute(target providers.Target) providers.Call {
	return providers.Call{Target: target, Step: events.StepExecute}
}

func prepared(t *testing.T, call providers.Call) events.Request {
	t.Helper()
	require.NoError(t, offline(t).Check(call.Intent))
	request, err := offline(t).Prepare(call)
	require.NoError(t, err)
	return request
}

func TestRule05TheProviderClassifiesItsOwnReplies(t *testing.T) {
	t.Parallel()
	providertest.Run(t, subject)
}

func TestScopeNamesTheRegionAndTheMerchant(t *testing.T) {
	t.Parallel()
	for address, scope := range map[string]string{
		"":                       "adyen/test/checkout-test.adyen.com/ShopECOM",
		"http://127.0.0.1:1/v71": "adyen/test/loopback/ShopECOM",
		"https://a-Shop-checkout-live.adyenpayments.com/checkout/v72":    "adyen/live/a-shop-checkout-live.adyenpayments.com/ShopECOM",
		"https://a-Shop-checkout-live-us.adyenpayments.com/checkout/v72": "adyen/live/a-shop-checkout-live-us.adyenpayments.com/ShopECOM",
	} {
		require.Equal(t, scope, offline(t, func(s *providers.Settings) { s.BaseURL = address }).Contract().Scope)
	}
	_, err := adyen.New(providers.Settings{APIKey: "key"})
	require.ErrorContains(t, err, "merchant_account")
}

func TestAStoredCardPaymentKeepsTheCallersFields(t *testing.T) {
	t.Parallel()
	payment := providertest.Payment("card_1", providertest.Manual, withMoney(2790, "ISK"),
		withParams(`{"recurringProcessingModel":"Subscription","additionalData":{"customRoutingFlag":"a"},"fraudOffset":10}`))
	request := prepared(t, execute(payment))
	require.Equal(t, "/v72/payments", request.Path)
	require.JSONEq(t, fmt.Sprintf(`{"amount":{"currency":"ISK","value":279000},"merchantAccount":"ShopECOM","reference":%q,
		"paymentMethod":{"type":"scheme","storedPaymentMethodId":"card_1"},"shopperReference":"cus_1","shopperInteraction":"ContAuth",
		"recurringProcessingModel":"Subscription","returnUrl":"https://shop.invalid/return","fraudOffset":10,
		"additionalData":{"customRoutingFlag":"a","manualCapture":"true"}}`, payment.Operation), request.Body)

	require.Contains(t, prepared(t, execute(providertest.Payment("card_1", withMoney(279000, "IDR")))).Body, `"value":2790}`)
	require.Contains(t, prepared(t, execute(providertest.Payment("card_1"))).Body, `"captureDelayHours":0`)
}

func TestCheckNamesTheField(t *testing.T) {
	t.Parallel()
	refused := func(p *adyen.Provider, method string, change func(*events.Intent)) string {
		var refusal *providers.FieldError
		require.ErrorAs(t, p.Check(providertest.Payment(method, change).Intent), &refusal)
		return refusal.Field
	}
	p := offline(t)
	for params, field := range map[string]string{
		`{"reference":"x"}`:                                    "reference",
		`{"MerchantAccount":"x"}`:                              "MerchantAccount",
		`{"captureDelayHours":9}`:                              "captureDelayHours",
		`{"additionalData":{"manualCapture":"true"}}`:          "additionalData.manualCapture",
		`{"additionalData":{"MANUAL_CAPTURE ":"true"}}`:        "additionalData.MANUAL_CAPTURE ",
		`{"additionalData":{"allowPartialAuth":"true"}}`:       "additionalData.allowPartialAuth",
		`{"additionalData":{"autoRescue":"true"}}`:             "additionalData.autoRescue",
		`{"additionalData":{"reference":"x"}}`:                 "additionalData.reference",
		`{"additionalData":{"card.number":"1"}}`:               "additionalData.card.number",
		`{"additionalData":{"a":true}}`:                        "additionalData.a",
		`{"additionalData.manualCapture":"true"}`:              "additionalData.manualCapture",
		`{"authenticationData":{"authenticationOnly":true}}`:   "authenticationData.authenticationOnly",
		`{"paymentMethod":{"storedPaymentMethodId":"other"}}`:  "paymentMethod",
		`{"paymentMethod":{"type":"scheme","cvc":"737"}}`:      "paymentMethod.cvc",
		`{"metadata":{"` + strings.Repeat("k", 21) + `":"v"}}`: "metadata." + strings.Repeat("k", 21),
	} {
		require.Equal(t, "provider_params."+field, refused(p, "card_1", withParams(params)))
	}
	require.Equal(t, "provider_params.paymentMethod.number", refused(p, "", withParams(`{"paymentMethod":{"type":"scheme","number":"1"}}`)))
	require.Equal(t, "provider_params.paymentMethod", refused(p, "", withParams(`{"paymentMethod":"ideal"}`)))
	require.Equal(t, "payment_method", refused(p, "", withParams("")))
	require.Equal(t, "amount", refused(p, "card_1", withMoney(279050, "IDR")))
	require.Equal(t, "customer", refused(p, "card_1", func(i *events.Intent) { i.Customer = "ab" }))
	require.Equal(t, "destination", refused(p, "card_1", func(i *events.Intent) { i.Destination = "acct_1" }))
	require.Equal(t, "return_url", refused(offline(t, func(s *providers.Settings) { s.ReturnURL = "" }), "card_1", withParams("")))
}

func TestDetailsComeBareOrWrapped(t *testing.T) {
	t.Parallel()
	call := detailsCall
	for _, call.Details = range []events.JSON{`{"redirectResult":"r"}`, `{ "details": {"redirectResult":"r"} }`} {
		require.Equal(t, events.Request{Path: "/v72/payments/details", Body: `{"details":{"redirectResult":"r"}}`}, prepared(t, call))
	}
	for _, call.Details = range []events.JSON{
		``, `{}`, `"r"`, `{"details":{}}`, `{"a":1}`, `{"cvc":"737"}`, `{"details":{"a":"b"},"threeDSAuthenticationOnly":true}`,
	} {
		var refusal *providers.FieldError
		_, err := offline(t).Prepare(call)
		require.ErrorAs(t, err, &refusal, call.Details)
	}
}

func TestAnotherPaymentsResultDoesNotPayThisOne(t *testing.T) {
	a := start(t)
	dear := providertest.Payment("card_3ds")
	cheap := providertest.Payment("card_3ds", func(i *events.Intent) { i.OrderID, i.Amount = "cheap", 1 })
	a.Execute(dear)
	a.Execute(cheap)
	details, err := a.Sandbox.CompleteAction(string(cheap.Operation))
	require.NoError(t, err)
	text, err := json.Marshal(details)
	require.NoError(t, err)
	result := a.Send(providers.Call{Target: dear, Step: events.StepDetails, Details: events.JSON(text)})
	require.Equal(t, events.ClassRejected, result.Class)
	require.Empty(t, result.Findings)
}

func TestATechnicalCancelNeedsOnlyOurReference(t *testing.T) {
	a := start(t)
	payment := providertest.Payment("card_1", providertest.Manual)
	a.Script(sandbox.DisconnectAfter)
	a.Execute(payment)
	a.Sandbox.Advance(a.Contract().CancelWindow - time.Hour)
	require.Equal(t, events.ClassAccepted, a.Execute(providertest.Change(payment, events.KindCancel, "", 0)).Class)
	found := providertest.Find(t, a.Heard(), events.KindCancel, events.StatusSucceeded)
	require.Equal(t, events.Reference(a.Sandbox.Effects()[0].Reference), found.Payment)
	require.False(t, a.Sandbox.Effects()[0].Stands)
}

func TestReceivedIsNotSuccess(t *testing.T) {
	a := start(t)
	refund := providertest.Change(a.Pay(providertest.Payment("card_1", providertest.Manual)), events.KindRefund, "a", 100)
	received := providertest.Find(t, a.Execute(refund).Findings, events.KindRefund, events.StatusProcessing)
	require.Equal(t, received.Reference, providertest.Find(t, a.Heard(), events.KindRefund, events.StatusFailed).Reference)
}

func TestARecoveredCaptureIsNewsAndIsDated(t *testing.T) {
	a := start(t)
	capture := providertest.Change(a.Pay(providertest.Payment("card_1", providertest.Manual)), events.KindCapture, "", 4200)
	a.Heard()
	a.Execute(capture)
	for _, step := range []func(string) error{a.Sandbox.FailCapture, a.Sandbox.RecoverCapture} {
		a.Sandbox.Advance(time.Hour)
		require.NoError(t, step(string(capture.Operation)))
	}
	receipts := a.Receipts()
	require.Len(t, receipts, 3)
	require.NotEqual(t, receipts[0].ID, receipts[2].ID)
	for i, status := range []events.Status{events.StatusSucceeded, events.StatusUndone, events.StatusSucceeded} {
		found := receipts[i].Findings[0]
		require.Equal(t, status, found.Status)
		require.Equal(t, time.UTC, found.At.Location())
		require.True(t, i == 0 || found.At.After(receipts[i-1].Findings[0].At))
	}
}

func TestASuccessAfterARefusalIsNoDuplicate(t *testing.T) {
	a := start(t)
	payment := providertest.Payment("card_declined")
	a.Execute(payment)
	require.NoError(t, a.Sandbox.SucceedLate(string(payment.Operation)))
	receipts := a.Receipts()
	require.Len(t, receipts, 2)
	require.Equal(t, receipts[0].Payment, receipts[1].Payment)
	require.NotEqual(t, receipts[0].ID, receipts[1].ID)
}

func TestAnUnencryptedTestCardIsOnlyForTestAccounts(t *testing.T) {
	intent := events.Intent{
		OrderID: "A", Type: events.KindPayment, Amount: 100, Currency: "EUR",
		ProviderParams: `{"paymentMethod":{"type":"scheme","encryptedCardNumber":"test_4111111111111111"}}`,
	}
	require.NoError(t, offline(t).Check(intent))
	live := offline(t, func(s *providers.Settings) { s.Live = new(true) })
	require.ErrorContains(t, live.Check(intent), "only a test account")
}
