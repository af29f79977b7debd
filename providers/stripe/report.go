package stripe

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/reportcsv"
)

// Reports gives the account's reports: files, and the balance by API.
func (p *Provider) Reports() providers.Reports {
	return providers.Reports{Read: ReadReport, Balance: balance{p}}
}

// The columns of the exports under Reports.
const (
	columnID                reportcsv.Column = "balance_transaction_id"
	columnCreated           reportcsv.Column = "created"
	columnCreatedUTC        reportcsv.Column = "created_utc"
	columnCurrency          reportcsv.Column = "currency"
	columnGross             reportcsv.Column = "gross"
	columnFee               reportcsv.Column = "fee"
	columnNet               reportcsv.Column = "net"
	columnCategory          reportcsv.Column = "reporting_category"
	columnSource            reportcsv.Column = "source_id"
	columnCharge            reportcsv.Column = "charge_id"
	columnIntent            reportcsv.Column = "payment_intent_id"
	columnShopperAmount     reportcsv.Column = "customer_facing_amount"
	columnShopperCurrency   reportcsv.Column = "customer_facing_currency"
	columnPaymentOperation  reportcsv.Column = "payment_metadata[" + metadataOperation + "]"
	columnRefundOperation   reportcsv.Column = "refund_metadata[" + metadataOperation + "]"
	columnTransferOperation reportcsv.Column = "transfer_metadata[" + metadataOperation + "]"
	columnPayout            reportcsv.Column = "automatic_payout_id"
	columnPayoutAt          reportcsv.Column = "automatic_payout_effective_at"
	columnPayoutAtUTC       reportcsv.Column = "automatic_payout_effective_at_utc"
)

var itemizedReport = &reportcsv.Format{
	Name:     "Stripe itemized",
	Required: []reportcsv.Column{columnID, columnCurrency, columnGross, columnFee, columnNet, columnCategory},
	Optional: []reportcsv.Column{
		columnCreated, columnCreatedUTC, columnSource, columnCharge, columnIntent, columnShopperAmount, columnShopperCurrency,
		columnPaymentOperation, columnRefundOperation, columnTransferOperation, columnPayout, columnPayoutAt, columnPayoutAtUTC,
	},
	Amounts: []reportcsv.Column{columnGross, columnFee, columnNet, columnShopperAmount},
	Times:   []reportcsv.Column{columnCreated, columnCreatedUTC, columnPayoutAt, columnPayoutAtUTC},
}

// useInstead is the advice for any export that is not read.
const useInstead = `in the Dashboard's Reports, download "Balance change from activity" or "Payout reconciliation" as Itemized, with all columns`

// reportReader turns the rows of one file into lines.
type reportReader struct {
	*reportcsv.Table
	zone    *time.Location
	summary providers.ReportSummary
}

// ReadReport is the providers.ReportReader of the itemized balance change, payout reconciliation
// and payouts reports, and of the Dashboard's exports of the balance history and of payouts.
func ReadReport(file *io.SectionReader, options providers.ReportOptions, visit func(events.ReportLine) error) (providers.ReportSummary, error) {
	table, err := reportcsv.Open(file, options, payoutsReport, itemizedReport, historyExport, payoutsExport)
	if _, unknown := errors.AsType[*reportcsv.HeaderError](err); unknown {
		return providers.ReportSummary{}, fmt.Errorf("this export is not one that the ledger reads: %s (%w)", useInstead, err)
	}
	if err != nil {
		return providers.ReportSummary{}, err
	}
	r := &reportReader{Table: table, zone: options.TimeZone}
	r.summary = providers.ReportSummary{Format: table.Format().Name, Basis: events.BasisBalance, PaidOutOnly: table.Has(columnPayout)}
	read, err := r.prepare()
	if err != nil {
		return r.summary, err
	}
	for table.Next() {
		line := read()
		if table.Err() != nil {
			break
		}
		r.summary.Count(line)
		if err := visit(line); err != nil {
			return r.summary, err
		}
	}
	return r.summary, table.Err()
}

// prepare returns the reader of the format's rows.
func (r *reportReader) prepare() (func() events.ReportLine, error) {
	const onlyPayouts = "it lists only payouts"
	switch r.Format() {
	case historyExport:
		r.summary.Unfit = "it names no payments: " + useInstead
		return r.historyLine, nil
	case payoutsExport:
		r.summary.Unfit = onlyPayouts
		return r.payoutsExportLine, nil
	case payoutsReport:
		r.summary.Unfit = onlyPayouts
		return r.payoutsReportLine, r.needTime(columnEffectiveAtUTC, columnEffectiveAt)
	}
	if !r.Has(columnIntent) && !r.Has(columnPaymentOperation) {
		r.summary.Unfit = "it names no payments: add the column " + string(columnIntent)
	}
	return r.itemizedLine, r.needTime(columnCreatedUTC, columnCreated)
}

