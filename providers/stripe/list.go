package stripe

import (
	"context"
	"encoding/json"
	"net/url"
	"strconv"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

// ListSince visits our payment intents, holds and declines among them, our sessions, our money out, and every dispute and refund.
// Unlike a search, a list has an object as soon as it exists.
func (p *Provider) ListSince(ctx context.Context, transport providers.Transport, since time.Time, visit func(events.Receipt) error) error {
	err := p.each(ctx, transport, "/payment_intents", since, func(intent *object) error {
		if intent.operation() == "" {
			return nil
		}
		found := intentFindings(intent, intent.operation())
		if !intent.is(objectIntent) || len(found) == 0 {
			return errUnreadable // It is ours, so the list must not count as whole.
		}
		return visit(listed(intent, intent.reference(), found))
	})
	if err != nil {
		return err
	}
	if err := p.listSessions(ctx, transport, since, visit); err != nil {
		return err
	}
	if err := (moneyOutList{p, transport, since, visit}).all(ctx); err != nil {
		return err
	}
	err = p.each(ctx, transport, "/disputes", since, func(dispute *object) error {
		return visit(listed(dispute, dispute.payment(), disputeFindings(dispute)))
	})
	if err != nil {
		return err
	}
	return p.each(ctx, transport, "/refunds", since, func(refund *object) error {
		found := refundFindings(refund)
		switch {
		case len(found) > 0:
			return visit(listed(refund, refund.PaymentIntent.reference(), found))
		case refund.operation() != "":
			return errUnreadable
		default:
			return nil
		}
	})
}

func listed(o *object, payment events.Reference, found []events.Finding) events.Receipt {
	content, _ := json.Marshal(found) // Strings and integers always encode.
	return events.Receipt{
		ID: events.ReceiptID(string(o.reference()) + ":" + string(events.Sum(content)[:12])), Name: "listed " + o.Object,
		Operation: o.operation(), Payment: payment, Findings: found,
	}
}

// each visits a list of any length, a page at a time. Each page ends at an older object, so it comes to an end.
func (p *Provider) each(ctx context.Context, transport providers.Transport, path string, since time.Time, visit func(*object) error) error {
	return p.eachWhere(ctx, transport, path, url.Values{}, since, visit)
}

func (p *Provider) eachWhere(ctx context.Context, transport providers.Transport, path string, query url.Values, since time.Time, visit func(*object) error) error {
	query.Set("limit", strconv.Itoa(pageSize))
	if !since.IsZero() {
		query.Set("created[gte]", strconv.FormatInt(since.Unix(), 10))
	}
	for {
		next, err := get[page[object]](ctx, p, transport, path, query)
		if err != nil {
			return err
		}
		stuck := len(next.Data) == 0 || next.Data[len(next.Data)-1].ID == query.Get("starting_after")
		if next.Data == nil || len(next.Data) > pageSize || (next.HasMore && stuck) {
			return errUnreadable
		}
		for i := range next.Data {
			if err := visit(&next.Data[i]); err != nil {
				return err
			}
		}
		if !next.HasMore {
			return nil
		}
		query.Set("starting_after", next.Data[len(next.Data)-1].ID)
	}
}
