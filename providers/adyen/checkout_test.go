package adyen_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/providertest"
)

func hosted(changes ...func(*events.Intent)) providers.Call {
	return execute(providertest.Payment("", append(changes, func(i *events.Intent) { i.Flow = events.FlowHosted })...))
}

func TestASessionOffersNoMethodThatWouldTakeOtherMoney(t *testing.T) {
	t.Parallel()
	blocked := func(call providers.Call) []string {
		var body struct{ BlockedPaymentMethods []string }
		require.NoError(t, json.Unmarshal([]byte(prepared(t, call).Body), &body))
		return body.BlockedPaymentMethods
	}
	require.Equal(t, []string{"giftcard", "mealVoucher_FR", "paypal"}, blocked(hosted(withParams(`{"blockedPaymentMethods":["paypal","giftcard"]}`))))
	require.Contains(t, blocked(hosted(providertest.Manual)), "ideal")
	for params, field := range map[string]string{
		`{"expiresAt":"2030-01-01T00:00:00Z"}`:            "expiresAt",
		`{"additionalAmount":{"value":1}}`:                "additionalAmount",
		`{"additionalData":{"allowPartialAuth":"true"}}`:  "additionalData.allowPartialAuth",
		`{"paymentMethod":{"type":"scheme"}}`:             "paymentMethod",
		`{"mode":"link"}`:                                 "mode",
		`{"blockedPaymentMethods":"paypal"}`:              "blockedPaymentMethods",
		`{"allowedPaymentMethods":["scheme","giftcard"]}`: "allowedPaymentMethods.1",
	} {
		var refusal *providers.FieldError
		require.ErrorAs(t, offline(t).Check(hosted(withParams(params)).Intent), &refusal, params)
		require.Equal(t, "provider_params."+field, refusal.Field)
	}
}

func TestASessionsReplyIsItsOnlyLink(t *testing.T) {
	a, call := start(t), hosted()
	classify := func(value, reference, rest string) events.Classification {
		body := `{"id":"CS1","amount":{"currency":"EUR","value":` + value + `},"reference":"` + reference + `"` + rest + `}`
		return offline(t).Classify(call, providers.Reply{Status: http.StatusCreated, Body: []byte(body)})
	}
	const expiry, data = `,"expiresAt":"2027-01-01T13:00:00+01:00"`, `,"sessionData":"Ab02"`
	ours, noon := string(call.Operation), time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	opened := classify("4200", ours, expiry+data)
	require.JSONEq(t, `{"type":"checkout","id":"CS1","sessionData":"Ab02"}`, string(opened.Action))
	require.Equal(t, events.Checkout{ID: "CS1", Status: events.CheckoutOpen, OpenedAt: noon.Add(-time.Hour), ExpiresAt: noon, RunsOut: true}, opened.Findings[0].Checkout)
	require.Contains(t, a.Send(hosted(withParams(`{"mode":"hosted"}`))).Action, `"url":"https://`)

	for _, odd := range []events.Classification{
		classify("4199", ours, expiry+data), classify("4200", "another", expiry+data), classify("4200", ours, data), classify("4200", ours, expiry),
	} {
		require.Equal(t, events.ClassAmbiguous, odd.Class)
		require.Empty(t, odd.Action)
		require.Empty(t, odd.Findings)
	}
}
