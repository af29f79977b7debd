// Package reportcsv streams a provider's CSV report, or a list of its payments, by column name, whether it
// is as downloaded or as a spreadsheet saved it.
package reportcsv

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/opledger/opledger/providers"
)

// Table is a cursor over a report's rows. Its readers of cells return zero
// values after a fault, which Err keeps, so that a row is checked once.
type Table struct {
	header
	file    *io.SectionReader
	options providers.ReportOptions
	text    *text
	rows    *csv.Reader

	cells    []string
	row      int // the current row's line in the file
	count    int
	width    int // of the first row
	section  int
	spelling *spelling
	err      error
}

// Open finds the header of one of the formats.
func Open(file *io.SectionReader, options providers.ReportOptions, formats ...*Format) (*Table, error) {
	if file.Size() == 0 {
		return nil, errors.New("the file is empty")
	}
	if file.Size() > providers.MaxReportBytes {
		return nil, fmt.Errorf("the file is larger than %d GiB: split it", providers.MaxReportBytes>>30)
	}
	found, err := findHeader(newText(file), formats)
	if err != nil {
		return nil, err
	}
	return start(file, options, found), nil
}

func start(file *io.SectionReader, options providers.ReportOptions, found header) *Table {
	t := &Table{header: found, file: file, options: options, text: newText(file), row: found.line}
	body := bufio.NewReader(t.text)
	for range found.line {
		if _, err := body.ReadString('\n'); err != nil && !errors.Is(err, io.EOF) {
			t.err = err
		}
	}
	t.rows = newCSV(body, found.delimiter)
	return t
}

// Format returns the format that the header has.
func (t *Table) Format() *Format { return t.format }

// Section counts the repeats of the header above the current row.
func (t *Table) Section() int { return t.section }

// Err returns the first fault, with its line.
func (t *Table) Err() error { return t.err }

// Line returns the current row's line in the file.
func (t *Table) Line() int { return t.row }

// Forgive returns the fault that reading the current row's cells met, and lets Next go on.
func (t *Table) Forgive() (err error) {
	err, t.err = t.err, nil
	return err
}

// Next moves to the next row that is not empty. It is false at the end and after a fault.
func (t *Table) Next() bool {
	for t.err == nil && t.read() {
		switch {
		case !slices.ContainsFunc(t.cells, filled):
		case t.repeatedIn(t.cells):
			t.section++
		default:
			t.checkShape()
			return t.err == nil
		}
	}
	return false
}

func filled(cell string) bool { return strings.TrimSpace(cell) != "" }

func (t *Table) read() bool {
	t.text.sinceRow = 0
	cells, err := t.rows.Read()
	if t.options.Progress != nil && (err != nil || t.count%1024 == 0) {
		t.options.Progress(t.text.offset())
	}
	var malformed *csv.ParseError
	switch {
	case err == nil:
		line, _ := t.rows.FieldPos(0)
		t.cells, t.row = cells, t.line+line
	case errors.As(err, &malformed):
		t.err = fmt.Errorf("line %d: %w", t.line+malformed.StartLine, malformed.Err)
	case !errors.Is(err, io.EOF):
		t.err = fmt.Errorf("after line %d: %w", t.row, err)
	}
	return err == nil
}

// checkShape lets a row drop or add empty cells at its end, but not shift or stop short.
func (t *Table) checkShape() {
	if t.count++; t.count == 1 {
		t.width = len(t.cells)
	}
	have, want := len(t.cells), len(t.names)
	switch {
	case t.count > providers.MaxReportLines:
		t.Fail("the file has more than %d rows: split it", providers.MaxReportLines)
	case have > want && (have != t.width || slices.ContainsFunc(t.cells[want:], filled)):
		t.Fail("the row has %d cells and the header %d: look for a %q that is not in quotes", have, want, t.delimiter)
	case have < want && t.text.endedMidLine():
		t.Fail("the last row has %d of %d cells: the file seems cut off", have, want)
	}
}

// Fail records a fault of the current row, unless there is one already.
func (t *Table) Fail(format string, arguments ...any) {
	if t.err == nil {
		t.err = fmt.Errorf("line %d: %s", t.row, fmt.Sprintf(format, arguments...))
	}
}

func (t *Table) failCell(column Column, cause string) {
	t.Fail("%s is %.60q: %s", column, t.Text(column), cause)
}

// Has reports whether the file has the column.
func (t *Table) Has(column Column) bool {
	_, ok := t.positions[column]
	return ok
}

// Text returns a cell without its padding, or the marks that make a spreadsheet keep it as text.
func (t *Table) Text(column Column) string {
	position, ok := t.positions[column]
	if !ok || position >= len(t.cells) {
		return ""
	}
	cell := strings.TrimSpace(t.cells[position])
	if inner, ok := strings.CutPrefix(cell, `="`); ok {
		return strings.TrimSuffix(inner, `"`)
	}
	return strings.TrimPrefix(cell, "'")
}
