package adyen_test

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
	knownPayment = providertest.Known(providertest.Payment("card_1"), "PSP1")

	payCall     = execute(providertest.Payment("card_1"))
	detailsCall = providers.Call{Target: payCall.Target, Step: events.StepDetails, Details: `{"redirectResult":"r"}`}
	captureCall = execute(providertest.Change(knownPayment, events.KindCapture, "", 3000))
	cancelCall  = execute(providertest.Change(knownPayment, events.KindCancel, "", 0))
	refundCall  = execute(providertest.Change(knownPayment, events.KindRefund, "a", 1000))
)

func resultJSON(code, more string) string {
	return fmt.Sprintf(`{"pspReference":"PSP1","resultCode":%q%s}`, code, more)
}

func errorJSON(code, kind string) string {
	return fmt.Sprintf(`{"errorCode":%q,"errorType":%q,"message":"Some prose."}`, code, kind)
}

const (
	action   = `,"action":{ "type": "redirect" }`
	received = `{"status":"received","pspReference":"PSP2"}`
)

var ours = `,"merchantReference":"` + string(payCall.Operation) + `"`

// want is the class, the rule, the advice and the status of the operation's own finding.
var replies = []struct {
	call      providers.Call
	status    int
	transient string
	body      string
	want      string
}{
	{payCall, 200, "", resultJSON("Authorised", ""), "succeeded adyen.authorized - authorized"},
	{payCall, 200, "", resultJSON("Refused", `,"refusalReasonCode":"6"`), "failed adyen.refused - failed"},
	{payCall, 200, "", resultJSON("Error", ""), "failed adyen.error - failed"},
	{payCall, 200, "", resultJSON("Cancelled", ""), "failed adyen.canceled - abandoned"},
	{payCall, 200, "", resultJSON("Received", ""), "accepted adyen.pending - processing"},
	{payCall, 200, "", resultJSON("Pending", ""), "accepted adyen.pending - processing"},
	{payCall, 200, "", resultJSON("Pending", action), "accepted adyen.requires_action - requires_action"},
	{payCall, 200, "", `{"resultCode":"RedirectShopper"` + action + `}`, "accepted adyen.requires_action - requires_action"},
	{payCall, 200, "", resultJSON("ChallengeShopper", `,"action":null`), "ambiguous adyen.unexpected_result stop -"},
	{payCall, 200, "", resultJSON("PartiallyAuthorised", ""), "ambiguous adyen.unexpected_result stop -"},
	{payCall, 200, "", resultJSON("AuthenticationFinished", ""), "ambiguous adyen.unexpected_result stop -"},
	{payCall, 200, "", resultJSON("Success", ""), "ambiguous adyen.unexpected_result stop -"},
	{payCall, 200, "", `{"resultCode":"Authorised"}`, "ambiguous adyen.unexpected_result stop -"},
	{payCall, 200, "", resultJSON("Authorised", `,"merchantReference":"other"`), "ambiguous adyen.unexpected_result stop -"},
	{payCall, 200, "", `<html>`, "ambiguous adyen.unreadable retry -"},
	{payCall, 200, "", `{}`, "ambiguous adyen.unreadable retry -"},
	{detailsCall, 200, "", resultJSON("Authorised", ours), "succeeded adyen.authorized - authorized"},
	{detailsCall, 200, "", resultJSON("Refused", ours), "failed adyen.refused - failed"},
	{detailsCall, 200, "", resultJSON("ChallengeShopper", action), "accepted adyen.requires_action - requires_action"},
	{detailsCall, 200, "", resultJSON("Authorised", ""), "accepted adyen.pending - processing"},
	{detailsCall, 200, "", resultJSON("Refused", `,"merchantReference":"other"`), "rejected adyen.other_payment stop -"},
	{captureCall, 201, "", received, "accepted adyen.received - processing"},
	{cancelCall, 201, "", received, "accepted adyen.received - processing"},
	{refundCall, 201, "", received, "accepted adyen.received - processing"},
	{refundCall, 201, "", `{"status":"done","pspReference":"PSP2"}`, "ambiguous adyen.unexpected_result stop -"},
	{refundCall, 200, "", resultJSON("Authorised", ""), "ambiguous adyen.unexpected_result stop -"},

	{payCall, 409, "", errorJSON("704", "validation"), "ambiguous adyen.key_in_use retry -"},
	{payCall, 422, "", errorJSON("704", "validation"), "ambiguous adyen.key_in_use retry -"},
	{payCall, 422, "true", errorJSON("704", "validation"), "ambiguous adyen.key_in_use retry -"},
	{payCall, 503, "true", errorJSON("703", "internal"), "rejected adyen.key_store_down retry -"},
	{payCall, 503, "", errorJSON("703", "internal"), "ambiguous adyen.key_store_down retry -"},
	{payCall, 429, "", errorJSON("705", "security"), "rejected adyen.rate_limited retry -"},
	{payCall, 429, "", ``, "ambiguous adyen.not_from_adyen retry -"},
	{payCall, 500, "true", errorJSON("903", "internal"), "rejected adyen.transient retry -"},
	{payCall, 500, "false", errorJSON("903", "internal"), "ambiguous adyen.stored_error stop -"},
	{payCall, 500, "", errorJSON("701", "internal"), "ambiguous adyen.stored_error stop -"},
	{payCall, 500, "", errorJSON("905", "internal"), "ambiguous adyen.stored_error stop -"},
	{payCall, 500, "", errorJSON("905_1", "configuration"), "rejected adyen.not_supported - -"},
	{payCall, 502, "", `<html>`, "ambiguous adyen.unavailable retry -"},
	{payCall, 400, "", errorJSON("702", "validation"), "rejected adyen.invalid_request - -"},
	{payCall, 422, "", errorJSON("14_030", "validation"), "rejected adyen.invalid_request - -"},
	{payCall, 401, "", errorJSON("000", "security"), "rejected adyen.unauthorized - -"},
	{payCall, 403, "", errorJSON("901", "security"), "rejected adyen.unauthorized - -"},
	{payCall, 422, "", `{"status":422}`, "ambiguous adyen.not_from_adyen retry -"},
	{payCall, 422, "", `{"errorCode":704}`, "ambiguous adyen.not_from_adyen retry -"},
	{payCall, 307, "", ``, "ambiguous adyen.unrecognized - -"},
}

