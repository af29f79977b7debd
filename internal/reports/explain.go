package reports

import (
	"context"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
)

// Explanation is the explain verb's request and, with who gave it when, its reply.
type Explanation struct {
	ID     events.BreakID `json:"id"`
	Reason string         `json:"reason"`
	Actor  events.Actor   `json:"actor,omitempty"`
	Time   time.Time      `json:"time,omitzero"`
}

// Explain closes a break. Breaks exist only in the views, which the ledger
// does not read, so it can check no more than the form of the id.
func (e *Evidence) Explain(ctx context.Context, actor events.Actor, id events.BreakID, reason string) (Explanation, error) {
	reason = strings.TrimSpace(reason)
	switch {
	case !id.Valid():
		return Explanation{}, invalid("id", "%.64q is not a break's id, which begins with break_ and stands in the reconciliation report", id)
	case reason == "":
		return Explanation{}, invalid("reason", "an explanation needs a reason")
	}
	explained := events.BreakExplained{Reason: reason}
	record, err := e.update(ctx, id.Entity(), actor, func(last events.Record) []events.Event {
		if given := eventsOf[events.BreakExplained](last); len(given) == 1 && given[0] == explained && last.Actor == actor {
			return nil
		}
		return []events.Event{explained}
	})
	return Explanation{ID: id, Reason: reason, Actor: record.Actor, Time: record.Time}, err
}
