package projections

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx/reflectx"
)

// mapper names a struct's fields as sqlx does when it scans.
var mapper = reflectx.NewMapperFunc("db", strings.ToLower)

const nullableInteger = "INT8"

// columnsOf returns "name TYPE" for each field of a row's struct. Only a TIMESTAMP is ever NULL,
// and an INT8, which is a pointer to an integer.
func columnsOf[Row any]() []string { return columnsUnder(mapper.TypeMap(reflect.TypeFor[Row]()).Tree) }

func columnsUnder(parent *reflectx.FieldInfo) (columns []string) {
	for _, field := range parent.Children {
		switch {
		case field == nil: // It is unexported, or tagged "-".
		case field.Embedded:
			columns = append(columns, columnsUnder(field)...)
		case field.Zero.Kind() == reflect.String:
			columns = append(columns, field.Name+" TEXT")
		case field.Zero.CanInt() || field.Zero.CanUint():
			columns = append(columns, field.Name+" BIGINT")
		case field.Zero.Kind() == reflect.Pointer:
			columns = append(columns, field.Name+" "+nullableInteger)
		case field.Zero.Kind() == reflect.Bool:
			columns = append(columns, field.Name+" BOOLEAN")
		case field.Zero.Type() == reflect.TypeFor[time.Time]():
			columns = append(columns, field.Name+" TIMESTAMP")
		default:
			panic("no column can hold the field " + field.Field.Name)
		}
	}
	return columns
}

func columnName(column string) string { return column[:strings.IndexByte(column, ' ')] }
func columnType(column string) string { return column[strings.IndexByte(column, ' ')+1:] }

// table describes one table for both databases.
type table struct {
	name string
	// columns come from columnsOf.
	columns []string
	key     []string
	// frozen names the columns, beside the key, that replacing leaves alone,
	// which spares their indexes.
	frozen  []string
	indexes []index
}

// index is built once a rebuild has loaded its rows, unless the fold itself needs it.
type index struct {
	name string
	// on is what follows the table's name: "(a, b) WHERE c".
	on      string
	forFold bool
}

func (t *table) columnNames() []string {
	names := make([]string, len(t.columns))
	for i, column := range t.columns {
		names[i] = columnName(column)
	}
	return names
}

func (t *table) names() string { return strings.Join(t.columnNames(), ", ") }

// selectAll starts a query for whole rows.
func (t *table) selectAll() string { return "SELECT " + t.names() + " FROM " + t.name + " " }

func (t *table) insertInto() string { return "INSERT INTO " + t.name + " (" + t.names() + ") " }

// keeping lets the first row under a key stand.
func (t *table) keeping() string { return "ON CONFLICT DO NOTHING" }

// replacing lets the last row under a key stand.
func (t *table) replacing() string {
	return t.updating(func(column string) string { return "excluded." + column })
}

// adding sums the columns outside the key.
func (t *table) adding() string {
	return t.updating(func(column string) string { return t.name + "." + column + " + excluded." + column })
}

func (t *table) updating(value func(column string) string) string {
	var assignments []string
	for _, column := range t.columnNames() {
		if !slices.Contains(t.key, column) && !slices.Contains(t.frozen, column) {
			assignments = append(assignments, column+" = "+value(column))
		}
	}
	return "ON CONFLICT (" + strings.Join(t.key, ", ") + ") DO UPDATE SET " + strings.Join(assignments, ", ")
}

func (t *table) create(d *dialect) string {
	columns := make([]string, len(t.columns))
	for i, column := range t.columns {
		columns[i] = d.define(column)
	}
	return "CREATE TABLE " + t.name + " (" + strings.Join(columns, ", ") + ", PRIMARY KEY (" + strings.Join(t.key, ", ") + "))"
}

func (t *table) createIndex(i index) string {
	return "CREATE INDEX IF NOT EXISTS " + t.name + "_" + i.name + " ON " + t.name + " " + i.on
}

func (t *table) dropIndex(i index) string { return "DROP INDEX IF EXISTS " + t.name + "_" + i.name }
