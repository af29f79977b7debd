package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
)

var attentionWords = map[projections.Attention]string{
	projections.AttentionDiscrepancy: "Open discrepancy",
	projections.AttentionKey:         "Key near expiry",
	projections.AttentionHold:        "Hold near expiry",
}

type listPage[T any] struct {
	listing
	Rows []T
}

type operationsPage struct {
	listPage[projections.Operation]
	*findings
	// Sellers are the sums of the destination that was searched for.
	Sellers []projections.Seller
}

func (v *visit) operationFilter() (projections.Filter, error) {
	from, to, err := v.period()
	return projections.Filter{
		Text: v.query("q"), State: events.State(v.query("state")), Account: v.account(), Type: events.Kind(v.query("type")),
		From: from, To: to, Attention: projections.Attention(v.query("attention")), Now: time.Now(), Paging: v.paging(),
	}, err
}

func (c *Console) operations(v *visit) error {
	filter, err := v.operationFilter()
	if err != nil {
		return err
	}
	found, err := c.find(v, filter)
	if err != nil {
		return err
	}
	accounts, err := c.accountChoice(v)
	if err != nil {
		return err
	}
	kinds := []events.Kind{events.KindPayment, events.KindCapture, events.KindCancel, events.KindRefund, events.KindTransfer, events.KindTransferReversal, events.KindPayout}
	needs := []projections.Attention{projections.AttentionDiscrepancy, projections.AttentionKey, projections.AttentionHold}
	page := operationsPage{listPage[projections.Operation]{v.listing(cursor(found.operations.Next),
		newChoice(v, "state", "State", "Any state", states, label), newChoice(v, "type", "Type", "Any type", kinds, label), accounts,
		newChoice(v, "attention", "Only", "All", needs, func(a projections.Attention) string { return attentionWords[a] }),
	), found.operations.Rows}, found, nil}
	if page.Text = filter.Text; slices.ContainsFunc(page.Rows, func(o projections.Operation) bool { return o.Destination != "" && o.Destination == filter.Text }) {
		sums, err := c.views.Sellers(v.ctx(), projections.SellerFilter{Account: filter.Account, Destination: filter.Text})
		if err != nil {
			return err
		}
		page.Sellers = sums.Rows
	}
	if filter.Text != "" && (len(page.Rows) == 0 || found.Quote != nil) {
		unknown, err := c.views.Operations(v.ctx(), projections.Filter{State: events.StateUnknown, Paging: projections.Paging{Size: shortList}})
		if err != nil {
			return err
		}
		found.Unknown = unknown.Rows
	}
	c.render(v, http.StatusOK, "operations", "Operations", page)
	return nil
}

// webhook is an unmatched webhook with the reason that it is one.
type webhook struct {
	projections.UnmatchedWebhook
	Cause string
}

func (v *visit) withCauses(rows []projections.UnmatchedWebhook) []webhook {
	all := make([]webhook, len(rows))
	for i, row := range rows {
		all[i] = webhook{row, webhookCause(row, v.health().reportFailures())}
	}
	return all
}

func (v *visit) webhookFilter() (projections.WebhookFilter, error) {
	from, to, err := v.period()
	return projections.WebhookFilter{Account: v.account(), From: from, To: to, Closed: v.query("status") == "closed", Paging: v.paging()}, err
}

func (c *Console) webhooks(v *visit) error {
	filter, err := v.webhookFilter()
	if err != nil {
		return err
	}
	found, err := c.views.UnmatchedWebhooks(v.ctx(), filter)
	if err != nil {
		return err
	}
	accounts, err := c.accountChoice(v)
	if err != nil {
		return err
	}
	status := newChoice(v, "status", "Status", "Open", []string{"closed"}, label)
	c.render(v, http.StatusOK, "webhooks", "Unmatched webhooks", listPage[webhook]{v.listing(cursor(found.Next), status, accounts), v.withCauses(found.Rows)})
	return nil
}

func (c *Console) refusals(v *visit) error {
	from, to, err := v.period()
	if err != nil {
		return err
	}
	found, err := c.views.RefusedIntents(v.ctx(), from, to, v.paging())
	if err == nil {
		c.render(v, http.StatusOK, "refusals", "Refused intents", listPage[projections.RefusedIntent]{v.listing(cursor(found.Next)), found.Rows})
	}
	return err
}

func (c *Console) damage(v *visit) error {
	found, err := c.views.DamagedRecords(v.ctx(), v.paging())
	if err == nil {
		around := listing{Path: v.r.URL.Path, Pager: v.pager(cursor(found.Next))}
		c.render(v, http.StatusOK, "damage", "Damaged records", listPage[projections.DamagedRecord]{around, found.Rows})
	}
	return err
}
