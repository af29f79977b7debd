package engine

import (
	"context"
	"errors"
	"log/slog"
	"time"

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
	case errors.Is(err, streams.ErrDamaged) && !errors.Is(err, streams.ErrReinstated):
		l.quarantine(entity, err)
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		l.noteSlow(entity)
	case err == nil && after.Sequence == 0:
		l.board.lift(entity)
	}
	return history, err
}

func (l checkedLog) Latest(ctx context.Context, entity events.EntityID) (streams.Stored, bool, error) {
	last, found, err := l.Log.Latest(ctx, entity)
	if errors.Is(err, streams.ErrDamaged) {
		l.quarantine(entity, err)
	}
	return last, found, err
}

func (l checkedLog) quarantine(entity events.EntityID, cause error) {
	if l.board.quarantine(entity) {
		l.logger.Error("a damaged history is quarantined", "entity", entity, "error", cause)
	}
}

// damageCheck is how often the board is looked at for new damage, and damageRetry how long a failed survey waits.
const (
	damageCheck = 250 * time.Millisecond
	damageRetry = time.Minute
)

// traceDamage finds the histories that lack a record, since one that cannot be read does not say whose it is.
// That reads the whole log, so it is done once for each new finding.
func (e *Engine) traceDamage(ctx context.Context) error {
	var traced int
	for wait := damageCheck; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
		untraced := e.board.untraced()
		if wait = damageCheck; untraced <= traced {
			traced = untraced
			continue
		}
		damage, err := e.options.Log.SurveyDamage(ctx)
		if e.options.Health.RemoteLoop("trace damage").Report(err); err != nil {
			wait = damageRetry
			continue
		}
		for _, entity := range damage.Quarantined {
			_, _ = e.checked.Load(ctx, entity, streams.Tip{}) // It quarantines what has not been mended meanwhile.
		}
		traced = untraced
	}
}
