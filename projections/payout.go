package projections

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
)

var payoutsTable = &table{
	name:    "payouts",
	columns: columnsOf[reconcile.Payout](),
	key:     []string{"account", "id", "currency"},
	indexes: []index{{name: "paid", on: "(paid_at)"}, {name: "id", on: "(id)"}},
}

// PayoutKey names a payout. A settlement batch has one for each of its currencies.
type PayoutKey struct {
	Account  events.AccountName
	ID       events.PayoutID
	Currency events.Currency
}

func (k PayoutKey) scope() scope {
	return scope(fmt.Sprint("payout ", k.Account, " ", k.Currency, " ", k.ID))
}

func loadPayout(ctx context.Context, db session, key PayoutKey) (reconcile.Payout, bool, error) {
	return first[reconcile.Payout](ctx, db, payoutsTable.selectAll()+"WHERE account = ? AND id = ? AND currency = ?", key.Account, key.ID, key.Currency)
}

// payoutChanges are what a batch does to each payout, in order.
type payoutChanges map[PayoutKey][]func(*reconcile.Payout)

func (cs payoutChanges) describe(recorded events.PayoutRecorded) {
	key := PayoutKey{recorded.Account, recorded.ID, recorded.Currency}
	cs[key] = append(cs[key], func(p *reconcile.Payout) { p.Describe(recorded) })
}

// of notes a change to the payout that a line is in, if it is in one.
func (cs payoutChanges) of(account events.AccountName, l events.ReportLine, change func(*reconcile.Payout)) {
	if key := (PayoutKey{account, l.Payout, l.Booked.Currency}); key.ID != "" {
		cs[key] = append(cs[key], change)
	}
}

func (cs payoutChanges) count(account events.AccountName, l events.ReportLine, times events.Amount) {
	cs.of(account, l, func(p *reconcile.Payout) { p.Count(l, times) })
}

func (cs payoutChanges) save(ctx context.Context, db session) error {
	for key, changes := range cs {
		p, _, err := loadPayout(ctx, db, key)
		if err != nil {
			return err
		}
		p.Account, p.ID, p.Currency = key.Account, key.ID, key.Currency
		for _, change := range changes {
			change(&p)
		}
		found := p.Conclude()
		if err := db.put(ctx, payoutsTable, &p); err != nil {
			return err
		}
		if err := replaceBreaks(ctx, db, []scope{key.scope()}, breakRows(key.scope(), found)); err != nil {
			return err
		}
	}
	return nil
}
