package adyen

import (
	"context"
	"regexp"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

var pspReference = regexp.MustCompile(`^[0-9A-Z]{16}$`)

// Existing checks only the form of the reference: Adyen has no API that reads a payment.
func (p *Provider) Existing(_ context.Context, _ providers.Transport, payment events.Reference) (providers.Existing, error) {
	if !pspReference.MatchString(string(payment)) {
		return providers.Existing{}, adapter.Refuse("provider_reference", "must be the payment's PSP reference, of 16 capitals and digits")
	}
	return providers.Existing{Reference: payment}, nil
}
