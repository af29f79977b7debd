package reports

import (
	"cmp"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// maxPeriods bounds an account's separate periods. Forgetting the oldest only withholds proof.
const maxPeriods = 256

// period runs from one time up to, and not including, another.
type period struct{ from, to time.Time }

func (p period) check(now time.Time) error {
	switch {
	case p.from.IsZero() || p.to.IsZero():
		return invalid("from", "a period needs both its start and its end")
	case !p.from.Before(p.to):
		return invalid("to", "a period must end after it starts; its end is not included")
	case p.to.After(now):
		return invalid("to", "the period ends at %s, which is still to come", p.to.Format(time.RFC3339))
	}
	return nil
}

func (p period) holds(at time.Time) bool { return !at.Before(p.from) && at.Before(p.to) }

// join merges a period with those of its basis that it touches, and returns all the periods
// with the merged one. It returns none if one of them holds it already.
func join(periods []events.CoverageRecorded, added events.CoverageRecorded) (joined []events.CoverageRecorded, merged events.CoverageRecorded) {
	merged = added
	for _, known := range periods {
		switch {
		case known.Basis != added.Basis || known.To.Before(added.From) || added.To.Before(known.From):
			joined = append(joined, known)
		case !known.From.After(added.From) && !known.To.Before(added.To) && slices.Equal(known.Except, added.Except):
			return nil, known
		default:
			merged.From, merged.To, merged.DueBefore = earlier(merged.From, known.From), later(merged.To, known.To), later(merged.DueBefore, known.DueBefore)
		}
	}
	return tidy(append(joined, merged)), merged
}

// without cuts a withdrawn period out of the others.
func without(periods []events.CoverageRecorded, withdrawn events.CoverageWithdrawn) (left []events.CoverageRecorded) {
	for _, known := range periods {
		if cmp.Or(withdrawn.Basis, known.Basis) != known.Basis || !known.From.Before(withdrawn.To) || !withdrawn.From.Before(known.To) {
			left = append(left, known)
			continue
		}
		if before := known; known.From.Before(withdrawn.From) {
			before.To, before.DueBefore = withdrawn.From, withdrawn.From.Add(known.DueBefore.Sub(known.To))
			left = append(left, before)
		}
		if after := known; withdrawn.To.Before(known.To) {
			after.From = withdrawn.To
			left = append(left, after)
		}
	}
	return tidy(left)
}

func tidy(periods []events.CoverageRecorded) []events.CoverageRecorded {
	slices.SortFunc(periods, func(a, b events.CoverageRecorded) int {
		return cmp.Or(a.To.Compare(b.To), cmp.Compare(a.Basis, b.Basis))
	})
	return periods[max(0, len(periods)-maxPeriods):]
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
