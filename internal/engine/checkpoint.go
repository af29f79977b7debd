package engine

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"github.com/opledger/opledger/streams"
)

const (
	checkpointFormat = 2
	checkpointCheck  = 2 * time.Second
	// A checkpoint is saved once a restart would replay this many records, or
	// twice as many as the checkpoint has entries, so saving never costs more than it spares.
	checkpointAfterRecords = 20_000
	checkpointTimeout      = 30 * time.Second
	followerPoll           = 5 * time.Millisecond
)

// checkpoint only spares work: without one, the whole log is folded again.
type checkpoint struct {
	Format int `json:"format"`
	Board
	References savedReferences `json:"references"`
}

func (e *Engine) restoreCheckpoint(ctx context.Context) error {
	through, data, err := e.options.Log.LoadCheckpoint(ctx)
	if err != nil || through == 0 {
		return err
	}
	var saved checkpoint
	if unreadable := json.Unmarshal(data, &saved); unreadable != nil || saved.Format != checkpointFormat {
		e.options.Logger.Warn("the checkpoint is unusable, so the whole log is read", "format", saved.Format, "error", unreadable)
		return nil
	}
	if whole, err := e.references.load(ctx, e.options.Log, saved.References, e.options.Log.Archived()); !whole {
		e.options.Logger.Warn("a part of the checkpoint cannot be read", "error", err)
		return err
	}
	e.board.mu.Lock()
	defer e.board.mu.Unlock()
	e.board.through = through
	for entity, watched := range saved.Watches {
		e.board.put(entity, watched)
	}
	maps.Copy(e.board.Damaged, saved.Damaged)
	maps.Copy(e.board.Mended, saved.Mended)
	maps.Copy(e.board.Unloadable, saved.Unloadable)
	maps.Copy(e.board.LastWebhook, saved.LastWebhook)
	return nil
}

func (e *Engine) checkpointRegularly(ctx context.Context) error {
	ticker := time.NewTicker(checkpointCheck)
	defer ticker.Stop()
	var saved streams.Sequence
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		through, watches := e.board.position()
		// A start that had to replay archived records would fail for one damaged file.
		archived := streams.Sequence(e.options.Log.Archived().Last)
		leavesArchive := 0 < archived && saved <= archived && archived < through
		if !leavesArchive && int(through-saved) < max(checkpointAfterRecords, 2*watches) {
			continue
		}
		err := e.saveCheckpoint(ctx)
		if e.options.Health.RemoteLoop("checkpoint").Report(err); err == nil {
			saved = through
		}
	}
}

// finalCheckpoint waits for the follower, so that a clean stop leaves no outcome unannounced.
func (e *Engine) finalCheckpoint(ctx context.Context) error {
	if errors.Is(e.options.Log.Whole(ctx), streams.ErrLost) {
		return nil
	}
	if err := e.AwaitFollower(ctx); err != nil {
		return err
	}
	return e.saveCheckpoint(ctx)
}

func (e *Engine) saveCheckpoint(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkpointTimeout)
	defer cancel()
	board, through := e.board.snapshot(e.options.Clock.Now())
	for _, feed := range feeds {
		if err := e.options.Log.Relay(feed).Flush(ctx); err != nil {
			return err
		}
	}
	return e.references.save(ctx, e.options.Log, func(references savedReferences) error {
		data, err := json.Marshal(checkpoint{Format: checkpointFormat, Board: board, References: references})
		if err != nil {
			return err
		}
		return e.options.Log.SaveCheckpoint(ctx, through, data)
	})
}
