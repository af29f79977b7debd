package reconcile

import (
	"cmp"
	"fmt"

	"github.com/opledger/opledger/events"
)

// Line is one movement of money, however many reports listed it.
type Line struct {
	Account events.AccountName `json:"account"`
	events.ReportLine
	// Order is empty for a line that belongs to none of the ledger's orders.
	Order events.OrderID `json:"order_id,omitempty"`

	// uncaptured is the part of a charge that another line takes back.
	uncaptured events.Amount
}

// Net is what the line adds to the balance.
func (l *Line) Net() events.Money {
	return events.Money{Amount: l.Booked.Amount - l.Fee, Currency: l.Booked.Currency}
}

// money is the line in the shopper's currency, if a report gave that.
func (l *Line) money() events.Money {
	money := cmp.Or(l.Gross, l.Booked)
	money.Amount -= l.uncaptured
	return money
}

// Complete adds what another report says of the same line, and reports whether that was anything.
// Where the two disagree on the money, the first stands and there is a break.
func (l *Line) Complete(other events.ReportLine) (changed bool, conflict *Break) {
	if second := (Line{ReportLine: other}); l.Net() != second.Net() {
		found := Break{
			Kind: BreakAmount, Account: l.Account, At: l.At, Line: l.ID, Reference: other.Payment, Ours: l.Net(), Theirs: second.Net(),
			Detail: fmt.Sprintf("two reports disagree on the net of %s; the first stands", l.ID),
		}.identified(string(l.ID))
		return false, &found
	}
	before := l.ReportLine
	// A report that names no payments has coarser types, and an earlier release knew fewer.
	if !other.Unnamed && other.Type != events.LineOther && (l.Unnamed || l.Type == events.LineOther) {
		l.Type, l.Name, l.Installment, l.Unnamed = other.Type, other.Name, other.Installment, false
		l.Booked, l.Fee = other.Booked, other.Fee
	}
	l.Operation, l.Payment = cmp.Or(l.Operation, other.Operation), cmp.Or(l.Payment, other.Payment)
	l.Reference, l.Gross = cmp.Or(l.Reference, other.Reference), cmp.Or(l.Gross, other.Gross)
	l.Payout, l.Outside = cmp.Or(l.Payout, other.Payout), l.Outside || other.Outside
	if l.Transfer == "" && other.Transfer != "" {
		// A file may have had the transfer's id in place of the reversal's.
		l.Transfer, l.Reference = other.Transfer, other.Reference
	}
	return l.ReportLine != before, nil
}

// Subject returns the provider's id for the payment, transfer or payout that the line is about.
func (l *Line) Subject() events.Reference {
	if l.isMoneyOut() {
		return cmp.Or(l.Transfer, l.Reference)
	}
	return l.Payment
}

// kind says what a line is about. A charge and a capture are the same money.
func (l *Line) kind() events.Kind {
	switch l.Type {
	case events.LineRefund, events.LineRefundReversal:
		return events.KindRefund
	case events.LineDispute, events.LineDisputeReversal:
		return events.KindDispute
	case events.LineCharge, events.LineCapture, events.LineChargeReversal, events.LineUncaptured:
		return events.KindCapture
	case events.LineTransfer:
		return events.KindTransfer
	case events.LineTransferReversal:
		return events.KindTransferReversal
	case events.LinePayout, events.LinePayoutReversal:
		return events.KindPayout
	case events.LineUnrecognized, events.LineFee, events.LineOther,
		events.LineAttempt, events.LineHold, events.LineDecline, events.LineRelease, events.LineNote:
	}
	return ""
}

func (l *Line) undoes() bool {
	return l.Type == events.LineChargeReversal || l.Type == events.LineRefundReversal || l.Type == events.LineDisputeReversal ||
		l.Type == events.LinePayoutReversal
}

func (l *Line) charges() bool { return l.Type == events.LineCharge || l.Type == events.LineCapture }

// reference returns the id to look for at the provider.
func (l *Line) reference() events.Reference {
	if l.kind() == events.KindRefund || l.kind() == events.KindDispute {
		return cmp.Or(l.Reference, l.Payment)
	}
	return cmp.Or(l.Payment, l.Reference)
}
