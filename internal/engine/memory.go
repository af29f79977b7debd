package engine

import (
	"context"
	"errors"
	"time"

	"github.com/opledger/opledger/internal/memory"
)

const memoryCheck = 100 * time.Millisecond

var errShortOfMemory = errors.New("the ledger is short of memory, and takes no new operations")

// watchMemory empties the cache of orders while memory is short: the cache counts orders, and some are large.
func (e *Engine) watchMemory(ctx context.Context) error {
	loop := e.options.Health.Loop("memory")
	for check := time.Tick(memoryCheck); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-check:
		}
		var err error
		if memory.Short() {
			e.DropCache()
			err = errShortOfMemory
		}
		loop.Report(err)
	}
}
