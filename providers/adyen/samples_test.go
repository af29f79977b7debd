package adyen_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/providertest"
)

// publicKey is the test key that Adyen publishes with its signed samples.
const publicKey = "74F490DD33F7327BAECC88B2947C011FC02D014A473AAA33A8EC93E4DC069174"

// published reads one of Adyen's own files, which are kept beside the checkout.
func published(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../../shared/samples/adyen", name))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("Adyen's %s is not in ../shared/samples/adyen", name)
	}
	require.NoError(t, err)
	return data
}

func TestRequestsFitAdyensSpecification(t *testing.T) {
	t.Parallel()
	spec, err := jsonschema.UnmarshalJSON(bytes.NewReader(published(t, "spec/CheckoutService-v72.json")))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	require.NoError(t, compiler.AddResource("urn:checkout", spec))
	validate := func(request events.Request) error {
		path := strings.NewReplacer("/v72", "", "PSP1", "%7BpaymentPspReference%7D", "/", "~1").Replace(request.Path)
		schema, err := compiler.Compile("urn:checkout#/paths/" + path + "/post/requestBody/content/application~1json/schema")
		require.NoError(t, err)
		body, err := jsonschema.UnmarshalJSON(strings.NewReader(request.Body))
		require.NoError(t, err)
		return schema.Validate(body)
	}
	wrapped, reasoned := detailsCall, refundCall
	wrapped.Details = `{"details":{"threeDSResult":"r"},"paymentData":"p"}`
	reasoned.Intent.ProviderParams = `{"merchantRefundReason":"RETURN","lineItems":[{"id":"1","quantity":2}]}`
	for _, call := range []providers.Call{
		hosted(), hosted(providertest.Manual, withParams(`{"mode":"hosted","countryCode":"NL","blockedPaymentMethods":["paypal"]}`)),
		payCall, detailsCall, wrapped, captureCall, cancelCall, refundCall, reasoned,
		execute(providertest.Change(payCall.Target, events.KindCancel, "", 0)),
		execute(providertest.Payment("card_1", providertest.Manual, withParams(`{"metadata":{"cart":"7"},"channel":"Web"}`))),
		execute(providertest.Payment("card_1", withParams(
			`{"enhancedSchemeData":{"airline":{"passengerName":"Shopper","ticket":{"number":"123456789012"}}}}`))),
		execute(providertest.Payment("", withParams(`{"paymentMethod":{"type":"ideal"},"countryCode":"NL"}`))),
	} {
		request := prepared(t, call)
		require.NoError(t, validate(request), request.Body)
	}
	broken := prepared(t, payCall)
	broken.Body = strings.Replace(broken.Body, "returnUrl", "returnURL", 1)
	require.Error(t, validate(broken), "the schema does check")
}

func TestPublishedSignedItemsVerify(t *testing.T) {
	t.Parallel()
	p := offline(t, func(s *providers.Settings) {
		s.MerchantAccount, s.WebhookSecrets = "AntoniStroinski", []string{publicKey}
	})
	for _, name := range []string{"backslash", "colon", "forwardslash", "mixed"} {
		receipts, err := deliver(p, string(published(t, "webhooks-signed/"+name+"_notification.json")))
		require.NoError(t, err, name)
		require.Equal(t, events.Amount(1000), providertest.Find(t, receipts[0].Findings, events.KindPayment, events.StatusAuthorized).Amount)
	}
}

// The key of these samples is not published, so each is signed afresh.
func TestPublishedShapesAreRead(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"authorisation-true": "payment authorized 101.00 EUR 123456789", "cancellation-true": "cancel succeeded 5.00 EUR 8313547924770610",
		"capture-true": "capture succeeded 236.23 USD ORIGINAL_PSP", "capture-false": "capture failed 236.23 USD ORIGINAL_PSP",
		"refund-true": "refund succeeded 15.00 EUR ORIGINAL_PSP", "refund-false": "refund failed 15.00 EUR ORIGINAL_PSP",
		"chargeback": "dispute succeeded 10.00 EUR 9913333333333333",
	} {
		var sample struct {
			NotificationItems []struct{ NotificationRequestItem map[string]any }
		}
		decoder := json.NewDecoder(bytes.NewReader(published(t, "webhooks-shape/"+name+".json")))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&sample))
		item := sample.NotificationItems[0].NotificationRequestItem
		text := func(name string) string {
			value, _ := item[name].(string)
			return value
		}
		amount := item["amount"].(map[string]any)
		item["additionalData"] = map[string]string{"hmacSignature": signedFields{
			text("pspReference"), text("originalReference"), text("merchantAccountCode"), text("merchantReference"),
			amount["value"].(json.Number).String(), amount["currency"].(string), text("eventCode"), text("success"),
		}.signature()}
		signed, err := json.Marshal(item)
		require.NoError(t, err)

		receipts, err := deliver(offline(t, func(s *providers.Settings) { s.MerchantAccount = text("merchantAccountCode") }), string(signed))
		require.NoError(t, err, name)
		f := receipts[0].Findings[0]
		require.Equal(t, want, strings.Join([]string{string(f.Kind), string(f.Status), f.String(), string(f.PaymentReference())}, " "))
	}
}
