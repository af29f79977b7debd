package projections

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
)

// Selection picks an account and a period, From included and To not. Its empty fields pick all.
type Selection struct {
	Account events.AccountName `json:"account,omitempty"`
	From    time.Time          `json:"from,omitzero"`
	To      time.Time          `json:"to,omitzero"`
}

func (s Selection) where(timeColumn string) (string, []any) {
	conditions, args := []string{"WHERE 1 = 1"}, []any(nil)
	if s.Account != "" {
		conditions, args = append(conditions, "account = ?"), append(args, s.Account)
	}
	if !s.From.IsZero() {
		conditions, args = append(conditions, timeColumn+" >= ?"), append(args, s.From)
	}
	if !s.To.IsZero() {
		conditions, args = append(conditions, timeColumn+" < ?"), append(args, s.To)
	}
	return strings.Join(conditions, " AND ") + " ", args
}

// BreakStatus picks open or explained breaks.
type BreakStatus string

// The statuses of a break.
const (
	BreakOpen      BreakStatus = "open"
	BreakExplained BreakStatus = "explained"
)

// BreakFilter picks breaks. Its empty fields pick all.
type BreakFilter struct {
	Selection
	Kind   BreakKind
	Status BreakStatus
	// Before is the previous page's Next.
	Before string
}

// BreakPage is part of a list of breaks, newest first.
type BreakPage struct {
	Rows []Break
	// Next is the Before of the following page, or empty on the last.
	Next string
}

// BreakCounts counts the breaks by account and kind, at a cost that does not grow with them.
func (s *Store) BreakCounts(ctx context.Context) (counts []BreakCount, err error) {
	err = s.read(ctx, func(db session) error {
		counts, err = loadBreakCounts(ctx, db)
		return err
	})
	return counts, err
}

func loadBreakCounts(ctx context.Context, db session) ([]BreakCount, error) {
	return list[BreakCount](ctx, db, breakTotalsTable.selectAll()+"ORDER BY account, kind")
}

// Break returns one break, if it exists.
func (s *Store) Break(ctx context.Context, id events.BreakID) (found Break, exists bool, err error) {
	err = s.read(ctx, func(db session) error { return db.one(ctx, found.fields(), breaksTable.selectAll()+"WHERE id = ?", id) })
	return found, found.ID != "", err
}

// Breaks returns a page of the breaks that pass the filter.
func (s *Store) Breaks(ctx context.Context, filter BreakFilter) (page BreakPage, err error) {
	err = s.read(ctx, func(db session) error {
		page, err = breakPage(ctx, db, filter, pageSize)
		return err
	})
	return page, err
}

// breakPage joins the newest of each account, kind and status, so that every query runs along an index.
func breakPage(ctx context.Context, db session, filter BreakFilter, size int) (BreakPage, error) {
	counts, err := loadBreakCounts(ctx, db)
	if err != nil {
		return BreakPage{}, err
	}
	var rows []Break
	for _, group := range counts {
		if cmp.Or(filter.Account, group.Account) != group.Account || cmp.Or(filter.Kind, group.Kind) != group.Kind {
			continue
		}
		for status, condition := range map[BreakStatus]string{BreakOpen: "IS NULL", BreakExplained: "IS NOT NULL"} {
			if cmp.Or(filter.Status, status) != status {
				continue
			}
			where, args := Selection{group.Account, filter.From, filter.To}.where("occurred_at")
			where, args = where+"AND kind = ? AND explained_at "+condition, append(args, group.Kind)
			if at, id, ok := splitCursor(filter.Before); ok {
				where, args = where+" AND (occurred_at, id) < (?, ?)", append(args, at, id)
			}
			newest, err := list[Break](ctx, db, breaksTable.selectAll()+where+" ORDER BY occurred_at DESC, id DESC LIMIT ?", append(args, size+1)...)
			if err != nil {
				return BreakPage{}, err
			}
			rows = append(rows, newest...)
		}
	}
	slices.SortFunc(rows, func(a, b Break) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(b.ID, a.ID)) })
	if len(rows) <= size {
		return BreakPage{Rows: rows}, nil
	}
	return BreakPage{Rows: rows[:size], Next: joinCursor(rows[size-1].At, string(rows[size-1].ID))}, nil
}

// eachBreak visits all the breaks that pass the filter, newest first.
func eachBreak(ctx context.Context, db session, filter BreakFilter, visit func(*Break) error) error {
	for {
		page, err := breakPage(ctx, db, filter, 1000)
		if err != nil {
			return err
		}
		for i := range page.Rows {
			if err := visit(&page.Rows[i]); err != nil {
				return err
			}
		}
		if filter.Before = page.Next; page.Next == "" {
			return nil
		}
	}
}

func joinCursor(at time.Time, rest string) string {
	return at.UTC().Format(time.RFC3339Nano) + "~" + rest
}

func splitCursor(cursor string) (at time.Time, rest string, ok bool) {
	stamp, rest, _ := strings.Cut(cursor, "~")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	return at, rest, err == nil
}

// PayoutPage is part of a list of payouts, newest first.
type PayoutPage struct {
	Rows []Payout
	// Next is the before of the following page, or empty on the last.
	Next string
}

const (
	payoutName  = "account || ' ' || currency || ' ' || id"
	payoutOrder = "ORDER BY paid_at DESC, " + payoutName + " DESC "
)

// Payouts returns a page of the selected payouts. before is the previous page's Next.
func (s *Store) Payouts(ctx context.Context, selection Selection, before string) (page PayoutPage, err error) {
	where, args := selection.where("paid_at")
	if at, name, ok := splitCursor(before); ok {
		where, args = where+"AND (paid_at, "+payoutName+") < (?, ?) ", append(args, at, name)
	}
	err = s.read(ctx, func(db session) error {
		page.Rows, err = list[Payout](ctx, db, payoutsTable.selectAll()+where+payoutOrder+"LIMIT ?", append(args, pageSize+1)...)
		return err
	})
	if len(page.Rows) > pageSize {
		last := page.Rows[pageSize-1]
		page = PayoutPage{page.Rows[:pageSize], joinCursor(last.At, string(last.Account)+" "+string(last.Currency)+" "+string(last.ID))}
	}
	return page, err
}

func loadPayouts(ctx context.Context, db session, selection Selection) ([]Payout, error) {
	where, args := selection.where("paid_at")
	return list[Payout](ctx, db, payoutsTable.selectAll()+where+payoutOrder, args...)
}
