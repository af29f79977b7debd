package console

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/reconcile"
)

// shortList is how many operations a page names where it only points to a list.
const shortList = 6

// findings are all that a search found.
type findings struct {
	operations projections.Page[projections.Operation]
	// Quote is set if the text was read as an amount.
	Quote    *projections.Quote
	Webhooks []webhook
	Refusals []projections.RefusedIntent
	Payouts  []reconcile.Payout
	Lines    []reconcile.Line
	// Unknown are the newest operations that a provider's id cannot find, since the ledger has yet to learn theirs.
	Unknown []projections.Operation
}

// Others counts what was found beside operations.
func (f *findings) Others() int {
	return len(f.Webhooks) + len(f.Refusals) + len(f.Payouts) + len(f.Lines)
}

func (c *Console) find(v *visit, filter projections.Filter) (*findings, error) {
	found, err := c.views.Operations(v.ctx(), filter)
	all := &findings{operations: found.Page, Quote: found.Quote}
	if err != nil || filter.Text == "" || filter.Before != 0 {
		return all, err
	}
	mentions, err := c.views.Mentions(v.ctx(), filter.Text, filter.Now)
	all.Webhooks, all.Refusals, all.Payouts = v.withCauses(mentions.Webhooks), mentions.Refusals, mentions.Payouts
	if len(found.Rows) == 0 { // An order's page has its own lines.
		all.Lines = mentions.Lines
	}
	return all, err
}

// search goes straight to the page of an order or a payout, when the text names just one.
func (c *Console) search(v *visit) error {
	text := v.query("q")
	found, err := c.find(v, projections.Filter{Text: text, Now: time.Now()})
	rows, id := found.operations.Rows, events.OperationID(strings.ToLower(strings.Trim(text, " \t\r\n\"'")))
	oneOrder := text != "" && len(rows) > 0 && found.operations.Next == 0 && found.Quote == nil && found.Others() == 0 &&
		!slices.ContainsFunc(rows, func(o projections.Operation) bool { return o.OrderID != rows[0].OrderID })
	switch {
	case len(rows) == 0 && id.Valid(): // The ledger may know it though the views do not.
		v.redirect(operationPath(id))
	case events.BreakID(id).Valid():
		v.redirect(breakPath(events.BreakID(id)))
	case err != nil:
		return err
	case oneOrder && len(rows) == 1:
		v.redirect(operationPath(rows[0].ID))
	case oneOrder:
		v.redirect(orderPath(rows[0].OrderID))
	case len(rows) == 0 && len(found.Payouts) == 1:
		v.redirect(payoutPath(found.Payouts[0].Account, found.Payouts[0].ID, found.Payouts[0].Currency))
	case len(rows) == 0 && len(found.Lines) == 1 && found.Lines[0].Order != "":
		v.redirect(orderPath(found.Lines[0].Order))
	default:
		v.redirect(link("/operations", url.Values{"q": {text}}))
	}
	return nil
}
