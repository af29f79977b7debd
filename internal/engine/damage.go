package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// checkedLog quarantines a history that fails its checks, whoever asked for it:
// damage behind the checkpoint shows in no other way.
type checkedLog struct {
	*streams.Log
	board  *board
	logger *slog.Logger
}

func (l checkedLog) Load(ctx context.Context, entity events.EntityID, after streams.Tip) ([]streams.Stored, error) {
	history, err := l.Log.Load(ctx, entity, after)
	switch {
	case errors.Is(err, streams.ErrDamaged) && l.board.quarantine(entity):
		l.logger.Error("a damaged history is quarantined", "entity", entity, "error", err)
	case err == nil && after.Sequence == 0:
		l.board.lift(entity)
	}
	return history, err
}

// noticeLoss holds every account back, once, after a restore or a loss of
// records, since the provider may have performed operations that the log no longer knows.
func (e *Engine) noticeLoss(ctx context.Context, loss streams.Loss) error {
	restored, err := e.options.Log.Restored(ctx)
	cause := "restored from a backup"
	switch {
	case err != nil, !restored && loss.Dropped <= loss.Noted:
		return err
	case !restored:
		cause = fmt.Sprintf("the store has lost %d records", loss.Dropped-loss.Noted)
	}
	for name := range e.lanes {
		if err := e.SetPaused(ctx, ledger.Caller{Actor: events.ActorLedger}, name, true, cause+": compare with the provider, then resume"); err != nil {
			return err
		}
	}
	if err := e.options.Log.NoteLoss(ctx, loss.Dropped); err != nil || !restored {
		return err
	}
	return e.options.Log.ClearRestored(ctx)
}

func (e *Engine) watchStore(ctx context.Context) error {
	select {
	case err := <-e.options.StoreFailed:
		return fmt.Errorf("the store needs a restart: %w", err)
	case <-ctx.Done():
		return nil
	}
}
