package stripe_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/providertest"
)

var signedAt = time.Unix(1700000000, 0)

func deliver(p providers.Provider, body string) ([]events.Receipt, error) {
	mac := hmac.New(sha256.New, []byte("whsec_sandbox"))
	mac.Write([]byte("1700000000." + body))
	return p.ReadWebhook(http.Header{"Stripe-Signature": {fmt.Sprintf("t=1700000000,v1=%x", mac.Sum(nil))}}, []byte(body), signedAt)
}

func eventJSON(name, object, more string) string {
	return fmt.Sprintf(`{"id":"evt_1","object":"event","type":%q,"data":{"object":%s}%s}`, name, object, more)
}

func TestSignatureSchemesAndAge(t *testing.T) {
	t.Parallel()
	const vector = "c89214b5b5da833daed6f0b8c5bb6bd58cea9022bd80ccc78230f3942d632925"
	p := offline(t, func(s *providers.Settings) { s.WebhookSecrets = []string{"whsec_test"} })
	verifies := func(header string, age time.Duration) bool {
		_, err := p.ReadWebhook(http.Header{"Stripe-Signature": {header}}, []byte(`{"id":"evt_1"}`), signedAt.Add(age))
		require.Error(t, err, "the vector's body is no whole event")
		return !strings.Contains(err.Error(), providers.ErrBadSignature.Error())
	}
	require.True(t, verifies("t=1700000000,v1="+vector, 300*time.Second))
	require.True(t, verifies("t=1700000000,v1=00,v1=zz,v0=1,v1="+vector, 0))
	require.False(t, verifies("t=1700000000,v1="+vector, 301*time.Second))
	require.False(t, verifies("t=1700000000,v1="+vector, -301*time.Second))
	require.False(t, verifies("t=1700000000,v0="+vector, 0))
	require.False(t, verifies("t=1700000000,v1="+vector+",t=1700009999", 9999*time.Second))
	require.False(t, verifies("v1="+vector, 0))
	require.False(t, verifies("", 0))
}

func TestEventsOfOtherAPIVersionsAreRead(t *testing.T) {
	t.Parallel()
	paid := intentJSON("succeeded", `,"amount_received":4200,"charges":{"data":[]},"metadata":{"opledger_operation":"`+string(knownPayment.Operation)+`"}`)
	for _, more := range []string{`,"api_version":"2023-10-16"`, `,"request":"req_1"`, `,"request":null,"api_version":null,"account":null`} {
		body := eventJSON("payment_intent.succeeded", paid, more)
		receipts, err := deliver(offline(t), body)
		require.NoError(t, err)
		require.Equal(t, []events.Receipt{{
			ID: "evt_1", Name: "payment_intent.succeeded", BodyDigest: events.Sum([]byte(body)), Operation: knownPayment.Operation, Payment: "pi_1",
			Findings: []events.Finding{{
				Kind: events.KindPayment, Status: events.StatusSucceeded, Operation: knownPayment.Operation,
				Reference: "pi_1", Money: knownPayment.Intent.Money(),
			}},
		}}, receipts)
	}
}

func otherJSON(object, status, more string) string {
	return fmt.Sprintf(`{"id":"x_1","object":%q,"payment_intent":"pi_1","amount":4200,"currency":"eur","status":%q%s}`, object, status, more)
}

var markedCapture = `,"metadata":{"` + string(captureCall.Operation) + `":"capture"}`

