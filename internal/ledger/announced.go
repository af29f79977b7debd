package ledger

import (
	"context"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// Announcement is a report that a webhook has announced, and that is yet to be downloaded.
type Announcement struct {
	Account events.AccountName
	Report  string

	entity events.EntityID
}

// Download calls fetch unless the report has been imported meanwhile, and then records that it has.
func (l *Ledger) Download(ctx context.Context, announced Announcement, fetch func(context.Context) error) error {
	history, err := l.config.Log.Load(ctx, announced.entity, streams.Tip{})
	all, waiting := keptIn(history)
	if err != nil || len(waiting) == 0 {
		return err
	}
	if err := fetch(ctx); err != nil {
		return err
	}
	return l.markDelivered(ctx, announced.entity, len(all), "")
}
