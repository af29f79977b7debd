package sandbox_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/opledger/opledger/providers/sandbox"
)

func TestStripesLibraryAcceptsRetriedWebhooksAfterAdvance(t *testing.T) {
	f := start(t, sandbox.Stripe, sandbox.Behavior{})
	var deliveries, accepted atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, err := webhook.ConstructEvent(body, r.Header.Get("Stripe-Signature"), sandbox.DefaultStripeWebhookSecret)
		if deliveries.Add(1) == 1 || err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		accepted.Add(1)
	}))
	t.Cleanup(receiver.Close)
	require.NoError(t, f.SetWebhookURL(sandbox.Stripe, receiver.URL))
	f.pay("op", "card")
	f.Advance(48 * time.Hour)
	go f.Run(t.Context())
	require.Eventually(t, func() bool { return f.Totals().WebhooksWaiting == 0 }, time.Minute, time.Millisecond)
	assert.Equal(t, []int32{4, 3}, []int32{deliveries.Load(), accepted.Load()})
}

func TestAdyenSignsWithoutEscaping(t *testing.T) {
	f := start(t, sandbox.Adyen, sandbox.Behavior{})
	psp := f.pay("a:b", "card").field("pspReference")
	key, _ := hex.DecodeString(sandbox.DefaultAdyenWebhookSecret)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(psp + "::ShopECOM:a:b:10000:EUR:AUTHORISATION:true"))
	hook := answer{body: string(f.DueWebhooks()[0].Body)}
	assert.Equal(t, base64.StdEncoding.EncodeToString(mac.Sum(nil)), hook.field(item+"additionalData.hmacSignature"))
}

func TestWebhooksAreDroppedRepeatedAndReordered(t *testing.T) {
	f := start(t, sandbox.Stripe, sandbox.Behavior{})
	f.control("webhooks/faults", `[{"kind":"drop"},{"event":"charge.succeeded","kind":"repeat","delay":"1h"}]`)
	f.HoldWebhooks()
	f.pay("op", "card")
	assert.Empty(t, f.events())
	f.ReleaseWebhooks(sandbox.Reversed)
	assert.Equal(t, "payment_intent.succeeded charge.succeeded", f.events())
	f.Advance(time.Hour)
	assert.Equal(t, "charge.succeeded", f.events())
}
