package stripe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

const (
	pageSize = 100
	pagesMax = 10
)

var (
	errMissing      = errors.New("no such object at Stripe")
	errTooManyPages = errors.New("list at Stripe has too many pages")
	errForbidden    = errors.New("a restricted key must be allowed to read this")
	errNotConnected = errors.New("no such connected account at Stripe")
	errUnreadable   = errors.New("reply from Stripe is unreadable")
)

// get reads a path under /v1. Its errors hold codes only, since Stripe's
// messages can quote the API key.
func get[Answer any](ctx context.Context, p *Provider, transport providers.Transport, path string, query url.Values) (Answer, error) {
	address := p.origin + p.root + path
	if len(query) > 0 {
		address += "?" + query.Encode()
	}
	reply := transport.Send(ctx, providers.Outgoing{
		Method: http.MethodGet, URL: address,
		Header: http.Header{"Authorization": {p.authorization()}, "Stripe-Version": {sdk.APIVersion}},
	})
	var answer Answer
	if reply.Failure != "" {
		return answer, fmt.Errorf("no reply from Stripe: %s", reply.Trouble().Explain())
	}
	if reply.Status == http.StatusForbidden || reply.Status == http.StatusBadRequest {
		if code := readError(reply.Body).Code; code == sdk.ErrorCodeAccountInvalid || code == sdk.ErrorCodePlatformAccountRequired {
			return answer, errNotConnected
		}
	}
	if reply.Status == http.StatusForbidden {
		return answer, fmt.Errorf("status 403 from Stripe, code %q: %w", readError(reply.Body).reason(), errForbidden)
	}
	if reply.Status != http.StatusOK {
		failure := readError(reply.Body)
		if failure.Code == sdk.ErrorCodeResourceMissing {
			return answer, errMissing
		}
		return answer, fmt.Errorf("status %d from Stripe, code %q", reply.Status, failure.reason())
	}
	if adapter.Decode(reply.Body, &answer) != nil {
		return answer, errUnreadable
	}
	return answer, nil
}

// list returns every object of a list or a search, or those so far and an error.
func (p *Provider) list(ctx context.Context, transport providers.Transport, path string, query url.Values) ([]object, error) {
	var all []object
	kept := 0
	query.Set("limit", strconv.Itoa(pageSize))
	for range pagesMax {
		next, err := get[page[object]](ctx, p, transport, path, query)
		if err != nil {
			return all, err
		}
		if kept += slim(next.Data); next.Data == nil || len(next.Data) > pageSize || kept > listTextMax {
			return all, errUnreadable
		}
		all = append(all, next.Data...)
		switch {
		case !next.HasMore:
			return all, nil
		case next.NextPage != "":
			query.Set("page", next.NextPage)
		case len(next.Data) > 0:
			query.Set("starting_after", all[len(all)-1].ID)
		default:
			return all, errUnreadable
		}
	}
	return all, errTooManyPages
}

// NextAction returns Stripe's next_action with the intent's client_secret added.
// An intent that the browser has yet to confirm has the type "confirm_payment",
// and one that needs nothing of the shopper has no action.
func (p *Provider) NextAction(ctx context.Context, transport providers.Transport, payment events.Reference) (events.JSON, error) {
	if !adapter.IsToken(string(payment)) {
		return "", errMissing
	}
	intent, err := get[struct {
		Status       sdk.PaymentIntentStatus `json:"status"`
		ClientSecret events.JSON             `json:"client_secret"`
		NextAction   map[string]events.JSON  `json:"next_action"`
	}](ctx, p, transport, "/payment_intents/"+string(payment), nil)
	if err != nil {
		return "", err
	}
	next := intent.NextAction
	switch {
	case intent.Status == sdk.PaymentIntentStatusRequiresAction && next != nil:
	case intent.Status == sdk.PaymentIntentStatusRequiresPaymentMethod, intent.Status == sdk.PaymentIntentStatusRequiresConfirmation:
		next = map[string]events.JSON{"type": `"confirm_payment"`}
	default:
		return "", nil
	}
	next["client_secret"] = intent.ClientSecret
	text, err := json.Marshal(next)
	if action := adapter.Action(text); err == nil && action != "" {
		return action, nil
	}
	return "", errUnreadable
}
