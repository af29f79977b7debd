package reportcsv

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

var scientific = regexp.MustCompile(`^-?\d([.,]\d+)?[eE][+-]?\d+$`)

// Amount returns a cell in major units as minor ones. An empty cell is zero.
func (t *Table) Amount(column Column, currency events.Currency) events.Amount {
	cell := t.Text(column)
	if cell == "" || t.err != nil {
		return 0
	}
	digits, negative := unsigned(cell, currency)
	mark, ambiguous := markOf(digits)
	if ambiguous {
		if mark = t.decimalMark(digits, currency); mark == "" {
			t.failCell(column, "the mark may be a decimal or a thousands separator; say which with --decimal-mark")
			return 0
		}
	}
	amount, cause := minorUnits(digits, mark, currency)
	if cause != "" {
		if scientific.MatchString(cell) {
			cause = "not an amount: a spreadsheet may have rounded it to scientific notation; use the file as downloaded"
		}
		t.failCell(column, cause)
	}
	if negative {
		return -amount
	}
	return amount
}

// RequiredAmount is Amount for a cell that must not be empty.
func (t *Table) RequiredAmount(column Column, currency events.Currency) events.Amount {
	if t.Text(column) == "" {
		t.Fail("%s is empty", column)
	}
	return t.Amount(column, currency)
}

func (t *Table) decimalMark(digits string, currency events.Currency) providers.DecimalMark {
	if t.options.DecimalMark != "" {
		return t.options.DecimalMark
	}
	marks := t.survey().marks
	// Providers write points, and a spreadsheet that writes commas separates its cells otherwise.
	if len(marks) == 0 && t.delimiter == ',' && (strings.Contains(digits, ".") || currency.Exponent() == 0) {
		return providers.DecimalPoint
	}
	return only(marks)
}

// unsigned takes the sign and any currency off a number, and writes spaces and apostrophes as "_".
func unsigned(cell string, currency events.Currency) (digits string, negative bool) {
	bare := func(s string) string {
		s = strings.TrimSuffix(strings.TrimPrefix(s, string(currency)), string(currency))
		return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) })
	}
	digits = bare(strings.ReplaceAll(cell, "−", "-"))
	switch {
	case strings.HasPrefix(digits, "(") && strings.HasSuffix(digits, ")"):
		digits, negative = digits[1:len(digits)-1], true
	case strings.HasPrefix(digits, "-"):
		digits, negative = digits[1:], true
	case strings.HasSuffix(digits, "-"):
		digits, negative = digits[:len(digits)-1], true
	default:
		digits = strings.TrimPrefix(digits, "+")
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '\'' || r == '’' {
			return '_'
		}
		return r
	}, bare(digits)), negative
}

// markOf says which decimal mark a number's own spelling shows, if any.
func markOf(digits string) (mark providers.DecimalMark, ambiguous bool) {
	last := strings.LastIndexAny(digits, ".,")
	if last < 0 {
		return "", false
	}
	mark, other := providers.DecimalPoint, providers.DecimalComma
	if digits[last] == ',' {
		mark, other = other, mark
	}
	whole := digits[:last]
	switch {
	case strings.IndexByte(whole, digits[last]) >= 0:
		return other, false
	case len(digits)-last == 4 && len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0':
		return "", true
	default:
		return mark, false
	}
}

func minorUnits(digits string, mark providers.DecimalMark, currency events.Currency) (amount events.Amount, cause string) {
	point, separator := ".", ","
	if mark == providers.DecimalComma {
		point, separator = separator, point
	}
	whole, fraction, _ := strings.Cut(digits, point)
	whole, grouped := ungroup(strings.ReplaceAll(whole, "_", separator), separator)
	if !grouped || whole+fraction == "" || strings.Trim(whole+fraction, "0123456789") != "" {
		return 0, "not an amount"
	}
	exponent := currency.Exponent()
	if fraction = strings.TrimRight(fraction, "0"); len(fraction) > exponent {
		return 0, fmt.Sprintf("%s has %d decimals", currency, exponent)
	}
	units, err := strconv.ParseInt("0"+whole+fraction+strings.Repeat("0", exponent-len(fraction)), 10, 64)
	if err != nil || events.Amount(units) > events.MaxAmount {
		return 0, "more than twelve digits of minor units"
	}
	return events.Amount(units), ""
}

// ungroup removes thousands separators, which must stand where they belong. India groups by two above a thousand.
func ungroup(whole, separator string) (string, bool) {
	if !strings.Contains(whole, separator) {
		return whole, true
	}
	groups := strings.Split(whole, separator)
	for i, group := range groups {
		if len(group) > 3 || len(group) == 0 || i > 0 && len(group) < 2 {
			return "", false
		}
	}
	return strings.Join(groups, ""), len(groups[len(groups)-1]) == 3
}
