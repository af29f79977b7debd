package projections

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// Attention picks operations that a person may need to act on.
type Attention string

// The kinds of attention.
const (
	// AttentionKey is an operation whose key may be sent for less than events.KeyWarning.
	AttentionKey Attention = "key"
	// AttentionHold is a hold that expires within events.HoldWarning.
	AttentionHold Attention = "hold"
	// AttentionDiscrepancy is an operation with a discrepancy that nobody has reviewed.
	AttentionDiscrepancy Attention = "discrepancy"
)

// condition picks the operations that need the attention, or none if there is no such kind.
func (a Attention) condition(now time.Time) clause {
	switch a {
	case AttentionKey:
		return clause{"send_before IS NOT NULL AND send_before > ? AND send_before <= ?", []any{now, now.Add(events.KeyWarning)}}
	case AttentionHold:
		return clause{"hold_expires_at IS NOT NULL AND hold_expires_at <= ?", []any{now.Add(events.HoldWarning)}}
	case AttentionDiscrepancy:
		return clause{sql: "id IN (SELECT operation_id FROM discrepancies WHERE reviewed_at IS NULL)"}
	}
	return clause{sql: "1 = 0"}
}

// Filter picks operations. Its empty fields pick all.
type Filter struct {
	// Text is any id that an operation has or that its provider gave it. If none matches, it is read as a Quote.
	Text    string
	State   events.State
	Account events.AccountName
	Type    events.Kind
	// From and To bound the time of creation.
	From, To time.Time
	// Attention is judged as of Now.
	Attention Attention
	Now       time.Time
	Paging
}

// createdUnindexed keeps the planner from the index on created_at, which gives the wrong order for a page.
const createdUnindexed = "coalesce(created_at, updated_at)"

// Found is a page of operations.
type Found struct {
	Page[Operation]
	// Quote is set if the filter's text was read as an amount.
	Quote *Quote
}

// Operations returns a page of the operations that pass the filter.
func (s *Store) Operations(ctx context.Context, filter Filter) (found Found, err error) {
	err = s.read(ctx, func(db session) error {
		var ways []clause
		if ways, found.Quote, err = filter.ways(ctx, db); err != nil {
			return err
		}
		var all []streams.Sequence
		for _, way := range ways {
			sequences, err := list[streams.Sequence](ctx, db, way.sql, way.args...)
			if err != nil {
				return err
			}
			all = append(all, sequences...)
		}
		slices.Sort(all)
		all = slices.Compact(all)
		rows, err := listIn[Operation](ctx, db, operationsTable.selectAll()+"WHERE sequence IN", all[max(0, len(all)-filter.size()-1):])
		slices.SortFunc(rows, func(a, b Operation) int { return cmp.Compare(b.Sequence, a.Sequence) })
		found.Page = paged(rows, filter.Paging, func(o Operation) streams.Sequence { return o.Sequence })
		return err
	})
	return found, err
}

// ways returns queries whose results together hold the page. Each suits one
// index, so that no mix of filters can make the planner scan the table.
func (f Filter) ways(ctx context.Context, db session) (ways []clause, quoted *Quote, err error) {
	switch {
	case f.Text != "":
		return f.waysByText(ctx, db)
	case f.Attention != "":
		return []clause{f.narrowing(f.Attention.condition(f.Now), "sequence + 0")}, nil, nil
	}
	period, err := f.period(ctx, db)
	if err != nil {
		return nil, nil, err
	}
	if f.State == "" && f.Account == "" && f.Type == "" {
		return []clause{f.newest(period, "sequence")}, nil, nil
	}
	where := f.columns(everyRow, "")
	groups, err := list[group](ctx, db, "SELECT account, type, state FROM operation_totals WHERE "+where.sql, where.args...)
	for _, g := range groups {
		ways = append(ways, f.newest(period.and("state = ? AND account = ? AND type = ?", g.State, g.Account, g.Type), "sequence"))
	}
	return ways, nil, err
}

