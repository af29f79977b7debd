package projections

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/opledger/opledger/events"
)

// SellerKey names a connected account's money in one currency. An empty Destination is the platform's own.
type SellerKey struct {
	Destination string
	Account     events.AccountName
	Currency    events.Currency
}

// Seller is a row of sellers: the sum of the operations' money out.
type Seller struct {
	SellerKey
	events.MoneyOut
}

// Net is what the seller has been sent and has kept.
func (s Seller) Net() events.Amount { return s.Transferred - s.TransfersReversed }

var sellersTable = &table{name: "sellers", columns: columnsOf[Seller](), key: []string{"destination", "account", "currency"}}

// sellerChanges is what a batch adds to each seller.
type sellerChanges map[SellerKey]*Seller

// add counts an operation's money out or, with -1, takes it back.
func (c sellerChanges) add(o *Operation, times events.Amount) {
	m := o.MoneyOut
	if m == (events.MoneyOut{}) {
		return
	}
	key := SellerKey{storable(o.Destination), o.Account, o.Currency}
	if c[key] == nil {
		c[key] = &Seller{SellerKey: key}
	}
	c[key].MoneyOut = c[key].Plus(events.MoneyOut{
		Transferred: times * m.Transferred, TransfersReversed: times * m.TransfersReversed, PaidOut: times * m.PaidOut,
		Transferring: times * m.Transferring, Reversing: times * m.Reversing, PayingOut: times * m.PayingOut,
	})
}

// save also removes the rows that have come back to nothing, which a rebuild might never have written.
func (c sellerChanges) save(ctx context.Context, db session) error {
	maps.DeleteFunc(c, func(_ SellerKey, change *Seller) bool { return change.MoneyOut == events.MoneyOut{} })
	if err := insert(ctx, db, sellersTable, sellersTable.adding(), slices.Collect(maps.Values(c))); err != nil {
		return err
	}
	var destinations []any
	for key := range c {
		destinations = append(destinations, key.Destination)
	}
	const empty = "transferred = 0 AND transfers_reversed = 0 AND paid_out = 0 AND transferring = 0 AND reversing = 0 AND paying_out = 0"
	for chunk := range slices.Chunk(destinations, keysPerQuery) {
		if err := db.exec(ctx, "DELETE FROM sellers WHERE "+empty+" AND destination IN "+placeholders(len(chunk)), chunk...); err != nil {
			return err
		}
	}
	return nil
}

// SellerFilter picks sellers. Its empty fields pick all.
type SellerFilter struct {
	Account     events.AccountName
	Destination string
	// After is the previous page's Next.
	After string
	Size  int
}

// SellerPage is part of the list of sellers, in order of their ids.
type SellerPage struct {
	Rows []Seller
	// Next is the After of the following page, or empty on the last.
	Next string
}

// Sellers returns a page of the sellers that pass the filter.
func (s *Store) Sellers(ctx context.Context, filter SellerFilter) (page SellerPage, err error) {
	where, size := everyRow.equal("account", string(filter.Account)).equal("destination", filter.Destination), Paging{Size: filter.Size}.size()
	if after := strings.SplitN(filter.After, " ", 3); len(after) == 3 {
		where = where.and("(destination, account, currency) > (?, ?, ?)", after[2], after[0], after[1])
	}
	err = s.read(ctx, func(db session) error {
		page.Rows, err = list[Seller](ctx, db, sellersTable.selectAll()+"WHERE "+where.sql+" ORDER BY destination, account, currency LIMIT ?", append(where.args, size+1)...)
		return err
	})
	if len(page.Rows) > size {
		last := page.Rows[size-1]
		page = SellerPage{page.Rows[:size], string(last.Account) + " " + string(last.Currency) + " " + last.Destination}
	}
	return page, err
}
