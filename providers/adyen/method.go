package adyen

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// cardTypes are the types of payment method whose brand decides who pays the money out.
var cardTypes = []string{"", "scheme", "card", "networktoken", "applepay", "googlepay", "paywithgoogle", "samsungpay"}

// methodOf names a payment's method as its reply does or, since that may be lost, as its request did.
// It is empty for a card of unknown brand.
func methodOf(call providers.Call, replied paymentMethod) events.Method {
	if call.Intent.Type != events.KindPayment {
		return ""
	}
	// The request for a stored card names no brand.
	if method := replied.name(); method != "" || call.Intent.PaymentMethod != "" {
		return method
	}
	var sent struct {
		Method paymentMethod `json:"paymentMethod"`
	}
	if json.Unmarshal([]byte(call.Sent), &sent) != nil {
		return ""
	}
	return sent.Method.name()
}

type paymentMethod struct {
	Type  string `json:"type"`
	Brand string `json:"brand"`
}

func (m paymentMethod) name() events.Method {
	name := strings.ToLower(m.Type)
	if slices.Contains(cardTypes, name) {
		name = strings.ToLower(m.Brand)
	}
	// Variants follow an underscore, as in amex_applepay and paypal_ecs.
	if name, _, _ = strings.Cut(name, "_"); !adapter.IsToken(name) {
		return ""
	}
	return events.Method(name)
}
