package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
)

var errNoBreak = &problemError{
	http.StatusNotFound, "There is no such break",
	"A break goes away when later evidence makes the two sides agree. Otherwise, check the id.",
}

func breakPath(id events.BreakID) string { return "/breaks/" + url.PathEscape(string(id)) }

// selection reads dates as projector report does, so that the two list the same rows.
func (v *visit) selection() (report.Selection, error) {
	return report.Select(v.account(), v.health().zones(), v.periodIn)
}

func (v *visit) breakFilter() (projections.BreakFilter, error) {
	selection, err := v.selection()
	filter := projections.BreakFilter{
		Selection: selection, Kind: reconcile.BreakKind(v.query("kind")),
		Status: cmp.Or(report.BreakStatus(v.query("status")), report.BreakOpen), Before: v.query("before"),
	}
	if filter.Status == "all" {
		filter.Status = ""
	}
	return filter, err
}

type breaksPage struct {
	listPage[reconcile.Break]
	// Close is where the same breaks can be closed together.
	Close string
}

func (c *Console) breaks(v *visit) error {
	filter, err := v.breakFilter()
	if err != nil {
		return err
	}
	found, err := c.views.Breaks(v.ctx(), filter)
	if err != nil {
		return err
	}
	accounts, err := c.accountChoice(v)
	if err != nil {
		return err
	}
	page := breaksPage{listPage: listPage[reconcile.Break]{v.listing(found.Next,
		newChoice(v, "status", "Status", "Open", []string{string(report.BreakExplained), "all"}, label),
		newChoice(v, "kind", "Kind", "Any kind", reconcile.BreakKinds(), breakLabel), accounts).inAccountZones(), found.Rows}}
	if filter.Status == report.BreakOpen && len(found.Rows) > 1 && v.session.rights.Explain {
		page.Close = link("/todo", url.Values{
			"kind": {string(projections.TaskBreak)}, "code": {string(filter.Kind)}, "account": {v.query("account")}, "from": {page.From}, "to": {page.To},
		})
	}
	c.render(v, http.StatusOK, "breaks", "Breaks", page)
	return nil
}

type breakPage struct {
	reconcile.Break
	// Taken is what the ledger has for the break's whole order, and Payout is where its money was paid out.
	Taken  events.Money
	Payout string
	Form   form
	May    rights
}

func (c *Console) oneBreak(v *visit) error { return c.showBreak(v, v.lastOutcome()) }

func (c *Console) findBreak(v *visit) (reconcile.Break, error) {
	found, exists, err := c.views.Break(v.ctx(), events.BreakID(v.r.PathValue("id")))
	if err == nil && !exists {
		err = v.missing(errNoBreak)
	}
	v.self = breakPath(found.ID)
	return found, err
}

func (c *Console) showBreak(v *visit, sent form) error {
	found, err := c.findBreak(v)
	if err != nil {
		return err
	}
	page := breakPage{Break: found, Form: sent, May: v.session.rights}
	order, err := c.views.Order(v.ctx(), found.OrderID)
	if err != nil {
		return err
	}
	if len(order.Operations) > 0 && !order.Find(found.Operation).Type.IsMoneyOut() {
		totals := orderFromViews(order).Totals
		page.Taken = events.Money{Amount: totals.Captured, Currency: totals.Currency}
	}
	if found.Kind == reconcile.BreakPayout {
		page.Payout = payoutPath(found.Account, events.PayoutID(found.Reference), found.Ours.Currency)
	} else if line, exists, err := c.views.Line(v.ctx(), found.Account, found.Line); err != nil {
		return err
	} else if exists && line.Payout != "" {
		page.Payout = payoutPath(line.Account, line.Payout, line.Booked.Currency)
	}
	c.render(v, sent.status(), "break", breakLabel(found.Kind), page)
	return nil
}

func (c *Console) explain(v *visit) error {
	found, err := c.findBreak(v)
	if err != nil {
		return err
	}
	again, refused := c.perform(v, "explain", v.self, func(ctx context.Context, ledger *client.Client) (string, error) {
		return "Your explanation is recorded.", explain(ctx, ledger, []string{string(found.ID)}, v.field("reason"))
	})
	if refused {
		return c.showBreak(v, again)
	}
	return nil
}

// maxExplained is how many ids the verb explain takes at once.
const maxExplained = 200

func explain(ctx context.Context, ledger *client.Client, ids []string, reason string) error {
	return ledger.Call(ctx, "explain", struct {
		IDs    []string `json:"ids"`
		Reason string   `json:"reason"`
	}{ids, reason}, &struct{}{})
}
