package projections

import (
	"context"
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

func (t *TieOut) add(lineType events.LineType, lines int64, booked, fee events.Amount) {
	switch lineType {
	case events.LineCharge, events.LineCapture, events.LineChargeReversal:
		t.Gross += booked
	case events.LineRefund, events.LineRefundReversal:
		t.Refunds += booked
	case events.LineDispute, events.LineDisputeReversal:
		t.Disputes += booked
	case events.LineFee:
		t.Fees += booked
	default:
		t.Other += booked
	}
	t.Lines, t.Fees, t.Net = t.Lines+lines, t.Fees-fee, t.Net+booked-fee
}

// Payout is a payout or settlement batch, in one currency.
type Payout struct {
	Account  events.AccountName `json:"account"`
	ID       events.PayoutID    `json:"id"`
	Currency events.Currency    `json:"currency"`
	At       time.Time          `json:"at"`
	TieOut
	Paid events.Amount `json:"paid"`
	// Remainder is Net less Paid.
	Remainder events.Amount  `json:"remainder"`
	Status    PayoutStatus   `json:"status"`
	Break     events.BreakID `json:"break_id,omitempty"`
	// ProviderStatus is empty unless the provider's API described the payout.
	ProviderStatus string `json:"provider_status,omitempty"`
	// complete means that both the amount and the lines should be here.
	complete bool
}

var payoutsTable = &table{
	name: "payouts",
	columns: []string{
		"account TEXT", "id TEXT", "currency TEXT", "paid_at TIMESTAMP", "lines BIGINT", "gross BIGINT", "refunds BIGINT",
		"disputes BIGINT", "fees BIGINT", "other BIGINT", "net BIGINT", "paid BIGINT", "remainder BIGINT", "status TEXT",
		"break_id TEXT", "provider_status TEXT", "complete BOOLEAN",
	},
	key:     []string{"account", "id", "currency"},
	indexes: []index{{name: "paid", on: "(paid_at)"}},
}

func (p *Payout) fields() []any {
	return []any{
		&p.Account, &p.ID, &p.Currency, &p.At, &p.Lines, &p.Gross, &p.Refunds,
		&p.Disputes, &p.Fees, &p.Other, &p.Net, &p.Paid, &p.Remainder, &p.Status,
		&p.Break, &p.ProviderStatus, &p.complete,
	}
}

type payoutKey struct {
	account  events.AccountName
	id       events.PayoutID
	currency events.Currency
}

// payoutChange is what a batch adds to a payout.
type payoutChange struct {
	lines []*line
	// batch means that the lines come from a report which states the payout among them.
	batch    bool
	recorded *events.PayoutRecorded
}

type payoutChanges map[payoutKey]*payoutChange

func (cs payoutChanges) of(account events.AccountName, id events.PayoutID, currency events.Currency) *payoutChange {
	key := payoutKey{account, id, currency}
	if cs[key] == nil {
		cs[key] = &payoutChange{}
	}
	return cs[key]
}

// payOut counts a line, once, towards its payout.
func (b *evidenceBatch) payOut(l *line, basis events.Basis) {
	if l.Payout != "" {
		change, asCounted := b.payouts.of(l.account, l.Payout, l.Booked.Currency), *l
		change.lines, change.batch = append(change.lines, &asCounted), change.batch || basis == events.BasisSettlement
	}
}

func (cs payoutChanges) save(ctx context.Context, db session) error {
	for key, change := range cs {
		p := Payout{Account: key.account, ID: key.id, Currency: key.currency}
		err := db.one(ctx, p.fields(), payoutsTable.selectAll()+"WHERE account = ? AND id = ? AND currency = ?", key.account, key.id, key.currency)
		if err != nil {
			return err
		}
		p.apply(change)
		found := p.tieOut()
		if err := db.put(ctx, payoutsTable, p.fields()); err != nil {
			return err
		}
		if err := replaceBreaks(ctx, db, []scope{p.scope()}, found); err != nil {
			return err
		}
	}
	return nil
}

func (p *Payout) scope() scope {
	return scope(fmt.Sprint("payout ", p.Account, " ", p.Currency, " ", p.ID))
}

// apply lets the API's word on the amount and time outrank the lines'.
func (p *Payout) apply(change *payoutChange) {
	for _, l := range change.lines {
		own := l.Type == events.LinePayout && l.Reference == events.Reference(p.ID)
		if !own {
			p.add(l.Type, 1, l.Booked.Amount, l.Fee)
		} else {
			p.add(events.LineFee, 0, 0, l.Fee)
		}
		if p.ProviderStatus == "" {
			if own {
				p.Paid -= l.Booked.Amount
			}
			if l.At.After(p.At) {
				p.At = l.At
			}
		}
	}
	p.complete = p.complete || change.batch
	if r := change.recorded; r != nil {
		p.Paid, p.At, p.ProviderStatus, p.complete = r.Amount, r.CreatedAt, r.Status, r.Itemized
	}
}

func (p *Payout) tieOut() []Break {
	p.Remainder, p.Break = p.Net-p.Paid, ""
	switch {
	case p.ProviderStatus == "failed" || p.ProviderStatus == "canceled":
		p.Status = PayoutFailed
	case p.Remainder == 0 && (p.complete || p.Paid != 0):
		p.Status = PayoutReconciled
	case !p.complete:
		p.Status = PayoutIncomplete
	default:
		in := func(amount events.Amount) events.Money { return events.Money{Amount: amount, Currency: p.Currency} }
		found := identified(string(p.ID), Break{
			Kind: BreakPayout, Account: p.Account, At: p.At, Reference: events.Reference(p.ID), Ours: in(p.Net), Theirs: in(p.Paid),
			Detail: fmt.Sprintf("its lines less what was paid out leave %s", in(p.Remainder)),
		})
		found.scope = p.scope()
		p.Status, p.Break = PayoutRemainder, found.ID
		return []Break{found}
	}
	return nil
}
