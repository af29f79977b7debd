// Package stripe is the adapter for Stripe's payments, refunds, transfers and payouts.
package stripe

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// The metadata by which Stripe's objects name our operations. A capture has no
// object of its own, so it marks the intent: its id is the key.
const (
	metadataOperation = "opledger_operation"
	metadataOrder     = "opledger_order"
	captureMark       = "capture"
)

// Provider is the adapter of one Stripe account.
type Provider struct {
	origin string
	// root is the path of the API, ending in /v1.
	root      string
	secrets   atomic.Pointer[secrets]
	live      bool
	returnURL string
	timeZone  *time.Location
	contract  providers.Contract
}

var _ providers.Provider = (*Provider)(nil)

// New checks an account's settings.
func New(settings providers.Settings) (*Provider, error) {
	endpoint, err := adapter.ParseEndpoint(cmp.Or(settings.BaseURL, sdk.APIURL))
	if err != nil {
		return nil, fmt.Errorf("base_url: %w", err)
	}
	key, err := adapter.Credential(settings.APIKey)
	if err != nil {
		return nil, fmt.Errorf("api_key: %w", err)
	}
	if !endpoint.Loopback && !strings.HasPrefix(key, "sk_") && !strings.HasPrefix(key, "rk_") {
		return nil, errors.New("api_key: must be a secret key (sk_…) or a restricted key (rk_…)")
	}
	if settings.MerchantAccount != "" {
		return nil, errors.New("merchant_account: Stripe has none; the API key names the account")
	}
	if err := adapter.CheckReturnURL(settings.ReturnURL); err != nil {
		return nil, err
	}
	live, err := isLive(key, settings.Live)
	if err != nil {
		return nil, err
	}
	p := &Provider{
		origin:    endpoint.Origin,
		root:      strings.TrimSuffix(endpoint.Path, "/v1") + "/v1",
		live:      live,
		returnURL: settings.ReturnURL,
		timeZone:  cmp.Or(settings.TimeZone, time.UTC),
	}
	if err := p.SetSecrets(settings); err != nil {
		return nil, err
	}
	p.contract = endpoint.Complete(providers.Contract{
		Provider:     "stripe",
		Mode:         providers.ModeOf(live),
		KeyRetention: 24 * time.Hour,
		HoldLifetime: 7 * 24 * time.Hour,
		TwoStep:      true,
		Queryable:    true,
		// Stripe allows 25 requests a second to one endpoint, and 20 searches.
		Rate:        20,
		Concurrency: 20,
	}, live && keyOfMode.MatchString(key))
	return p, nil
}

// Contract gives Stripe's limits and abilities.
func (p *Provider) Contract() providers.Contract { return p.contract }

// Address adds the account's credentials and the key to a frozen request.
func (p *Provider) Address(request events.Request, key events.Key) providers.Outgoing {
	outgoing := providers.Outgoing{
		Method: http.MethodPost,
		URL:    p.origin + request.Path,
		Header: http.Header{
			"Authorization":   {p.authorization()},
			"Stripe-Version":  {request.APIVersion},
			"Idempotency-Key": {string(key)},
			"Content-Type":    {"application/x-www-form-urlencoded"},
		},
		Body: request.Body,
	}
	if request.ConnectedAccount != "" {
		outgoing.Header.Set(accountHeader, request.ConnectedAccount)
	}
	return outgoing
}
