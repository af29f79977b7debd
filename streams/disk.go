package streams

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// diskReserve is left free, because a stream that has once failed to write
	// stays silent until the server restarts.
	diskReserve = 64 << 20
	// diskCheckInterval is too short for the ledger to use up the reserve.
	diskCheckInterval = 100 * time.Millisecond
)

// diskWatch knows whether the data directory's disk has room.
type diskWatch struct {
	dir  string
	free func(dir string) (uint64, error)

	mu      sync.Mutex
	checked time.Time
	full    error
}

// room returns ErrFull while the disk is nearly full.
func (s *Server) room() error {
	d := &s.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.checked) >= diskCheckInterval {
		d.checked, d.full = time.Now(), nil
		if free, err := d.free(d.dir); err == nil && free < diskReserve {
			d.full = fmt.Errorf("%w: the data directory's disk has under %d MiB free", ErrFull, diskReserve>>20)
		}
	}
	return d.full
}

// lockDirectory holds a lock until the file is closed or the process ends, however it ends.
func lockDirectory(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	if err := lockFile(file); err != nil {
		_ = file.Close() // Nothing was written to it.
		return nil, fmt.Errorf("the data directory %s is in use by another process: %w", dir, err)
	}
	return file, nil
}
