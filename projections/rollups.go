package projections

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// Rollups keep the overview's cost independent of the number of operations.
var (
	countsPerMinute   = &table{name: "operations_per_minute", columns: columnsOf[countRow](), key: []string{"start", "account", "type", "state"}}
	countsPerHour     = &table{name: "operations_per_hour", columns: countsPerMinute.columns, key: countsPerMinute.key}
	countsTotal       = &table{name: "operation_totals", columns: countsPerMinute.columns[1:], key: countsPerMinute.key[1:]}
	attemptsPerMinute = &table{name: "attempts_per_minute", columns: columnsOf[attemptRow](), key: []string{"start", "account", "class"}}
	attemptsPerHour   = &table{name: "attempts_per_hour", columns: attemptsPerMinute.columns, key: attemptsPerMinute.key}
)

// group is the operations that share an account, a type and a state.
type group struct {
	Account events.AccountName
	Type    events.Kind
	State   events.State
}

type countKey struct {
	table *table
	Start time.Time
	group
}

type countRow struct {
	countKey
	Operations int64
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
		if r.Operations < 0 {
			starts = append(starts, r.Start)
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
	Start   time.Time
	Account events.AccountName
	Class   events.Class
}

type attemptRow struct {
	attemptKey
	Attempts, Retries int64
}

// attemptCounts is a batch's classified attempts, by the minute of their result.
type attemptCounts map[attemptKey]*attemptRow

func (c attemptCounts) add(key attemptKey, attempts, retries int64) {
	r := c[key]
	if r == nil {
		r = &attemptRow{attemptKey: key}
		c[key] = r
	}
	r.Attempts += attempts
	r.Retries += retries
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
		hours.add(attemptKey{key.Start.Truncate(time.Hour), key.Account, key.Class}, r.Attempts, r.Retries)
	}
	if err := insert(ctx, db, attemptsPerMinute, attemptsPerMinute.adding(), slices.Collect(maps.Values(c))); err != nil {
		return err
	}
	return insert(ctx, db, attemptsPerHour, attemptsPerHour.adding(), slices.Collect(maps.Values(hours)))
}

// hourRow says where in the log the operations of an hour lie. Clocks differ between nodes, so hours can overlap.
type hourRow struct {
	Start time.Time
	First streams.Sequence `db:"first_sequence"`
	Last  streams.Sequence `db:"last_sequence"`
}

var hoursTable = &table{name: "operation_hours", columns: columnsOf[hourRow](), key: []string{"start"}, frozen: []string{"first_sequence"}}

// saveHours takes a batch's new operations, in the log's order.
func saveHours(ctx context.Context, db session, created []*Operation) error {
	hours := map[time.Time]*hourRow{}
	for _, o := range created {
		start := o.CreatedAt.UTC().Truncate(time.Hour)
		if hours[start] == nil {
			hours[start] = &hourRow{Start: start, First: o.Sequence}
		}
		hours[start].Last = o.Sequence
	}
	return insert(ctx, db, hoursTable, hoursTable.replacing(), slices.Collect(maps.Values(hours)))
}
