package console

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/reconcile"
)

var errNoPayout = &problemError{http.StatusNotFound, "There is no such payout", "It appears once a report that names it has been imported."}

func payoutQuery(account events.AccountName, id events.PayoutID, currency events.Currency) url.Values {
	return url.Values{"account": {string(account)}, "id": {string(id)}, "currency": {string(currency)}}
}

func payoutPath(account events.AccountName, id events.PayoutID, currency events.Currency) string {
	return link("/payout", payoutQuery(account, id, currency))
}

// payout is a payout with the number of open breaks among its lines.
type payout struct {
	reconcile.Payout
	OpenBreaks int64
	// Day is its date in its account's time zone, as the filter reads dates.
	Day string
}

// Unlisted reports whether its sums are zero only because none of its lines has come.
func (p payout) Unlisted() bool { return p.Lines == 0 && !p.Itemized }

func (c *Console) withBreaks(v *visit, rows []reconcile.Payout) ([]payout, error) {
	counts, err := c.views.CountPayoutBreaks(v.ctx())
	all, zones := make([]payout, len(rows)), v.health().zones()
	for i, row := range rows {
		all[i] = payout{
			row, counts[projections.PayoutKey{Account: row.Account, ID: row.ID, Currency: row.Currency}],
			row.At.In(cmp.Or(zones[row.Account], time.UTC)).Format(dateLayout),
		}
	}
	return all, err
}

func (c *Console) payouts(v *visit) error {
	selection, err := v.selection()
	if err != nil {
		return err
	}
	found, err := c.views.Payouts(v.ctx(), selection, v.query("before"))
	if err != nil {
		return err
	}
	rows, err := c.withBreaks(v, found.Rows)
	if err != nil {
		return err
	}
	accounts, err := c.accountChoice(v)
	if err == nil {
		c.render(v, http.StatusOK, "payouts", "Payouts", listPage[payout]{v.listing(found.Next, accounts).inAccountZones(), rows})
	}
	return err
}

type payoutPage struct {
	payout
	Breaks   []reconcile.Break
	Rows     []reconcile.Line
	Pager    pager
	Download string
	// Operation is set on a payout that the ledger made.
	Operation events.OperationID
}

func (v *visit) payoutKey() projections.PayoutKey {
	return projections.PayoutKey{Account: v.account(), ID: events.PayoutID(v.query("id")), Currency: events.Currency(v.query("currency"))}
}

func (c *Console) onePayout(v *visit) error {
	key := v.payoutKey()
	found, exists, err := c.views.Payout(v.ctx(), key)
	if err != nil {
		return err
	}
	if !exists {
		return v.missing(errNoPayout)
	}
	counted, err := c.withBreaks(v, []reconcile.Payout{found})
	if err != nil {
		return err
	}
	lines, err := c.views.PayoutLines(v.ctx(), key, v.query("before"))
	if err != nil {
		return err
	}
	page := payoutPage{payout: counted[0], Rows: lines.Rows, Pager: v.pager(lines.Next), Download: link("/payout.csv", payoutQuery(key.Account, key.ID, key.Currency))}
	ours, err := c.views.Operations(v.ctx(), projections.Filter{Text: string(key.ID), Account: key.Account, Type: events.KindPayout})
	if err != nil {
		return err
	}
	if len(ours.Rows) > 0 {
		page.Operation = ours.Rows[0].ID
	}
	if page.OpenBreaks > 0 {
		if page.Breaks, err = c.views.PayoutBreaks(v.ctx(), key); err != nil {
			return err
		}
	}
	c.render(v, http.StatusOK, "payout", "Payout "+string(key.ID), page)
	return nil
}
