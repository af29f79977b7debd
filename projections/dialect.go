package projections

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// dialect holds all that differs between the two databases.
type dialect struct {
	types *strings.Replacer
	// lock makes a transaction the only writer.
	lock string
	// hasState counts the tables named projection_state.
	hasState string
	empty    string
	// analyze gives the planner what it needs to know of a table, if anything.
	analyze  string
	snapshot sql.IsolationLevel
	insert   func(ctx context.Context, db session, t *table, onConflict string, rows iter.Seq[[]any]) error
	numbered bool
	time     func(time.Time) any
	// indexedBy names the index to use, for a planner that keeps no statistics.
	indexedBy func(index string) string
}

// sqliteTime has a fixed width, so that text order is time order.
const sqliteTime = "2006-01-02T15:04:05.000000Z"

var sqlite = dialect{
	types:     strings.NewReplacer("BIGINT", "INTEGER", "TIMESTAMP", "DATETIME"),
	lock:      "SELECT 1", // The transaction began with the write lock.
	hasState:  "SELECT count(*) FROM sqlite_schema WHERE name = 'projection_state'",
	empty:     "DELETE FROM ",
	insert:    insertEach,
	time:      func(t time.Time) any { return t.UTC().Format(sqliteTime) },
	indexedBy: func(index string) string { return " INDEXED BY " + index },
}

var postgres = dialect{
	types:     strings.NewReplacer("TEXT", `TEXT COLLATE "C"`, "TIMESTAMP", "TIMESTAMPTZ"),
	lock:      "SELECT pg_advisory_xact_lock(hashtext('opledger views ' || current_schema()))",
	hasState:  "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'projection_state'",
	empty:     "TRUNCATE ",
	analyze:   "ANALYZE ",
	snapshot:  sql.LevelRepeatableRead,
	insert:    insertArrays,
	numbered:  true,
	time:      func(t time.Time) any { return t.Truncate(time.Microsecond) },
	indexedBy: func(string) string { return "" },
}

// statement turns each ? into the database's own placeholder.
func (d *dialect) statement(query string) string {
	if !d.numbered {
		return query
	}
	var out strings.Builder
	for i, part := range strings.Split(query, "?") {
		if i > 0 {
			out.WriteString("$" + strconv.Itoa(i))
		}
		out.WriteString(part)
	}
	return out.String()
}

// bind appends values, or what they point to, as the driver takes them.
func (d *dialect) bind(bound, values []any) []any {
	for _, value := range values {
		bound = append(bound, d.value(value))
	}
	return bound
}

func (d *dialect) value(value any) any {
	switch v := reflect.Indirect(reflect.ValueOf(value)); {
	case !v.IsValid():
		return nil
	case v.Kind() == reflect.String:
		return storable(v.String())
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(v.Uint())
	case v.Kind() == reflect.Bool:
		return v.Bool()
	default:
		t, isTime := reflect.TypeAssert[time.Time](v)
		if !isTime {
			return value
		}
		if t.IsZero() {
			return nil
		}
		return d.time(t)
	}
}

// storable replaces what PostgreSQL refuses in text, so that no caller's
// order id can stop the projector.
func storable(text string) string {
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 {
		return text
	}
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// timeScanner reads a time from either database, and NULL as the zero time.
type timeScanner struct{ into *time.Time }

func (s timeScanner) Scan(value any) (err error) {
	switch v := value.(type) {
	case nil:
		*s.into = time.Time{}
	case time.Time:
		*s.into = v.UTC()
	case string:
		*s.into, err = time.Parse(time.RFC3339Nano, v)
	default:
		err = fmt.Errorf("%T is not a time", value)
	}
	return err
}
