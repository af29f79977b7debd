package adyen

import (
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/reportcsv"
)

const (
	columnBooked          reportcsv.Column = "Booking Date"
	columnRecordType      reportcsv.Column = "Record Type"
	columnPaymentCurrency reportcsv.Column = "Payment Currency"
	columnAuthorised      reportcsv.Column = "Authorised (PC)"
	columnCaptured        reportcsv.Column = "Captured (PC)"
	columnModificationPSP reportcsv.Column = "Modification Psp Reference"
	columnPayableCurrency reportcsv.Column = "Settlement Currency"
	columnPayable         reportcsv.Column = "Payable (SC)"
	columnCommission      reportcsv.Column = "Commission (SC)"
)

var accountingFees = []reportcsv.Column{columnCommission, "Markup (SC)", "Scheme Fees (SC)", "Interchange (SC)"}

var accountingReport = &reportcsv.Format{
	Name: "Adyen payment accounting",
	Required: []reportcsv.Column{
		columnPSP, columnOperation, columnBooked, columnRecordType, columnPaymentCurrency, columnAuthorised, columnCaptured,
	},
	Optional: append([]reportcsv.Column{
		columnMerchant, columnZone, columnModificationOperation, columnModificationPSP, columnPayableCurrency, columnPayable,
	}, accountingFees...),
	Amounts: []reportcsv.Column{columnAuthorised, columnCaptured, columnPayable},
	Times:   []reportcsv.Column{columnBooked},
}

// accountingLine reads one step of a payment. The account's own rows are left
// to the settlement report, which alone says what batch they are in.
func (r *reportReader) accountingLine(string) events.ReportLine {
	line := r.startLine(columnRecordType, columnModificationPSP, events.LineNote)
	local := r.Time(columnBooked, r.zone())
	line.At, line.Restated = local.UTC(), line.Type == events.LineRefund && line.Name != "sentforrefund"
	// Main Amount will not do: on a Settled row it is net of fees.
	switch line.Type {
	case events.LineCharge, events.LineCapture, events.LineRefundReversal, events.LineDisputeReversal:
		line.Gross = r.register(columnCaptured)
	case events.LineChargeReversal, events.LineRefund, events.LineDispute:
		line.Gross = r.register(columnCaptured)
		line.Gross.Amount = -line.Gross.Amount
	case events.LineHold:
		line.Gross = r.register(columnAuthorised)
	case events.LineFee, events.LineTransfer, events.LineTransferReversal, events.LinePayout, events.LinePayoutReversal:
		line.Type = events.LineNote
	case events.LineUncaptured, events.LineUnrecognized, events.LineOther, events.LineAttempt, events.LineDecline, events.LineRelease, events.LineNote:
	}
	// The modification's psp reference is an optional column, so it is no part of the identity.
	line.ID = r.identify(local.Format(time.DateOnly), line.Name, string(line.Payment), string(r.Operation(columnModificationOperation)), line.Gross.String())
	if line.Gross.Currency == "" && line.Type.OfPayment() && line.Type != events.LineUnrecognized {
		line.Gross = r.beforeFees()
	}
	return line
}

// beforeFees returns the amount of a row that moves no register, such as a chargeback. It is
// empty if the file lacks the fees, or gives them in another currency than the shopper's.
func (r *reportReader) beforeFees() events.Money {
	if r.Text(columnPayable) == "" || r.Text(columnPaymentCurrency) == "" || !r.Has(columnCommission) ||
		!strings.EqualFold(r.Text(columnPayableCurrency), r.Text(columnPaymentCurrency)) {
		return events.Money{}
	}
	money := events.Money{Currency: r.Currency(columnPaymentCurrency)}
	money.Amount = r.Amount(columnPayable, money.Currency)
	for _, column := range accountingFees {
		money.Amount += r.Amount(column, money.Currency)
	}
	if money.Amount == 0 {
		return events.Money{}
	}
	return money
}

// register returns the size of a move between registers, whose sign depends on the step.
func (r *reportReader) register(column reportcsv.Column) events.Money {
	if r.Text(column) == "" {
		return events.Money{}
	}
	currency := r.Currency(columnPaymentCurrency)
	amount := r.Amount(column, currency)
	if amount == 0 {
		return events.Money{}
	}
	return events.Money{Amount: max(amount, -amount), Currency: currency}
}
