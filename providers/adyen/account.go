package adyen

import (
	"context"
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

// isLive takes the settings' word for a proxy's address, and not against one of Adyen's own.
func isLive(endpoint adapter.Endpoint, declared *bool) (bool, error) {
	shown := looksLive(endpoint)
	if declared == nil {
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
