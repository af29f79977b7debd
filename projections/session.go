package projections

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

// keysPerQuery keeps an IN list well inside both databases' limits.
const keysPerQuery = 250

// session is one transaction. Its statements use ? for arguments, which may be
// named types, times (the zero time is NULL) or pointers to those.
type session struct {
	tx      *sql.Tx
	dialect *dialect
}

func (db session) exec(ctx context.Context, query string, args ...any) error {
	_, err := db.tx.ExecContext(ctx, sqlx.Rebind(db.dialect.placeholder, query), db.dialect.bind(nil, args)...)
	return err
}

func (db session) execAll(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if err := db.exec(ctx, statement); err != nil {
			return fmt.Errorf("%.48s: %w", statement, err)
		}
	}
	return nil
}

func (db session) query(ctx context.Context, query string, args []any) (timeRows, error) {
	rows, err := db.tx.QueryContext(ctx, sqlx.Rebind(db.dialect.placeholder, query), db.dialect.bind(nil, args)...) //nolint:rowserrcheck // The caller does.
	return timeRows{rows}, err
}

// timeRows reads times from either database, and NULL as the zero time.
type timeRows struct{ *sql.Rows }

func (r timeRows) Scan(fields ...any) error {
	fields = slices.Clone(fields)
	for i, field := range fields {
		if t, isTime := field.(*time.Time); isTime {
			fields[i] = timeScanner{t}
		}
	}
	return r.Rows.Scan(fields...)
}

// each scans every row of a query into the same variables, and calls visit after each.
func (db session) each(ctx context.Context, into []any, visit func() error, query string, args ...any) error {
	rows, err := db.query(ctx, query, args)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// one scans a query's only row. Without a row it leaves the variables as they are.
func (db session) one(ctx context.Context, into []any, query string, args ...any) error {
	return db.each(ctx, into, func() error { return nil }, query, args...)
}

// list returns a query's rows: as structs, by their db tags, or else as the values of its one column.
func list[T any](ctx context.Context, db session, query string, args ...any) (all []T, err error) {
	var next T
	if reflect.TypeFor[T]().Kind() != reflect.Struct {
		err = db.each(ctx, []any{&next}, func() error { all = append(all, next); return nil }, query, args...)
		return all, err
	}
	rows, err := db.query(ctx, query, args)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	err = sqlx.StructScan(rows, &all)
	return all, err
}

// first returns a query's first row, if it has one.
func first[T any](ctx context.Context, db session, query string, args ...any) (row T, found bool, err error) {
	rows, err := list[T](ctx, db, query, args...)
	if len(rows) == 0 {
		return row, false, err
	}
	return rows[0], true, err
}

// listIn returns the rows of a query that ends in IN, for any number of keys.
func listIn[T, K any](ctx context.Context, db session, query string, keys []K) ([]T, error) {
	var all []T
	for chunk := range slices.Chunk(keys, keysPerQuery) {
		args := make([]any, len(chunk))
		for i, key := range chunk {
			args[i] = key
		}
		found, err := list[T](ctx, db, query+" "+placeholders(len(chunk)), args...)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// valuesOf appends a row's fields in the order of the table's columns.
func valuesOf(values []any, t *table, row any) []any {
	fields := reflect.ValueOf(row).Elem()
	byName := mapper.TypeMap(fields.Type()).Paths
	for _, c := range t.columns {
		values = append(values, fields.FieldByIndex(byName[columnName(c)].Index).Addr().Interface())
	}
	return values
}

// insert writes whole rows. onConflict is the table's replacing, keeping or
// adding clause; under the first and last, no two rows may share a key.
func insert[T any](ctx context.Context, db session, t *table, onConflict string, rows []*T) error {
	if len(rows) == 0 {
		return nil
	}
	err := db.dialect.insert(ctx, db, t, onConflict, func(yield func([]any) bool) {
		var values []any
		for _, row := range rows {
			if values = valuesOf(values[:0], t, row); !yield(db.dialect.bind(values[:0], values)) {
				return
			}
		}
	})
	if err != nil {
		return fmt.Errorf("write %s: %w", t.name, err)
	}
	return nil
}

// put writes one row, given by a pointer, in place of any under the same key.
func (db session) put(ctx context.Context, t *table, row any) error {
	values := valuesOf(nil, t, row)
	return db.exec(ctx, t.insertInto()+"VALUES "+placeholders(len(values))+" "+t.replacing(), values...)
}

// insertEach suits SQLite, where a statement costs no round trip.
func insertEach(ctx context.Context, db session, t *table, onConflict string, rows iter.Seq[[]any]) error {
	statement, err := db.tx.PrepareContext(ctx, t.insertInto()+"VALUES "+placeholders(len(t.columns))+" "+onConflict)
	if err != nil {
		return err
	}
	defer statement.Close()
	// A context that can end costs the driver a goroutine for each row. The
	// transaction's own context still stops the work.
	ctx = context.WithoutCancel(ctx)
	for values := range rows {
		if _, err := statement.ExecContext(ctx, values...); err != nil {
			return err
		}
	}
	return nil
}

// insertArrays sends PostgreSQL an array for each column: one small plan for any number of rows.
func insertArrays(ctx context.Context, db session, t *table, onConflict string, rows iter.Seq[[]any]) error {
	columns := make([][]any, len(t.columns))
	for values := range rows {
		for i, value := range values {
			columns[i] = append(columns[i], value)
		}
	}
	casts, args := make([]string, len(columns)), make([]any, len(columns))
	for i, c := range t.columns {
		casts[i], args[i] = fmt.Sprintf("$%d::%s[]", i+1, strings.Replace(columnType(c), "TIMESTAMP", "TIMESTAMPTZ", 1)), columns[i]
	}
	_, err := db.tx.ExecContext(ctx, t.insertInto()+"SELECT * FROM unnest("+strings.Join(casts, ", ")+") "+onConflict, args...)
	return err
}

func placeholders(count int) string { return "(?" + strings.Repeat(", ?", count-1) + ")" }
