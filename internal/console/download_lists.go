package console

import (
	"io"
	"strconv"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/report"
)

// Each of these reads its filter as its page does, and leaves a bad date for download to refuse.

func (c *Console) operationsCSV(v *visit) error {
	filter, _ := v.operationFilter()
	const columns = "order_id id type reference state reason amount currency account provider_reference customer destination captured refunded disputed attempts created_at state_since"
	return downloadPages(c, v, "operations", columns, func(o *projections.Operation) report.Cells {
		// Without a currency a cell stays empty: a cancel has no amount, and an open payment's totals are not known.
		var amountIn, totalsIn events.Currency
		if o.Amount > 0 {
			amountIn = o.Currency
		}
		if o.Type == events.KindPayment && (o.Authorized > 0 || !o.State.Open()) && !o.Damaged {
			totalsIn = o.Currency
		}
		return report.Cells{}.Text("order_id", string(o.OrderID)).Text("id", string(o.ID)).Text("type", string(o.Type)).Text("reference", o.Reference).Text("state", string(o.State)).
			Text("reason", string(o.Reason)).Amount("amount", o.Amount, amountIn).Text("currency", string(o.Currency)).
			Text("account", string(o.Account)).Text("provider_reference", string(o.ProviderReference)).Text("customer", o.Customer).Text("destination", o.Destination).
			Amount("captured", o.Captured, totalsIn).Amount("refunded", o.Refunded, totalsIn).Amount("disputed", o.Disputed, totalsIn).
			Count("attempts", int64(o.Attempts)).Time("created_at", o.CreatedAt).Time("state_since", o.StateSince)
	}, bySequence(func(paging projections.Paging) (projections.Page[projections.Operation], error) {
		filter.Paging = paging
		found, err := c.views.Operations(v.ctx(), filter)
		return found.Page, err
	}))
}

func (c *Console) todoCSV(v *visit) error {
	filter, _ := v.taskFilter()
	filter.After, filter.Size = "", downloadPage
	const columns = "kind what why account order_id operation_id provider_reference amount currency since deadline id"
	return downloadPages(c, v, "to-do", columns, func(t *task) report.Cells {
		return report.Cells{}.Text("kind", string(t.Kind)).Text("what", t.Title).Text("why", t.Why).Text("account", string(t.Account)).Text("order_id", string(t.OrderID)).
			Text("operation_id", string(t.Operation)).Text("provider_reference", string(t.Reference)).Amount("amount", t.Amount, t.Currency).
			Text("currency", string(t.Currency)).Time("since", t.Since).Time("deadline", t.Deadline).Text("id", t.ID)
	}, func() (rows []task, more bool, err error) {
		rows, filter.After, err = c.tasks(v, filter)
		return rows, filter.After != "", err
	})
}

func (c *Console) webhooksCSV(v *visit) error {
	filter, _ := v.webhookFilter()
	const columns = "account received_at name provider_reference amount currency receipt_id outcome cause other_reference closed_at closed_by explanation"
	return downloadPages(c, v, "unmatched-webhooks", columns, func(w *webhook) report.Cells {
		return report.Cells{}.Text("account", string(w.Account)).Time("received_at", w.ReceivedAt).Text("name", w.Name).Text("provider_reference", string(w.Payment)).
			Amount("amount", w.Amount, w.Currency).Text("currency", string(w.Currency)).Text("receipt_id", string(w.ReceiptID)).
			Text("outcome", webhookOutcome(w.UnmatchedWebhook)).Text("cause", w.Cause).Text("other_reference", string(w.Other)).
			Time("closed_at", w.ClosedAt).Text("closed_by", string(w.ClosedBy)).Text("explanation", w.Explanation)
	}, bySequence(func(paging projections.Paging) (projections.Page[webhook], error) {
		filter.Paging = paging
		found, err := c.views.UnmatchedWebhooks(v.ctx(), filter)
		return projections.Page[webhook]{Rows: v.withCauses(found.Rows), Next: found.Next}, err
	}))
}

func (c *Console) refusalsCSV(v *visit) error {
	from, to, _ := v.period()
	const columns = "refused_at source message_id order_id code field message"
	return downloadPages(c, v, "refused-intents", columns, func(r *projections.RefusedIntent) report.Cells {
		return report.Cells{}.Time("refused_at", r.RefusedAt).Text("source", r.Source).Text("message_id", r.MessageID).Text("order_id", string(r.OrderID)).
			Text("code", r.Code).Text("field", r.Field).Text("message", r.Message)
	}, bySequence(func(paging projections.Paging) (projections.Page[projections.RefusedIntent], error) {
		return c.views.RefusedIntents(v.ctx(), from, to, paging)
	}))
}

func (c *Console) damageCSV(v *visit) error {
	const columns = "sequence entity_id cause mended"
	return downloadPages(c, v, "damaged-records", columns, func(d *projections.DamagedRecord) report.Cells {
		return report.Cells{}.Count("sequence", int64(d.Sequence)).Text("entity_id", string(d.Entity)).Text("cause", d.Cause).Text("mended", strconv.FormatBool(d.Mended))
	}, bySequence(func(paging projections.Paging) (projections.Page[projections.DamagedRecord], error) {
		return c.views.DamagedRecords(v.ctx(), paging)
	}))
}

func (c *Console) breaksCSV(v *visit) error {
	filter, _ := v.breakFilter()
	filter.Before = ""
	return c.download(v, "breaks", func(w io.Writer) error { return c.views.WriteBreaksCSV(v.ctx(), w, filter) })
}

func (c *Console) payoutsCSV(v *visit) error {
	selection, _ := v.selection()
	return c.download(v, "payouts", func(w io.Writer) error { return c.views.WritePayoutsCSV(v.ctx(), w, selection) })
}

func (c *Console) payoutCSV(v *visit) error {
	if _, exists, err := c.views.Payout(v.ctx(), v.payoutKey()); err != nil {
		return err
	} else if !exists {
		return v.missing(errNoPayout)
	}
	return c.download(v, "payout", func(w io.Writer) error { return c.views.WritePayoutLinesCSV(v.ctx(), w, v.payoutKey()) })
}