// period bounds the sequence as well as the time, so that a list of last year does not walk through this one.
func (f Filter) period(ctx context.Context, db session) (clause, error) {
	if f.From.IsZero() && f.To.IsZero() {
		return everyRow, nil
	}
	var from, through streams.Sequence
	hours := everyRow.during("start", f.From.Truncate(time.Hour), f.To)
	err := db.one(ctx, []any{&from, &through},
		"SELECT coalesce(min(first_sequence), 0), coalesce(max(last_sequence), 0) FROM operation_hours WHERE "+hours.sql, hours.args...)
	// SQLite seeks by only the first of two upper bounds, so the page's own is part of this one.
	through = min(through, cmp.Or(f.Before, through))
	return everyRow.and("sequence >= ? AND sequence <= ?", from, through).during(createdUnindexed, f.From, f.To), err
}

func (f Filter) waysByText(ctx context.Context, db session) (ways []clause, quoted *Quote, err error) {
	const keyLength = 36 // A call's key is the operation's, with a suffix.
	texts := spellings(f.Text)
	var keys []string
	for _, text := range texts {
		keys = append(keys, strings.ToLower(text[:min(len(text), keyLength)]))
	}
	among := func(table string) clause {
		c := oneOf("provider_reference", texts)
		return clause{"id IN (SELECT operation_id FROM " + table + " WHERE " + c.sql + ")", c.args}
	}
	ids := []clause{
		oneOf("order_id", texts), oneOf("id", texts), oneOf("idempotency_key", keys), oneOf("provider_reference", texts),
		among(duplicatesTable.name), among(objectsTable.name),
	}
	for _, text := range texts { // Any number of operations may share these.
		ids = append(ids, clause{"fingerprint = ?", []any{text}})
		for _, column := range []string{"customer", "destination", "reference"} {
			ids = append(ids, clause{column + " <> '' AND " + column + " = ?", []any{text}})
		}
	}
	const fewEach = 6
	for i, id := range ids {
		_, exists, err := first[int](ctx, db, "SELECT 1 FROM operations WHERE "+id.sql+" LIMIT 1", id.args...)
		switch {
		case err != nil:
			return nil, nil, err
		case exists && i < fewEach:
			ways = append(ways, f.narrowing(id, "sequence + 0"))
		case exists:
			ways = append(ways, f.narrowing(id, "sequence"))
		}
	}
	quote, isQuote := ReadQuote(f.Text, f.Now)
	if len(ways) > 0 || !isQuote {
		return ways, nil, nil
	}
	amounts := quote.conditions("amount", createdUnindexed)
	for _, whole := range quote.conditions("order_amount", createdUnindexed) { // A customer quotes an order in parts by its total.
		amounts = append(amounts, whole.and("order_amount > 0"))
	}
	for _, money := range amounts {
		days := f
		if len(quote.Days) > 0 {
			days.From, days.To = slices.MinFunc(quote.Days, time.Time.Compare).Add(-zoneSlack), slices.MaxFunc(quote.Days, time.Time.Compare).Add(24*time.Hour+zoneSlack)
		}
		period, err := days.period(ctx, db)
		if err != nil {
			return nil, nil, err
		}
		ways = append(ways, f.narrowing(money.and(period.sql, period.args...), "sequence"))
	}
	return ways, &quote, nil
}

// narrowing finds rows by a selective clause. The rest of the filter is written as expressions, which no index serves.
func (f Filter) narrowing(by clause, order string) clause {
	where := f.columns(by, " || ''").during(createdUnindexed, f.From, f.To)
	if f.Text != "" && f.Attention != "" {
		attention := f.Attention.condition(f.Now)
		where = where.and(attention.sql, attention.args...)
	}
	return f.newest(where, order)
}

func (f Filter) newest(where clause, order string) clause {
	return clause{
		"SELECT sequence FROM operations WHERE " + where.sql + " AND " + order + " < ? ORDER BY " + order + " DESC LIMIT ?",
		slices.Concat(where.args, f.bounds()),
	}
}

func (f Filter) columns(where clause, suffix string) clause {
	return where.equal("state"+suffix, string(f.State)).equal("account"+suffix, string(f.Account)).equal("type"+suffix, string(f.Type))
}
