package streams

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// storageReserve is left unused, because an unreplicated server that meets a limit keeps the first part of a batch.
	storageReserve = 64 << 20
	// roomInterval is too short for other ledgers to use up the reserve.
	roomInterval = time.Second
)

// remoteRoom knows how much more a server of its own can store. The embedded server knows that itself.
type remoteRoom struct {
	mu sync.Mutex
	// limit is empty while none is known.
	limit string
	left  int64
	// untold means that the server will not say what its own limit is.
	untold bool
}

// Reserve counts bytes that are about to be stored. If there is no room for them, it names the limit.
func (r *remoteRoom) Reserve(bytes int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.left -= bytes; r.limit != "" && r.left < 0 {
		return errors.New(r.limit)
	}
	return nil
}

// measureRoom finds the nearest limit. Call it from one goroutine.
func (w *wire) measureRoom(ctx context.Context) error {
	if w.local != nil || w.replicated() {
		return nil
	}
	var left int64
	var limit string
	quota := func(used uint64, allowed int64, name string) {
		if room := allowed - int64(used) - min(storageReserve, allowed/10); allowed > 0 && (limit == "" || room < left) {
			left, limit = room, name
		}
	}
	account, err := w.account(ctx)
	if err != nil {
		return err
	}
	quota(account.tierFor(1).Store, account.limitsFor(1).MaxStore, "the account has reached its max_file")
	if !w.room.untold {
		nodes, err := w.census(ctx)
		if w.room.untold = errors.Is(err, ErrDenied); err != nil && !w.room.untold {
			return err
		}
		for _, node := range nodes {
			quota(node.Data.Store, node.Data.Config.MaxStore, "the server has reached its max_file_store, which by default is three quarters of the room at its start")
		}
	}
	w.room.mu.Lock()
	defer w.room.mu.Unlock()
	w.room.left, w.room.limit = left, limit
	return nil
}
