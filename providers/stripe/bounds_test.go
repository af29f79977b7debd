package stripe_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/providertest"
)

// canned answers a read of one object with the first body, and of a list or a search with the second.
type canned struct{ object, list string }

func (c canned) Send(_ context.Context, request providers.Outgoing) providers.Reply {
	if address, _ := url.Parse(request.URL); address.Query().Has("limit") {
		return providers.Reply{Status: http.StatusOK, Body: []byte(c.list)}
	}
	return providers.Reply{Status: http.StatusOK, Body: []byte(c.object)}
}

func listOf(more bool, objects ...string) string {
	return fmt.Sprintf(`{"has_more":%t,"data":[%s]}`, more, strings.Join(objects, ","))
}

var paidIntent = `{"id":"pi_1","object":"payment_intent","status":"succeeded","amount":4200,"amount_received":4200,"currency":"eur"}`

func TestAHugeListOfEmptyObjectsIsNoAnswer(t *testing.T) {
	t.Parallel()
	p, huge := offline(t), listOf(false, strings.Repeat("{},", 2_700_000)+"{}")
	assert.Equal(t, events.ClassAmbiguous, p.Classify(captureCall, providers.Reply{Status: http.StatusOK, Body: []byte(huge)}).Class)
	assert.Equal(t, events.QueryFailed, p.Query(t.Context(), canned{paidIntent, huge}, captureCall.Target).Result)
}

func TestEndlessOrSwollenListsGiveAnAnswerThatCanBeStored(t *testing.T) {
	t.Parallel()
	for _, refund := range []string{
		`{"id":"re_` + strings.Repeat("1", 250) + `","object":"refund","status":"succeeded","amount":1,"currency":"eur"}`,
		`{"id":"re_1","object":"refund","status":"succeeded","reason":"` + strings.Repeat("x", 6000) + `"}`,
	} {
		answer := offline(t).Query(t.Context(), canned{paidIntent, listOf(true, strings.Repeat(refund+",", 99)+refund)}, captureCall.Target)
		assert.Equal(t, events.QueryFailed, answer.Result)
		assert.NotEmpty(t, answer.Findings)
		providertest.CheckStorable(t, answer)
	}
}

func TestAnIntentWithThousandsOfMarksCanBeStored(t *testing.T) {
	t.Parallel()
	var marks []string
	for i := range 5000 {
		marks = append(marks, fmt.Sprintf(`%q:"capture"`, events.NewOperationID("test", "A", events.KindCapture, fmt.Sprint(i), 0)))
	}
	body := strings.Replace(paidIntent, "}", `,"metadata":{`+strings.Join(marks, ",")+"}}", 1)
	providertest.CheckClassification(t, captureCall, offline(t).Classify(captureCall, providers.Reply{Status: http.StatusOK, Body: []byte(body)}))
}

// FuzzReads feeds every reader that fetches from Stripe.
func FuzzReads(f *testing.F) {
	for _, c := range eventCases {
		f.Add(c.object, listOf(false, c.object))
		f.Add(paidIntent, listOf(true, c.object))
	}
	f.Add(`{"id":"pi_1","object":"payment_intent","status":"requires_action","client_secret":"s","next_action":{"type":"redirect_to_url"}}`, listOf(false))
	f.Add(paidIntent, listOf(false, otherJSON("dispute", "needs_response", `,"evidence_details":{"due_by":99999999999999}`)))
	p := offline(f)
	f.Fuzz(func(t *testing.T, object, list string) {
		stripe := canned{object, list}
		unsent := providertest.Payment("pm_1")
		for _, target := range []providers.Target{unsent, captureCall.Target, refundCall.Target} {
			providertest.CheckStorable(t, p.Query(t.Context(), stripe, target))
		}
		for _, path := range []string{"/payment_intents/pi_1", "/charges/x_1", "/refunds/re_1", "/disputes/x_1"} {
			if receipt, err := p.Complete(t.Context(), stripe, events.Receipt{ID: "evt_1", Name: "v1.charge.succeeded", Fetched: path}); err == nil {
				providertest.CheckStorable(t, events.WebhookReceived{Account: "a", Receipt: receipt})
			}
		}
		if action, err := p.NextAction(t.Context(), stripe, "pi_1"); err == nil {
			require.LessOrEqual(t, len(action), 128<<10)
		}
		_ = p.ListSince(t.Context(), canned{object, strings.ReplaceAll(list, "has_more", "ends")}, time.Unix(1, 0), func(receipt events.Receipt) error {
			receipt.Name = strings.TrimPrefix(receipt.Name, "listed ")
			providertest.CheckStorable(t, events.ReportMatched{Account: "a", Receipt: receipt})
			return nil
		}) // An unreadable list is an error.
	})
}
