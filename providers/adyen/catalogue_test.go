package adyen_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/providertest"
)

type specification struct {
	Webhooks   map[string]json.RawMessage
	Components struct {
		Schemas map[string]struct {
			Properties map[string]struct{ Enum []json.RawMessage }
		}
		Examples map[string]struct{ Value json.RawMessage }
	}
}

func specificationOf(t *testing.T, name string) (spec specification) {
	t.Helper()
	require.NoError(t, json.Unmarshal(published(t, "spec/"+name), &spec))
	return spec
}

func (s specification) values(property string) []string {
	found := map[string]bool{}
	for _, schema := range s.Components.Schemas {
		for _, value := range schema.Properties[property].Enum {
			found[strings.Trim(string(value), `"`)] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func flagged(receipt events.Receipt) bool {
	return len(receipt.Findings) > 0 && receipt.Findings[0].Status == events.StatusUnrecognized
}

// forAPerson are the codes that are flagged on purpose.
var forAPerson = []string{
	"AUTHORISATION_ADJUSTMENT", "HANDLED_EXTERNALLY", "PAIDOUT_REVERSED", "PAYOUT_THIRDPARTY", "REFUND_WITH_DATA", "VOID_PENDING_REFUND",
}

func TestAnUnknownEventThatNamesOurPaymentIsFlagged(t *testing.T) {
	t.Parallel()
	assert.True(t, flagged(receive(t, eventFields("SOMETHING_NEW", "true").signed(""))))
	assert.False(t, flagged(receive(t, eventFields("SOMETHING_NEW", "false").signed(""))), "what failed moved no money")
}

func TestEveryPublishedEventCodeIsHandledOrListed(t *testing.T) {
	t.Parallel()
	spec := specificationOf(t, "Webhooks-v1.json")
	codes := spec.values("eventCode")
	for path := range spec.Webhooks {
		codes = append(codes, strings.TrimPrefix(path, "/"))
	}
	for _, code := range codes {
		assert.Equal(t, slices.Contains(forAPerson, code), flagged(receive(t, eventFields(code, "true").signed(""))), code)
	}
}

func TestEveryPublishedWebhookIsRead(t *testing.T) {
	t.Parallel()
	for name, example := range specificationOf(t, "Webhooks-v1.json").Components.Examples {
		var sample struct {
			NotificationItems []struct{ NotificationRequestItem map[string]any }
		}
		decoder := json.NewDecoder(bytes.NewReader(example.Value))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&sample), name)
		for _, entry := range sample.NotificationItems {
			item := entry.NotificationRequestItem
			text := func(field string) string {
				value, _ := item[field].(string)
				return value
			}
			amount, additional := item["amount"].(map[string]any), map[string]any{}
			if given, ok := item["additionalData"].(map[string]any); ok {
				additional = given
			}
			additional["hmacSignature"] = signedFields{
				text("pspReference"), text("originalReference"), "ShopECOM", text("merchantReference"),
				amount["value"].(json.Number).String(), amount["currency"].(string), text("eventCode"), text("success"),
			}.signature()
			item["merchantAccountCode"], item["additionalData"] = "ShopECOM", additional
			signed, err := json.Marshal(item)
			require.NoError(t, err)

			receipt := receive(t, string(signed))
			assert.Equal(t, slices.Contains(forAPerson, receipt.Name), flagged(receipt), name)
			switch receipt.Name {
			case "CHARGEBACK":
				assert.EqualValues(t, "4853", receipt.Findings[0].Reason)
				assert.Equal(t, time.Date(2021, 7, 31, 1, 3, 7, 0, time.UTC), receipt.Findings[0].Deadline)
			case "AUTHORISATION", "RECURRING_CONTRACT":
				assert.Equal(t, "M5N7TQ4TG5PFWR50", receipt.Findings[0].SavedPaymentMethod, name)
			}
		}
	}
}

// exampleCall returns the call that a published example is of, unless the ledger makes none such.
func exampleCall(name string) (providers.Call, bool) {
	switch {
	case regexp.MustCompile(`amountUpdates|reversals|-[45]\d\d$`).MatchString(name):
		return providers.Call{}, false
	case strings.Contains(name, "Reference-captures"):
		return captureCall, true
	case strings.Contains(name, "Reference-refunds"):
		return refundCall, true
	case strings.Contains(name, "Reference-cancels"), strings.HasPrefix(name, "post-cancels"):
		return cancelCall, true
	case strings.HasPrefix(name, "post-payments-details"):
		return detailsCall, true
	default:
		return payCall, strings.HasPrefix(name, "post-payments-")
	}
}

func TestEveryPublishedRequestIsAcceptedAndEveryReplyUnderstood(t *testing.T) {
	t.Parallel()
	requests, replies := 0, 0
	for name, example := range specificationOf(t, "CheckoutService-v72.json").Components.Examples {
		call, ours := exampleCall(name)
		if !ours {
			continue
		}
		var fields map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(example.Value, &fields), name)
		if strings.HasSuffix(name, "-200") || strings.HasSuffix(name, "-201") {
			replies++
			checkExampleReply(t, name, call, fields)
			continue
		}
		requests++
		for _, own := range []string{"amount", "merchantAccount", "reference", "paymentReference", "returnUrl", "shopperReference"} {
			delete(fields, own)
		}
		rest, err := json.Marshal(fields)
		require.NoError(t, err)
		if call.Step == events.StepDetails {
			call.Details = events.JSON(rest)
		} else {
			call.Intent.PaymentMethod, call.Intent.ProviderParams = "", events.JSON(rest)
		}
		if err := offline(t).Check(call.Intent); bytes.Contains(fields["paymentMethod"], []byte(`"number"`)) {
			assert.ErrorContains(t, err, "card data", name)
		} else if assert.NoError(t, err, name) {
			prepared(t, call)
		}
	}
	assert.Greater(t, min(requests, replies), 15)
}

