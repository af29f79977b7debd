package reconcile

import (
	"cmp"
	"fmt"
	"time"

	"github.com/opledger/opledger/events"
)

// PayoutStatus says whether a payout ties out.
type PayoutStatus string

// The statuses of a payout.
const (
	// PayoutReconciled means that its lines add up to what was paid.
	PayoutReconciled PayoutStatus = "reconciled"
	// PayoutRemainder means that they do not, which is a break.
	PayoutRemainder PayoutStatus = "remainder"
	// PayoutIncomplete means that the provider has yet to give its amount, or its lines.
	PayoutIncomplete PayoutStatus = "incomplete"
	// PayoutFailed means that the money never reached the bank.
	PayoutFailed PayoutStatus = "failed"
)

// TieOut leads from gross to net in one settlement currency. Its amounts are
// signed, each less its reversals, and the first five add up to Net.
type TieOut struct {
	Lines    int64         `json:"lines"`
	Gross    events.Amount `json:"gross"`
	Refunds  events.Amount `json:"refunds"`
	Disputes events.Amount `json:"disputes"`
	Fees     events.Amount `json:"fees"`
	Other    events.Amount `json:"other"`
	Net      events.Amount `json:"net"`
}

// Add counts lines of one type, by the sums of what they booked and of their fees.
func (t *TieOut) Add(lineType events.LineType, lines int64, booked, fee events.Amount) {
	switch lineType {
	case events.LineCharge, events.LineCapture, events.LineChargeReversal, events.LineUncaptured:
		t.Gross += booked
	case events.LineRefund, events.LineRefundReversal:
		t.Refunds += booked
	case events.LineDispute, events.LineDisputeReversal:
		t.Disputes += booked
	case events.LineFee:
		t.Fees += booked
	case events.LineUnrecognized, events.LineTransfer, events.LineTransferReversal, events.LinePayout, events.LinePayoutReversal, events.LineOther,
		events.LineAttempt, events.LineHold, events.LineDecline, events.LineRelease, events.LineNote:
		t.Other += booked
	}
	t.Lines, t.Fees, t.Net = t.Lines+lines, t.Fees-fee, t.Net+booked-fee
}

// Payout is a payout or settlement batch, in one currency.
type Payout struct {
	Account  events.AccountName `json:"account"`
	ID       events.PayoutID    `json:"id"`
	Currency events.Currency    `json:"currency"`
	// At is the payout's date. Until the provider has given that, it is the time of the latest line.
	At time.Time `json:"at" db:"paid_at"`
	TieOut
	// Paid is nil until the provider has given the amount.
	Paid *events.Amount `json:"paid"`
	// Remainder is Net less Paid. It is nil while the payout is incomplete.
	Remainder *events.Amount `json:"remainder"`
	Status    PayoutStatus   `json:"status"`
	Break     events.BreakID `json:"break_id,omitempty" db:"break_id"`
	// ProviderStatus is empty unless the provider's API, or its list of payouts, described the payout.
	ProviderStatus string `json:"provider_status,omitempty" db:"provider_status"`
	// Dated means that the provider gave At, and Itemized that all the lines should be here.
	Dated    bool `json:"-"`
	Itemized bool `json:"-" db:"complete"`
}

func (p *Payout) own(l events.ReportLine) bool {
	return l.Type == events.LinePayout && l.Reference == events.Reference(p.ID)
}

// Count adds a line to the payout's sums, or with times -1 takes it out again.
func (p *Payout) Count(l events.ReportLine, times events.Amount) {
	if !p.own(l) {
		p.Add(l.Type, int64(times), times*l.Booked.Amount, times*l.Fee)
		return
	}
	p.Add(events.LineFee, 0, 0, times*l.Fee)
	if p.ProviderStatus == "" {
		p.Paid = new(*cmp.Or(p.Paid, new(events.Amount)) - times*l.Booked.Amount)
	}
}

// Hear takes from one of the payout's lines what it says of the payout itself.
func (p *Payout) Hear(l events.ReportLine, basis events.Basis) {
	switch {
	case !l.PayoutAt.IsZero():
		p.At, p.Dated, p.Itemized = l.PayoutAt, true, true
	case !p.Dated && l.At.After(p.At):
		p.At = l.At
	}
	// A settlement batch lists what it paid among its lines, so without such a line it paid nothing.
	if basis == events.BasisSettlement {
		p.Paid, p.Itemized = cmp.Or(p.Paid, new(events.Amount)), true
	}
}

// Describe takes the provider's own description of the payout. An older one does not undo a failure.
func (p *Payout) Describe(recorded events.PayoutRecorded) {
	if p.Status == PayoutFailed {
		return
	}
	p.Paid, p.At, p.Dated = new(recorded.Amount), cmp.Or(recorded.ArrivesAt, recorded.CreatedAt), true
	p.ProviderStatus, p.Itemized = recorded.Status, p.Itemized || recorded.Itemized
	if recorded.Failed() {
		p.Status = PayoutFailed
	}
}

// Conclude sets the remainder and the status, and returns the payout's break, if it has one.
func (p *Payout) Conclude() []Break {
	p.Remainder, p.Break = nil, ""
	if p.Paid != nil && (p.Itemized || p.Net == *p.Paid && p.Net != 0) {
		p.Remainder = new(p.Net - *p.Paid)
	}
	switch {
	case p.Status == PayoutFailed:
	case p.Remainder == nil:
		p.Status = PayoutIncomplete
	case *p.Remainder == 0:
		p.Status = PayoutReconciled
	default:
		in := func(amount events.Amount) events.Money { return events.Money{Amount: amount, Currency: p.Currency} }
		found := Break{
			Kind: BreakPayout, Account: p.Account, At: p.At, Reference: events.Reference(p.ID), Ours: in(p.Net), Theirs: in(*p.Paid),
			Detail: fmt.Sprintf("its lines less what was paid out leave %s", in(*p.Remainder)),
		}.identified(string(p.ID))
		p.Status, p.Break = PayoutRemainder, found.ID
		return []Break{found}
	}
	return nil
}
