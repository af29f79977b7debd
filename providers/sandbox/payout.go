package sandbox

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Payout is a closed batch of one provider's balance in one currency.
type Payout struct {
	Provider Provider `json:"provider"`
	// ID is Stripe's payout id, or the file name of Adyen's settlement details report.
	ID string `json:"id"`
	// Batch counts each provider's payouts from 1.
	Batch int `json:"batch"`
	// Amount is the net in ISO 4217 minor units. If it is negative, Stripe debits it and Adyen carries it forward.
	Amount   int64     `json:"amount"`
	Currency string    `json:"currency"`
	Time     time.Time `json:"time"`
}

type batch struct {
	identity
	number int
	net    money
	lines  []*line // the last is the payout or the transfer to the next batch
}

// Payout closes a batch for each settlement currency in which something was booked since the last one, and sends
// payout.paid or REPORT_AVAILABLE.
func (s *Sandbox) Payout(provider Provider) ([]Payout, error) {
	if err := provider.validate(); err != nil {
		return nil, err
	}
	s.lock()
	defer s.mu.Unlock()
	b := &s.account(provider).books
	open := map[string][]*line{}
	for _, l := range b.lines[b.closed:] {
		if l.batch == nil && !l.void {
			open[l.settled.currency] = append(open[l.settled.currency], l)
		}
	}
	b.closed = len(b.lines)
	payouts := []Payout{}
	for _, currency := range slices.Sorted(maps.Keys(open)) {
		closed := s.closeBatch(provider, currency, open[currency])
		payouts = append(payouts, Payout{provider, closed.id, closed.number, provider.toISO(closed.net), currency, closed.created})
		if provider == Stripe {
			s.stripe.announcePayout(closed)
		} else {
			s.adyen.announceBatch(closed)
		}
	}
	if provider == Adyen {
		s.adyen.publishAccounting()
	}
	return payouts, nil
}

func (s *Sandbox) closeBatch(provider Provider, currency string, lines []*line) *batch {
	b := &s.account(provider).books
	closed := &batch{identity: identity{s.newID(provider, "po"), s.clock.now}, number: len(b.batches) + 1}
	if provider == Adyen {
		closed.id = fmt.Sprintf("settlement_detail_report_batch_%d.csv", closed.number)
	}
	closed.lines = append(closed.lines, lines...)
	closed.lines = append(closed.lines, s.addLine(provider, lineFee, provider.fromISO(-batchFee, currency)))
	closed.net.currency = currency
	for _, l := range closed.lines {
		closed.net.units += l.net().units
	}
	last := s.addLine(provider, linePayout, money{-closed.net.units, currency})
	if provider == Adyen && closed.net.units < 0 {
		last.kind = lineCarriedOut
		s.addLine(provider, lineCarriedIn, closed.net).id = fmt.Sprintf("Balancetransfer from batch %d", closed.number)
	}
	closed.lines = append(closed.lines, last)
	for _, l := range closed.lines {
		l.batch = closed
	}
	b.batches = append(b.batches, closed)
	return closed
}
