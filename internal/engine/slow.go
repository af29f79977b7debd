package engine

import (
	"context"
	"time"

	"github.com/opledger/opledger/events"
)

const (
	// maxSlowLoads bounds the operations that wait to be loaded apart from a request, and slowLoadTimeout each load.
	maxSlowLoads    = 64
	slowLoadTimeout = 5 * time.Minute
)

// finishLoads reads into the cache the orders whose history was too long for a request's time.
// Otherwise each request would begin the same load again, and none would end it.
func (e *Engine) finishLoads(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case id := <-e.slowLoads:
			loading, cancel := context.WithTimeout(ctx, slowLoadTimeout)
			_, _ = e.Get(loading, id) // The next request meets any error itself.
			cancel()
		}
	}
}

func (l checkedLog) noteSlow(entity events.EntityID) {
	if id := events.OperationID(entity); id.Valid() {
		select {
		case l.slowLoads <- id:
		default: // A later request asks again.
		}
	}
}
