package reports

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/events"
)

// MaxExplained is how many breaks one request can explain.
const MaxExplained = 200

// Explanation is the explain verb's reply.
type Explanation struct {
	// ID is the break's, or the first one's.
	ID events.BreakID `json:"id"`
	// Count is how many breaks have the explanation.
	Count  int          `json:"count"`
	Reason string       `json:"reason"`
	Actor  events.Actor `json:"actor,omitempty"`
	Time   time.Time    `json:"time,omitzero"`
}

// CheckBreakID refuses what is no break's id. The ledger does not read the views, so it goes by the id's checksum.
func CheckBreakID(id events.BreakID) error {
	if !id.Valid() || id != id.Checked() {
		return invalid("id", "%.64q is not a break's id: copy it from the reconciliation report, where it begins with break_", id)
	}
	return nil
}

// Explain closes breaks with one reason. A break that is explained already keeps both explanations.
func (s *Service) Explain(ctx context.Context, actor events.Actor, reason string, ids ...events.BreakID) (Explanation, error) {
	explained := events.BreakExplained{Reason: strings.TrimSpace(reason)}
	switch {
	case explained.Reason == "":
		return Explanation{}, invalid("reason", "an explanation needs a reason")
	case len(ids) == 0 || len(ids) > MaxExplained:
		return Explanation{}, invalid("id", "give the ids of 1 to %d breaks", MaxExplained)
	}
	for _, id := range ids {
		if err := CheckBreakID(id); err != nil {
			return Explanation{}, err
		}
	}
	records := make([]events.Record, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(matchers)
	for i, id := range ids {
		group.Go(func() (err error) {
			records[i], err = s.update(ctx, id.Entity(), actor, func(last events.Record) []events.Event {
				if given := eventsOf[events.BreakExplained](last); len(given) == 1 && given[0] == explained && last.Actor == actor {
					return nil
				}
				return []events.Event{explained}
			})
			return err
		})
	}
	err := group.Wait()
	return Explanation{ID: ids[0], Count: len(ids), Reason: explained.Reason, Actor: actor, Time: records[0].Time}, err
}
