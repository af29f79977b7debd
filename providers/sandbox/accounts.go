package sandbox

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// StripeAccountID returns the id of the simulated Stripe account. It follows from the seed.
func (s *Sandbox) StripeAccountID() string { return fmt.Sprintf("acct_sandbox%d", s.options.Seed) }

// aboutAccount serves a question about the account itself. A ledger asks it at every start, so
// it uses up no scripted or random fault, and is not among Requests. It does fail in an outage.
func (s *Sandbox) aboutAccount(provider Provider, d dialect, credential func(*http.Request) string, answer func(body []byte) reply) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		body, err := readBody(out, r)
		if key := credential(r); err != nil || key == "" || strings.Contains(key, "invalid") {
			d.failure(Unauthorized).write(out)
			return
		}
		switch kind := s.outage(provider); {
		case kind == "":
			answer(body).write(out)
		case kind == Unauthorized, kind == Forbidden, kind == RateLimited:
			d.failure(kind).write(out)
		case (kind == DisconnectBefore || kind == DisconnectAfter) && r.Context().Value(http.ServerContextKey) != nil:
			panic(http.ErrAbortHandler)
		default:
			gatewayError(http.StatusBadGateway).write(out)
		}
	}
}

// outage returns the fault that meets every request to a provider until it is cleared, if there is one.
func (s *Sandbox) outage(provider Provider) FaultKind {
	s.lock()
	defer s.mu.Unlock()
	for _, f := range s.faults.script {
		if f.Times < 0 && f.Call == "" && f.Match == "" && (f.Provider == "" || f.Provider == provider) && f.Kind != Pass && f.Kind != Decline {
			return f.Kind
		}
	}
	if s.faults.rate == 1 {
		return Unavailable
	}
	return ""
}

func (s *Sandbox) stripeAccountEndpoint() http.HandlerFunc {
	return s.aboutAccount(Stripe, &s.stripe, func(r *http.Request) string { return r.Header.Get("Authorization") }, func([]byte) reply {
		return jsonReply(http.StatusOK, map[string]string{"id": s.StripeAccountID(), "object": "account"})
	})
}

func (s *Sandbox) adyenPaymentMethodsEndpoint() http.HandlerFunc {
	return s.aboutAccount(Adyen, &s.adyen, func(r *http.Request) string { return r.Header.Get("X-API-Key") }, func(body []byte) reply {
		var request struct {
			MerchantAccount string `json:"merchantAccount"`
		}
		if json.Unmarshal(body, &request) != nil || request.MerchantAccount != s.options.AdyenMerchantAccount {
			return adyenError(http.StatusForbidden, "901", "security", "Invalid Merchant Account")
		}
		return jsonReply(http.StatusOK, map[string][]map[string]string{"paymentMethods": {{"type": "scheme", "name": "Cards"}}})
	})
}
