package reports

import (
	"context"
	"fmt"

	"github.com/opledger/opledger/internal/engine"
)

// DownloadAnnounced imports the reports that webhooks announce, until ctx ends.
// The engine offers one that failed again later.
func (s *Service) DownloadAnnounced(ctx context.Context, e *engine.Engine) {
	loop := s.config.Health.RemoteLoop("report downloads")
	for {
		select {
		case <-ctx.Done():
			return
		case announced := <-e.Announcements():
			err := e.Download(ctx, announced, func(ctx context.Context) error { return s.Download(ctx, announced.Account, announced.Report) })
			if err != nil {
				err = fmt.Errorf("import %s of %s: %w", announced.Report, announced.Account, err)
			}
			if ctx.Err() == nil {
				loop.Report(err)
			}
		}
	}
}