func checkExampleReply(t *testing.T, name string, call providers.Call, fields map[string]json.RawMessage) {
	t.Helper()
	for _, reference := range []string{"merchantReference", "reference"} {
		if fields[reference] != nil {
			fields[reference] = []byte(`"` + call.Operation + `"`)
		}
	}
	body, err := json.Marshal(fields)
	require.NoError(t, err)
	want := events.StatusProcessing
	switch {
	case fields["action"] != nil:
		want = events.StatusRequiresAction
	// A shopper can bring back another payment's result, so one that names no payment waits for the webhook.
	case string(fields["resultCode"]) == `"Authorised"` && call.Step != events.StepDetails:
		want = events.StatusAuthorized
	}
	result := offline(t).Classify(call, providers.Reply{Status: http.StatusOK, Body: body})
	if assert.NotEmpty(t, result.Findings, name) {
		assert.Equal(t, want, result.Findings[0].Status, name)
	}
}

func reply(t *testing.T, call providers.Call, body string) []events.Finding {
	t.Helper()
	return offline(t).Classify(call, providers.Reply{Status: http.StatusOK, Body: []byte(body)}).Findings
}

func TestEveryPublishedResultCodeIsHandledOrEndsUnknown(t *testing.T) {
	t.Parallel()
	// These answer requests that the ledger refuses to make.
	neverAskedFor := []string{"AuthenticationFinished", "AuthenticationNotRequired", "PartiallyAuthorised", "Success"}
	codes := specificationOf(t, "CheckoutService-v72.json").Components.Schemas["PaymentResponse"].Properties["resultCode"].Enum
	require.NotEmpty(t, codes)
	for _, code := range codes {
		found := reply(t, payCall, `{"pspReference":"PSP1","action":{"type":"redirect"},"resultCode":`+string(code)+`}`)
		assert.Equal(t, slices.Contains(neverAskedFor, strings.Trim(string(code), `"`)), len(found) == 0, string(code))
	}
}

func TestWhatAReplySaysBesideItsResult(t *testing.T) {
	t.Parallel()
	providertest.Find(t, reply(t, payCall, `{"pspReference":"PSP1","resultCode":"Cancelled","refusalReasonCode":"22"}`), events.KindPayment, events.StatusCanceled)
	providertest.Find(t, reply(t, payCall, `{"pspReference":"PSP1","resultCode":"Authorised","additionalData":{"fraudManualReview":"true"}}`),
		events.KindPayment, events.StatusInReview)
	hold := execute(providertest.Payment("token_1", providertest.Manual))
	providertest.Find(t, reply(t, hold, `{"pspReference":"PSP1","resultCode":"Authorised","paymentMethod":{"type":"scheme","brand":"bcmc"}}`),
		events.KindPayment, events.StatusSucceeded)
}

func TestWhatAdyenCannotDoIsRefusedBeforehand(t *testing.T) {
	t.Parallel()
	ideal := providertest.Payment("", providertest.Manual, withParams(`{"paymentMethod":{"type":"ideal"}}`))
	require.ErrorContains(t, offline(t).Check(ideal.Intent), "takes the money at once")
	long := payCall.Intent
	long.ReturnURL = "https://shop.example/" + strings.Repeat("a", 1024)
	assert.ErrorContains(t, offline(t).Check(long), "1,024")
}

func TestAProxysRefusalIsNotAdyens(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests} {
		result := offline(t).Classify(payCall, providers.Reply{Status: status, Body: []byte("<html>Blocked</html>")})
		assert.Equal(t, events.ClassAmbiguous, result.Class, status)
		assert.Equal(t, events.AdviceRetry, result.Advice, status)
	}
}
