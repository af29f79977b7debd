// Package adyen is the adapter for Adyen's Checkout API and standard webhooks.
package adyen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

const (
	testURL    = "https://checkout-test.adyen.com"
	apiVersion = "/v72"
	// liveHost ends each merchant's own host, where the API is under /checkout.
	liveHost = ".adyenpayments.com"
)

var endsInVersion = regexp.MustCompile(`/v\d+$`)

// Provider is the adapter of one Adyen merchant account.
type Provider struct {
	origin string
	// root is the path of the API, ending in its version.
	root    string
	secrets atomic.Pointer[secrets]
	live    bool
	// modeGuessed means that the address may be a sandbox or a proxy for a live account.
	modeGuessed     bool
	merchantAccount string
	returnURL       string
	reportURL       string
	timeZone        *time.Location
	contract        providers.Contract
}

var _ providers.Provider = (*Provider)(nil)

// New checks an account's settings.
func New(settings providers.Settings) (*Provider, error) {
	endpoint, err := adapter.ParseEndpoint(cmp.Or(settings.BaseURL, testURL))
	if err != nil {
		return nil, fmt.Errorf("base_url: %w", err)
	}
	live, err := isLive(endpoint, settings)
	if err != nil {
		return nil, err
	}
	p := &Provider{
		origin:          endpoint.Origin,
		root:            apiRoot(endpoint.Host, endpoint.Path),
		live:            live,
		modeGuessed:     endpoint.Loopback && settings.Live == nil,
		merchantAccount: strings.TrimSpace(settings.MerchantAccount),
		returnURL:       settings.ReturnURL,
		timeZone:        cmp.Or(settings.TimeZone, time.UTC),
	}
	if !adapter.IsToken(p.merchantAccount) {
		return nil, errors.New("merchant_account: is required, in letters, digits, dots, hyphens and underscores")
	}
	if err := adapter.CheckReturnURL(p.returnURL); err != nil {
		return nil, err
	}
	if err := p.SetSecrets(settings); err != nil {
		return nil, err
	}
	if settings.ReportURL != "" {
		reports, err := adapter.ParseEndpoint(settings.ReportURL)
		if err != nil {
			return nil, fmt.Errorf("report_url: %w", err)
		}
		p.reportURL = reports.Origin + reports.Path
	}
	p.contract = endpoint.Complete(providers.Contract{
		Provider:     "adyen",
		Mode:         providers.ModeOf(live),
		KeyRetention: 7 * 24 * time.Hour,
		HoldLifetime: 28 * 24 * time.Hour,
		CancelWindow: 24 * time.Hour,
		TakesDetails: true,
		// Adyen publishes no limits.
		Rate:        50,
		Concurrency: 50,
		WebhookAck:  "[accepted]",
	}, looksLive(endpoint))
	// Keys belong to a company account in one region. The host gives the region;
	// another merchant account may be another company's.
	p.contract.Scope += "/" + p.merchantAccount
	return p, nil
}

// apiRoot completes the path of a base URL, so that it ends in a version.
func apiRoot(host, path string) string {
	if path == "" && strings.HasSuffix(host, liveHost) {
		path = "/checkout"
	}
	if endsInVersion.MatchString(path) {
		return path
	}
	return path + apiVersion
}

// Contract gives Adyen's limits and abilities.
func (p *Provider) Contract() providers.Contract { return p.contract }

// Address adds the account's credentials and the key to a frozen request.
func (p *Provider) Address(request events.Request, key events.Key) providers.Outgoing {
	return providers.Outgoing{
		Method: http.MethodPost,
		URL:    p.origin + request.Path,
		Header: http.Header{"X-Api-Key": {p.secrets.Load().apiKey}, "Idempotency-Key": {string(key)}, "Content-Type": {"application/json"}},
		Body:   request.Body,
	}
}

// Query sends nothing: Adyen has no API that reads a payment's status.
func (p *Provider) Query(context.Context, providers.Transport, providers.Target) events.StatusQueried {
	return events.StatusQueried{Result: events.QueryUnsupported, Rule: "adyen.no_status_query"}
}

// NextAction is empty: Adyen gives the action once, in its reply.
func (p *Provider) NextAction(context.Context, providers.Transport, events.Reference) (events.JSON, error) {
	return "", nil
}
