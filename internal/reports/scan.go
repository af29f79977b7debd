package reports

import (
	"context"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// readSince visits the log's intact records from about a time on, and none that is later than its present end.
func (s *Service) readSince(ctx context.Context, since time.Time, visit func(*events.Record)) error {
	last, err := s.config.Log.Last(ctx)
	if err != nil {
		return err
	}
	// Nodes' clocks differ, so the records are only nearly in order of time.
	since = since.Add(-clockSkew)
	after, before := streams.Sequence(0), last+1
	for after+1 < before {
		middle := after + (before-after)/2
		stored, found, err := s.config.Log.At(ctx, middle)
		if err != nil {
			return err
		}
		if found && stored.Damage == nil && stored.Record.Time.Before(since) {
			after = middle
		} else {
			before = middle
		}
	}
	if after == last {
		return nil
	}
	return s.config.Log.Read(ctx, after, last, func(batch []streams.Stored) error {
		for i := range batch {
			if batch[i].Damage == nil {
				visit(&batch[i].Record)
			}
		}
		return nil
	})
}
