package stripe

import (
	"net/http"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/providers"
)

// Ping lists one payment.
func (p *Provider) Ping() providers.Outgoing {
	return providers.Outgoing{
		Method: http.MethodGet, URL: p.origin + p.root + "/payment_intents?limit=1",
		Header: http.Header{"Authorization": {p.authorization()}, "Stripe-Version": {sdk.APIVersion}},
	}
}
