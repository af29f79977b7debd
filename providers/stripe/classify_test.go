package stripe_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/providertest"
)

var (
	knownPayment = providertest.Known(providertest.Payment("pm_1"), "pi_1")

	createCall  = providers.Call{Target: providertest.Payment("pm_1"), Step: events.StepCreate}
	confirmCall = providers.Call{Target: knownPayment, Step: events.StepExecute}
	closeCall   = providers.Call{Target: knownPayment, Step: events.StepClose}
	captureCall = providers.Call{Target: providertest.Change(knownPayment, events.KindCapture, "", 3000), Step: events.StepExecute}
	cancelCall  = providers.Call{Target: providertest.Change(knownPayment, events.KindCancel, "", 0), Step: events.StepExecute}
	refundCall  = providers.Call{Target: providertest.Change(knownPayment, events.KindRefund, "a", 1000), Step: events.StepExecute}
)

func intentJSON(status, more string) string {
	return fmt.Sprintf(`{"id":"pi_1","object":"payment_intent","amount":4200,"currency":"eur","status":%q%s}`, status, more)
}

func refundJSON(status string) string {
	return fmt.Sprintf(`{"id":"re_1","object":"refund","amount":1000,"currency":"eur","payment_intent":"pi_1","status":%q}`, status)
}

func errorJSON(kind, code string) string {
	return fmt.Sprintf(`{"error":{"type":%q,"code":%q,"message":"Some prose."}}`, kind, code)
}

func invalid(code string) string { return errorJSON("invalid_request_error", code) }

var (
	replayed    = http.Header{"Idempotent-Replayed": {"true"}, "Stripe-Should-Retry": {"false"}}
	shouldRetry = http.Header{"Stripe-Should-Retry": {"true"}}
	neverRetry  = http.Header{"Stripe-Should-Retry": {"false"}}
)

// want is the class, the rule, the advice and the status of the operation's own finding.
var replies = []struct {
	call   providers.Call
	status int
	header http.Header
	body   string
	want   string
}{
	{createCall, 200, nil, intentJSON("requires_confirmation", ""), "accepted stripe.created - created"},
	{createCall, 200, replayed, intentJSON("requires_payment_method", ""), "accepted stripe.created - created"},
	{confirmCall, 200, neverRetry, intentJSON("succeeded", `,"amount_received":4200`), "succeeded stripe.succeeded - succeeded"},
	{confirmCall, 200, nil, intentJSON("requires_capture", `,"amount_capturable":4200`), "succeeded stripe.authorized - authorized"},
	{confirmCall, 200, nil, intentJSON("requires_action", ""), "accepted stripe.requires_action - requires_action"},
	{confirmCall, 200, nil, intentJSON("processing", ""), "accepted stripe.processing - processing"},
	{confirmCall, 200, nil, intentJSON("requires_payment_method", `,"last_payment_error":{}`), "failed stripe.declined - failed"},
	{confirmCall, 200, nil, intentJSON("canceled", ""), "failed stripe.canceled - canceled"},
	{confirmCall, 200, nil, intentJSON("requires_confirmation", ""), "ambiguous stripe.unexpected_object stop created"},
	{confirmCall, 200, nil, intentJSON("new_status", ""), "ambiguous stripe.unexpected_object stop unrecognized"},
	{confirmCall, 200, nil, `{"id":"pi_2","object":"payment_intent","status":"succeeded"}`, "ambiguous stripe.unexpected_object stop -"},
	{confirmCall, 200, nil, `<html>`, "ambiguous stripe.unreadable retry -"},
	{confirmCall, 200, nil, `{}`, "ambiguous stripe.unreadable retry -"},
	{closeCall, 200, nil, intentJSON("canceled", ""), "succeeded stripe.closed - canceled"},
	{closeCall, 200, nil, intentJSON("processing", ""), "ambiguous stripe.unexpected_object stop processing"},
	{closeCall, 400, replayed, invalid("some_code"), "rejected stripe.stored_refusal stop -"},
	{captureCall, 200, nil, intentJSON("succeeded", `,"amount_received":3000`), "succeeded stripe.succeeded - succeeded"},
	{captureCall, 200, nil, intentJSON("requires_capture", ""), "ambiguous stripe.unexpected_object stop -"},
	{cancelCall, 200, nil, intentJSON("canceled", ""), "succeeded stripe.succeeded - succeeded"},
	{refundCall, 200, nil, refundJSON("succeeded"), "succeeded stripe.succeeded - succeeded"},
	{refundCall, 200, nil, refundJSON("pending"), "accepted stripe.processing - processing"},
	{refundCall, 200, nil, refundJSON("requires_action"), "accepted stripe.processing - processing"},
	{refundCall, 200, nil, refundJSON("failed"), "failed stripe.refund_failed - undone"},
	{refundCall, 200, nil, intentJSON("succeeded", ""), "ambiguous stripe.unexpected_object stop -"},

	{confirmCall, 402, neverRetry, errorJSON("card_error", "card_declined"), "failed stripe.declined - failed"},
	{captureCall, 402, nil, errorJSON("card_error", "card_declined"), "failed stripe.declined - failed"},
	{confirmCall, 402, nil, `<html>`, "ambiguous stripe.not_from_stripe retry -"},
	{createCall, 400, neverRetry, invalid("amount_too_small"), "rejected stripe.invalid_request - -"},
	{createCall, 400, replayed, invalid("amount_too_small"), "failed stripe.stored_refusal - failed"},
	{refundCall, 400, replayed, invalid("balance_insufficient"), "failed stripe.stored_refusal - failed"},
	{confirmCall, 404, nil, invalid("resource_missing"), "rejected stripe.invalid_request - -"},
	{confirmCall, 400, nil, `Bad Request`, "ambiguous stripe.not_from_stripe retry -"},
	{confirmCall, 400, replayed, errorJSON("api_error", ""), "ambiguous stripe.stored_error stop -"},
	{confirmCall, 401, nil, invalid(""), "rejected stripe.unauthorized - -"},
	{confirmCall, 403, neverRetry, invalid(""), "rejected stripe.unauthorized stop -"},
	{confirmCall, 400, nil, errorJSON("idempotency_error", ""), "ambiguous stripe.idempotency_error stop -"},
	{confirmCall, 409, nil, invalid("idempotency_key_in_use"), "ambiguous stripe.key_in_use retry -"},
	{refundCall, 400, nil, invalid("charge_already_refunded"), "ambiguous stripe.state_conflict stop -"},
	{refundCall, 400, replayed, invalid("charge_already_refunded"), "ambiguous stripe.state_conflict stop -"},
	{captureCall, 400, nil, invalid("charge_already_captured"), "ambiguous stripe.state_conflict stop -"},
	{
		closeCall, 400, nil,
		`{"error":{"type":"invalid_request_error","code":"payment_intent_unexpected_state","payment_intent":` + intentJSON("succeeded", "") + `}}`,
		"ambiguous stripe.state_conflict stop succeeded",
	},
	{confirmCall, 429, nil, invalid("rate_limit"), "rejected stripe.rate_limited retry -"},
	{confirmCall, 400, nil, invalid("rate_limit"), "rejected stripe.rate_limited retry -"},
	{confirmCall, 429, nil, invalid("lock_timeout"), "rejected stripe.lock_timeout retry -"},
	{confirmCall, 429, replayed, invalid("lock_timeout"), "ambiguous stripe.stored_error stop -"},
	{confirmCall, 500, nil, errorJSON("api_error", ""), "ambiguous stripe.stored_error stop -"},
	{confirmCall, 500, replayed, errorJSON("api_error", ""), "ambiguous stripe.stored_error stop -"},
	{confirmCall, 500, shouldRetry, errorJSON("api_error", ""), "ambiguous stripe.stored_error retry -"},
	{confirmCall, 500, nil, `<html>`, "ambiguous stripe.unavailable retry -"},
	{confirmCall, 503, neverRetry, errorJSON("api_error", ""), "ambiguous stripe.unavailable stop -"},
	{confirmCall, 424, nil, invalid(""), "ambiguous stripe.unavailable retry -"},
	{confirmCall, 418, nil, invalid(""), "ambiguous stripe.unrecognized - -"},
	{confirmCall, 202, nil, intentJSON("succeeded", ""), "ambiguous stripe.unrecognized - -"},
}

