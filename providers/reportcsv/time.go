package reportcsv

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/opledger/opledger/providers"
)

// timePattern has three parts of a date, then hour, minute, second, half of the day and zone.
var timePattern = regexp.MustCompile(`^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?` +
	`(\d{1,4}|[a-z]{3,9})([-/. ])\s?(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]\s?(\d{1,4})` +
	`(?:(?:t|,?\s+)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*([ap]m)?\s*(z|utc|gmt|[+-]\d\d:?\d\d)?)?$`)

// serialDate is a date as a spreadsheet stores it: the days since 1900.
var serialDate = regexp.MustCompile(`^\d{5}([.,]\d+)?$`)

// writtenTime is a time whose day and month may still have to change places.
type writtenTime struct {
	year, month, day, hour, minute, second int
	zone                                   *time.Location
	// order is what the date shows of the file's habit. If ambiguous, it was read day first.
	order     providers.DateOrder
	ambiguous bool
}

// Time returns a cell that must hold a date, with or without a time of day. The zone applies unless the cell has its own.
func (t *Table) Time(column Column, zone *time.Location) time.Time {
	cell := t.Text(column)
	if at, err := time.ParseInLocation(time.DateTime, cell, zone); err == nil && plausible(at) {
		return at.Truncate(time.Second)
	}
	written, ok := splitTime(cell)
	if !ok && serialDate.MatchString(cell) {
		t.failCell(column, "not a date but a spreadsheet's serial number; format the column as a date, or use the file as downloaded")
		return time.Time{}
	}
	if ok && written.ambiguous && t.err == nil {
		order := t.options.DateOrder
		if order == "" {
			order = only(t.survey().orders)
		}
		switch order {
		case providers.MonthFirst:
			written.day, written.month = written.month, written.day
		case "":
			t.failCell(column, "the day or the month may come first; say which with --date-order")
		case providers.DayFirst:
		}
	}
	at := time.Date(written.year, time.Month(written.month), written.day,
		written.hour, written.minute, written.second, 0, cmp.Or(written.zone, zone))
	// time.Date turns 30 February into March; a change of clocks can move only the hour.
	if !ok || !plausible(at) || int(at.Month()) != written.month {
		t.failCell(column, "not a date such as 2026-01-31 14:05:00")
	}
	return at
}

func plausible(at time.Time) bool { return at.Year() >= 2000 && at.Year() < 2200 }

func splitTime(cell string) (writtenTime, bool) {
	parts := timePattern.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(cell), " ")))
	if parts == nil {
		return writtenTime{}, false
	}
	w := splitDate(parts[1], parts[3], parts[4], parts[2])
	w.hour, w.minute, w.second = number(parts[5]), number(parts[6]), number(parts[7])
	ok := w.hour < 24 && w.minute < 60 && w.second < 60 && w.day >= 1 && w.day <= 31
	if half := parts[8]; half != "" {
		ok = ok && w.hour >= 1 && w.hour <= 12
		if w.hour %= 12; half == "pm" {
			w.hour += 12
		}
	}
	switch zone := strings.ReplaceAll(parts[9], ":", ""); {
	case len(zone) == len("+0100"):
		w.zone = time.FixedZone("", number(zone[:3])*3600+number(zone[:1]+zone[3:])*60)
	case zone != "":
		w.zone = time.UTC
	}
	return w, ok
}

func splitDate(first, second, third, separator string) writtenTime {
	w := writtenTime{day: number(first), month: cmp.Or(monthNamed(second), number(second)), year: number(third)}
	switch {
	case monthNamed(first) != 0:
		w.month, w.day = monthNamed(first), number(second)
	case len(first) == 4:
		w.year, w.day = w.day, w.year
		return w
	case monthNamed(second) != 0, separator == ".", w.day == w.month:
	case w.day > 12:
		w.order = providers.DayFirst
	case w.month > 12:
		w.day, w.month, w.order = w.month, w.day, providers.MonthFirst
	default:
		w.ambiguous = true
	}
	if len(third) == 2 {
		w.year += 2000
	}
	return w
}

func monthNamed(name string) int {
	for month := time.January; month <= time.December && len(name) >= 3; month++ {
		if strings.HasPrefix(strings.ToLower(month.String()), name) {
			return int(month)
		}
	}
	return 0
}

// number is zero for what is not one.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
