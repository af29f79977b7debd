package projections

import (
	"context"
	"io"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
)

// PayoutPage is part of a list of payouts, newest first.
type PayoutPage struct {
	Rows []reconcile.Payout
	// Next is the before of the following page, or empty on the last.
	Next string
}

const (
	payoutName  = "account || ' ' || currency || ' ' || id"
	payoutOrder = "ORDER BY paid_at DESC, " + payoutName + " DESC "
)

// Payouts returns a page of the selected payouts. before is the previous page's Next.
func (s *Store) Payouts(ctx context.Context, selection report.Selection, before string) (page PayoutPage, err error) {
	where, args := selected(selection, "paid_at")
	if at, name, ok := splitCursor(before); ok {
		where, args = where+"AND (paid_at, "+payoutName+") < (?, ?) ", append(args, at, name)
	}
	err = s.read(ctx, func(db session) error {
		page.Rows, err = list[reconcile.Payout](ctx, db, payoutsTable.selectAll()+where+payoutOrder+"LIMIT ?", append(args, pageSize+1)...)
		return err
	})
	if len(page.Rows) > pageSize {
		last := page.Rows[pageSize-1]
		page = PayoutPage{page.Rows[:pageSize], joinCursor(last.At, string(last.Account)+" "+string(last.Currency)+" "+string(last.ID))}
	}
	return page, err
}

func loadPayouts(ctx context.Context, db session, selection report.Selection) ([]reconcile.Payout, error) {
	where, args := selected(selection, "paid_at")
	return list[reconcile.Payout](ctx, db, payoutsTable.selectAll()+where+payoutOrder, args...)
}

// WritePayoutsCSV streams every selected payout.
func (s *Store) WritePayoutsCSV(ctx context.Context, w io.Writer, selection report.Selection) error {
	return s.read(ctx, func(db session) error {
		payouts, err := loadPayouts(ctx, db, selection)
		if err != nil {
			return err
		}
		return report.WritePayouts(w, func(visit func(*reconcile.Payout) error) error { return visitAll(payouts, visit) })
	})
}

// Payout returns one payout, if it exists.
func (s *Store) Payout(ctx context.Context, key PayoutKey) (found reconcile.Payout, exists bool, err error) {
	err = s.read(ctx, func(db session) error {
		found, exists, err = loadPayout(ctx, db, key)
		return err
	})
	return found, exists, err
}

// PayoutBreaks returns the newest open breaks among a payout's lines: a page of them at most.
func (s *Store) PayoutBreaks(ctx context.Context, key PayoutKey) (found []reconcile.Break, err error) {
	err = s.read(ctx, func(db session) error {
		found, err = listBreaks(ctx, db, "WHERE account = ? AND explained_at IS NULL AND EXISTS (SELECT 1 FROM report_lines l "+
			"WHERE l.id = breaks.line_id AND l.account = breaks.account AND l.payout_id = ? AND l.currency = ?) ORDER BY occurred_at DESC, id DESC LIMIT ?",
			key.Account, key.ID, key.Currency, pageSize)
		return err
	})
	return found, err
}

// LinePage is part of a list of reports' lines, newest first.
type LinePage struct {
	Rows []reconcile.Line
	// Next is the before of the following page, or empty on the last.
	Next string
}

// PayoutLines returns a page of a payout's lines, each with its order. before is the previous page's Next.
func (s *Store) PayoutLines(ctx context.Context, key PayoutKey, before string) (page LinePage, err error) {
	err = s.read(ctx, func(db session) error {
		page, err = payoutLines(ctx, db, key, before, pageSize)
		return err
	})
	return page, err
}

func payoutLines(ctx context.Context, db session, key PayoutKey, before string, size int) (LinePage, error) {
	where, args := "WHERE payout_id <> '' AND payout_id = ? AND account = ? AND currency = ? ", []any{key.ID, key.Account, key.Currency}
	if at, id, ok := splitCursor(before); ok {
		where, args = where+"AND (booked_at, id) < (?, ?) ", append(args, at, id)
	}
	rows, err := listLines(ctx, db, where+"ORDER BY booked_at DESC, id DESC LIMIT ?", append(args, size+1)...)
	if len(rows) <= size {
		return LinePage{Rows: rows}, err
	}
	return LinePage{rows[:size], joinCursor(rows[size-1].At, string(rows[size-1].ID))}, err
}

// WritePayoutLinesCSV streams every line of a payout.
func (s *Store) WritePayoutLinesCSV(ctx context.Context, w io.Writer, key PayoutKey) error {
	return s.read(ctx, func(db session) error {
		return report.WriteLines(w, func(visit func(*reconcile.Line) error) (err error) {
			for page := (LinePage{}); ; {
				if page, err = payoutLines(ctx, db, key, page.Next, streamedRows); err == nil {
					err = visitAll(page.Rows, visit)
				}
				if err != nil || page.Next == "" {
					return err
				}
			}
		})
	})
}

// OrderLines returns an order's lines in the providers' balances, oldest first, each with its payout.
func (s *Store) OrderLines(ctx context.Context, order events.OrderID) (found []reconcile.Line, err error) {
	err = s.read(ctx, func(db session) error {
		found, err = listLines(ctx, db, "WHERE scope = ? AND currency <> '' ORDER BY booked_at, id", orderScope(order))
		return err
	})
	return found, err
}

// Line returns one line of an account's reports, if it exists.
func (s *Store) Line(ctx context.Context, account events.AccountName, id events.LineID) (found reconcile.Line, exists bool, err error) {
	err = s.read(ctx, func(db session) error {
		lines, err := listLines(ctx, db, "WHERE id = ? AND account = ?", id, account)
		if exists = len(lines) > 0; exists {
			found = lines[0]
		}
		return err
	})
	return found, exists, err
}

// CountPayoutBreaks counts the open breaks among each payout's lines. Its cost follows the open breaks, not the lines.
func (s *Store) CountPayoutBreaks(ctx context.Context) (map[PayoutKey]int64, error) {
	var (
		counts = map[PayoutKey]int64{}
		key    PayoutKey
		count  int64
	)
	return counts, s.read(ctx, func(db session) error {
		return db.each(ctx, []any{&key.Account, &key.ID, &key.Currency, &count}, func() error { counts[key] = count; return nil },
			"SELECT l.account, l.payout_id, l.currency, count(*) FROM breaks b CROSS JOIN report_lines l "+
				"WHERE b.explained_at IS NULL AND l.id = b.line_id AND l.account = b.account GROUP BY 1, 2, 3")
	})
}
