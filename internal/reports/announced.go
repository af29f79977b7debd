package reports

import (
	"context"
	"log/slog"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/engine"
)

// DownloadAnnounced imports the reports that webhooks announce, until ctx ends.
// The engine offers one that failed again later.
func DownloadAnnounced(ctx context.Context, e *engine.Engine, logger *slog.Logger, download func(context.Context, events.AccountName, string) error) {
	for {
		select {
		case <-ctx.Done():
			return
		case announced := <-e.Announcements():
			err := e.Download(ctx, announced, func(ctx context.Context) error { return download(ctx, announced.Account, announced.Report) })
			if err != nil && ctx.Err() == nil {
				logger.Error("an announced report could not be imported", "account", announced.Account, "report", announced.Report, "error", err)
			}
		}
	}
}
