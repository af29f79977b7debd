package stripe

import (
	"cmp"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/internal/reportcsv"
)

const (
	columnID               reportcsv.Column = "balance_transaction_id"
	columnCreated          reportcsv.Column = "created"
	columnCreatedUTC       reportcsv.Column = "created_utc"
	columnCurrency         reportcsv.Column = "currency"
	columnGross            reportcsv.Column = "gross"
	columnFee              reportcsv.Column = "fee"
	columnNet              reportcsv.Column = "net"
	columnCategory         reportcsv.Column = "reporting_category"
	columnSource           reportcsv.Column = "source_id"
	columnCharge           reportcsv.Column = "charge_id"
	columnIntent           reportcsv.Column = "payment_intent_id"
	columnShopperAmount    reportcsv.Column = "customer_facing_amount"
	columnShopperCurrency  reportcsv.Column = "customer_facing_currency"
	columnPaymentOperation reportcsv.Column = "payment_metadata[" + metadataOperation + "]"
	columnRefundOperation  reportcsv.Column = "refund_metadata[" + metadataOperation + "]"
	columnPayout           reportcsv.Column = "automatic_payout_id"
)

var itemizedReport = &reportcsv.Format{
	Name:     "Stripe itemized",
	Required: []reportcsv.Column{columnID, columnCurrency, columnGross, columnFee, columnNet, columnCategory},
	Optional: []reportcsv.Column{
		columnCreated, columnCreatedUTC, columnSource, columnCharge, columnIntent, columnShopperAmount, columnShopperCurrency,
		columnPaymentOperation, columnRefundOperation, columnPayout,
	},
	Amounts: []reportcsv.Column{columnGross, columnFee, columnNet, columnShopperAmount},
	Times:   []reportcsv.Column{columnCreated, columnCreatedUTC},
}

// ReadReport is the providers.ReportReader of the itemized balance change and
// payout reconciliation reports.
func ReadReport(file *io.SectionReader, options providers.ReportOptions, visit func(events.ReportLine) error) (providers.ReportSummary, error) {
	table, err := reportcsv.Open(file, options, itemizedReport)
	if err != nil {
		return providers.ReportSummary{}, err
	}
	summary := providers.ReportSummary{Format: itemizedReport.Name, Basis: events.BasisBalance, PaidOutOnly: table.Has(columnPayout)}
	created, zone := columnCreatedUTC, time.UTC
	if !table.Has(columnCreatedUTC) {
		created, zone, summary.ZoneGuessed = columnCreated, cmp.Or(options.TimeZone, time.UTC), options.TimeZone == nil
	}
	if !table.Has(created) {
		return summary, errors.New(`the Stripe itemized report lacks the column "created_utc" or "created"`)
	}
	if !table.Has(columnIntent) && !table.Has(columnPaymentOperation) {
		summary.Unfit = "it names no payments: add the column " + string(columnIntent)
	}
	for table.Next() {
		line := reportLine(table)
		line.At = table.Time(created, zone).UTC()
		if table.Err() != nil {
			break
		}
		if line.Type == events.LineRefund && !table.Has(columnRefundOperation) {
			summary.Unfit = cmp.Or(summary.Unfit, "its refunds do not name their operations: add the column "+string(columnRefundOperation))
		}
		summary.Count(line)
		if err := visit(line); err != nil {
			return summary, err
		}
	}
	return summary, table.Err()
}

func reportLine(row *reportcsv.Table) events.ReportLine {
	line := events.ReportLine{
		ID:        events.LineID(row.RequiredID(columnID)),
		Name:      strings.ToLower(row.RequiredID(columnCategory)),
		Reference: events.Reference(row.ID(columnSource)),
		Payout:    events.PayoutID(row.ID(columnPayout)),
	}
	line.Type = balanceLineType(line.Name)
	currency := row.Currency(columnCurrency)
	line.Booked = events.Money{Amount: row.RequiredAmount(columnGross, currency), Currency: currency}
	line.Fee = row.Amount(columnFee, currency)
	if net := row.RequiredAmount(columnNet, currency); net != line.Booked.Amount-line.Fee {
		row.Fail("gross %s less fee %s is not net %s", row.Text(columnGross), row.Text(columnFee), row.Text(columnNet))
	}
	if !line.Type.OfPayment() {
		return line
	}
	line.Payment = events.Reference(row.ID(columnIntent))
	if row.Text(columnShopperAmount) != "" && row.Has(columnShopperCurrency) {
		shopper := row.Currency(columnShopperCurrency)
		line.Gross = signedLike(events.Money{Amount: row.Amount(columnShopperAmount, shopper), Currency: shopper}, line.Booked)
	}
	switch line.Type {
	case events.LineCharge, events.LineChargeReversal:
		line.Operation = row.Operation(columnPaymentOperation)
		line.Reference = cmp.Or(line.Reference, events.Reference(row.ID(columnCharge)))
		// A bank debit is booked while it can still fail. Only a card's charge is named ch_.
		line.Pending = line.Type == events.LineCharge && !strings.HasPrefix(string(line.Reference), "ch_")
	case events.LineRefund, events.LineRefundReversal:
		line.Operation = row.Operation(columnRefundOperation)
	default:
	}
	return line
}

// balanceLineType reads a reporting category. Stripe adds categories, so an unknown one is no error.
func balanceLineType(category string) events.LineType {
	switch category {
	case "charge":
		return events.LineCharge
	case "charge_failure":
		return events.LineChargeReversal
	case "refund":
		return events.LineRefund
	case "refund_failure":
		return events.LineRefundReversal
	case "dispute":
		return events.LineDispute
	case "dispute_reversal":
		return events.LineDisputeReversal
	case "fee", "network_cost", "tax":
		return events.LineFee
	case "payout":
		return events.LinePayout
	default:
		return events.LineOther
	}
}

func signedLike(money, model events.Money) events.Money {
	if (money.Amount < 0) != (model.Amount < 0) {
		money.Amount = -money.Amount
	}
	return money
}
