package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
)

// choice is a drop-down list of a filter.
type choice struct {
	Name, Label, Any, Chosen string
	Options                  []option
}

type option struct{ Value, Label string }

func newChoice[T ~string](v *visit, name, title, none string, values []T, words func(T) string) choice {
	c := choice{Name: name, Label: title, Any: none, Chosen: v.r.FormValue(name)}
	offered := c.Chosen == ""
	for _, value := range values {
		c.Options = append(c.Options, option{string(value), words(value)})
		offered = offered || string(value) == c.Chosen
	}
	if !offered { // A filter from a typed address must show, or the empty list would mislead.
		c.Options = append(c.Options, option{c.Chosen, c.Chosen})
	}
	return c
}

func verbatim(account events.AccountName) string { return string(account) }

func anyChosen(choices []choice) bool {
	return slices.ContainsFunc(choices, func(c choice) bool { return c.Chosen != "" })
}

var attentionWords = map[projections.Attention]string{
	projections.AttentionDiscrepancy: "Open discrepancy",
	projections.AttentionKey:         "Key near expiry",
	projections.AttentionHold:        "Hold near expiry",
}

type operationsPage struct {
	Text     string
	Filtered bool
	Choices  []choice
	Rows     []projections.Operation
	Pager    pager
	// Webhooks and Refusals match the text too: they are what is left of a
	// charge that has no order, and of an order that has no operation.
	Webhooks []projections.UnmatchedWebhook
	Refusals []projections.RefusedIntent
}

// search goes straight to an operation's page when the text names just one.
func (c *Console) search(v *visit) error {
	page, err := c.findOperations(v)
	id := events.OperationID(strings.ToLower(strings.TrimSpace(page.Text)))
	switch {
	case len(page.Rows) == 0 && id.Valid(): // The ledger may know it though the views do not.
		v.redirect(operationPath(id))
	case err != nil:
		return err
	case page.Text != "" && len(page.Rows) == 1 && len(page.Webhooks)+len(page.Refusals) == 0:
		v.redirect(operationPath(page.Rows[0].ID))
	default:
		v.redirect(link("/operations", url.Values{"q": {page.Text}}))
	}
	return nil
}

func operationPath(id events.OperationID) string { return "/operations/" + url.PathEscape(string(id)) }

func (c *Console) operations(v *visit) error {
	page, err := c.findOperations(v)
	if err != nil {
		return err
	}
	accounts, err := c.accountChoice(v)
	if err != nil {
		return err
	}
	kinds := []events.Kind{events.KindPayment, events.KindCapture, events.KindCancel, events.KindRefund}
	needs := []projections.Attention{projections.AttentionDiscrepancy, projections.AttentionKey, projections.AttentionHold}
	page.Choices = []choice{
		newChoice(v, "state", "State", "Any state", states, label),
		newChoice(v, "type", "Type", "Any type", kinds, label),
		accounts,
		newChoice(v, "attention", "Needs attention", "All", needs, func(a projections.Attention) string { return attentionWords[a] }),
	}
	page.Filtered = anyChosen(page.Choices)
	c.render(v, http.StatusOK, "operations", "Operations", page)
	return nil
}

func (c *Console) findOperations(v *visit) (operationsPage, error) {
	form := v.r.FormValue
	page := operationsPage{Text: form("q")}
	found, err := c.views.Operations(v.ctx(), projections.Filter{
		Text: page.Text, State: events.State(form("state")), Account: events.AccountName(form("account")), Type: events.Kind(form("type")),
		Attention: projections.Attention(form("attention")), Now: time.Now(), Before: v.before(),
	})
	page.Rows, page.Pager = found.Rows, v.pager(cursor(found.Next))
	text := strings.TrimSpace(page.Text)
	if err != nil || text == "" {
		return page, err
	}
	webhooks, err := c.views.UnmatchedWebhooks(v.ctx(), events.Reference(text), 0)
	if err != nil {
		return page, err
	}
	refusals, err := c.views.RefusedIntents(v.ctx(), events.OrderID(text), 0)
	page.Webhooks, page.Refusals = webhooks.Rows, refusals.Rows
	return page, err
}

type listPage[T any] struct {
	Rows  []T
	Pager pager
}

func renderList[T any](c *Console, v *visit, name, title string, page projections.Page[T], err error) error {
	if err == nil {
		c.render(v, http.StatusOK, name, title, listPage[T]{page.Rows, v.pager(cursor(page.Next))})
	}
	return err
}

func (c *Console) webhooks(v *visit) error {
	page, err := c.views.UnmatchedWebhooks(v.ctx(), "", v.before())
	return renderList(c, v, "webhooks", "Unmatched webhooks", page, err)
}

func (c *Console) refusals(v *visit) error {
	page, err := c.views.RefusedIntents(v.ctx(), "", v.before())
	return renderList(c, v, "refusals", "Refused intents", page, err)
}

func (c *Console) damage(v *visit) error {
	page, err := c.views.DamagedRecords(v.ctx(), v.before())
	return renderList(c, v, "damage", "Damaged records", page, err)
}