var eventCases = []struct{ name, object, want string }{
	{"payment_intent.created", intentJSON("requires_payment_method", ""), "payment created 4200;"},
	{"payment_intent.canceled", intentJSON("canceled", `,"cancellation_reason":"expired"`), "payment canceled 4200 expired;"},
	{"payment_intent.canceled", intentJSON("canceled", `,"cancellation_reason":"automatic","capture_method":"manual"`), "payment canceled 4200 expired;"},
	{
		"payment_intent.succeeded", intentJSON("succeeded", `,"amount_received":3000,"capture_method":"manual"`+markedCapture),
		"payment succeeded 3000;payment authorized 4200;payment released 0;capture succeeded 3000;",
	},
	{"payment_intent.amount_capturable_updated", intentJSON("requires_capture", `,"amount_capturable":4200`+markedCapture), "payment authorized 4200;"},
	{"payment_intent.succeeded", intentJSON("succeeded", `,"amount_received":"all"`), ""},
	{"charge.succeeded", otherJSON("charge", "succeeded", `,"captured":true,"amount_captured":4200`), "payment succeeded 4200;"},
	{"charge.succeeded", otherJSON("charge", "succeeded", `,"captured":false`), "payment authorized 4200;"},
	{"charge.captured", otherJSON("charge", "succeeded", `,"captured":true,"amount_captured":3000`), ""},
	{"charge.failed", otherJSON("charge", "failed", ""), ""},
	{"charge.refunded", otherJSON("charge", "succeeded", `,"captured":true,"refunds":{"data":[`+refundJSON("succeeded")+`]}`), "refund succeeded 1000;"},
	{"charge.refund.updated", refundJSON("canceled"), "refund undone 1000 canceled;"},
	{"refund.failed", otherJSON("refund", "failed", `,"failure_reason":"expired_or_canceled_card"`), "refund undone 4200 expired_or_canceled_card;"},
	{"refund.created", otherJSON("refund", "succeeded", `,"reason":"expired_uncaptured_charge"`), ""},
	{"refund.created", strings.Replace(refundJSON("pending"), `"pi_1"`, `{"id":"pi_1"}`, 1), "refund processing 1000;"},
	{"charge.dispute.created", otherJSON("dispute", "warning_needs_response", ""), "dispute processing 4200;"},
	{"charge.dispute.created", otherJSON("dispute", "needs_response", ""), "dispute succeeded 4200;"},
	{"charge.dispute.closed", otherJSON("dispute", "won", ""), "dispute succeeded 4200;dispute won 4200;"},
	{"charge.dispute.closed", otherJSON("dispute", "lost", ""), "dispute succeeded 4200;dispute conceded 4200;"},
	{"review.opened", otherJSON("review", "", `,"open":true`), "payment in_review 0;"},
	{"radar.early_fraud_warning.created", otherJSON("radar.early_fraud_warning", "", ""), ""},
}

func TestWhatEachEventShows(t *testing.T) {
	t.Parallel()
	for _, c := range eventCases {
		receipts, err := deliver(offline(t), eventJSON(c.name, c.object, ""))
		require.NoError(t, err)
		require.Equal(t, events.Reference("pi_1"), receipts[0].Payment, c.object)
		var got strings.Builder
		for _, f := range receipts[0].Findings {
			require.Equal(t, events.Reference("pi_1"), f.PaymentReference())
			got.WriteString(strings.TrimSpace(fmt.Sprintf("%s %s %d %s", f.Kind, f.Status, f.Amount, f.Reason)) + ";")
		}
		require.Equal(t, c.want, got.String(), c.object)
	}
}

func TestEventsThatAreNotOursOrTooLarge(t *testing.T) {
	t.Parallel()
	paid, live := intentJSON("succeeded", ""), offline(t, func(s *providers.Settings) { s.APIKey = "sk_live_1" })
	_, err := deliver(offline(t), eventJSON("payment_intent.succeeded", paid, `,"account":"acct_1"`))
	require.ErrorIs(t, err, providers.ErrNotOurs)
	_, err = deliver(live, eventJSON("payment_intent.succeeded", paid, `,"livemode":false`))
	require.ErrorIs(t, err, providers.ErrNotOurs)
	_, err = deliver(live, eventJSON("payment_intent.succeeded", paid, `,"livemode":true`))
	require.NoError(t, err)

	_, err = deliver(offline(t), eventJSON("a.b", strings.Repeat("[", 70)+strings.Repeat("]", 70), ""))
	require.ErrorContains(t, err, "nested")
	_, err = deliver(offline(t), eventJSON("a.b", `"`+strings.Repeat("x", 1<<20)+`"`, ""))
	require.ErrorContains(t, err, "larger")
	receipts, err := deliver(offline(t), eventJSON("a.b", `"\"`+strings.Repeat("[", 70)+`"`, ""))
	require.NoError(t, err, "brackets in text are no nesting")
	require.Empty(t, receipts[0].Findings)
}

func FuzzWebhook(f *testing.F) {
	for _, c := range eventCases {
		f.Add(eventJSON(c.name, c.object, ""), "t=1700000000,v1=00")
	}
	p := offline(f)
	f.Fuzz(func(t *testing.T, body, signature string) {
		_, err := p.ReadWebhook(http.Header{"Stripe-Signature": {signature}}, []byte(body), signedAt)
		require.ErrorIs(t, err, providers.ErrBadSignature)
		if receipts, err := deliver(p, body); err == nil {
			providertest.CheckReceipts(t, receipts)
		}
	})
}
