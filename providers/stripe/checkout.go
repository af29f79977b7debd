package stripe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// This file reads Checkout Sessions. A session never shows a payment as paid: its intent does, with the review that may hold it.

const (
	objectSession = "checkout.session"
	sessionsPath  = "/checkout/sessions"
)

var _ providers.CheckoutReader = (*Provider)(nil)

var sessionStatuses = map[sdk.CheckoutSessionStatus]events.CheckoutStatus{
	sdk.CheckoutSessionStatusOpen:     events.CheckoutOpen,
	sdk.CheckoutSessionStatusComplete: events.CheckoutComplete,
	sdk.CheckoutSessionStatusExpired:  events.CheckoutExpired,
}

// session has the fields that only a Checkout Session has. Its link and client secret are not among them.
type session struct {
	AmountTotal int64 `json:"amount_total"`
	ExpiresAt   int64 `json:"expires_at"`
}

func isHosted(intent events.Intent) bool {
	return intent.Type == events.KindPayment && intent.Flow == events.FlowHosted
}

// sessionFindings reads one of our sessions. failed means that its intent is known to have failed since it was completed.
func sessionFindings(s *object, failed bool) []events.Finding {
	if !s.is(objectSession) || s.operation() == "" {
		return nil
	}
	status, known := sessionStatuses[sdk.CheckoutSessionStatus(s.Status)]
	if !known {
		return []events.Finding{unrecognized(s.operation(), objectSession+"."+s.Status)}
	}
	checkout := events.Checkout{ID: s.reference(), Status: status}
	if at := time.Unix(s.ExpiresAt, 0).UTC(); at.Year() >= 2000 && at.Year() <= 9999 {
		checkout.ExpiresAt = at
	}
	if status != events.CheckoutComplete {
		return []events.Finding{checkout.Finding(s.operation(), "")}
	}
	if failed {
		checkout.Status = events.CheckoutFailed
	}
	return []events.Finding{checkout.Finding(s.operation(), s.PaymentIntent.reference())}
}

// asks reports whether a session is for exactly an intent's money.
func (o *object) asks(intent events.Intent) bool {
	units, err := toUnits(intent.Money())
	return err == nil && o.AmountTotal == units && strings.EqualFold(o.Currency, string(intent.Currency))
}

// classifySession reads the 200 of a call that opens or expires a session.
func classifySession(call providers.Call, answer *object) events.Classification {
	found := sessionFindings(answer, false)
	if len(found) == 0 || answer.operation() != call.Operation {
		return verdict(events.ClassAmbiguous, "stripe.unexpected_object", events.AdviceStop)
	}
	var result events.Classification
	switch status := found[0].Checkout.Status; {
	case call.Step == events.StepClose && status == events.CheckoutExpired:
		result = verdict(events.ClassSucceeded, "stripe.closed", "")
	case call.Step == events.StepClose, status == "":
		return verdict(events.ClassAmbiguous, "stripe.unexpected_object", events.AdviceStop)
	case !answer.asks(call.Intent):
		// With no finding the ledger never gives its link out.
		return verdict(events.ClassAmbiguous, "stripe.unexpected_amount", events.AdviceStop)
	default:
		result = verdict(events.ClassAccepted, "stripe.checkout_opened", "")
	}
	result.Findings = found
	return result
}

// queryCheckout reads a hosted payment's session, and then the intent that its shopper has made, if any.
func (p *Provider) queryCheckout(ctx context.Context, transport providers.Transport, payment providers.Payment) events.StatusQueried {
	s, err := p.findSession(ctx, transport, payment)
	if err != nil {
		return failedQuery(err, nil)
	}
	found := sessionFindings(&s, false)
	if id := s.PaymentIntent.reference(); id != "" {
		intent, tries, err := p.readPayment(ctx, transport, id, payment.Operation)
		if err != nil {
			return failedQuery(err, append(found, tries...))
		}
		// The intent was read after the session, so its failure is not that of an earlier try.
		found = sessionFindings(&s, intent.intentStatus() == sdk.PaymentIntentStatusRequiresPaymentMethod)
		more, err := p.readAftermath(ctx, transport, &intent, payment)
		if found = slices.Concat(found, tries, more); err != nil {
			return failedQuery(err, found)
		}
	}
	return events.StatusQueried{Result: events.QueryFound, Rule: "stripe.checkout_retrieved", Findings: found}
}

// findSession reads a payment's session by its id or, after a loss, by its intent or among those that are open.
func (p *Provider) findSession(ctx context.Context, transport providers.Transport, payment providers.Payment) (object, error) {
	ours := func(s object) bool { return s.is(objectSession) && s.operation() == payment.Operation }
	if adapter.IsToken(string(payment.Checkout)) {
		s, err := get[object](ctx, p, transport, sessionsPath+"/"+string(payment.Checkout), nil)
		if err == nil && (!s.is(objectSession) || s.reference() != payment.Checkout) {
			err = errUnreadable
		}
		// Somebody may have edited our id out of its metadata.
		s.Metadata = map[string]string{metadataOperation: string(payment.Operation)}
		return s, err
	}
	intents, searchErr := p.findIntents(ctx, transport, payment)
	query := url.Values{"status": {string(sdk.CheckoutSessionStatusOpen)}}
	if len(intents) > 0 {
		query = naming(intents[0])
	}
	sessions, err := p.list(ctx, transport, sessionsPath, query)
	if i := slices.IndexFunc(sessions, ours); i >= 0 {
		return sessions[i], nil
	}
	if err = errors.Join(searchErr, err); err != nil {
		return object{}, err
	}
	return object{}, errMissing
}

// CheckoutAction returns the link to an open session or, for one that is embedded in the shop's page, its client secret.
func (p *Provider) CheckoutAction(ctx context.Context, transport providers.Transport, payment providers.Payment) (events.JSON, error) {
	if !adapter.IsToken(string(payment.Checkout)) {
		return "", errMissing
	}
	s, err := get[struct {
		object
		URL          string `json:"url"`
		ClientSecret string `json:"client_secret"`
	}](ctx, p, transport, sessionsPath+"/"+string(payment.Checkout), nil)
	switch {
	case err != nil:
		return "", err
	case s.Status != string(sdk.CheckoutSessionStatusOpen):
		return "", nil
	case !s.asks(payment.Intent):
		return "", fmt.Errorf("the checkout at Stripe is not for %s: cancel the payment", payment.Intent.Money())
	case s.URL == "" && s.ClientSecret == "":
		return "", errUnreadable
	}
	text, _ := json.Marshal(struct { // Strings always encode.
		Type         string           `json:"type"`
		ID           events.Reference `json:"id"`
		URL          string           `json:"url,omitempty"`
		ClientSecret string           `json:"client_secret,omitempty"`
	}{"checkout", payment.Checkout, s.URL, s.ClientSecret})
	return adapter.Action(text), nil
}

// listSessions visits our sessions, of which an open one may have no intent yet.
func (p *Provider) listSessions(ctx context.Context, transport providers.Transport, since time.Time, visit func(events.Receipt) error) error {
	err := p.each(ctx, transport, sessionsPath, since, func(s *object) error {
		if s.operation() == "" {
			return nil
		}
		found := sessionFindings(s, false)
		if len(found) == 0 || found[0].Checkout.ID == "" {
			return errUnreadable
		}
		return visit(listed(s, found[0].Reference, found))
	})
	if errors.Is(err, errForbidden) {
		// A restricted key that may not read sessions cannot have opened one.
		return nil
	}
	return err
}
