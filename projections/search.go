package projections

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// pageSize is the most rows that a list returns at once.
const pageSize = 50

// Page is part of a list, newest first.
type Page[T any] struct {
	Rows []T
	// Next is the before of the following page, or zero on the last.
	Next streams.Sequence
}

// paged cuts rows, of which one too many was asked for, to a page.
func paged[T any](rows []T, sequence func(T) streams.Sequence) Page[T] {
	if len(rows) <= pageSize {
		return Page[T]{Rows: rows}
	}
	return Page[T]{Rows: rows[:pageSize], Next: sequence(rows[pageSize-1])}
}

func orNewest(before streams.Sequence) streams.Sequence {
	return min(cmp.Or(before, math.MaxInt64), math.MaxInt64)
}

// Attention picks operations that a person may need to act on.
type Attention string

// The kinds of attention.
const (
	// AttentionKey is an operation whose key may be sent for less than KeyWarning.
	AttentionKey Attention = "key"
	// AttentionHold is a hold that expires within HoldWarning.
	AttentionHold Attention = "hold"
	// AttentionDiscrepancy is an operation with a discrepancy that nobody has reviewed.
	AttentionDiscrepancy Attention = "discrepancy"
)

// How long before its deadline a key or a hold needs attention.
const (
	KeyWarning  = 4 * time.Hour
	HoldWarning = 24 * time.Hour
)

// condition picks the operations that need the attention, or none if there is no such kind.
func (a Attention) condition(now time.Time) (string, []any) {
	switch a {
	case AttentionKey:
		return "send_before IS NOT NULL AND send_before > ? AND send_before <= ?", []any{now, now.Add(KeyWarning)}
	case AttentionHold:
		return "hold_expires_at IS NOT NULL AND hold_expires_at <= ?", []any{now.Add(HoldWarning)}
	case AttentionDiscrepancy:
		return "id IN (SELECT operation_id FROM discrepancies WHERE reviewed_at IS NULL)", nil
	}
	return "1 = 0", nil
}

// Filter picks operations. Its empty fields pick all.
type Filter struct {
	// Text is an order id, operation id, key, fingerprint or provider reference.
	Text    string
	State   events.State
	Account events.AccountName
	Type    events.Kind
	// Attention is judged as of Now.
	Attention Attention
	Now       time.Time
	// Before is the previous page's Next.
	Before streams.Sequence
}

// clause is a condition on the operations table.
type clause struct {
	sql  string
	args []any
}

// Operations returns a page of the operations that pass the filter.
func (s *Store) Operations(ctx context.Context, filter Filter) (page Page[Operation], err error) {
	err = s.read(ctx, func(db session) error {
		ways, err := filter.ways(ctx, db)
		if err != nil {
			return err
		}
		var found []streams.Sequence
		for _, way := range ways {
			sequences, err := list[streams.Sequence](ctx, db, way.sql, way.args...)
			if err != nil {
				return err
			}
			found = append(found, sequences...)
		}
		slices.Sort(found)
		found = slices.Compact(found)
		rows, err := listIn[Operation](ctx, db, operationsTable.selectAll()+"WHERE sequence IN", found[max(0, len(found)-pageSize-1):])
		slices.SortFunc(rows, func(a, b Operation) int { return cmp.Compare(b.Sequence, a.Sequence) })
		page = paged(rows, func(o Operation) streams.Sequence { return o.Sequence })
		return err
	})
	return page, err
}

// ways returns queries whose results together hold the page. Each suits one
// index, so that no mix of filters can make the planner scan the table.
func (f Filter) ways(ctx context.Context, db session) ([]clause, error) {
	var ways []clause
	switch {
	case f.Text != "":
		for _, match := range matches(f.Text) {
			ways = append(ways, f.narrowing(match))
		}
	case f.Attention != "":
		query, args := f.Attention.condition(f.Now)
		ways = append(ways, f.narrowing(clause{query, args}))
	case f.State == "" && f.Account == "" && f.Type == "":
		ways = append(ways, clause{
			"SELECT sequence FROM operations WHERE sequence < ? ORDER BY sequence DESC LIMIT ?", []any{orNewest(f.Before), pageSize + 1},
		})
	default:
		return f.waysByGroup(ctx, db)
	}
	return ways, nil
}

func (f Filter) waysByGroup(ctx context.Context, db session) ([]clause, error) {
	where := f.columns("")
	groups, err := list[group](ctx, db, "SELECT account, type, state FROM operation_totals WHERE 1 = 1"+where.sql, where.args...)
	ways := make([]clause, len(groups))
	for i, g := range groups {
		ways[i] = clause{
			"SELECT sequence FROM operations WHERE state = ? AND account = ? AND type = ? AND sequence < ? ORDER BY sequence DESC LIMIT ?",
			[]any{g.State, g.Account, g.Type, orNewest(f.Before), pageSize + 1},
		}
	}
	return ways, err
}

// narrowing finds rows by a selective clause. The rest of the filter is
// written as expressions, which no index serves.
func (f Filter) narrowing(by clause) clause {
	rest := f.columns(" || ''")
	if f.Text != "" && f.Attention != "" {
		query, args := f.Attention.condition(f.Now)
		rest = clause{rest.sql + " AND " + query, append(rest.args, args...)}
	}
	return clause{
		"SELECT sequence FROM operations WHERE " + by.sql + rest.sql + " AND sequence + 0 < ? ORDER BY sequence + 0 DESC LIMIT ?",
		slices.Concat(by.args, rest.args, []any{orNewest(f.Before), pageSize + 1}),
	}
}

func (f Filter) columns(suffix string) (where clause) {
	for _, c := range [][2]string{{"state", string(f.State)}, {"account", string(f.Account)}, {"type", string(f.Type)}} {
		if c[1] != "" {
			where = clause{where.sql + " AND " + c[0] + suffix + " = ?", append(where.args, c[1])}
		}
	}
	return where
}

// matches lists what a pasted text may be. An order id is compared exactly as
// well as trimmed, because spaces may be part of it.
func matches(text string) []clause {
	const keyLength = 36 // A call's key is the operation's, with a suffix.
	trimmed := strings.Trim(text, " \t\r\n\u00a0\u200b\ufeff\"'`")
	lower := strings.ToLower(trimmed)
	if trimmed == "" {
		return []clause{{"order_id = ?", []any{text}}}
	}
	return []clause{
		{"order_id IN (?, ?)", []any{text, trimmed}},
		{"id = ?", []any{lower}},
		{"idempotency_key = ?", []any{lower[:min(len(lower), keyLength)]}},
		{"fingerprint = ?", []any{lower}},
		{"provider_reference IN (?, ?)", []any{trimmed, strings.ToUpper(trimmed)}},
		{"id IN (SELECT operation_id FROM duplicate_references WHERE provider_reference IN (?, ?))", []any{trimmed, strings.ToUpper(trimmed)}},
	}
}
