package projections

import (
	"strings"
	"time"

	"github.com/opledger/opledger/projections/report"
)

// selected returns the WHERE clause for the rows whose time is in a selection.
func selected(s report.Selection, timeColumn string) (string, []any) {
	return eachPeriod(s, func(from, to time.Time) (string, []any) { return between(timeColumn, from, to) })
}

func between(column string, from, to time.Time) (condition string, args []any) {
	condition = "1 = 1"
	if !from.IsZero() {
		condition, args = condition+" AND "+column+" >= ?", append(args, from)
	}
	if !to.IsZero() {
		condition, args = condition+" AND "+column+" < ?", append(args, to)
	}
	return condition, args
}

// eachPeriod returns a WHERE clause that applies a condition to each account with its own period.
func eachPeriod(s report.Selection, condition func(from, to time.Time) (string, []any)) (string, []any) {
	if s.Account != "" {
		for _, own := range s.Periods {
			if own.Account == s.Account {
				s = own
			}
		}
		where, args := condition(s.From, s.To)
		return "WHERE " + where + " AND account = ? ", append(args, s.Account)
	}
	others, args := condition(s.From, s.To)
	for _, own := range s.Periods {
		others, args = others+" AND account <> ?", append(args, own.Account)
	}
	alternatives := []string{others}
	for _, own := range s.Periods {
		where, more := condition(own.From, own.To)
		alternatives, args = append(alternatives, where+" AND account = ?"), append(append(args, more...), own.Account)
	}
	return "WHERE (" + strings.Join(alternatives, " OR ") + ") ", args
}

func joinCursor(at time.Time, rest string) string {
	return at.UTC().Format(time.RFC3339Nano) + "~" + rest
}

func splitCursor(cursor string) (at time.Time, rest string, ok bool) {
	stamp, rest, _ := strings.Cut(cursor, "~")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	return at, rest, err == nil
}
