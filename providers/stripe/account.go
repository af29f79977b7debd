package stripe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// absentIntent is no PaymentIntent's id, so a request about it can change nothing.
const absentIntent = "pi_opledger_check"

var keyOfMode = regexp.MustCompile(`^[sr]k_(live|test)_`)

// isLive takes the key's word, and the settings' for a key that shows no mode, as a proxy's may not.
func isLive(key string, declared *bool) (bool, error) {
	shown := keyOfMode.FindStringSubmatch(key)
	if shown == nil {
		return declared != nil && *declared, nil
	}
	live := shown[1] == "live"
	if declared != nil && *declared != live {
		return false, fmt.Errorf("live: is %t, but api_key is a %s key", *declared, shown[1])
	}
	return live, nil
}

// Identify returns the id of the account to which the key belongs.
func (p *Provider) Identify(ctx context.Context, transport providers.Transport) (string, error) {
	account, err := get[struct {
		ID string `json:"id"`
	}](ctx, p, transport, "/account", nil)
	switch {
	case err != nil:
		return "", fmt.Errorf("read /v1/account: %w", err)
	case !strings.HasPrefix(account.ID, "acct_") || !adapter.IsToken(account.ID):
		return "", errUnreadable
	default:
		return account.ID, nil
	}
}

// Permissions tries each kind of object that the ledger reads, and asks for writes to a payment that does not exist.
func (p *Provider) Permissions(ctx context.Context, transport providers.Transport) []providers.Permission {
	var permissions []providers.Permission
	for _, list := range []string{"payment_intents", "refunds", "balance_transactions", "payouts"} {
		_, err := get[struct{}](ctx, p, transport, "/"+list, url.Values{"limit": {"1"}})
		permissions = append(permissions, providers.Permission{Name: "read " + list, Err: err})
	}
	// Money out is optional, but its recovery asks every connected account for its payouts.
	if _, err := get[struct{}](ctx, p, transport, "/transfers", url.Values{"limit": {"1"}}); err == nil {
		if _, err = get[struct{}](ctx, p, transport, "/accounts", url.Values{"limit": {"1"}}); errors.Is(err, errNotConnected) {
			err = nil
		}
		permissions = append(permissions, providers.Permission{Name: "read connected accounts", Err: err})
	}
	for _, kind := range []string{"charges", "disputes", "reviews"} {
		_, err := get[struct{}](ctx, p, transport, "/"+kind+"/opledger_check", nil)
		if errors.Is(err, errMissing) {
			err = nil
		}
		permissions = append(permissions, providers.Permission{Name: "read " + kind, Err: err})
	}
	return append(permissions,
		providers.Permission{Name: "write payment_intents", Err: p.mayWrite(ctx, transport, "/payment_intents/"+absentIntent+"/cancel", "")},
		providers.Permission{Name: "write refunds", Err: p.mayWrite(ctx, transport, "/refunds", "payment_intent="+absentIntent)})
}

func (p *Provider) mayWrite(ctx context.Context, transport providers.Transport, path, body string) error {
	request := p.Address(events.Request{Path: p.root + path, Body: body, APIVersion: sdk.APIVersion}, "")
	request.Header.Del("Idempotency-Key")
	switch reply := transport.Send(ctx, request); {
	case reply.Failure != "":
		return fmt.Errorf("no reply from Stripe: %s", reply.Trouble().Explain())
	case reply.Status == http.StatusNotFound, reply.Status == http.StatusBadRequest:
		return nil
	default:
		return fmt.Errorf("status %d from Stripe", reply.Status)
	}
}
