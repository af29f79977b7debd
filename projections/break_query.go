package projections

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
)

// BreakFilter picks breaks. Its empty fields pick all.
type BreakFilter struct {
	report.Selection
	Kind   reconcile.BreakKind
	Status report.BreakStatus
	// Before is the previous page's Next.
	Before string
}

// BreakPage is part of a list of breaks, newest first.
type BreakPage struct {
	Rows []reconcile.Break
	// Next is the Before of the following page, or empty on the last.
	Next string
}

// BreakCounts counts the breaks by account and kind, at a cost that does not grow with them.
func (s *Store) BreakCounts(ctx context.Context) (counts []report.BreakCount, err error) {
	err = s.read(ctx, func(db session) error {
		counts, err = loadBreakCounts(ctx, db)
		return err
	})
	return counts, err
}

func loadBreakCounts(ctx context.Context, db session) ([]report.BreakCount, error) {
	return list[report.BreakCount](ctx, db, breakTotalsTable.selectAll()+"ORDER BY account, kind")
}

// Break returns one break, if it exists. It also finds one by the id that it had in the first release.
func (s *Store) Break(ctx context.Context, id events.BreakID) (found reconcile.Break, exists bool, err error) {
	err = s.read(ctx, func(db session) error {
		rows, err := listBreaks(ctx, db, "WHERE id = ?", id.Checked())
		if exists = len(rows) > 0; exists {
			found = rows[0]
		}
		return err
	})
	return found, exists, err
}

// OrderBreaks returns an order's breaks that comparing it with its lines gives.
func (s *Store) OrderBreaks(ctx context.Context, order events.OrderID) (found []reconcile.Break, err error) {
	err = s.read(ctx, func(db session) error {
		found, err = listBreaks(ctx, db, "WHERE scope = ? ORDER BY occurred_at, id", orderScope(order))
		return err
	})
	return found, err
}

// Breaks returns a page of the breaks that pass the filter.
func (s *Store) Breaks(ctx context.Context, filter BreakFilter) (page BreakPage, err error) {
	err = s.read(ctx, func(db session) error {
		page, err = breakPage(ctx, db, filter, pageSize)
		return err
	})
	return page, err
}

// WriteBreaksCSV streams every break that passes the filter.
func (s *Store) WriteBreaksCSV(ctx context.Context, w io.Writer, filter BreakFilter) error {
	return s.read(ctx, func(db session) error {
		return report.WriteBreaks(w, func(visit func(*reconcile.Break) error) error { return eachBreak(ctx, db, filter, visit) })
	})
}

// breakPage joins the newest of each account, kind and status, so that every query runs along an index.
func breakPage(ctx context.Context, db session, filter BreakFilter, size int) (BreakPage, error) {
	counts, err := loadBreakCounts(ctx, db)
	if err != nil {
		return BreakPage{}, err
	}
	var rows []reconcile.Break
	for _, group := range counts {
		if cmp.Or(filter.Account, group.Account) != group.Account || cmp.Or(filter.Kind, group.Kind) != group.Kind {
			continue
		}
		ofGroup := filter.Selection
		ofGroup.Account = group.Account
		for status, condition := range map[report.BreakStatus]string{report.BreakOpen: "IS NULL", report.BreakExplained: "IS NOT NULL"} {
			if cmp.Or(filter.Status, status) != status {
				continue
			}
			where, args := selected(ofGroup, "occurred_at")
			where, args = where+"AND kind = ? AND explained_at "+condition, append(args, group.Kind)
			if at, id, ok := splitCursor(filter.Before); ok {
				where, args = where+" AND (occurred_at, id) < (?, ?)", append(args, at, id)
			}
			newest, err := listBreaks(ctx, db, where+" ORDER BY occurred_at DESC, id DESC LIMIT ?", append(args, size+1)...)
			if err != nil {
				return BreakPage{}, err
			}
			rows = append(rows, newest...)
		}
	}
	slices.SortFunc(rows, func(a, b reconcile.Break) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(b.ID, a.ID)) })
	if len(rows) <= size {
		return BreakPage{Rows: rows}, nil
	}
	return BreakPage{Rows: rows[:size], Next: joinCursor(rows[size-1].At, string(rows[size-1].ID))}, nil
}

// streamedRows is how many rows a download reads at a time.
const streamedRows = 1000

// eachBreak visits all the breaks that pass the filter, newest first.
func eachBreak(ctx context.Context, db session, filter BreakFilter, visit func(*reconcile.Break) error) error {
	for {
		page, err := breakPage(ctx, db, filter, streamedRows)
		if err == nil {
			err = visitAll(page.Rows, visit)
		}
		if filter.Before = page.Next; err != nil || page.Next == "" {
			return err
		}
	}
}

func visitAll[T any](rows []T, visit func(*T) error) error {
	for i := range rows {
		if err := visit(&rows[i]); err != nil {
			return err
		}
	}
	return nil
}
