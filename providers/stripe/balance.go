package stripe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/adapter"
)

// balance lists an account's balance transactions and payouts.
type balance struct{ provider *Provider }

type balanceTransaction struct {
	ID       string `json:"id"`
	Amount   int64  `json:"amount"`
	Net      int64  `json:"net"`
	Currency string `json:"currency"`
	Created  int64  `json:"created"`
	Category string `json:"reporting_category"`
	// Source is an id, or one of many kinds of object.
	Source json.RawMessage `json:"source"`
}

type balancePayout struct {
	ID             string `json:"id"`
	Amount         int64  `json:"amount"`
	Currency       string `json:"currency"`
	Created        int64  `json:"created"`
	Arrival        int64  `json:"arrival_date"`
	Status         string `json:"status"`
	Reconciliation string `json:"reconciliation_status"`
}

func (t balanceTransaction) cursor() string { return t.ID }
func (p balancePayout) cursor() string      { return p.ID }

// Lines hands visit one page of lines after another, newest first.
func (b balance) Lines(ctx context.Context, transport providers.Transport, query providers.BalanceQuery, visit func([]events.ReportLine) error) error {
	values := createdBetween(query.From, query.To)
	values.Set("expand[]", "data.source")
	if query.Payout != "" {
		values.Set("payout", string(query.Payout))
	}
	return eachPage(ctx, b.provider, transport, "/balance_transactions", values, func(transactions []balanceTransaction) error {
		lines := make([]events.ReportLine, len(transactions))
		for i, transaction := range transactions {
			var ok bool
			if lines[i], ok = transaction.line(); !ok {
				return fmt.Errorf("balance transaction %q: %w", adapter.Reference(transaction.ID), errUnreadable)
			}
			lines[i].Payout = query.Payout
		}
		return visit(lines)
	})
}

// Payouts visits the payouts created since a time.
func (b balance) Payouts(ctx context.Context, transport providers.Transport, since time.Time, visit func(events.PayoutRecorded) error) error {
	return eachPage(ctx, b.provider, transport, "/payouts", createdBetween(since, time.Time{}), func(payouts []balancePayout) error {
		for _, payout := range payouts {
			money, ok := adapter.ReadMoney(payout.Amount, payout.Currency, exponent)
			if !ok || !adapter.IsToken(payout.ID) || payout.Created <= 0 {
				return fmt.Errorf("payout %q: %w", adapter.Reference(payout.ID), errUnreadable)
			}
			err := visit(events.PayoutRecorded{
				ID: events.PayoutID(payout.ID), Money: money, Status: string(adapter.Reason(payout.Status, "unknown")),
				CreatedAt: time.Unix(payout.Created, 0).UTC(), ArrivesAt: time.Unix(cmp.Or(payout.Arrival, payout.Created), 0).UTC(),
				Itemized: payout.Reconciliation == "completed",
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func createdBetween(from, to time.Time) url.Values {
	values := url.Values{"limit": {strconv.Itoa(pageSize)}}
	for name, bound := range map[string]time.Time{"created[gte]": from, "created[lt]": to} {
		if !bound.IsZero() {
			values.Set(name, strconv.FormatInt(bound.Unix(), 10))
		}
	}
	return values
}

// eachPage succeeds only if Stripe said that the list has ended.
func eachPage[Item interface{ cursor() string }](ctx context.Context, p *Provider, transport providers.Transport, path string, query url.Values, visit func([]Item) error) error {
	for range providers.MaxReportLines / pageSize {
		next, err := get[page[Item]](ctx, p, transport, path, query)
		if err != nil {
			return err
		}
		if next.Data == nil || len(next.Data) > pageSize {
			return errUnreadable
		}
		if err := visit(next.Data); err != nil || !next.HasMore {
			return err
		}
		if len(next.Data) == 0 || next.Data[len(next.Data)-1].cursor() == query.Get("starting_after") {
			return errUnreadable
		}
		query.Set("starting_after", next.Data[len(next.Data)-1].cursor())
	}
	return errTooManyPages
}

// line gives what itemizedLine gives for the same transaction in a CSV report.
func (t balanceTransaction) line() (events.ReportLine, bool) {
	booked, ok := adapter.ReadMoney(t.Amount, t.Currency, exponent)
	net, netOK := adapter.ReadMoney(t.Net, t.Currency, exponent)
	var sourceID expandable
	if !ok || !netOK || !adapter.IsToken(t.ID) || t.Created <= 0 || len(t.Source) > 0 && json.Unmarshal(t.Source, &sourceID) != nil {
		return events.ReportLine{}, false
	}
	line := events.ReportLine{
		ID: events.LineID(t.ID), Name: string(adapter.Reason(t.Category, "unknown")),
		At: time.Unix(t.Created, 0).UTC(), Reference: sourceID.reference(), Booked: booked, Fee: booked.Amount - net.Amount,
	}
	var source object
	expanded := json.Unmarshal(t.Source, &source) == nil
	payment := source.payment()
	if line.Type = lineType(t.Category, payment != ""); line.Type.OfMoneyOut() && sourceID != "" {
		named := nameMoneyOut(&line, t.Source)
		return line, named
	}
	if !line.Type.OfPayment() || sourceID == "" {
		return line, true
	}
	// Without its source the line would name nobody, and its operation would seem absent.
	if !expanded {
		return line, false
	}
	line.Payment = payment
	if source.is(objectCharge) || source.is(objectRefund) {
		line.Operation = source.operation()
	}
	line.Pending = (line.Type == events.LineCharge || line.Type == events.LineRefund) && source.Status != "succeeded"
	units := source.Amount
	if source.is(objectCharge) && source.AmountCaptured > 0 {
		units = source.AmountCaptured
	}
	if line.Gross = foundMoney(units, source.Currency); line.Gross.Currency == booked.Currency {
		line.Gross = booked
	}
	line.Gross = signedLike(line.Gross, booked)
	return line, true
}
