package adyen

import (
	"slices"
	"strings"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// cardTypes are the types of payment method whose brand decides who pays the money out.
var cardTypes = []string{"", "scheme", "card", "networktoken", "applepay", "googlepay", "paywithgoogle", "samsungpay"}

// methodOf names a payment's method as its reply does or, since that may be lost, as its request did.
// It is empty for a card of unknown brand.
func methodOf(call providers.Call, reply providers.Reply) events.Method {
	if call.Intent.Type != events.KindPayment {
		return ""
	}
	if method := methodIn(reply.Body); method != "" {
		return method
	}
	return methodIn([]byte(call.Sent))
}

func methodIn(body []byte) events.Method {
	var named struct {
		PaymentMethod struct {
			Type  string `json:"type"`
			Brand string `json:"brand"`
		} `json:"paymentMethod"`
	}
	if adapter.Decode(body, &named) != nil {
		return ""
	}
	name := strings.ToLower(named.PaymentMethod.Type)
	if slices.Contains(cardTypes, name) {
		name = strings.ToLower(named.PaymentMethod.Brand)
	}
	// Variants follow an underscore, as in amex_applepay and paypal_ecs.
	if name, _, _ = strings.Cut(name, "_"); !adapter.IsToken(name) {
		return ""
	}
	return events.Method(name)
}