func TestClassification(t *testing.T) {
	t.Parallel()
	for _, c := range replies {
		result := offline(t).Classify(c.call, providers.Reply{Status: c.status, Header: c.header, Body: []byte(c.body)})
		providertest.CheckClassification(t, c.call, result)
		require.Equal(t, c.want, providertest.Summary(c.call, result), "%d %s", c.status, c.body)
		require.Equal(t, c.header.Get("Idempotent-Replayed") != "", result.Replayed)
	}
}

func TestADeclineKeepsItsCodeAndNoProse(t *testing.T) {
	t.Parallel()
	for declineCode, want := range map[string]events.Reason{
		"insufficient_funds": "insufficient_funds", "generic_decline": "card_declined", "Call your bank": "card_declined",
	} {
		body := []byte(`{"error":{"type":"card_error","code":"card_declined","decline_code":"` + declineCode + `"}}`)
		require.Equal(t, events.Classification{
			Class: events.ClassFailed, Rule: "stripe.declined", Reason: want, HTTPStatus: 402, RequestID: "req_1", BodyDigest: events.Sum(body),
			Findings: []events.Finding{{
				Kind: events.KindPayment, Status: events.StatusFailed, Operation: confirmCall.Operation, Reference: "pi_1", Reason: want,
			}},
		}, offline(t).Classify(confirmCall, providers.Reply{Status: 402, Header: http.Header{"Request-Id": {"req_1"}}, Body: body}))
	}
}

func FuzzClassify(f *testing.F) {
	for _, c := range replies {
		f.Add(c.status, c.header.Get("Idempotent-Replayed"), c.header.Get("Stripe-Should-Retry"), []byte(c.body))
	}
	p := offline(f)
	f.Fuzz(func(t *testing.T, status int, replay, retry string, body []byte) {
		reply := providers.Reply{Status: status, Header: http.Header{"Idempotent-Replayed": {replay}, "Stripe-Should-Retry": {retry}}, Body: body}
		for _, call := range []providers.Call{createCall, confirmCall, closeCall, captureCall, cancelCall, refundCall} {
			result := p.Classify(call, reply)
			providertest.CheckClassification(t, call, result)
			require.Empty(t, result.Action)
			require.True(t, status < 500 || result.Class == events.ClassAmbiguous)
			require.True(t, status == 200 || result.Class != events.ClassSucceeded)
		}
	})
}
