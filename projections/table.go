package projections

import (
	"slices"
	"strings"
)

// table describes one table for both databases.
type table struct {
	name string
	// columns are "name TYPE", of TEXT, BIGINT, BOOLEAN or TIMESTAMP. Only a
	// TIMESTAMP is ever NULL.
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
		names[i], _, _ = strings.Cut(column, " ")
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
		columns[i] = d.types.Replace(column)
		if !strings.HasSuffix(column, " TIMESTAMP") {
			columns[i] += " NOT NULL"
		}
	}
	return "CREATE TABLE " + t.name + " (" + strings.Join(columns, ", ") + ", PRIMARY KEY (" + strings.Join(t.key, ", ") + "))"
}

func (t *table) createIndex(i index) string {
	return "CREATE INDEX IF NOT EXISTS " + t.name + "_" + i.name + " ON " + t.name + " " + i.on
}

func (t *table) dropIndex(i index) string { return "DROP INDEX IF EXISTS " + t.name + "_" + i.name }
