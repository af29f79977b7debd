package stripe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// isCharge reports whether a payment goes by its charge's id, as one from before payment intents does.
func isCharge(payment events.Reference) bool {
	return strings.HasPrefix(string(payment), "ch_") || strings.HasPrefix(string(payment), "py_")
}

// naming returns the parameter that names a payment.
func naming(payment events.Reference) url.Values {
	if isCharge(payment) {
		return url.Values{"charge": {string(payment)}}
	}
	return url.Values{"payment_intent": {string(payment)}}
}

// payment returns the id of the payment that a charge, refund or dispute is of.
func (o *object) payment() events.Reference {
	if o.PaymentIntent == "" && o.is(objectCharge) {
		return o.reference()
	}
	return cmp.Or(o.PaymentIntent, o.Charge).reference()
}

// asIntent shows a charge that has no intent as the intent that it would have had.
func (o *object) asIntent() object {
	intent := *o
	intent.Object, intent.LatestCharge, intent.Status = objectIntent, expandable(o.ID), string(sdk.PaymentIntentStatusProcessing)
	if o.Status == string(sdk.ChargeStatusSucceeded) && o.Captured {
		intent.Status, intent.AmountReceived = string(sdk.PaymentIntentStatusSucceeded), cmp.Or(o.AmountCaptured, o.Amount)
	}
	if intent.AmountReceived < o.Amount {
		intent.CaptureMethod = "manual"
	}
	return intent
}

// retrieve reads a payment afresh, as an intent.
func (p *Provider) retrieve(ctx context.Context, transport providers.Transport, id events.Reference) (object, error) {
	if !isCharge(id) {
		return get[object](ctx, p, transport, "/payment_intents/"+string(id), nil)
	}
	charge, err := get[object](ctx, p, transport, "/charges/"+string(id), nil)
	if err == nil && (!charge.is(objectCharge) || charge.PaymentIntent != "") {
		err = errMissing
	}
	return charge.asIntent(), err
}

// aftermath is what a charge says of its refunds and disputes. Most have none, which spares two requests.
type aftermath struct {
	Refunded int64 `json:"amount_refunded"`
	Disputed bool  `json:"disputed"`
}

// existing is an intent with its charge expanded, or a charge.
type existing struct {
	object
	aftermath
	Created  int64      `json:"created"`
	Customer expandable `json:"customer"`
	Latest   *struct {
		ID      string `json:"id"`
		Created int64  `json:"created"`
		aftermath
	} `json:"latest_charge"`
}

// Existing reads a payment by the id of its intent or of its charge, with its refunds and disputes.
func (p *Provider) Existing(ctx context.Context, transport providers.Transport, id events.Reference) (providers.Existing, error) {
	if !adapter.IsToken(string(id)) || !isCharge(id) && !strings.HasPrefix(string(id), "pi_") {
		return providers.Existing{}, adapter.Refuse("provider_reference", "must be the id of a payment intent (pi_…) or of a charge (ch_… or py_…)")
	}
	read, err := p.readExisting(ctx, transport, id)
	if errors.Is(err, errMissing) {
		err = adapter.Refuse("provider_reference", "Stripe has no such payment in this account and mode")
	}
	if err != nil {
		return providers.Existing{}, err
	}
	intent := &read.object
	if intent.AmountReceived == 0 && intent.intentStatus() != sdk.PaymentIntentStatusRequiresCapture {
		return providers.Existing{}, adapter.Refuse("provider_reference", "the payment has taken no money, and holds none that the ledger could capture")
	}
	found := providers.Existing{
		Reference: intent.reference(), Findings: intentFindings(intent, ""), Money: foundMoney(intent.Amount, intent.Currency),
		Captured: foundMoney(intent.AmountReceived, intent.Currency).Amount, Capture: events.CaptureAutomatic,
		Customer: string(read.Customer.reference()), PaidAt: time.Unix(read.Created, 0).UTC(), Operation: intent.operation(),
	}
	if intent.CaptureMethod == "manual" {
		found.Capture = events.CaptureManual
	}
	if found.Currency == "" {
		return found, errUnreadable
	}
	return found, p.addAftermath(ctx, transport, &read, &found)
}

func (p *Provider) readExisting(ctx context.Context, transport providers.Transport, id events.Reference) (existing, error) {
	if isCharge(id) {
		charge, err := get[existing](ctx, p, transport, "/charges/"+string(id), nil)
		switch {
		case err != nil:
			return charge, err
		case charge.Status == string(sdk.ChargeStatusFailed):
			// Its intent may have been paid by another charge, which is not what was asked for.
			return charge, adapter.Refuse("provider_reference", "the charge failed")
		case charge.PaymentIntent.reference() == "":
			charge.object = charge.asIntent()
			return charge, nil
		}
		id = charge.PaymentIntent.reference()
	}
	intent, err := get[existing](ctx, p, transport, "/payment_intents/"+string(id), url.Values{"expand[]": {"latest_charge"}})
	if err == nil && (!intent.is(objectIntent) || intent.reference() != id) {
		err = errUnreadable
	}
	if intent.Latest != nil {
		intent.LatestCharge, intent.aftermath, intent.Created = expandable(intent.Latest.ID), intent.Latest.aftermath, cmp.Or(intent.Latest.Created, intent.Created)
	}
	return intent, err
}

func (p *Provider) addAftermath(ctx context.Context, transport providers.Transport, read *existing, to *providers.Existing) error {
	for _, each := range []struct {
		some     bool
		path     string
		findings func(*object) []events.Finding
	}{{read.Refunded > 0, "/refunds", refundFindings}, {read.Disputed, "/disputes", disputeFindings}} {
		if !each.some {
			continue
		}
		query := naming(to.Reference)
		if each.path == "/refunds" && read.partlyCaptured() {
			query.Set("expand[]", "data.balance_transaction")
		}
		objects, err := p.list(ctx, transport, each.path, query)
		if err != nil {
			return fmt.Errorf("read %s: %w", each.path, err)
		}
		for i := range objects {
			objects[i].PaymentIntent = expandable(to.Reference)
			to.Findings = append(to.Findings, each.findings(&objects[i])...)
		}
	}
	return nil
}
