package embedded

import (
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	// storageReserve is left unused, because the server copes badly with running
	// out: a stream whose disk was full stays silent until a restart, and an
	// unreplicated one that meets a limit keeps the first part of a batch.
	storageReserve = 64 << 20
	// roomCheckInterval is too short for the ledger to use up the reserve.
	roomCheckInterval = 100 * time.Millisecond
)

// roomWatch knows how much more the embedded server can store.
type roomWatch struct {
	freeOnDisk func() (uint64, error)

	mu      sync.Mutex
	checked time.Time
	left    int64
	limit   string
}

// Reserve counts bytes that are about to be stored. If there is no room for them, it names the limit.
func (s *Server) Reserve(bytes int64) error {
	w := &s.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.left < storageReserve || time.Since(w.checked) >= roomCheckInterval {
		w.checked = time.Now()
		w.left, w.limit = s.measureRoom()
	}
	if w.left -= bytes; w.left < 0 {
		return errors.New(w.limit)
	}
	return nil
}

// measureRoom returns the room under the nearest limit, less its reserve.
func (s *Server) measureRoom() (left int64, limit string) {
	left = 2 * storageReserve
	consider := func(room int64, name string) {
		if room < left {
			left, limit = room, name
		}
	}
	quota := func(used uint64, allowed int64, name string) {
		if allowed > 0 {
			consider(allowed-int64(used)-min(storageReserve, allowed/10), name)
		}
	}
	if free, err := s.watch.freeOnDisk(); err == nil {
		consider(int64(free)-storageReserve, "the data directory's disk has no room left")
	}
	if usage, err := s.nats.Jsz(&server.JSzOptions{}); err == nil {
		quota(usage.Store, usage.Config.MaxStore, "the server has reached its max_file_store")
	}
	if account, err := s.nats.LookupAccount(s.account); err == nil {
		usage := account.JetStreamUsage()
		quota(usage.Store, usage.Limits.MaxStore, "the account has reached its max_file")
	}
	return left, limit
}