func replyOf(status int, transient, body string) providers.Reply {
	return providers.Reply{Status: status, Header: http.Header{"Transient-Error": {transient}}, Body: []byte(body)}
}

func TestClassification(t *testing.T) {
	t.Parallel()
	for _, c := range replies {
		result := offline(t).Classify(c.call, replyOf(c.status, c.transient, c.body))
		providertest.CheckClassification(t, c.call, result)
		require.Equal(t, c.want, providertest.Summary(c.call, result), "%d %s", c.status, c.body)
	}
}

func TestAReplayedModificationCountsForThePaymentThatItNames(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]events.Reference{received: "PSP1", `{"status":"received","pspReference":"PSP2","paymentPspReference":"PSP3"}`: "PSP3"} {
		require.Equal(t, want, offline(t).Classify(refundCall, replyOf(201, "", body)).Findings[0].Payment)
	}
}

func TestAReplyKeepsItsActionAndCodeButNoProse(t *testing.T) {
	t.Parallel()
	classify := func(call providers.Call, body string) events.Classification {
		return offline(t).Classify(call, replyOf(http.StatusOK, "", body))
	}
	require.JSONEq(t, `{"type":"redirect"}`, string(classify(payCall, resultJSON("RedirectShopper", action)).Action))
	require.Equal(t, events.Reason("refused_6"), classify(payCall, resultJSON("Refused", `,"refusalReasonCode":"6"`)).Reason)
	require.Equal(t, events.Reason("refused"), classify(payCall, resultJSON("Refused", `,"refusalReasonCode":"No funds"`)).Reason)
	require.Empty(t, classify(detailsCall, resultJSON("Pending", "")).Findings[0].Reference, "it may be another payment's")
}

func FuzzClassify(f *testing.F) {
	for _, c := range replies {
		f.Add(c.status, c.transient, c.body)
	}
	p := offline(f)
	f.Fuzz(func(t *testing.T, status int, transient, body string) {
		for _, call := range []providers.Call{payCall, detailsCall, captureCall, cancelCall, refundCall} {
			result := p.Classify(call, replyOf(status, transient, body))
			providertest.CheckClassification(t, call, result)
			require.True(t, status == 200 || status == 201 || !result.Class.Answered())
			require.True(t, call.Intent.Type == events.KindPayment || result.Class != events.ClassSucceeded)
		}
	})
}
