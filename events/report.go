package events

import "time"

// LineType is what a line of a provider's report records.
type LineType string

// The types of line. The first group moves a payment's money.
const (
	// LineCharge is a payment captured as a whole.
	LineCharge LineType = "charge"
	// LineCapture is one capture that was asked for separately.
	LineCapture         LineType = "capture"
	LineChargeReversal  LineType = "charge_reversal"
	LineRefund          LineType = "refund"
	LineRefundReversal  LineType = "refund_reversal"
	LineDispute         LineType = "dispute"
	LineDisputeReversal LineType = "dispute_reversal"
	// LineUncaptured takes back the part of a charge line that was only held, and never captured.
	LineUncaptured LineType = "uncaptured"

	// LineUnrecognized names a payment under a type that its reader does not know.
	LineUnrecognized LineType = "unrecognized"

	// These move the account's own money. LinePayoutReversal is a payout that came back.
	LineFee              LineType = "fee"
	LineTransfer         LineType = "transfer"
	LineTransferReversal LineType = "transfer_reversal"
	LinePayout           LineType = "payout"
	LinePayoutReversal   LineType = "payout_reversal"
	LineOther            LineType = "other"

	// These move none. LineAttempt is a payment that reached the provider.
	LineAttempt LineType = "attempt"
	LineHold    LineType = "hold"
	LineDecline LineType = "decline"
	LineRelease LineType = "release"
	LineNote    LineType = "note"
)

var _ = enumerate(
	LineCharge,
	LineCapture,
	LineChargeReversal,
	LineRefund,
	LineRefundReversal,
	LineDispute,
	LineDisputeReversal,
	LineUncaptured,
	LineUnrecognized,
	LineFee,
	LineTransfer,
	LineTransferReversal,
	LinePayout,
	LinePayoutReversal,
	LineOther,
	LineAttempt,
	LineHold,
	LineDecline,
	LineRelease,
	LineNote,
)

// OfPayment reports whether the line moves a payment's money, or may.
func (t LineType) OfPayment() bool {
	switch t {
	case LineCharge, LineCapture, LineChargeReversal, LineRefund, LineRefundReversal, LineDispute, LineDisputeReversal,
		LineUncaptured, LineUnrecognized:
		return true
	case LineFee, LineTransfer, LineTransferReversal, LinePayout, LinePayoutReversal,
		LineOther, LineAttempt, LineHold, LineDecline, LineRelease, LineNote:
	}
	return false
}

// OfAccount reports whether the line moves money that belongs to no payment.
func (t LineType) OfAccount() bool { return t == LineFee || t == LineOther || t.OfMoneyOut() }

// OfMoneyOut reports whether the line is a transfer or a payout, or takes one back.
func (t LineType) OfMoneyOut() bool {
	return t == LineTransfer || t == LineTransferReversal || t == LinePayout || t == LinePayoutReversal
}

type (
	// LineID is the same, within an account, in every report that lists the line.
	LineID string
	// PayoutID is a provider's name for a payout or settlement batch.
	PayoutID string
)

// ReportLine is one balance transaction or report row. Amounts are signed:
// what the merchant gains is positive.
type ReportLine struct {
	ID   LineID   `json:"id"`
	Type LineType `json:"type"`
	// Name is the provider's name for the type, in lower case.
	Name string    `json:"name"`
	At   time.Time `json:"at"`
	// Operation is our id as the line carries it. On a capture, refund or
	// dispute it may be the payment's.
	Operation OperationID `json:"operation,omitempty"`
	// Payment is the provider's id for the payment, and Reference for the
	// charge, capture, refund, dispute, transfer, reversal or payout.
	Payment   Reference `json:"payment,omitempty"`
	Reference Reference `json:"reference,omitempty"`
	// Transfer is the provider's id for the transfer that a reversal takes back.
	Transfer Reference `json:"transfer,omitempty"`
	// Outside marks a transfer or reversal that has no id of ours, and that no charge or refund made.
	Outside bool `json:"outside,omitempty"`
	// Gross is in the shopper's currency. It is empty where the report omits it.
	Gross Money `json:"gross,omitzero"`
	// Booked is the line in the settlement currency, before Fee is taken off.
	// It is empty in a report of the attempts basis.
	Booked Money    `json:"booked,omitzero"`
	Fee    Amount   `json:"fee,omitempty"`
	Payout PayoutID `json:"payout,omitempty"`
	// Pending means that the line may have been booked ahead of its outcome.
	Pending bool `json:"pending,omitempty"`
	// Installment means that the line is one part of its charge or refund.
	Installment bool `json:"installment,omitempty"`
	// Restated means that the line tells of a refund again at a later step, so At is not when that was made.
	Restated bool `json:"restated,omitempty"`
	// Final marks a dispute that cannot be contested again.
	Final bool `json:"final,omitempty"`
	// Reason says why a hold was released, or a payout came back.
	Reason Reason `json:"reason,omitempty"`
	// Unnamed means that the report has no column that could say whose payment this is.
	Unnamed bool `json:"unnamed,omitempty"`
	// PayoutAt is the date of Payout, in a report that lists all the lines of each payout.
	PayoutAt time.Time `json:"payout_at,omitzero"`
	// PayoutStatus is set in a list of payouts, where the line describes the payout that is its Reference.
	PayoutStatus string `json:"payout_status,omitempty"`
}

