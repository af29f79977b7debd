package reportcsv

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// maxTitleLines is how many lines may stand above the header.
const maxTitleLines = 50

// Column is a column's name as the provider writes it. A header matches
// whatever its case, spacing and punctuation.
type Column string

// Format describes one kind of report.
type Format struct {
	Name string
	// Required columns recognise the format. Optional ones read as empty where absent.
	Required, Optional []Column
	// Amounts and Times, which are among those, show how the file spells numbers and dates.
	Amounts, Times []Column
}

// HeaderError means that a file has none of the formats.
type HeaderError struct{ message string }

func (e *HeaderError) Error() string { return e.message }

type header struct {
	format    *Format
	line      int
	delimiter rune
	names     []string
	positions map[Column]int
}

func normalize(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// findHeader takes the line, delimiter and format that leave the fewest required columns missing.
func findHeader(text io.Reader, formats []*Format) (header, error) {
	var best header
	var bestMissing []Column
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxRowBytes)
	for number := 1; number <= maxTitleLines+1 && lines.Scan(); number++ {
		if number == 1 && strings.HasPrefix(lines.Text(), "PK\x03\x04") {
			return header{}, errors.New("this is a workbook or ZIP archive: save it as CSV")
		}
		for _, delimiter := range ",;\t|" {
			names := splitNames(lines.Text(), delimiter)
			for _, format := range formats {
				missing := slices.DeleteFunc(slices.Clone(format.Required), func(c Column) bool {
					return slices.Contains(names, normalize(string(c)))
				})
				candidate := header{format: format, line: number, delimiter: delimiter, names: names}
				if len(missing) == 0 {
					return candidate.locate()
				}
				if len(missing)*2 <= len(format.Required) && (best.format == nil || len(missing) < len(bestMissing)) {
					best, bestMissing = candidate, missing
				}
			}
		}
	}
	if err := lines.Err(); err != nil && !errors.Is(err, bufio.ErrTooLong) {
		return header{}, err
	}
	if best.format != nil {
		return header{}, &HeaderError{fmt.Sprintf("line %d: the %s report lacks the columns %q", best.line, best.format.Name, bestMissing)}
	}
	wanted := make([]string, len(formats))
	for i, format := range formats {
		wanted[i] = fmt.Sprintf("%s (columns %q)", format.Name, format.Required)
	}
	return header{}, &HeaderError{fmt.Sprintf("no header in the first %d lines: expected %s", maxTitleLines, strings.Join(wanted, " or "))}
}

func splitNames(line string, delimiter rune) []string {
	names, _ := newCSV(strings.NewReader(line), delimiter).Read() // A title need not be valid CSV.
	for i, name := range names {
		names[i] = normalize(name)
	}
	return names
}

func newCSV(text io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = delimiter, -1, true
	reader.TrimLeadingSpace = delimiter != '\t'
	return reader
}

func (h header) locate() (header, error) {
	h.positions = map[Column]int{}
	for _, column := range slices.Concat(h.format.Required, h.format.Optional) {
		name := normalize(string(column))
		position := slices.Index(h.names, name)
		if position < 0 {
			continue
		}
		if slices.Contains(h.names[position+1:], name) {
			return header{}, fmt.Errorf("line %d: the column %q appears twice", h.line, column)
		}
		h.positions[column] = position
	}
	return h, nil
}

// repeatedIn reports whether a row is the header again, as in files joined end to end.
func (h header) repeatedIn(cells []string) bool {
	for _, column := range h.format.Required {
		position := h.positions[column]
		if position >= len(cells) || normalize(cells[position]) != h.names[position] {
			return false
		}
	}
	return true
}
