package stripe

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// clockMargin is how much earlier than our first attempt Stripe may date what that made.
const clockMargin = 2 * time.Hour

// onAccount reads in the name of a connected account, if it has one.
type onAccount struct {
	providers.Transport
	account string
}

func (t onAccount) Send(ctx context.Context, request providers.Outgoing) providers.Reply {
	if t.account != "" {
		request.Header.Set(accountHeader, t.account)
	}
	return t.Transport.Send(ctx, request)
}

// queryMoneyOut reads a transfer with its reversals, or a payout. Search covers none of them, so
// one whose id is not known is looked for on every page of its list.
func (p *Provider) queryMoneyOut(ctx context.Context, transport providers.Transport, target providers.Target) events.StatusQueried {
	transport = onAccount{transport, connectedAccount(target.Intent)}
	look := p.findMoneyOut
	if target.Intent.Type == events.KindTransferReversal {
		look = p.findReversal
	}
	found, err := look(ctx, transport, target)
	switch {
	case errors.Is(err, errNotConnected):
		// That is no trouble of the platform's account, and asking again would not help.
		return events.StatusQueried{Result: events.QueryUnsupported, Rule: "stripe.not_connected"}
	case err != nil:
		return events.StatusQueried{Result: events.QueryFailed, Rule: "stripe.query_failed", Findings: found}
	case len(found) == 0:
		return events.StatusQueried{Result: events.QueryNotFound, Rule: "stripe.not_listed"}
	default:
		return events.StatusQueried{Result: events.QueryFound, Rule: "stripe.listed", Findings: found}
	}
}

// findMoneyOut returns a transfer's or a payout's findings. With an error it returns those so far, which are no less true.
func (p *Provider) findMoneyOut(ctx context.Context, transport providers.Transport, target providers.Target) ([]events.Finding, error) {
	path, filter := "/payouts", url.Values{}
	if target.Intent.Type == events.KindTransfer {
		path, filter = "/transfers", url.Values{"destination": {target.Intent.Destination}}
	}
	var found []events.Finding
	take := func(o *object) (err error) {
		own := ownMoneyOut(target, o)
		if len(own) > 0 {
			own, err = p.withAllReversals(ctx, transport, o, own)
		}
		found = append(found, own...)
		return err
	}
	if adapter.IsToken(string(target.Reference)) {
		o, err := get[object](ctx, p, transport, path+"/"+string(target.Reference), nil)
		if err == nil {
			err = take(&o)
		}
		// A reference that a person gave may be wrong.
		if len(found) > 0 || (err != nil && !errors.Is(err, errMissing)) {
			return found, err
		}
	}
	since := target.Since
	if !since.IsZero() {
		since = since.Add(-clockMargin)
	}
	err := p.eachWhere(ctx, transport, path, filter, since, func(o *object) error {
		if o.operation() != target.Operation {
			return nil
		}
		return take(o)
	})
	if errors.Is(err, errMissing) {
		// Stripe has no such destination.
		return found, nil
	}
	return found, err
}

// withAllReversals adds the reversals that a transfer does not embed. It has only its latest.
func (p *Provider) withAllReversals(ctx context.Context, transport providers.Transport, o *object, found []events.Finding) ([]events.Finding, error) {
	if o.AmountReversed == 0 || (o.Reversals != nil && !o.Reversals.HasMore) {
		return found, nil
	}
	err := p.each(ctx, transport, reversalsPath(o.reference()), time.Time{}, func(reversal *object) error {
		if !reversal.is(objectReversal) || len(found) > pagesMax*pageSize {
			return errUnreadable
		}
		if own := moneyOutFindings(reversal, "")[0]; !slices.Contains(found, own) {
			found = append(found, own)
		}
		return nil
	})
	return found, err
}

// findReversal reads a reversal's transfer. If others have left too little of that for ours, it never ran and never can.
func (p *Provider) findReversal(ctx context.Context, transport providers.Transport, target providers.Target) ([]events.Finding, error) {
	if !adapter.IsToken(string(target.Source)) {
		return nil, nil
	}
	transfer, err := get[object](ctx, p, transport, "/transfers/"+string(target.Source), nil)
	if err != nil {
		return nil, err
	} else if !transfer.is(objectTransfer) || transfer.reference() != target.Source {
		return nil, errUnreadable
	}
	found, err := p.withAllReversals(ctx, transport, &transfer, moneyOutFindings(&transfer, ""))
	left := found[0].Amount
	for _, reversal := range found[1:] {
		if reversal.Operation == target.Operation || reversal.Reference == target.Reference {
			return found, err
		}
		left -= reversal.Amount
	}
	if err == nil && found[0].Amount > 0 && left < target.Intent.Amount {
		found = append(found, ownFinding(target, events.StatusPrecluded, "transfer_already_reversed"))
	}
	return found, err
}
