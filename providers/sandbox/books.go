package sandbox

import (
	"cmp"
	"math/big"
)

// Fees, in ISO minor units of the settlement currency.
const (
	captureFeeFixed    = 25
	captureFeePerMille = 15
	disputeFee         = 1500
	batchFee           = 100
)

type lineKind int

const (
	lineCapture lineKind = iota
	lineCaptureUndone
	lineRefund
	lineRefundUndone
	lineRelease
	lineDispute
	lineDisputeAgain
	lineDisputeUndone
	lineFee
	linePayout
	lineCarriedOut
	lineCarriedIn
	lineTopUp
	lineTransfer
	lineTransferReversed
	lineManualPayout
	lineManualPayoutUndone
)

// line is one change of the merchant's balance. A debit is negative.
type line struct {
	identity
	kind     lineKind
	movement *movement // nil for the account's own lines
	outflow  *outflow  // on the lines of a transfer, a reversal or a payout that was asked for
	gross    money     // in the shopper's currency
	settled  money     // the same, in the settlement currency
	fee      int64
	rate     int64 // in millionths
	batch    *batch
	hidden   bool // left out of the API and the reports
	void     bool // undone before it was paid out
}

type books struct {
	lines   []*line
	closed  int // lines before this have been through a payout
	batches []*batch
}

func (l *line) net() money { return money{l.settled.units - l.fee, l.settled.currency} }

func (l *line) transactionID() nullable {
	if l == nil {
		return ""
	}
	return nullable(l.id)
}

func (s *Sandbox) book(kind lineKind, m *movement) *line {
	gross := m.money()
	if kind == lineCaptureUndone || kind == lineRefund || kind == lineRelease || kind == lineDispute || kind == lineDisputeAgain {
		gross.units = -gross.units
	}
	l := s.addLine(m.payment.provider, kind, gross)
	l.movement = m
	s.price(l)
	return l
}

func (s *Sandbox) addLine(provider Provider, kind lineKind, gross money) *line {
	l := &line{identity: identity{s.newID(provider, "txn"), s.clock.now}, kind: kind, gross: gross, settled: gross, rate: million}
	b := &s.account(provider).books
	b.lines = append(b.lines, l)
	return l
}

// price converts a movement's line to the settlement currency and sets its fee.
func (s *Sandbox) price(l *line) {
	provider, currency := l.movement.payment.provider, cmp.Or(s.behavior.SettlementCurrency, l.gross.currency)
	l.settled, l.rate = l.gross, million
	if currency != l.gross.currency {
		l.rate = cmp.Or(s.behavior.ExchangeRateMillionths, 1_100_000)
		units := big.NewInt(rescale(l.gross.units, 0, provider.exponent(currency)))
		units.Mul(units, big.NewInt(l.rate)).Quo(units, big.NewInt(rescale(million, 0, provider.exponent(l.gross.currency))))
		l.settled = provider.whole(money{units.Int64(), currency})
	}
	switch l.kind {
	case lineCapture:
		l.fee = provider.fromISO(captureFeeFixed+provider.toISO(l.settled)*captureFeePerMille/1000, currency).units
	case lineDispute:
		l.fee = provider.fromISO(disputeFee, currency).units
	default:
	}
}
