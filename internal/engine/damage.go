package engine

import (
	"context"
	"errors"
	"log/slog"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// checkedLog quarantines a history that fails its checks, whoever asked for it:
// damage behind the checkpoint shows in no other way.
type checkedLog struct {
	*streams.Log
	board  *board
	logger *slog.Logger
	// slowLoads is told of a load that ran out of time.
	slowLoads chan<- events.OperationID
}

func (l checkedLog) Load(ctx context.Context, entity events.EntityID, after streams.Tip) ([]streams.Stored, error) {
	history, err := l.Log.Load(ctx, entity, after)
	switch {
	case errors.Is(err, streams.ErrDamaged) && l.board.quarantine(entity):
		l.logger.Error("a damaged history is quarantined", "entity", entity, "error", err)
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		l.noteSlow(entity)
	case err == nil && after.Sequence == 0:
		l.board.lift(entity)
	}
	return history, err
}