// Describes returns the payout that a line from a list of payouts describes.
func (l ReportLine) Describes(account AccountName) (PayoutRecorded, bool) {
	return PayoutRecorded{
		Account: account, ID: PayoutID(l.Reference), Money: Money{Amount: -l.Booked.Amount, Currency: l.Booked.Currency},
		Status: l.PayoutStatus, ArrivesAt: l.At,
	}, l.PayoutStatus != ""
}

// LinesRecorded is a part of a report, or a page from a provider's API. Every
// operation that its lines name has been told.
type LinesRecorded struct {
	Account AccountName  `json:"account"`
	Basis   Basis        `json:"basis"`
	Lines   []ReportLine `json:"lines"`
}

func (LinesRecorded) eventType() Type { return "lines.recorded" }

var _ = register[LinesRecorded]()

// ReportImported says that every line of a file is in the log.
type ReportImported struct {
	Account AccountName `json:"account"`
	Name    string      `json:"name"`
	Basis   Basis       `json:"basis"`
	// Digest is that of the file's bytes.
	Digest Hash `json:"digest"`
	Lines  int  `json:"lines"`
	// ClosedAt is when the batch closed, for one that came whole from the provider.
	ClosedAt time.Time `json:"closed_at,omitzero"`
}

func (ReportImported) eventType() Type { return "report.imported" }

var _ = register[ReportImported]()

// PayoutRecorded is a payout as the provider last described it.
type PayoutRecorded struct {
	Account AccountName `json:"account"`
	ID      PayoutID    `json:"id"`
	Money
	// Status is "failed" or "canceled" if the money did not reach the bank, and otherwise the provider's word.
	Status    string    `json:"status"`
	CreatedAt time.Time `json:"created_at"`
	// ArrivesAt is when the bank has the money. Format 1 lacks it.
	ArrivesAt time.Time `json:"arrives_at,omitzero"`
	// Itemized means that all the lines which it pays out are in the log.
	Itemized bool `json:"itemized,omitempty"`
}

// Failed reports whether the money did not reach the bank.
func (p PayoutRecorded) Failed() bool { return p.Status == "failed" || p.Status == "canceled" }

func (PayoutRecorded) eventType() Type { return "payout.recorded" }

var _ = register[PayoutRecorded]()

// BreakID identifies a reconciliation break. It is the EntityID that holds the
// break's explanations.
type BreakID string

// Entity returns the id as the log knows it.
func (id BreakID) Entity() EntityID { return EntityID(id) }

// Valid reports whether the text has the form of a break id.
func (id BreakID) Valid() bool { return id.Entity().Valid() && id.Entity().Kind() == EntityBreak }

// Checked returns the id with its last four digits replaced by a checksum of the rest. Breaks exist
// only in the views, so that is how the ledger tells a mistyped id. Ids of format 1 lack the checksum.
func (id BreakID) Checked() BreakID {
	const digits = 4
	if !id.Valid() {
		return id
	}
	body := id[:len(id)-digits]
	return body + BreakID(Sum([]byte(body))[:digits])
}

// BreakExplained closes the break that is the record's entity, or adds to its
// explanation. The record's actor gave it.
type BreakExplained struct {
	Reason string `json:"reason"`
}

func (BreakExplained) eventType() Type { return "break.explained" }

var _ = register[BreakExplained]()
