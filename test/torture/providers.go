//go:build linux

package torture

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

var accounts = map[sandbox.Provider]events.AccountName{sandbox.Stripe: "stripe-main", sandbox.Adyen: "adyen-main"}

// providerSide is the sandbox, and a record of every POST that reached it.
type providerSide struct {
	*sandbox.Sandbox
	stripe, adyen *httptest.Server

	mu    sync.Mutex
	sends map[events.Key]sends
	total int
	// cutOff holds the ledgers that cannot reach the providers.
	cutOff [size]bool
}

// sends is what arrived under one key.
type sends struct {
	count int
	// digest is of the first one's path and body.
	digest  events.Hash
	changed bool
	// first and last say which ledger sent.
	first, last int
	lastAt      time.Time
}

// apiKey tells the ledgers apart, as keys of one account that are being rotated would.
func apiKey(ledger int) string { return "sk_test_ledger" + strconv.Itoa(ledger) }

func newProviderSide(seed uint64) *providerSide {
	p := &providerSide{Sandbox: sandbox.New(sandbox.Options{Seed: seed, NoRequestLog: true}), sends: map[events.Key]sends{}}
	// Replies take long enough for a fault to catch attempts in flight.
	p.SetLatency(40 * time.Millisecond)
	p.stripe, p.adyen = httptest.NewServer(p.watch(p.Stripe())), httptest.NewServer(p.watch(p.Adyen()))
	return p
}

func (p *providerSide) misbehave() error {
	return errors.Join(
		p.SetFaultRate(0.05, sandbox.DisconnectBefore, sandbox.DisconnectAfter, sandbox.RateLimited, sandbox.LockTimeout, sandbox.BadGateway,
			sandbox.BadGatewayAfter, sandbox.Unavailable, sandbox.HangBefore, sandbox.HangAfter, sandbox.StoredErrorAfter),
		// None is dropped: only a webhook can end a refund at Adyen.
		p.SetWebhookFaultRate(0.1, 3*time.Second, sandbox.WebhookDelay, sandbox.WebhookRepeat))
}

func (p *providerSide) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || !p.admit(r, body) {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

func (p *providerSide) admit(r *http.Request, body []byte) bool {
	ledger := 0
	for i := range size {
		if strings.HasSuffix(r.Header.Get("Authorization")+r.Header.Get("X-Api-Key"), apiKey(i)) {
			ledger = i
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Adyen's harmless read, with which a ledger probes an account, is a POST too.
	if r.Method == http.MethodPost && !strings.HasSuffix(r.URL.Path, "/paymentMethods") {
		key, digest := events.Key(r.Header.Get("Idempotency-Key")), events.Sum(append([]byte(r.URL.Path+" "), body...))
		seen := p.sends[key]
		if seen.count == 0 {
			seen.digest, seen.first = digest, ledger
		}
		seen.count, seen.changed, seen.last, seen.lastAt = seen.count+1, seen.changed || digest != seen.digest, ledger, time.Now()
		p.sends[key] = seen
		p.total++
	}
	return !p.cutOff[ledger]
}

func (p *providerSide) cut(ledger int, off bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cutOff[ledger] = off
}

func (p *providerSide) sent() (byKey map[events.Key]sends, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.sends), p.total
}

func (p *providerSide) close() {
	p.Release()
	for _, server := range []*httptest.Server{p.stripe, p.adyen} {
		server.CloseClientConnections()
		server.Close()
	}
}
