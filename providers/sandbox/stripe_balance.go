package sandbox

import (
	"encoding/json"
	"strings"
)

type transactionView struct {
	objectView
	AvailableOn       int64           `json:"available_on"`
	BalanceType       string          `json:"balance_type"`
	Description       string          `json:"description"`
	ExchangeRate      json.RawMessage `json:"exchange_rate"`
	Fee               int64           `json:"fee"`
	FeeDetails        []feeView       `json:"fee_details"`
	Net               int64           `json:"net"`
	ReportingCategory string          `json:"reporting_category"`
	Source            json.RawMessage `json:"source"`
	Type              string          `json:"type"`
}

type feeView struct {
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
	Type     string `json:"type"`
}

func (l *line) stripeType() (transactionType, category string) {
	switch l.kind {
	case lineCapture:
		return "charge", "charge"
	case lineRefund:
		return "refund", "refund"
	case lineRelease:
		return "refund", "partial_capture_reversal"
	case lineRefundUndone:
		return "refund_failure", "refund_failure"
	case lineDispute:
		return "adjustment", "dispute"
	case lineDisputeUndone:
		return "adjustment", "dispute_reversal"
	case lineFee:
		return "stripe_fee", "fee"
	case lineTopUp:
		return "topup", "topup"
	case lineTransfer:
		return "transfer", "transfer"
	case lineTransferReversed:
		return "transfer_refund", "transfer_reversal"
	case lineManualPayoutUndone:
		if l.outflow.status == statusCanceled {
			return "payout_cancel", "payout_reversal"
		}
		return "payout_failure", "payout_reversal"
	default:
		return "payout", "payout"
	}
}

func (l *line) stripeSource() string {
	switch {
	case l.kind == linePayout:
		return l.batch.id
	case l.kind == lineCapture:
		return l.movement.payment.intent.charge.id
	case l.outflow != nil:
		return l.outflow.id
	case l.movement != nil:
		return l.movement.id
	}
	return ""
}

func (a *stripeAccount) viewTransaction(l *line, expand bool) *transactionView {
	view := &transactionView{
		objectView:  viewObject("balance_transaction", l.identity, l.settled, "available"),
		AvailableOn: l.created.Unix(), BalanceType: "payments", Fee: l.fee, FeeDetails: []feeView{}, Net: l.net().units,
		Source: mustJSON(nullable(l.stripeSource())),
	}
	view.Type, view.ReportingCategory = l.stripeType()
	view.Description = view.ReportingCategory
	if l.fee != 0 {
		view.FeeDetails = []feeView{{l.fee, view.Currency, "stripe_fee"}}
	}
	if l.gross.currency != l.settled.currency {
		// Stripe's rate is between the two currencies' API units.
		places := 6 + Stripe.exponent(l.gross.currency) - Stripe.exponent(l.settled.currency)
		view.ExchangeRate = json.RawMessage(decimal(l.rate, places))
	}
	if expand {
		view.Source = a.expandSource(l)
	}
	return view
}

// expandSource takes the amount from the line, which differs from its source's only after Misreport.
func (a *stripeAccount) expandSource(l *line) json.RawMessage {
	currency, m := strings.ToLower(l.gross.currency), l.movement
	switch l.kind {
	case lineCapture:
		view := a.viewCharge(m.payment.intent.charge)
		view.Currency = currency
		view.Amount += l.gross.units - m.amount
		view.AmountCaptured += l.gross.units - m.amount
		return mustJSON(view)
	case lineRefund:
		view := a.viewRefund(m)
		view.Amount, view.Currency = -l.gross.units, currency
		return mustJSON(view)
	case lineRefundUndone, lineRelease:
		return mustJSON(a.viewRefund(m))
	case lineDispute, lineDisputeUndone:
		return mustJSON(a.viewDispute(m))
	case linePayout:
		return mustJSON(a.viewPayout(l.batch))
	case lineTransfer, lineTransferReversed, lineManualPayout, lineManualPayoutUndone:
		return a.expandOutflow(l.outflow)
	default:
		return nil
	}
}

func (r *stripeRequest) allows(filter, value string) bool {
	return !r.form.Has(filter) || strings.EqualFold(r.form.Get(filter), value)
}

func (a *stripeAccount) listTransactions(r *stripeRequest) reply {
	lines, expand := a.books.lines, r.expands("data.source")
	if r.form.Has("payout") {
		paid, ok := find(a.books.batches, r.form.Get("payout"))
		if !ok {
			return missing("payout")
		}
		lines = paid.lines
	}
	return list(a, r, lines, func(l *line) *transactionView {
		transactionType, _ := l.stripeType()
		if l.hidden || !r.allows("type", transactionType) || !r.allows("source", l.stripeSource()) ||
			!r.allows("currency", l.settled.currency) {
			return nil
		}
		return a.viewTransaction(l, expand)
	})
}
