package reports

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

const (
	// bookingDelay is how long after taking effect money may appear in a balance or a list of attempts.
	bookingDelay = time.Hour
	// clockSkew is how far the provider's clock may be behind ours.
	clockSkew = 5 * time.Minute
	// maxPeriods bounds an account's separate periods. Forgetting the oldest only withholds proof.
	maxPeriods = 256
)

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

// margin is how long evidence of a basis may lag. A short settle margin, as in a test, shortens every allowance.
func (a Account) margin(basis events.Basis) time.Duration {
	if basis == events.BasisSettlement {
		return a.SettleMargin
	}
	return min(bookingDelay, a.SettleMargin)
}

func (a Account) skew() time.Duration { return min(clockSkew, a.SettleMargin) }

// coverageEntity's every record restates all the account's periods, so that only the last is ever read.
func coverageEntity(account events.AccountName) events.EntityID {
	return reportEntity(account, "coverage", "")
}

func (e *Evidence) coverage(ctx context.Context, account events.AccountName) ([]events.CoverageRecorded, error) {
	last, _, err := e.config.Log.Latest(ctx, coverageEntity(account))
	return eventsOf[events.CoverageRecorded](last.Record), err
}

// Covers reports whether an operation whose attempts lie between from and to
// would by now have shown up, had it taken effect. With holds it might be only
// an authorisation, which no list of money shows.
func (e *Evidence) Covers(ctx context.Context, name events.AccountName, from, to time.Time, holds bool) (bool, error) {
	account, known := e.config.Accounts[name]
	if !known {
		return false, nil
	}
	periods, err := e.coverage(ctx, name)
	return slices.ContainsFunc(periods, func(known events.CoverageRecorded) bool {
		return (!holds || known.Basis == events.BasisAttempts) &&
			!known.From.After(from.Add(-account.skew())) && to.Add(account.margin(known.Basis)).Before(known.To)
	}), err
}

// cover records a period. Every line in it must already be stored and matched.
func (e *Evidence) cover(ctx context.Context, actor events.Actor, name events.AccountName, basis events.Basis, from, to time.Time) error {
	// Reports tell time in whole seconds, so a part of one proves nothing.
	from, to = from.Add(time.Second-1).Truncate(time.Second).UTC(), to.Truncate(time.Second).UTC()
	if !from.Before(to) {
		return nil
	}
	added := events.CoverageRecorded{Account: name, Basis: basis, From: from, To: to, DueBefore: to.Add(-e.config.Accounts[name].margin(basis))}
	_, err := e.update(ctx, coverageEntity(name), actor, func(last events.Record) []events.Event {
		var restated []events.Event
		for _, known := range join(eventsOf[events.CoverageRecorded](last), added) {
			restated = append(restated, known)
		}
		return restated
	})
	return err
}

// join merges a period with those of its basis that it touches. It returns nothing if one of them holds it already.
func join(periods []events.CoverageRecorded, added events.CoverageRecorded) []events.CoverageRecorded {
	var joined []events.CoverageRecorded
	merged := added
	for _, known := range periods {
		switch {
		case known.Basis != added.Basis || known.To.Before(added.From) || added.To.Before(known.From):
			joined = append(joined, known)
		case !known.From.After(added.From) && !known.To.Before(added.To):
			return nil
		default:
			merged.From, merged.To, merged.DueBefore = earlier(merged.From, known.From), later(merged.To, known.To), later(merged.DueBefore, known.DueBefore)
		}
	}
	joined = append(joined, merged)
	slices.SortFunc(joined, func(a, b events.CoverageRecorded) int {
		return cmp.Or(a.To.Compare(b.To), cmp.Compare(a.Basis, b.Basis))
	})
	return joined[max(0, len(joined)-maxPeriods):]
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
