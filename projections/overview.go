package projections

import (
	"context"
	"time"

	"github.com/opledger/opledger/events"
)

// shortList is how many operations an overview names in each of its lists.
const shortList = 6

// UnknownAges are the upper bounds of all but the last of Overview.UnknownByAge.
var UnknownAges = [...]time.Duration{time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour}

// Window is the stretch of time that an overview charts: Steps periods, of
// which the last holds Now. Step is a whole number of minutes.
type Window struct {
	Now   time.Time
	Step  time.Duration
	Steps int
}

// Start returns when the first period begins.
func (w Window) Start() time.Time {
	return w.Now.UTC().Truncate(w.Step).Add(-time.Duration(w.Steps-1) * w.Step)
}

// Overview is the ledger at a glance.
type Overview struct {
	// Totals counts all operations, of any age.
	Totals map[events.State]int64
	// Periods counts the operations created in each of the window's periods, by their state now.
	Periods []map[events.State]int64

	UnknownByAge                                    [len(UnknownAges) + 1]int64
	OldestUnknown                                   []Operation
	KeysNearExpiry, HoldsNearExpiry, RefusedIntents int64
}

// Overview summarises the views as of window.Now.
func (s *Store) Overview(ctx context.Context, window Window) (*Overview, error) {
	overview := &Overview{Totals: map[events.State]int64{}, Periods: make([]map[events.State]int64, window.Steps)}
	return overview, s.read(ctx, func(db session) error {
		for _, part := range []func(context.Context, session, Window) error{overview.traffic, overview.unknowns, overview.attention} {
			if err := part(ctx, db, window); err != nil {
				return err
			}
		}
		return nil
	})
}

func (o *Overview) traffic(ctx context.Context, db session, window Window) error {
	var (
		start time.Time
		state events.State
		count int64
	)
	err := db.each(ctx, []any{&state, &count}, func() error { o.Totals[state] += count; return nil },
		"SELECT state, operations FROM operation_totals")
	if err != nil {
		return err
	}
	operations := countsPerMinute
	if window.Step%time.Hour == 0 {
		operations = countsPerHour
	}
	for i := range o.Periods {
		o.Periods[i] = map[events.State]int64{}
	}
	first := window.Start()
	return db.each(ctx, []any{&start, &state, &count}, func() error {
		// A node whose clock runs ahead still shows in the last period.
		o.Periods[min(int(start.Sub(first)/window.Step), window.Steps-1)][state] += count
		return nil
	}, "SELECT start, state, sum(operations) FROM "+operations.name+" WHERE start >= ? GROUP BY start, state", first)
}

func (o *Overview) unknowns(ctx context.Context, db session, window Window) (err error) {
	unknown := "operations" + db.dialect.indexedBy("operations_unknown") + " WHERE state = 'unknown'"
	o.UnknownByAge[len(UnknownAges)] = o.Totals[events.StateUnknown]
	for i, age := range UnknownAges {
		query, args := "SELECT count(*) FROM "+unknown+" AND state_since > ?", []any{window.Now.Add(-age)}
		if i > 0 {
			query, args = query+" AND state_since <= ?", append(args, window.Now.Add(-UnknownAges[i-1]))
		}
		if err := db.one(ctx, []any{&o.UnknownByAge[i]}, query, args...); err != nil {
			return err
		}
		o.UnknownByAge[len(UnknownAges)] -= o.UnknownByAge[i]
	}
	o.OldestUnknown, err = list[Operation](ctx, db,
		"SELECT "+operationsTable.names()+" FROM "+unknown+" ORDER BY state_since, sequence LIMIT ?", shortList)
	return err
}

func (o *Overview) attention(ctx context.Context, db session, window Window) error {
	keys, holds := AttentionKey.condition(window.Now), AttentionHold.condition(window.Now)
	for into, count := range map[*int64]clause{
		&o.KeysNearExpiry:  {"SELECT count(*) FROM operations WHERE " + keys.sql, keys.args},
		&o.HoldsNearExpiry: {"SELECT count(*) FROM operations WHERE " + holds.sql, holds.args},
		&o.RefusedIntents:  {"SELECT count(*) FROM refused_intents WHERE refused_at >= ?", []any{window.Start()}},
	} {
		if err := db.one(ctx, []any{into}, count.sql, count.args...); err != nil {
			return err
		}
	}
	return nil
}
