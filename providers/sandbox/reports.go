package sandbox

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"
)

// Report names a CSV report.
type Report string

// The reports. Their times are in UTC.
const (
	StripeBalanceChanges       Report = "stripe_balance_changes"       // every balance transaction but the payouts
	StripePayoutReconciliation Report = "stripe_payout_reconciliation" // what has been paid out, with its payout
	AdyenSettlementDetails     Report = "adyen_settlement_details"     // the closed batches
	AdyenPaymentAccounting     Report = "adyen_payment_accounting"     // every step of every payment
)

// WriteReport writes a report. A batch other than zero limits StripePayoutReconciliation or AdyenSettlementDetails
// to that Payout.Batch.
func (s *Sandbox) WriteReport(w io.Writer, report Report, batch int) error {
	content, err := s.report(report, batch)
	if err != nil {
		return err
	}
	// A slow writer must not hold the lock.
	_, err = w.Write(content)
	return err
}

func (s *Sandbox) report(report Report, number int) ([]byte, error) {
	s.lock()
	defer s.mu.Unlock()
	switch report {
	case StripeBalanceChanges:
		return encodeCSV(stripeRows([]*batch{{lines: s.stripe.books.lines}}, false)), nil
	case StripePayoutReconciliation:
		batches, err := s.stripe.books.pick(number)
		return encodeCSV(stripeRows(batches, true)), err
	case AdyenSettlementDetails:
		batches, err := s.adyen.books.pick(number)
		return encodeCSV(s.adyen.settlementRows(batches)), err
	case AdyenPaymentAccounting:
		return encodeCSV(s.adyen.accountingRows(s.adyen.records)), nil
	}
	return nil, oneOf("report", report, StripeBalanceChanges, StripePayoutReconciliation, AdyenSettlementDetails, AdyenPaymentAccounting)
}

func (b *books) pick(number int) ([]*batch, error) {
	switch {
	case number == 0:
		return b.batches, nil
	case number < 0 || number > len(b.batches):
		return nil, fmt.Errorf("%w: batch %d", ErrNotFound, number)
	}
	return b.batches[number-1 : number], nil
}

func encodeCSV(rows iter.Seq[[]string]) []byte {
	var content bytes.Buffer
	w := csv.NewWriter(&content)
	for row := range rows {
		_ = w.Write(row) // Writing to memory cannot fail.
	}
	w.Flush()
	return content.Bytes()
}

func stripeRows(batches []*batch, withPayout bool) iter.Seq[[]string] {
	header := []string{
		"balance_transaction_id", "created_utc", "available_on_utc", "currency", "gross", "fee", "net", "reporting_category",
		"description", "source_id", "charge_id", "payment_intent_id", "customer_facing_amount", "customer_facing_currency",
		"payment_metadata[" + operationKey + "]", "refund_metadata[" + operationKey + "]", "transfer_metadata[" + operationKey + "]",
	}
	if withPayout {
		header = append(header, "automatic_payout_id", "automatic_payout_effective_at_utc")
	}
	return func(yield func([]string) bool) {
		if !yield(header) {
			return
		}
		for _, b := range batches {
			for _, l := range b.lines {
				row := append(stripeRow(l), b.id, b.created.Format(time.DateTime))
				ofPayout := l.kind == lineManualPayout || l.kind == lineManualPayoutUndone
				if !l.hidden && l.kind != linePayout && (withPayout || !ofPayout) && !yield(row[:len(header)]) {
					return
				}
			}
		}
	}
}

func stripeRow(l *line) []string {
	var chargeID, intentID, amount, currency, paymentOperation, refundOperation, transferOperation string
	if m := l.movement; m != nil {
		chargeID, intentID, paymentOperation = m.payment.intent.charge.id, string(m.payment.intentID()), m.payment.operation
		amount, currency = Stripe.major(l.gross), strings.ToLower(l.gross.currency)
		refundOperation = m.metadata[operationKey]
	}
	if l.kind == lineTransfer {
		transferOperation = l.outflow.operation
	}
	_, category := l.stripeType()
	created := l.created.Format(time.DateTime)
	return []string{
		l.id, created, created, strings.ToLower(l.settled.currency), Stripe.major(l.settled),
		Stripe.major(money{l.fee, l.settled.currency}), Stripe.major(l.net()), category,
		category, l.stripeSource(), chargeID, intentID, amount, currency, paymentOperation, refundOperation, transferOperation,
	}
}
