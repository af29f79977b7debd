package projections

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/opledger/opledger/streams"
)

// pageSize is how many rows a list returns at once, unless more are asked for.
const pageSize = 50

// Paging picks a page of a list. The zero Paging is the first.
type Paging struct {
	// Before is the previous page's Next.
	Before streams.Sequence
	Size   int
}

func (p Paging) size() int { return cmp.Or(p.Size, pageSize) }

// bounds are the arguments of "sequence < ? ... LIMIT ?". The row too many tells that a page follows.
func (p Paging) bounds() []any {
	return []any{min(cmp.Or(p.Before, math.MaxInt64), math.MaxInt64), p.size() + 1}
}

// Page is part of a list, newest first.
type Page[T any] struct {
	Rows []T
	// Next is the Before of the following page, or zero on the last.
	Next streams.Sequence
}

func paged[T any](rows []T, paging Paging, sequence func(T) streams.Sequence) Page[T] {
	size := paging.size()
	if len(rows) <= size {
		return Page[T]{Rows: rows}
	}
	return Page[T]{Rows: rows[:size], Next: sequence(rows[size-1])}
}

func pageOf[T any](ctx context.Context, s *Store, t *table, where clause, paging Paging, sequence func(T) streams.Sequence) (page Page[T], err error) {
	err = s.read(ctx, func(db session) error {
		rows, err := list[T](ctx, db, t.selectAll()+"WHERE "+where.sql+" AND sequence < ? ORDER BY sequence DESC LIMIT ?",
			slices.Concat(where.args, paging.bounds())...)
		page = paged(rows, paging, sequence)
		return err
	})
	return page, err
}

func (s *Store) count(ctx context.Context, query string) (count int64, err error) {
	err = s.read(ctx, func(db session) error { return db.one(ctx, []any{&count}, query) })
	return count, err
}

// clause is a piece of SQL with its arguments.
type clause struct {
	sql  string
	args []any
}

var everyRow = clause{sql: "1 = 1"}

func (c clause) and(condition string, args ...any) clause {
	return clause{c.sql + " AND " + condition, slices.Concat(c.args, args)}
}

// equal adds a condition, unless the value is empty.
func (c clause) equal(column, value string) clause {
	if value == "" {
		return c
	}
	return c.and(column+" = ?", value)
}

// during adds a period, from included and to not. A zero time sets no bound.
func (c clause) during(column string, from, to time.Time) clause {
	if !from.IsZero() {
		c = c.and(column+" >= ?", from)
	}
	if !to.IsZero() {
		c = c.and(column+" < ?", to)
	}
	return c
}

// oneOf is the condition that a column holds any of some values, of which there is at least one.
func oneOf[T any](column string, values []T) clause {
	c := clause{sql: column + " IN " + placeholders(len(values))}
	for _, value := range values {
		c.args = append(c.args, value)
	}
	return c
}
