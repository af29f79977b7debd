package projections

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

const (
	patience = time.Minute
	poll     = 20 * time.Millisecond
)

var epoch = time.Date(2026, 3, 2, 9, 30, 0, 123456789, time.UTC)

// databases make empty databases of each kind.
var databases = map[string]func(testing.TB) string{
	"sqlite":   func(tb testing.TB) string { return filepath.Join(tb.TempDir(), "a b?#%", "views.db") },
	"postgres": newPostgres,
}

// eachDatabase runs a test in parallel on both databases.
func eachDatabase(t *testing.T, test func(t *testing.T, database string)) {
	t.Parallel()
	for name, create := range databases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, create(t))
		})
	}
}

func newPostgres(tb testing.TB) string {
	address := os.Getenv("OPLEDGER_TEST_POSTGRES")
	if address == "" {
		tb.Skip("OPLEDGER_TEST_POSTGRES does not hold the URL of a PostgreSQL database")
	}
	db, err := sql.Open("pgx", address)
	require.NoError(tb, err)
	schema := "test_" + strings.ToLower(rand.Text())
	_, err = db.ExecContext(tb.Context(), "CREATE SCHEMA "+schema)
	require.NoError(tb, err)
	tb.Cleanup(func() {
		_, err := db.ExecContext(context.Background(), "DROP SCHEMA "+schema+" CASCADE")
		require.NoError(tb, err)
		require.NoError(tb, db.Close())
	})
	parsed, err := url.Parse(address)
	require.NoError(tb, err)
	query := parsed.Query()
	query.Set("search_path", schema)
	parsed.RawQuery = query.Encode()
	return parsed.String()
}

func openStore(tb testing.TB, database string) *Store {
	store, err := Open(tb.Context(), database)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, store.Close()) })
	return store
}

// dump returns every row of every table, sorted, as text.
func dump(tb testing.TB, store *Store) map[string][]string {
	all := map[string][]string{}
	for _, t := range allTables() {
		all[t.name] = selectText(tb, store, t.selectAll())
		slices.Sort(all[t.name])
	}
	return all
}

// selectText returns a query's rows, with | between the columns.
func selectText(tb testing.TB, store *Store, query string) (lines []string) {
	require.NoError(tb, store.read(tb.Context(), func(db session) error {
		lines = textRows(tb, db, query)
		return nil
	}))
	return lines
}

func textRows(tb testing.TB, db session, query string) []string {
	rows, err := db.tx.QueryContext(tb.Context(), query)
	require.NoError(tb, err)
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(tb, err)
	values, fields := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		fields[i] = &values[i]
	}
	var lines []string
	for rows.Next() {
		require.NoError(tb, rows.Scan(fields...))
		cells := make([]string, len(values))
		for i, value := range values {
			cells[i] = value.String
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	require.NoError(tb, rows.Err())
	return lines
}

// scriptedLog is a Log whose records, times and damage a test chooses.
type scriptedLog struct {
	mu      sync.Mutex
	records []streams.Stored
	tips    map[events.EntityID]streams.Tip
	// now is the time of the next record, and watch its Watch.
	now   time.Time
	watch *events.Watch
}

func newScriptedLog() *scriptedLog {
	return &scriptedLog{tips: map[events.EntityID]streams.Tip{}, now: epoch}
}

// add appends one record, and moves the clock on by a second.
func (l *scriptedLog) add(entity events.EntityID, happened ...events.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	write, err := l.tips[entity].Next(events.Record{
		ID: rand.Text(), Entity: entity, Time: l.now, Actor: "operator", Watch: l.watch, Events: happened,
	})
	if err != nil {
		panic(err)
	}
	stored := streams.Stored{Sequence: streams.Sequence(len(l.records) + 1), Record: write.Record, Data: write.Data, Hash: write.Hash, StoredAt: l.now}
	l.records, l.tips[entity], l.now, l.watch = append(l.records, stored), stored.Tip(), l.now.Add(time.Second), nil
}

func (l *scriptedLog) damage(sequence streams.Sequence) {
	stored := &l.records[sequence-1]
	stored.Record, stored.Damage = events.Record{Entity: stored.Record.Entity}, fmt.Errorf("record %d: %w", sequence, streams.ErrDamaged)
}

func (l *scriptedLog) snapshot() []streams.Stored {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.records
}

func (l *scriptedLog) Last(context.Context) (streams.Sequence, error) {
	return streams.Sequence(len(l.snapshot())), nil
}

func (l *scriptedLog) At(_ context.Context, sequence streams.Sequence) (streams.Stored, bool, error) {
	if records := l.snapshot(); int(sequence) <= len(records) {
		return records[sequence-1], true, nil
	}
	return streams.Stored{}, false, nil
}

func (l *scriptedLog) Read(_ context.Context, after, through streams.Sequence, visit func([]streams.Stored) error) error {
	records := l.snapshot()
	for batch := range slices.Chunk(records[min(int(after), len(records)):min(int(through), len(records))], 500) {
		if err := visit(batch); err != nil {
			return err
		}
	}
	return nil
}

func (l *scriptedLog) Follow(ctx context.Context, after streams.Sequence, visit func([]streams.Stored) error) error {
	for {
		last := max(after, streams.Sequence(len(l.snapshot())))
		if err := l.Read(ctx, after, last, visit); err != nil {
			return err
		}
		after = last
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(poll):
		}
	}
}
