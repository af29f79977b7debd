package reportcsv

import (
	"regexp"
	"strings"

	"github.com/opledger/opledger/events"
)

// maxTextBytes bounds every id and name that is kept from a report.
const maxTextBytes = 128

// reformatted is an id of digits as a spreadsheet shows a number. It keeps only fifteen of them.
var reformatted = regexp.MustCompile(`^\d+([.,'’\p{Zs}]\d+)+$|^\d([.,]\d+)?[eE]\+\d+$`)

// ID returns a cell that holds an id or a name, or nothing.
func (t *Table) ID(column Column) string {
	id := t.Text(column)
	switch {
	case len(id) > maxTextBytes:
		t.failCell(column, "too long")
	case reformatted.MatchString(id):
		t.failCell(column, "a spreadsheet has turned this id into a number; import the file as it was downloaded")
	case strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' }):
		t.failCell(column, "it has a character that is not printable ASCII")
	}
	// A cell shares the memory of its whole row.
	return strings.Clone(id)
}

// RequiredID is ID for a cell that must not be empty.
func (t *Table) RequiredID(column Column) string {
	id := t.ID(column)
	if id == "" {
		t.Fail("%s is empty: if this is a total or a note, remove the row", column)
	}
	return id
}

// Operation returns the first of the cells that holds one of our ids.
func (t *Table) Operation(columns ...Column) events.OperationID {
	for _, column := range columns {
		if id := events.OperationID(strings.ToLower(t.Text(column))); id.Valid() {
			return events.OperationID(strings.Clone(string(id)))
		}
	}
	return ""
}

// Currency returns a cell that must hold a currency code.
func (t *Table) Currency(column Column) events.Currency {
	currency, ok := events.ParseCurrency(t.Text(column))
	if !ok {
		t.failCell(column, "not an ISO 4217 currency code")
	}
	return events.Currency(strings.Clone(string(currency)))
}
