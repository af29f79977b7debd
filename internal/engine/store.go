package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// reportLoop shows how a round of one of the log's loops ended. A check that
// fails leaves the ledger ready: it decides nothing, and every node would fail alike.
func (e *Engine) reportLoop(name string, err error) {
	if strings.HasPrefix(name, "check_") {
		e.options.Health.RemoteLoop(name).Report(err)
	} else {
		e.options.Health.Loop(name).Report(err)
	}
}

// noticeLoss records a restore or a loss of records, since the provider may
// have performed operations that the log no longer knows.
func (e *Engine) noticeLoss(ctx context.Context) error {
	for account := range e.lanes {
		if err := e.keepPause(ctx, account); err != nil {
			return err
		}
	}
	if err := e.options.Log.HandOverLoss(ctx, e.RecordLoss); err != nil {
		return err
	}
	return e.ShareLosses(ctx)
}

// keepPause pauses an account whose history of pauses is damaged, since the damage may hide one.
func (e *Engine) keepPause(ctx context.Context, account events.AccountName) error {
	_, err := e.options.Log.Load(ctx, ledger.AccountID(account), streams.Tip{})
	if !errors.Is(err, streams.ErrDamaged) {
		return err
	}
	e.options.Logger.Error("an account's history of pauses is damaged, so it is paused", "account", account, "error", err)
	record := ledger.PauseForDamage(account, e.Now())
	record.ID = rand.Text()
	write, err := streams.Tip{}.Next(record)
	if err != nil {
		return err
	}
	return e.options.Log.Reinstate(ctx, write)
}

// checkStore looks for damage and loss for as long as the engine runs.
func (e *Engine) checkStore(ctx context.Context) error {
	return e.options.Log.Watch(ctx, streams.Watcher{
		Found: func(fault streams.Fault) {
			e.options.Logger.Error("the store has a fault", "kind", fault.Kind, "stream", fault.Stream, "node", fault.Node, "detail", fault.Detail)
		},
		Unreadable:  e.board.unreadable,
		IntentsLost: e.pauseAll,
	})
}

// pauseAll holds every account back until a person has seen the reason.
func (e *Engine) pauseAll(ctx context.Context, reason string) error {
	for account := range e.lanes {
		if err := e.SetPaused(ctx, ledger.Caller{Actor: events.ActorLedger}, account, true, reason+", then resume"); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) watchStore(ctx context.Context) error {
	select {
	case err := <-e.options.StoreFailed:
		return fmt.Errorf("the store needs a restart: %w", err)
	case <-ctx.Done():
		return nil
	}
}

// unreadable notes a damaged record that the follower passed while it was whole, unless it has been mended.
func (b *board) unreadable(at streams.Sequence) (mended bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.Damaged[at]; !known && !b.Mended[at] {
		b.Damaged[at] = ""
	}
	return b.Mended[at]
}
