package sandbox

import (
	"cmp"
	"net/http"
)

type adyenAccount struct {
	account
	s *Sandbox
	// shopperResults holds what each shopper did, under the token that they bring back.
	shopperResults map[string]shopperResult
	records        []accountingRecord
	reports        map[string]func() []byte
}

func newAdyenAccount(s *Sandbox) adyenAccount {
	return adyenAccount{
		account: newAccount(7 * day), s: s,
		shopperResults: map[string]shopperResult{}, reports: map[string]func() []byte{},
	}
}

// Adyen returns the handler of Adyen's Checkout API under /v72, its reports under /reports and the control API
// under /sandbox.
func (s *Sandbox) Adyen() http.Handler {
	a := &s.adyen
	mux := http.NewServeMux()
	handle := func(path string, name Call, action adyenAction) {
		mux.Handle("POST /v72"+path, s.endpoint(a, a.route(name, action)))
	}
	handle("/payments", CallPayment, a.pay)
	handle("/sessions", CallCheckout, a.createSession)
	handle("/payments/details", CallDetails, a.details)
	handle("/payments/{psp}/captures", CallCapture, a.modification(a.capture))
	handle("/payments/{psp}/cancels", CallCancel, a.modification(a.cancel))
	handle("/payments/{psp}/refunds", CallRefund, a.modification(a.refund))
	handle("/cancels", CallCancel, a.technicalCancel)
	mux.Handle("GET /reports/download/MerchantAccount/{account}/{file}", s.endpoint(a, a.download))
	mux.Handle("POST /v72/paymentMethods", s.adyenPaymentMethodsEndpoint())
	mux.Handle("/sandbox/", s.control())
	return mux
}

func (a *adyenAccount) describe(r *http.Request) *call {
	_, password, _ := r.BasicAuth()
	c := &call{provider: Adyen, credential: cmp.Or(r.Header.Get("X-API-Key"), password)}
	if r.Method == http.MethodPost {
		c.key = r.Header.Get("Idempotency-Key")
	}
	return c
}

// repeat replays whatever the body: Adyen does not say that it compares them.
func (a *adyenAccount) repeat(_ *call, first *keyEntry) reply {
	if first.status == 0 {
		status := cmp.Or(a.s.behavior.AdyenInProgressStatus, http.StatusConflict)
		return adyenError(status, "704", "validation", "request already processed or in progress")
	}
	return reply{status: first.status, body: first.body}
}

func (a *adyenAccount) stamp(c *call, r reply) reply {
	if c.key == "" {
		return r
	}
	return r.with("Idempotency-Key", c.key)
}

func (a *adyenAccount) failure(kind FaultKind) reply {
	switch kind {
	case Forbidden:
		return adyenError(http.StatusForbidden, "010", "security", "Not allowed")
	case Unauthorized:
		return adyenError(http.StatusUnauthorized, "000", "security", "HTTP Status Response - Unauthorized")
	case RateLimited:
		return adyenError(http.StatusTooManyRequests, "705", "security", "Too many requests")
	case LockTimeout:
		return adyenError(http.StatusServiceUnavailable, "703", "internal", "required resource temporarily unavailable").
			with("Transient-Error", "true")
	case Unavailable:
		return adyenError(http.StatusServiceUnavailable, "903", "internal", "No connection available").
			with("Transient-Error", "true")
	case ValidationError:
		return adyenInvalid("14_030", "Return URL is missing.")
	case StoredRejection:
		return adyenError(http.StatusInternalServerError, "905", "configuration", "Payment details are not supported")
	default:
		return adyenError(http.StatusInternalServerError, "903", "internal", "Internal error")
	}
}

func adyenError(status int, code, errorType, message string) reply {
	return jsonReply(status, struct {
		Status    int    `json:"status"`
		ErrorCode string `json:"errorCode"`
		Message   string `json:"message"`
		ErrorType string `json:"errorType"`
	}{status, code, message, errorType})
}

func adyenInvalid(code, message string) reply {
	return adyenError(http.StatusUnprocessableEntity, code, "validation", message).notStored()
}
