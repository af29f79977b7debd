package adyen

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// looksLive is true of every address but Adyen's test platform and loopback.
func looksLive(endpoint adapter.Endpoint) bool {
	return !endpoint.Loopback && !strings.HasSuffix(endpoint.Host, "-test.adyen.com")
}

// leadsToAdyen looks for what only Adyen gives out: a key, the live platform's path, or its address for reports.
func leadsToAdyen(endpoint adapter.Endpoint, settings providers.Settings) bool {
	const keyPrefix, keyLengthMin = "AQE", 40
	key := strings.TrimSpace(settings.APIKey)
	return strings.HasPrefix(key, keyPrefix) && len(key) >= keyLengthMin ||
		strings.Contains(endpoint.Path+"/", "/checkout/") || strings.Contains(strings.ToLower(settings.ReportURL), "-live.adyen.com")
}

// isLive takes the settings' word for a proxy's address, and not against one of Adyen's own.
func isLive(endpoint adapter.Endpoint, settings providers.Settings) (bool, error) {
	shown, declared := looksLive(endpoint), settings.Live
	if declared == nil {
		if endpoint.Loopback && leadsToAdyen(endpoint, settings) {
			return false, errors.New("live: base_url is on loopback, but these are Adyen's own settings and no sandbox's, so it may be a proxy for real money; add live = true or live = false")
		}
		return shown, nil
	}
	if own := strings.HasSuffix(endpoint.Host, ".adyen.com") || strings.HasSuffix(endpoint.Host, ".adyenpayments.com"); own && *declared != shown {
		return false, fmt.Errorf("live: is %t, but base_url is Adyen's %s platform", *declared, providers.ModeOf(shown))
	}
	return *declared, nil
}

// Identify returns the merchant account. It sends nothing: every request names it, and Adyen refuses another's key.
func (p *Provider) Identify(context.Context, providers.Transport) (string, error) {
	return p.merchantAccount, nil
}

// Ping asks for the merchant account's payment methods.
func (p *Provider) Ping() providers.Outgoing {
	request := p.Address(events.Request{Path: p.root + "/paymentMethods", Body: `{"merchantAccount":"` + p.merchantAccount + `"}`}, "")
	request.Header.Del("Idempotency-Key")
	return request
}

// Recognizes looks for Adyen's error object.
func (*Provider) Recognizes(refusal providers.Reply) bool {
	var failure apiError
	return adapter.Decode(refusal.Body, &failure) == nil && failure != apiError{} || strings.EqualFold(refusal.Header.Get("Transient-Error"), "true")
}

// Permissions sends a ping, which takes the role that payments take.
func (p *Provider) Permissions(ctx context.Context, transport providers.Transport) []providers.Permission {
	permission := providers.Permission{Name: "use Checkout for " + p.merchantAccount}
	if reply := transport.Send(ctx, p.Ping()); reply.Failure != "" {
		permission.Err = fmt.Errorf("no reply from Adyen: %s", reply.Trouble().Explain())
	} else if reply.Status != http.StatusOK {
		permission.Err = fmt.Errorf("status %d from Adyen", reply.Status)
	}
	return []providers.Permission{permission}
}
