package sandbox_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/providers/sandbox"
)

func TestStripeLifeCycle(t *testing.T) {
	f := start(t, sandbox.Stripe, sandbox.Behavior{})
	const create = "amount=10000&currency=eur&capture_method=manual&metadata[opledger_operation]=op"
	id := f.send(http.MethodPost, "/v1/payment_intents", "k", create).field("id")
	intent := "/v1/payment_intents/" + id
	assert.Equal(t, "true", f.send(http.MethodPost, "/v1/payment_intents", "k", create).header.Get("Idempotent-Replayed"))
	assert.Equal(t, "idempotency_error", f.send(http.MethodPost, "/v1/payment_intents", "k", create+"2").field("error.type"))
	assert.Equal(t, "card_declined", f.post(intent+"/confirm", "payment_method=declined").field("error.code"))
	assert.Equal(t, "authentication_required", f.post(intent+"/confirm", "payment_method=3ds&off_session=true").field("error.code"))
	f.control("confirm-in-browser", `{"ref":"op","payment_method":"3ds"}`)
	assert.Equal(t, "use_stripe_sdk", f.get(intent).field("next_action.type"))
	f.control("complete-action", `{"ref":"op"}`)
	assert.Equal(t, "requires_capture", f.post(intent+"/capture", "amount_to_capture=10&final_capture=false").field("status"))
	captured := f.post(intent+"/capture", "amount_to_capture=3990&metadata[op_c]=capture")
	assert.Equal(t, "4000", captured.field("amount_received"))
	assert.Equal(t, "capture", captured.field("metadata.op_c"))
	assert.Equal(t, "succeeded", f.post(intent+"/cancel", "").field("error.payment_intent.status"))

	refund := f.post("/v1/refunds", "metadata[opledger_operation]=op_r&payment_intent="+id).field("id")
	assert.Equal(t, "charge_already_refunded", f.post("/v1/refunds", "payment_intent="+id).field("error.code"))
	require.NoError(t, f.FailRefund("op_r"))
	assert.Equal(t, "failed", f.get("/v1/refunds/"+refund).field("status"))
	outside := f.control("refund-outside", `{"ref":"op","amount":100}`).field("reference")
	page := f.get("/v1/refunds?limit=1&payment_intent=" + id)
	assert.Equal(t, []string{outside, "true"}, []string{page.field("data.id"), page.field("has_more")})
	page = f.get("/v1/refunds?limit=1&starting_after=" + outside + "&payment_intent=" + id)
	assert.Equal(t, []string{refund, "false"}, []string{page.field("data.id"), page.field("has_more")})
	assert.Equal(t, []int{1, 1, 1}, []int{f.Charges("op"), f.Charges("op_c"), f.Refunds("op_r")})
}

func TestStripeSearchLagsAndPages(t *testing.T) {
	f := start(t, sandbox.Stripe, sandbox.Behavior{SearchLag: time.Hour, StripePageSize: 1})
	const search = `/v1/payment_intents/search?query=metadata["opledger_operation"]:"op"`
	first := f.pay("op", "card").field("id")
	second := f.control("charge-outside", `{"provider":"stripe","operation_id":"op","amount":100,"currency":"EUR"}`)
	assert.Equal(t, "[]", f.get(search).field("data"))
	f.Advance(time.Hour)
	page := f.get(search)
	assert.Equal(t, second.field("reference"), page.field("data.id"))
	assert.Equal(t, first, f.get(search+"&page="+page.field("next_page")).field("data.id"))
}

func TestAdyenLifeCycle(t *testing.T) {
	f := start(t, sandbox.Adyen, sandbox.Behavior{})
	assert.Equal(t, "RedirectShopper", f.pay("manual", "3ds").field("resultCode"))
	psp := f.post("/v72/payments/details", f.control("complete-action", `{"ref":"manual"}`).body).field("pspReference")
	assert.Equal(t, "received", f.modify(psp, "refunds", "early", 100).field("status"))
	f.modify(psp, "captures", "op_c", 4000)
	f.modify(psp, "captures", "again", 1)
	require.NoError(t, f.FailCapture("op_c"))
	require.NoError(t, f.RecoverCapture("op_c"))
	f.modify(psp, "refunds", "op_r", 4000)
	require.NoError(t, f.FailRefund("op_r"))
	assert.Equal(t, "AUTHORISATION REFUND! CAPTURE CAPTURE! CAPTURE_FAILED CAPTURE REFUND REFUND_FAILED", f.events())
	assert.Equal(t, []int{1, 0, 1}, []int{f.Charges("op_c"), f.Refunds("early"), f.Refunds("op_r")})

	const cancel = `{"merchantAccount":"ShopECOM","paymentReference":"manual2"}`
	f.post("/v72/cancels", cancel)
	f.pay("manual2", "card")
	f.post("/v72/cancels", cancel)
	assert.Equal(t, "TECHNICAL_CANCEL! AUTHORISATION TECHNICAL_CANCEL", f.events())

	f.pay("late", "declined")
	require.NoError(t, f.SucceedLate("late"))
	assert.Equal(t, "AUTHORISATION! AUTHORISATION", f.events())
}

func TestTheClockSettlesAbandonsAndExpires(t *testing.T) {
	eachProvider(t, func(t *testing.T, f *fixture) {
		f.pay("slow", "slow")
		f.pay("away", "3ds")
		f.pay("manual", "card")
		f.events()
		assert.Zero(t, f.Charges("slow"))
		f.Advance(28 * 24 * time.Hour)
		assert.Equal(t, map[sandbox.Provider]string{
			sandbox.Stripe: "charge.succeeded payment_intent.succeeded charge.expired payment_intent.canceled",
			sandbox.Adyen:  "AUTHORISATION OFFER_CLOSED EXPIRE",
		}[f.provider], f.events())
		assert.Equal(t, 1, f.Charges("slow"))
		assert.False(t, f.Effects()[0].Stands)
	})
}

func TestEffectsAreInISOUnits(t *testing.T) {
	eachProvider(t, func(t *testing.T, f *fixture) {
		f.post(paymentRequest(f.provider, "isk", "card", 279000, "ISK"))
		f.post(paymentRequest(f.provider, "jpy", "card", 80, "JPY"))
		effects := f.Effects()
		require.Len(t, effects, 2)
		assert.Equal(t, []int64{2790, 80}, []int64{effects[0].Amount, effects[1].Amount})
	})
}
