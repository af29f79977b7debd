package stripe_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/providertest"
)

// constantsOf returns the values that a file of the SDK gives a type.
func constantsOf(t *testing.T, file, kind string) (values []string) {
	t.Helper()
	folder, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/stripe/stripe-go/v85").Output()
	require.NoError(t, err)
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(folder)), file))
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(` `+kind+` = "(.+)"`).FindAllSubmatch(source, -1) {
		values = append(values, string(match[1]))
	}
	require.NotEmpty(t, values, kind)
	return values
}

func heard(t *testing.T, event, object string) []events.Finding {
	t.Helper()
	receipts, err := deliver(offline(t), eventJSON(event, object, ""))
	require.NoError(t, err)
	return receipts[0].Findings
}

func flagged(findings []events.Finding) bool {
	return slices.ContainsFunc(findings, func(f events.Finding) bool { return f.Status == events.StatusUnrecognized })
}

func TestEveryWordOfTheSDKIsKnownAndAnyOtherIsFlagged(t *testing.T) {
	t.Parallel()
	var actions []string
	for field := range reflect.TypeFor[sdk.PaymentIntentNextAction]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "type" {
			actions = append(actions, name)
		}
	}
	for name, c := range map[string]struct {
		words []string
		read  func(word string) []events.Finding
	}{
		"event": {constantsOf(t, "event.go", "EventType"), func(word string) []events.Finding {
			return heard(t, word, `{"id":"x_1","object":"other","payment_intent":"pi_1"}`)
		}},
		"intent status": {constantsOf(t, "paymentintent.go", "PaymentIntentStatus"), func(word string) []events.Finding {
			return heard(t, "payment_intent.created", intentJSON(word, ""))
		}},
		"next action": {actions, func(word string) []events.Finding {
			return heard(t, "payment_intent.requires_action", intentJSON("requires_action", fmt.Sprintf(`,"next_action":{"type":%q}`, word)))
		}},
		"refund status": {constantsOf(t, "refund.go", "RefundStatus"), func(word string) []events.Finding {
			return heard(t, "refund.updated", otherJSON("refund", word, ""))
		}},
		"dispute status": {constantsOf(t, "dispute.go", "DisputeStatus"), func(word string) []events.Finding {
			return heard(t, "charge.dispute.updated", otherJSON("dispute", word, ""))
		}},
		"end of a review": {constantsOf(t, "review.go", "ReviewClosedReason"), func(word string) []events.Finding {
			return heard(t, "review.closed", otherJSON("review", "", fmt.Sprintf(`,"closed_reason":%q`, word)))
		}},
	} {
		for _, word := range c.words {
			assert.False(t, flagged(c.read(word)), "the %s %q is neither handled nor listed", name, word)
		}
		assert.True(t, flagged(c.read("something_new")), name)
	}
	assert.ElementsMatch(t, []string{"failed", "pending", "succeeded"}, constantsOf(t, "charge.go", "ChargeStatus"))
}

func TestOnlyStepsThatTakeDaysAreSlow(t *testing.T) {
	t.Parallel()
	for action, slow := range map[string]bool{
		"use_stripe_sdk": false, "verify_with_microdeposits": true, "display_bank_transfer_instructions": true, "oxxo_display_details": true,
	} {
		found := heard(t, "payment_intent.requires_action", intentJSON("requires_action", fmt.Sprintf(`,"next_action":{"type":%q}`, action)))
		assert.Equal(t, slow, found[0].Slow, action)
	}
}

func TestADisputeComesWithItsIDReasonAndDeadline(t *testing.T) {
	t.Parallel()
	found := heard(t, "charge.dispute.created", otherJSON("dispute", "needs_response", `,"reason":"fraudulent","evidence_details":{"due_by":1700000000}`))
	assert.Equal(t, []events.Finding{{
		Kind: events.KindDispute, Status: events.StatusSucceeded, Reference: "x_1", Payment: "pi_1", Money: knownPayment.Intent.Money(),
		Reason: "fraudulent", Deadline: time.Unix(1700000000, 0).UTC(),
	}}, found)
}

func TestWhatStripeTakesOnlyWithTheConfirmGoesWithIt(t *testing.T) {
	t.Parallel()
	const options = `"payment_method_options":{"blik":{"code":"123456"},"card":{"moto":true,"cvc_token":"cvctok_1","network":"visa",
		"request_three_d_secure":"any","installments":{"enabled":true,"plan":{"type":"fixed_count","count":3}}}}`
	target := knownPayment
	target.Intent.PaymentMethod, target.Intent.ProviderParams = "", `{"confirmation_token":"ctoken_1",`+options+`}`
	assert.Equal(t, url.Values{
		"confirmation_token": {"ctoken_1"}, "payment_method_options[blik][code]": {"123456"}, "payment_method_options[card][moto]": {"true"},
		"payment_method_options[card][cvc_token]": {"cvctok_1"}, "payment_method_options[card][network]": {"visa"},
		"payment_method_options[card][installments][plan][type]":  {"fixed_count"},
		"payment_method_options[card][installments][plan][count]": {"3"},
	}, prepared(t, target, events.StepExecute))
	created := prepared(t, target, events.StepCreate)
	assert.Equal(t, "true", created.Get("payment_method_options[card][installments][enabled]"))
	assert.NotContains(t, created, "payment_method_options[card][moto]")

	target.Intent.ProviderParams = `{` + options + `}`
	assert.ErrorContains(t, offline(t).Check(target.Intent), "the browser confirms")
}

func TestAProxysRefusalIsNotStripes(t *testing.T) {
	t.Parallel()
	call := providers.Call{Target: knownPayment, Step: events.StepExecute}
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests} {
		result := offline(t).Classify(call, providers.Reply{Status: status, Body: []byte("<html>Blocked</html>")})
		assert.Equal(t, events.ClassAmbiguous, result.Class, status)
		assert.Equal(t, events.AdviceRetry, result.Advice, status)
	}
}

func TestACaptureOfAnIntentThatIsAlreadyFinalIsRuledOutAtOnce(t *testing.T) {
	t.Parallel()
	capture := providertest.Change(knownPayment, events.KindCapture, "second", 1000)
	body := `{"error":{"type":"invalid_request_error","code":"payment_intent_unexpected_state","payment_intent":` +
		intentJSON("succeeded", `,"capture_method":"manual","amount_received":1000`) + `}}`
	result := offline(t).Classify(providers.Call{Target: capture, Step: events.StepExecute}, providers.Reply{Status: http.StatusBadRequest, Body: []byte(body)})
	providertest.Find(t, result.Findings, events.KindCapture, events.StatusPrecluded)
	providertest.Find(t, result.Findings, events.KindPayment, events.StatusReleased)
}
