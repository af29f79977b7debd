package projections

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// Rollups keep the overview's cost independent of the number of operations.
var (
	countsPerMinute   = countsTable("operations_per_minute", "start")
	countsPerHour     = countsTable("operations_per_hour", "start")
	countsTotal       = countsTable("operation_totals")
	attemptsPerMinute = attemptsTable("attempts_per_minute")
	attemptsPerHour   = attemptsTable("attempts_per_hour")
)

func countsTable(name string, period ...string) *table {
	t := &table{name: name, key: slices.Concat(period, []string{"account", "type", "state"})}
	for _, column := range period {
		t.columns = append(t.columns, column+" TIMESTAMP")
	}
	t.columns = append(t.columns, "account TEXT", "type TEXT", "state TEXT", "operations BIGINT")
	return t
}

func attemptsTable(name string) *table {
	return &table{
		name:    name,
		columns: []string{"start TIMESTAMP", "account TEXT", "class TEXT", "attempts BIGINT", "retries BIGINT"},
		key:     []string{"start", "account", "class"},
	}
}

// group is the operations that share an account, a type and a state.
type group struct {
	account events.AccountName
	kind    events.Kind
	state   events.State
}

func (g *group) fields() []any { return []any{&g.account, &g.kind, &g.state} }

type countKey struct {
	table *table
	start time.Time
	group
}

type countRow struct {
	countKey
	operations int64
}

func (r *countRow) fields() []any {
	fields := []any{&r.start, &r.account, &r.kind, &r.state, &r.operations}
	return fields[len(fields)-len(r.table.columns):]
}

// counts is a batch's changes to the counts of operations by time of creation.
type counts map[countKey]int64

func (c counts) add(o *Operation, change int64) {
	g, created := group{o.Account, o.Type, o.State}, o.CreatedAt.UTC()
	c[countKey{countsPerMinute, created.Truncate(time.Minute), g}] += change
	c[countKey{countsPerHour, created.Truncate(time.Hour), g}] += change
	c[countKey{table: countsTotal, group: g}] += change
}

func (c counts) save(ctx context.Context, db session) error {
	rows := map[*table][]*countRow{}
	for key, change := range c {
		if change != 0 {
			rows[key.table] = append(rows[key.table], &countRow{key, change})
		}
	}
	for t, changed := range rows {
		if err := insert(ctx, db, t, t.adding(), changed); err != nil {
			return err
		}
		if err := dropEmptyCounts(ctx, db, t, changed); err != nil {
			return err
		}
	}
	return nil
}

// dropEmptyCounts removes rows that a rebuild, with its longer batches, would never have written.
func dropEmptyCounts(ctx context.Context, db session, t *table, changed []*countRow) error {
	if t == countsTotal {
		return db.exec(ctx, "DELETE FROM "+t.name+" WHERE operations = 0")
	}
	var starts []any
	for _, r := range changed {
		if r.operations < 0 {
			starts = append(starts, r.start)
		}
	}
	for chunk := range slices.Chunk(starts, keysPerQuery) {
		if err := db.exec(ctx, "DELETE FROM "+t.name+" WHERE operations = 0 AND start IN "+placeholders(len(chunk)), chunk...); err != nil {
			return err
		}
	}
	return nil
}

type attemptKey struct {
	start   time.Time
	account events.AccountName
	class   events.Class
}

type attemptRow struct {
	attemptKey
	attempts, retries int64
}

func (r *attemptRow) fields() []any {
	return []any{&r.start, &r.account, &r.class, &r.attempts, &r.retries}
}

// attemptCounts is a batch's classified attempts, by the minute of their result.
type attemptCounts map[attemptKey]*attemptRow

func (c attemptCounts) add(key attemptKey, attempts, retries int64) {
	r := c[key]
	if r == nil {
		r = &attemptRow{attemptKey: key}
		c[key] = r
	}
	r.attempts += attempts
	r.retries += retries
}

func (c attemptCounts) count(o *Operation, classified events.AttemptClassified) {
	var retries int64
	if classified.Attempt > 1 {
		retries = 1
	}
	c.add(attemptKey{o.UpdatedAt.UTC().Truncate(time.Minute), o.Account, classified.Class}, 1, retries)
}

func (c attemptCounts) save(ctx context.Context, db session) error {
	hours := attemptCounts{}
	for key, r := range c {
		hours.add(attemptKey{key.start.Truncate(time.Hour), key.account, key.class}, r.attempts, r.retries)
	}
	if err := insert(ctx, db, attemptsPerMinute, attemptsPerMinute.adding(), slices.Collect(maps.Values(c))); err != nil {
		return err
	}
	return insert(ctx, db, attemptsPerHour, attemptsPerHour.adding(), slices.Collect(maps.Values(hours)))
}