func (r *reportReader) needTime(inUTC, local reportcsv.Column) error {
	if r.Has(inUTC) || r.Has(local) {
		return nil
	}
	return fmt.Errorf("the %s report lacks the column %q or %q", r.Format().Name, inUTC, local)
}

// time reads a time that a report gives in UTC, in the account's zone, or in both.
func (r *reportReader) time(inUTC, local reportcsv.Column) time.Time {
	if r.Has(inUTC) {
		return r.Time(inUTC, time.UTC).UTC()
	}
	r.summary.ZoneGuessed = r.zone == nil
	return r.Time(local, cmp.Or(r.zone, time.UTC)).UTC()
}

// booked reads a row's money, whose three figures must agree.
func (r *reportReader) booked(gross reportcsv.Column) (booked events.Money, fee events.Amount) {
	currency := r.Currency(columnCurrency)
	booked, fee = events.Money{Amount: r.RequiredAmount(gross, currency), Currency: currency}, r.Amount(columnFee, currency)
	if net := r.RequiredAmount(columnNet, currency); net != booked.Amount-fee {
		r.Fail("gross %s less fee %s is not net %s", r.Text(gross), r.Text(columnFee), r.Text(columnNet))
	}
	return booked, fee
}

func (r *reportReader) shopperMoney(booked events.Money) events.Money {
	if r.Text(columnShopperAmount) == "" || !r.Has(columnShopperCurrency) {
		return events.Money{}
	}
	currency := r.Currency(columnShopperCurrency)
	return signedLike(events.Money{Amount: r.Amount(columnShopperAmount, currency), Currency: currency}, booked)
}

func (r *reportReader) itemizedLine() events.ReportLine {
	line := events.ReportLine{
		ID: events.LineID(r.RequiredID(columnID)), Name: strings.ToLower(r.RequiredID(columnCategory)),
		Reference: events.Reference(r.ID(columnSource)), Payout: events.PayoutID(r.ID(columnPayout)),
	}
	line.Booked, line.Fee = r.booked(columnGross)
	line.At = r.time(columnCreatedUTC, columnCreated)
	if line.Payout != "" && r.Text(columnPayoutAtUTC)+r.Text(columnPayoutAt) != "" {
		guessed := r.summary.ZoneGuessed
		// A payout's date bears on no coverage.
		line.PayoutAt, r.summary.ZoneGuessed = r.time(columnPayoutAtUTC, columnPayoutAt), guessed
	}
	line.Type = lineType(line.Name, r.Text(columnIntent) != "" || r.Operation(columnPaymentOperation, columnRefundOperation) != "")
	if line.Type.OfPayment() {
		line.Gross = r.shopperMoney(line.Booked)
		r.name(&line)
	}
	r.nameMoneyOut(&line)
	return line
}

// name says whose money a line is.
func (r *reportReader) name(line *events.ReportLine) {
	charge := events.Reference(r.ID(columnCharge))
	ofCharge := line.Type == events.LineCharge || line.Type == events.LineChargeReversal
	if ofCharge {
		line.Reference = cmp.Or(line.Reference, charge)
		// A bank debit is booked while it can still fail. Only a card's charge is named ch_.
		line.Pending = line.Type == events.LineCharge && !strings.HasPrefix(string(line.Reference), "ch_")
	}
	if line.Type == events.LineCharge {
		charge = line.Reference
	}
	if r.Has(columnIntent) {
		// A charge from before payment intents is its own payment.
		line.Payment = cmp.Or(events.Reference(r.ID(columnIntent)), charge)
	}
	if line.Type == events.LineRefund || line.Type == events.LineRefundReversal {
		line.Operation = r.Operation(columnRefundOperation)
	}
	if ofCharge || line.Payment == "" || line.Type == events.LineUnrecognized {
		line.Operation = cmp.Or(line.Operation, r.Operation(columnPaymentOperation))
	}
	line.Unnamed = line.Operation == "" && !r.Has(columnIntent) && !r.Has(columnPaymentOperation)
	if line.Type == events.LineRefund && !r.Has(columnRefundOperation) {
		r.summary.Unfit = cmp.Or(r.summary.Unfit, "its refunds do not name their operations: add the column "+string(columnRefundOperation))
	}
}

func signedLike(money, model events.Money) events.Money {
	if (money.Amount < 0) != (model.Amount < 0) {
		money.Amount = -money.Amount
	}
	return money
}
