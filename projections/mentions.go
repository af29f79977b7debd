package projections

import (
	"context"
	"slices"
	"time"

	"github.com/opledger/opledger/projections/reconcile"
)

// Mentions is what a text finds beside operations: payouts, and what is left of a charge
// that has no order or of an order that has no operation.
type Mentions struct {
	Webhooks []UnmatchedWebhook
	Refusals []RefusedIntent
	Payouts  []reconcile.Payout
	Lines    []reconcile.Line
}

// Mentions returns up to a page of each thing that a text names, or whose amount it quotes.
func (s *Store) Mentions(ctx context.Context, text string, now time.Time) (found Mentions, err error) {
	texts := spellings(text)
	if len(texts) == 0 {
		return found, nil
	}
	webhooks := []clause{oneOf("provider_reference", texts), oneOf("object_reference", texts), oneOf("other_reference", texts)}
	if quote, isQuote := ReadQuote(text, now); isQuote {
		webhooks = append(webhooks, quote.conditions("amount", "received_at")...)
	}
	err = s.read(ctx, func(db session) (err error) {
		if found.Webhooks, err = anyOf[UnmatchedWebhook](ctx, db, unmatchedTable, "matched_at IS NULL", webhooks...); err != nil {
			return err
		}
		if found.Refusals, err = anyOf[RefusedIntent](ctx, db, refusalsTable, everyRow.sql, oneOf("order_id", texts)); err != nil {
			return err
		}
		if found.Payouts, err = anyOf[reconcile.Payout](ctx, db, payoutsTable, everyRow.sql, oneOf("id", texts)); err != nil {
			return err
		}
		lines, err := anyOf[lineRow](ctx, db, linesTable, "currency <> ''",
			oneOf("id", texts), oneOf("reference", texts), oneOf("payment_reference", texts).and("order_id = ''"))
		found.Lines = linesOf(lines)
		return err
	})
	return found, err
}

// anyOf returns up to a page of the rows that meet a condition and any of some others, each of which suits an index.
func anyOf[T comparable](ctx context.Context, db session, t *table, always string, ways ...clause) (all []T, err error) {
	for _, way := range ways {
		rows, err := list[T](ctx, db, t.selectAll()+"WHERE "+way.sql+" AND "+always+" LIMIT ?", append(way.args, pageSize-len(all))...)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if !slices.Contains(all, row) {
				all = append(all, row)
			}
		}
	}
	return all, nil
}
