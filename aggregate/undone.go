package aggregate

import (
	"cmp"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// pairFailures gives each failure that came under a reference of its own to the change, made
// outside the ledger, that it undid. A provider that dates neither keeps one reference for both.
func (f *family) pairFailures() {
	var failures, others []*change
	for i := range f.changes {
		switch c := &f.changes[i]; {
		case c.op != nil:
		case len(c.successes) == 0 && !c.undoneAt.IsZero() && c.money.Amount > 0:
			failures = append(failures, c)
		case !c.succeededAt.IsZero():
			others = append(others, c)
		}
	}
	slices.SortFunc(failures, func(a, b *change) int {
		return cmp.Or(a.undoneAt.Compare(b.undoneAt), cmp.Compare(a.reference(), b.reference()))
	})
	slices.SortFunc(others, func(a, b *change) int {
		return cmp.Or(a.succeededAt.Compare(b.succeededAt), cmp.Compare(a.reference(), b.reference()))
	})
	for _, failure := range failures {
		// A report tells of the same failure under the first reference, and that must not undo a second change.
		i := slices.IndexFunc(others, func(c *change) bool { return c.alike(failure) && c.undone })
		if i < 0 {
			i = slices.IndexFunc(others, func(c *change) bool { return c.alike(failure) && !c.succeededAt.After(failure.undoneAt) })
		}
		if i < 0 || slices.ContainsFunc(f.changes, func(own change) bool { return own.op != nil && own.mayHaveRunAs(failure) }) {
			continue
		}
		if c := others[i]; !c.undone {
			c.undone, c.undoneAt, c.reason = true, failure.undoneAt, failure.reason
		}
		failure.paired, others = true, slices.Delete(others, i, i+1)
	}
	f.changes = slices.DeleteFunc(f.changes, func(c change) bool { return c.paired })
}

func (c *change) alike(other *change) bool { return c.kind == other.kind && c.money == other.money }

// mayHaveRunAs reports whether a failure that names no operation could be that of our change.
func (c *change) mayHaveRunAs(failure *change) bool {
	return c.kind == failure.kind && c.op.Money() == failure.money && !c.failed && !c.precluded
}

// capturedAt reports whether any capture had money at a time. One that failed in that very second had none.
func (f *family) capturedAt(at time.Time) bool {
	had := func(c *change) bool { return c.stands() || c.reversed() && c.undoneAt.After(at) }
	undone := f.capture.undone
	for i := range f.changes {
		c := &f.changes[i]
		if c.kind != events.KindCapture {
			continue
		}
		if had(c) || c.op != nil && c.op.State == events.StateSucceeded && !c.undone {
			return true
		}
		undone = undone || c.undone && !c.undoneAt.After(at)
	}
	return had(&f.capture) || f.charge.captured && (!undone || f.capture.undoneAt.After(at))
}

// everCapturedInFull reports whether the captures, failed ones included, at some time had all of a hold, which ended it.
func (f *family) everCapturedInFull(authorized events.Amount) bool {
	var made []*change
	for i := range f.changes {
		if c := &f.changes[i]; c.kind == events.KindCapture && (c.stands() || f.failedAfterCapture(c)) {
			made = append(made, c)
		}
	}
	return slices.ContainsFunc(made, func(last *change) bool {
		var sum events.Amount
		for _, c := range made {
			if c == last || !c.succeededAt.After(last.succeededAt) && (c.stands() || c.undoneAt.After(last.succeededAt)) {
				sum += f.amountIn(c.money, 0)
			}
		}
		return sum >= authorized
	})
}
