package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
)

var (
	errNoBreak = &problemError{http.StatusNotFound, "There is no such break", "A break goes away when later evidence makes the two sides agree."}
	errBadDate = &problemError{http.StatusBadRequest, "That date cannot be read", "Write it as 2026-01-31."}
)

var breakWords = map[reconcile.BreakKind]string{
	reconcile.BreakAmount:   "Amount differs",
	reconcile.BreakCurrency: "Currency differs",
	reconcile.BreakState:    "State differs",
	reconcile.BreakPayout:   "Payout remainder",
}

func breakLabel(kind reconcile.BreakKind) string { return cmp.Or(breakWords[kind], label(kind)) }

// reportPage is a list that can be filtered by period and downloaded.
type reportPage[T any] struct {
	listPage[T]
	Choices  []choice
	From, To string
	Filtered bool
	Download string
}

func newReportPage[T any](v *visit, rows []T, next string, choices ...choice) reportPage[T] {
	query := v.r.URL.Query()
	query.Del("before")
	page := reportPage[T]{
		listPage: listPage[T]{rows, v.pager(next)}, Choices: choices, From: query.Get("from"), To: query.Get("to"),
		Download: link(v.r.URL.Path+".csv", query),
	}
	page.Filtered = page.From != "" || page.To != "" || anyChosen(choices)
	return page
}

// selection reads an account and a period of whole UTC days, both included.
func (v *visit) selection() (report.Selection, error) {
	selection := report.Selection{Account: events.AccountName(v.r.FormValue("account"))}
	for name, into := range map[string]*time.Time{"from": &selection.From, "to": &selection.To} {
		if text := v.r.FormValue(name); text != "" {
			date, err := time.Parse(time.DateOnly, text)
			if err != nil {
				return selection, errBadDate
			}
			*into = date
		}
	}
	if !selection.To.IsZero() {
		selection.To = selection.To.Add(day - time.Microsecond)
	}
	return selection, nil
}

func (v *visit) breakFilter() (projections.BreakFilter, error) {
	selection, err := v.selection()
	filter := projections.BreakFilter{
		Selection: selection, Kind: reconcile.BreakKind(v.r.FormValue("kind")),
		Status: cmp.Or(report.BreakStatus(v.r.FormValue("status")), report.BreakOpen), Before: v.r.FormValue("before"),
	}
	if filter.Status == "all" {
		filter.Status = ""
	}
	return filter, err
}

func (c *Console) accountChoice(v *visit) (choice, error) {
	accounts, err := c.views.Accounts(v.ctx())
	return newChoice(v, "account", "Account", "Any account", accounts, verbatim), err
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
	c.render(v, http.StatusOK, "breaks", "Breaks", newReportPage(v, found.Rows, found.Next,
		newChoice(v, "status", "Status", "Open", []string{string(report.BreakExplained), "all"}, label),
		newChoice(v, "kind", "Kind", "Any kind", reconcile.BreakKinds(), breakLabel), accounts))
	return nil
}

// openBreaks returns a bar for each kind that has open breaks, and their sum.
func (c *Console) openBreaks(ctx context.Context) (bars []bar, total int64, err error) {
	counts, err := c.views.BreakCounts(ctx)
	open := map[reconcile.BreakKind]int64{}
	for _, count := range counts {
		open[count.Kind] += count.Open
		total += count.Open
	}
	for _, kind := range reconcile.BreakKinds() {
		if open[kind] > 0 {
			bars = append(bars, bar{Label: breakLabel(kind), Count: open[kind], Link: link("/breaks", url.Values{"kind": {string(kind)}})})
		}
	}
	return scaled(bars), total, err
}

type breakPage struct {
	*reconcile.Break
	Form form
}

func (c *Console) oneBreak(v *visit) error {
	return c.showBreak(v, v.lastOutcome())
}

func (c *Console) findBreak(v *visit) (*reconcile.Break, error) {
	found, exists, err := c.views.Break(v.ctx(), events.BreakID(v.r.PathValue("id")))
	if err == nil && !exists {
		err = errNoBreak
	}
	v.self = "/breaks/" + string(found.ID)
	return &found, err
}

func (c *Console) showBreak(v *visit, sent form) error {
	found, err := c.findBreak(v)
	if err == nil {
		c.render(v, sent.status(), "break", breakLabel(found.Kind), breakPage{found, sent})
	}
	return err
}

func (c *Console) explain(v *visit) error {
	found, err := c.findBreak(v)
	if err != nil {
		return err
	}
	again, refused := v.perform("explain", v.self, func(ctx context.Context, ledger *client.Client) (string, error) {
		request := map[string]string{"id": string(found.ID), "reason": v.field("reason")}
		return "Your explanation is recorded.", ledger.Call(ctx, "explain", request, &struct{}{})
	})
	if refused {
		return c.showBreak(v, again)
	}
	return nil
}

func (c *Console) payouts(v *visit) error {
	selection, err := v.selection()
	if err != nil {
		return err
	}
	found, err := c.views.Payouts(v.ctx(), selection, v.r.FormValue("before"))
	if err != nil {
		return err
	}
	accounts, err := c.accountChoice(v)
	if err == nil {
		c.render(v, http.StatusOK, "payouts", "Payouts", newReportPage(v, found.Rows, found.Next, accounts))
	}
	return err
}
