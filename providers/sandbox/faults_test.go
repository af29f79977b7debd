package sandbox_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/providers/sandbox"
)

func TestFaultsAndTheRetryAfterThem(t *testing.T) {
	cases := map[sandbox.FaultKind]struct{ status, charges, retryStatus, finalCharges int }{
		sandbox.Pass:                  {200, 1, 200, 1},
		sandbox.DisconnectBefore:      {0, 0, 200, 1},
		sandbox.DisconnectAfter:       {0, 1, 200, 1},
		sandbox.Unauthorized:          {401, 0, 200, 1},
		sandbox.RateLimited:           {429, 0, 200, 1},
		sandbox.BadGateway:            {502, 0, 200, 1},
		sandbox.BadGatewayAfter:       {502, 1, 200, 1},
		sandbox.Redirect:              {307, 0, 200, 1},
		sandbox.Unavailable:           {503, 0, 200, 1},
		sandbox.StoredErrorBefore:     {500, 0, 500, 0},
		sandbox.StoredErrorAfter:      {500, 1, 500, 1},
		sandbox.StoredErrorThenEffect: {500, 0, 500, 1},
	}
	eachProvider(t, func(t *testing.T, f *fixture) {
		for kind, want := range cases {
			op := string(kind)
			require.NoError(t, f.Script(sandbox.Fault{Call: sandbox.CallCharge, Match: op, Kind: kind}))
			assert.Equal(t, want.status, f.pay(op, "card").status, kind)
			assert.Equal(t, want.charges, f.Charges(op), kind)
			f.Advance(time.Hour)
			assert.Equal(t, want.retryStatus, f.pay(op, "card").status, kind)
			assert.Equal(t, want.finalCharges, f.Charges(op), kind)
			assert.Len(t, f.Requests(op), 2, kind)
		}
	})
}

func TestKeyIsInUseThenReplayedThenForgotten(t *testing.T) {
	eachProvider(t, func(t *testing.T, f *fixture) {
		f.control("faults", `[{"call":"charge","kind":"hold_in_flight"}]`)
		first := make(chan answer, 1)
		go func() { first <- f.pay("op", "card") }()
		require.Eventually(t, func() bool { return len(f.Requests("op")) == 1 }, time.Minute, time.Millisecond)
		busy := f.pay("op", "card")
		assert.Equal(t, http.StatusConflict, busy.status)
		assert.Regexp(t, `idempotency_key_in_use|"704"`, busy.body)
		assert.Zero(t, f.Charges("op"))

		assert.Equal(t, 1, f.Release())
		f.Advance(map[sandbox.Provider]time.Duration{sandbox.Stripe: 23, sandbox.Adyen: 167}[f.provider] * time.Hour)
		assert.Equal(t, (<-first).body, f.pay("op", "card").body)
		assert.Equal(t, 1, f.Charges("op"))
		f.control("advance", `{"duration":"1h"}`)
		f.pay("op", "card")
		assert.Equal(t, "2", f.get("/sandbox/counts?operation_id=op").field("charges"))
	})
}

func TestControlRefusesBadInput(t *testing.T) {
	f := start(t, sandbox.Stripe, sandbox.Behavior{})
	for name, body := range map[string]string{
		"faults": `[{"kind":"nonsense"}]`, "faults/rate": `{"rate":2}`, "advance": `{"duration":"-1h"}`,
		"behavior": `{"typo":1}`, "payout": `{}`, "webhooks/url": `{"provider":"stripe","url":"nonsense"}`,
		"charge-outside": `{"provider":"adyen","amount":-1,"currency":"EUR"}`, "release": `{} x`,
	} {
		assert.Equal(t, http.StatusBadRequest, f.post("/sandbox/"+name, body).status, name)
	}
	assert.Equal(t, http.StatusNotFound, f.post("/sandbox/fail-refund", `{"ref":"nothing"}`).status)
}

