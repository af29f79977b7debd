package adyen

import (
	"strings"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/reportcsv"
)

const (
	columnCreated       reportcsv.Column = "Creation Date"
	columnType          reportcsv.Column = "Type"
	columnModification  reportcsv.Column = "Modification Reference"
	columnGrossCurrency reportcsv.Column = "Gross Currency"
	columnGrossDebit    reportcsv.Column = "Gross Debit (GC)"
	columnGrossCredit   reportcsv.Column = "Gross Credit (GC)"
	columnNetCurrency   reportcsv.Column = "Net Currency"
	columnNetDebit      reportcsv.Column = "Net Debit (NC)"
	columnNetCredit     reportcsv.Column = "Net Credit (NC)"
	columnBatch         reportcsv.Column = "Batch Number"
	columnAllFees       reportcsv.Column = "Payment Fees (NC)"
)

var feeColumns = []reportcsv.Column{"Commission (NC)", "Markup (NC)", "Scheme Fees (NC)", "Interchange (NC)"}

var settlementReport = &reportcsv.Format{
	Name: "Adyen settlement details",
	Required: []reportcsv.Column{
		columnPSP, columnOperation, columnCreated, columnType, columnModification, columnGrossCurrency, columnGrossDebit,
		columnGrossCredit, columnNetCurrency, columnNetDebit, columnNetCredit, columnBatch,
	},
	Optional: append([]reportcsv.Column{columnMerchant, columnZone, columnModificationOperation, columnAllFees}, feeColumns...),
	Amounts:  append([]reportcsv.Column{columnGrossDebit, columnGrossCredit, columnNetDebit, columnNetCredit}, feeColumns...),
	Times:    []reportcsv.Column{columnCreated},
}

func (r *reportReader) settlementLine(foreignMerchant string) events.ReportLine {
	line := r.startLine(columnType, columnModification, events.LineOther)
	line.At = r.Time(columnCreated, r.zone()).UTC()
	line.Payout = events.PayoutID(strings.TrimSpace(foreignMerchant + " batch " + r.batch()))
	net := r.balance(columnNetCurrency, columnNetCredit, columnNetDebit)
	line.Booked = net
	switch {
	case line.Type == events.LineUnrecognized:
	case line.Type.OfPayment():
		line.Gross = r.balance(columnGrossCurrency, columnGrossCredit, columnGrossDebit)
		if r.Text(columnGrossCredit) == "" && r.Text(columnGrossDebit) == "" {
			r.Fail("%s and %s are both empty", columnGrossDebit, columnGrossCredit)
		}
		// What was withheld is the fee, in whichever columns the merchant has it shown.
		if line.Gross.Currency == net.Currency && !strings.Contains(line.Name, "externally") {
			line.Fee = line.Gross.Amount - net.Amount
		} else {
			line.Fee = r.listedFees(net.Currency)
		}
		line.Booked.Amount += line.Fee
	case line.Type == events.LinePayout:
		line.Reference = events.Reference(line.Payout)
	case !line.Type.OfAccount():
		line.Type = events.LineOther
	}
	closes := line.Type == events.LinePayout || strings.HasPrefix(strings.ToLower(r.Text(columnModificationOperation)), "balancetransfer to")
	if closes && line.At.After(r.summary.ClosedAt) {
		r.summary.ClosedAt = line.At
	}
	reference, gross := line.Reference, line.Gross
	if line.Installment {
		// Stores hold installments under ids that were made without these.
		reference, gross = "", events.Money{}
	}
	line.ID = r.identify(string(line.Payout), line.Name, string(line.Payment), string(reference), gross.String(), net.String())
	return line
}

// batch reads the number also as a spreadsheet writes it, such as 1,136 or 1136.0.
func (r *reportReader) batch() string {
	const noDecimals = "JPY"
	return events.Money{Amount: r.RequiredAmount(columnBatch, noDecimals), Currency: noDecimals}.Decimal()
}

func (r *reportReader) balance(currencyColumn, credit, debit reportcsv.Column) events.Money {
	currency := r.Currency(currencyColumn)
	return events.Money{Amount: r.Amount(credit, currency) - r.Amount(debit, currency), Currency: currency}
}

func (r *reportReader) listedFees(currency events.Currency) events.Amount {
	var fees events.Amount
	for _, column := range feeColumns {
		fees += r.Amount(column, currency)
	}
	if fees == 0 {
		return r.Amount(columnAllFees, currency)
	}
	return fees
}
