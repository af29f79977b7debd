package sandbox

import (
	"crypto/sha256"
	"net/http"
	"strings"
)

// The metadata keys by which the sandbox learns whose money it moves.
const (
	operationKey = "opledger_operation"
	captureMark  = "capture"
)

type stripeAccount struct {
	account
	connect
	s          *Sandbox
	cause      *call // the request being executed, which events name
	intents    []*payment
	sessions   []*checkout
	refunds    []*movement
	disputes   []*movement
	charges    map[string]*charge
	byCustomer map[string][]*payment
	byMetadata map[metadataPair][]*payment
}

func newStripeAccount(s *Sandbox) stripeAccount {
	return stripeAccount{
		account: newAccount(day), s: s,
		charges: map[string]*charge{}, byCustomer: map[string][]*payment{}, byMetadata: map[metadataPair][]*payment{},
	}
}

// Stripe returns the handler of Stripe's API under /v1, and of the control API under /sandbox.
func (s *Sandbox) Stripe() http.Handler {
	a := &s.stripe
	mux := http.NewServeMux()
	handle := func(pattern string, name Call, action stripeAction) {
		mux.Handle(pattern, s.endpoint(a, a.route(name, action)))
	}
	handle("POST /v1/payment_intents", CallCreate, a.createIntent)
	handle("POST /v1/payment_intents/{intent}/confirm", CallConfirm, withIntent(a.confirmIntent))
	handle("POST /v1/payment_intents/{intent}/capture", CallCapture, withIntent(a.captureIntent))
	handle("POST /v1/payment_intents/{intent}/cancel", CallCancel, withIntent(a.cancelIntent))
	handle("POST /v1/refunds", CallRefund, withIntent(a.createRefund))
	handle("GET /v1/payment_intents/{intent}", CallQuery, withIntent(a.getIntent))
	handle("GET /v1/payment_intents", CallQuery, a.listIntents)
	handle("GET /v1/payment_intents/search", CallQuery, a.searchIntents)
	handle("POST /v1/checkout/sessions", CallCheckout, a.createSession)
	handle("POST /v1/checkout/sessions/{id}/expire", CallCancel, a.expireSession)
	handle("GET /v1/checkout/sessions/{id}", CallQuery, a.getSession)
	handle("GET /v1/checkout/sessions", CallQuery, a.listSessions)
	handle("GET /v1/charges/{id}", CallQuery, a.getCharge)
	handle("GET /v1/charges", CallQuery, a.listCharges)
	handle("GET /v1/disputes", CallQuery, a.listDisputes)
	handle("GET /v1/reviews/{id}", CallQuery, a.getReview)
	handle("GET /v1/refunds/{id}", CallQuery, a.getRefund)
	handle("GET /v1/refunds", CallQuery, a.listRefunds)
	handle("GET /v1/disputes/{id}", CallQuery, a.getDispute)
	handle("GET /v1/balance_transactions", CallQuery, a.listTransactions)
	a.routeMoneyOut(handle)
	handle("/", "", func(*stripeRequest) reply {
		return stripeError{Type: invalidRequest, Message: "Unrecognized request URL."}.reply(http.StatusNotFound).notStored()
	})
	mux.Handle("GET /v1/account", s.stripeAccountEndpoint())
	mux.Handle("/sandbox/", s.control())
	return mux
}

func (a *stripeAccount) describe(r *http.Request) *call {
	c := &call{provider: Stripe, requestID: "req_" + a.s.randomText(14)}
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		c.credential = token
	} else {
		c.credential, _, _ = r.BasicAuth()
	}
	if r.Method == http.MethodPost {
		c.key, c.keyScope = r.Header.Get("Idempotency-Key"), r.Header.Get("Stripe-Account")
	}
	return c
}

type stripeAction func(*stripeRequest) reply

func (a *stripeAccount) route(name Call, action stripeAction) route {
	return func(c *call, r *http.Request, body []byte) {
		c.name = name
		request, err := a.parse(c, r, body)
		c.digest = sha256.Sum256([]byte(r.URL.Path + "?" + request.form.Encode()))
		c.execute = func() reply {
			switch {
			case err != nil:
				return invalidParameter("", "", "Invalid request: "+err.Error())
			case len(c.key) > 255:
				return invalidParameter("", "", "Idempotency keys can be up to 255 characters long.")
			case !validMetadata(request.metadata):
				return invalidParameter("", "metadata", "Metadata has at most 50 keys of 40 characters, and values of 500.")
			}
			return action(request)
		}
	}
}

func withIntent(action stripeAction) stripeAction {
	return func(r *stripeRequest) reply {
		if r.payment == nil {
			return missing("payment_intent")
		}
		return action(r)
	}
}

func (a *stripeAccount) repeat(c *call, first *keyEntry) reply {
	switch {
	case first.status == 0:
		return stripeError{
			Type: invalidRequest, Code: "idempotency_key_in_use",
			Message: "Another request with this idempotency key is in progress. Try again later.",
		}.reply(http.StatusConflict).notStored().with(shouldRetry, "true")
	case first.digest != c.digest:
		return stripeError{
			Type: "idempotency_error", Message: "An idempotency key can only be used with the parameters it was first used with.",
		}.reply(http.StatusBadRequest)
	}
	return reply{status: first.status, body: first.body}.
		with("Idempotent-Replayed", "true").with("Original-Request", first.requestID)
}

func (a *stripeAccount) stamp(c *call, r reply) reply {
	r = r.with("Request-Id", c.requestID)
	if c.key == "" {
		return r
	}
	r = r.with("Idempotency-Key", c.key)
	if r.unstored {
		return r
	}
	if r.header.Get("Original-Request") == "" {
		r = r.with("Original-Request", c.requestID)
	}
	return r.with(shouldRetry, "false")
}
