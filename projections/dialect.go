package projections

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"
)

// dialect holds the SQL that differs between the two databases.
type dialect struct {
	types       *strings.Replacer
	placeholder int
	// hasState counts the tables named projection_state.
	hasState string
	// keyOf lists the columns of a table's primary key.
	keyOf string
	// relaxes means that a column's NOT NULL can be dropped.
	relaxes bool
	// replaceView redefines a SQL view, and keeps those that rest on it.
	replaceView func(name, query string) string
	// seize reports whether the transaction may empty tables and drop their indexes without making a reader wait.
	seize func(ctx context.Context, db session, tables []string) (bool, error)
	empty string
	// analyze gives the planner what it needs to know of a table, if anything.
	analyze  string
	snapshot sql.IsolationLevel
	insert   func(ctx context.Context, db session, t *table, onConflict string, rows iter.Seq[[]any]) error
	time     func(time.Time) any
	// indexedBy names the index to use, for a planner that keeps no statistics.
	indexedBy func(index string) string
}

// define gives a column a default, without which SQLite could not add it to a table.
func (d *dialect) define(column string) string {
	return d.types.Replace(column) + map[string]string{
		"TEXT": " NOT NULL DEFAULT ''", "BIGINT": " NOT NULL DEFAULT 0", "BOOLEAN": " NOT NULL DEFAULT false",
	}[columnType(column)]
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
	case v.Kind() == reflect.Pointer:
		return d.value(v.Interface())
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
