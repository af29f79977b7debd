package projections

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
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
	_, err := db.tx.ExecContext(ctx, db.dialect.statement(query), db.dialect.bind(nil, args)...)
	return err
}

// each scans every row of a query into the same fields, and calls visit after each.
func (db session) each(ctx context.Context, fields []any, visit func() error, query string, args ...any) error {
	rows, err := db.tx.QueryContext(ctx, db.dialect.statement(query), db.dialect.bind(nil, args)...)
	if err != nil {
		return err
	}
	defer rows.Close()
	fields = slices.Clone(fields)
	for i, field := range fields {
		if t, isTime := field.(*time.Time); isTime {
			fields[i] = timeScanner{t}
		}
	}
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// one scans a query's only row. Without a row it leaves the fields as they are.
func (db session) one(ctx context.Context, fields []any, query string, args ...any) error {
	return db.each(ctx, fields, func() error { return nil }, query, args...)
}

// row is a pointer to a struct that lists pointers to its fields in column order.
type row[T any] interface {
	*T
	fields() []any
}

// list returns a query's rows.
func list[T any, P row[T]](ctx context.Context, db session, query string, args ...any) ([]T, error) {
	var (
		next T
		all  []T
	)
	err := db.each(ctx, P(&next).fields(), func() error { all = append(all, next); return nil }, query, args...)
	return all, err
}

// listIn returns the rows of a query that ends in IN, for any number of keys.
func listIn[T any, P row[T], K any](ctx context.Context, db session, query string, keys []K) ([]T, error) {
	var all []T
	for chunk := range slices.Chunk(keys, keysPerQuery) {
		args := make([]any, len(chunk))
		for i, key := range chunk {
			args[i] = key
		}
		found, err := list[T, P](ctx, db, query+" "+placeholders(len(chunk)), args...)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// insert writes whole rows. onConflict is the table's replacing, keeping or
// adding clause; under the first and last, no two rows may share a key.
func insert[P interface{ fields() []any }](ctx context.Context, db session, t *table, onConflict string, rows []P) error {
	if len(rows) == 0 {
		return nil
	}
	err := db.dialect.insert(ctx, db, t, onConflict, func(yield func([]any) bool) {
		var values []any
		for _, r := range rows {
			if values = db.dialect.bind(values[:0], r.fields()); !yield(values) {
				return
			}
		}
	})
	if err != nil {
		return fmt.Errorf("write %s: %w", t.name, err)
	}
	return nil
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
	for i, column := range t.columns {
		_, kind, _ := strings.Cut(column, " ")
		casts[i], args[i] = fmt.Sprintf("$%d::%s[]", i+1, strings.Replace(kind, "TIMESTAMP", "TIMESTAMPTZ", 1)), columns[i]
	}
	_, err := db.tx.ExecContext(ctx, t.insertInto()+"SELECT * FROM unnest("+strings.Join(casts, ", ")+") "+onConflict, args...)
	return err
}

func placeholders(count int) string { return "(?" + strings.Repeat(", ?", count-1) + ")" }

// put writes one row, in place of any under the same key.
func (db session) put(ctx context.Context, t *table, fields []any) error {
	return db.exec(ctx, t.insertInto()+"VALUES "+placeholders(len(fields))+" "+t.replacing(), fields...)
}