// inProcess makes payments without a network, and passes on each reply.
func inProcess(s *sandbox.Sandbox, count int, reply func(*httptest.ResponseRecorder)) {
	handlers := []http.Handler{s.Stripe(), s.Adyen()}
	for i := range count {
		op := fmt.Sprint("op", i)
		path, body := paymentRequest(providers[i%2], op, "card", 10000, "EUR")
		request, recorder := httptest.NewRequestWithContext(context.Background(), http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
		request.SetBasicAuth("key", "key")
		request.Header.Set("Idempotency-Key", op)
		handlers[i%2].ServeHTTP(recorder, request)
		reply(recorder)
	}
}

func TestOneSeedGivesOneRun(t *testing.T) {
	run := func(seed uint64) string {
		var transcript strings.Builder
		s := sandbox.New(sandbox.Options{Seed: seed, Now: func() time.Time { return time.Unix(1e9, 0) }})
		require.NoError(t, s.SetFaultRate(0.4, sandbox.DisconnectAfter, sandbox.HoldInFlight, sandbox.HangBefore))
		require.NoError(t, s.SetWebhookFaultRate(0.4, time.Hour))
		inProcess(s, 100, func(r *httptest.ResponseRecorder) { fmt.Fprint(&transcript, r.Code, r.Body) })
		s.Advance(2 * time.Hour)
		assert.Positive(t, s.Totals().Faults)
		return fmt.Sprint(transcript.String(), s.Effects(), s.DueWebhooks())
	}
	first := run(1)
	assert.Equal(t, first, run(1))
	assert.NotEqual(t, first, run(2))
}

func TestUnreadWebhooksAreBounded(t *testing.T) {
	s := sandbox.New(sandbox.Options{})
	for range 3400 {
		_, err := s.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Stripe, Amount: 100, Currency: "EUR"})
		require.NoError(t, err)
	}
	assert.Equal(t, sandbox.Totals{Charges: 3400, WebhooksWaiting: 10000, WebhooksDiscarded: 200}, s.Totals())
}

func BenchmarkPayment(b *testing.B) {
	inProcess(sandbox.New(sandbox.Options{NoRequestLog: true}), b.N, func(*httptest.ResponseRecorder) {})
}

func TestHangsEndOnRelease(t *testing.T) {
	eachProvider(t, func(t *testing.T, f *fixture) {
		for kind, want := range map[sandbox.FaultKind]struct{ status, charges int }{
			sandbox.HangBefore: {0, 0}, sandbox.HangAfter: {200, 1},
		} {
			op, hanging := string(kind), make(chan answer, 1)
			require.NoError(t, f.Script(sandbox.Fault{Kind: kind}))
			go func() { hanging <- f.pay(op, "card") }()
			require.Eventually(t, func() bool { return len(f.Requests(op)) == 1 }, time.Minute, time.Millisecond)
			assert.Equal(t, want.charges, f.Charges(op), kind)
			assert.Empty(t, hanging, kind)
			f.Release()
			assert.Equal(t, want.status, (<-hanging).status, kind)
			assert.Equal(t, want.charges, f.Charges(op), kind)
		}
	})
}

func TestOnlyRefusalsInExecutionAreStored(t *testing.T) {
	eachProvider(t, func(t *testing.T, f *fixture) {
		for kind, want := range map[sandbox.FaultKind]struct {
			body    string
			charges int
		}{
			sandbox.LockTimeout:     {`lock_timeout|"703"`, 1},
			sandbox.ValidationError: {`parameter_unknown|"validation"`, 1},
			sandbox.StoredRejection: {`balance_insufficient|"905"`, 0},
			sandbox.Decline:         {`card_declined|Refused`, 0},
		} {
			op := string(kind)
			require.NoError(t, f.Script(sandbox.Fault{Kind: kind}))
			assert.Regexp(t, want.body, f.pay(op, "card").body)
			f.pay(op, "card")
			assert.Equal(t, want.charges, f.Charges(op), kind)
		}
	})
}
