package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"
)

const (
	notesFile = "reach"
	// noteBytes lies within one sector, so that a note is written whole or not at all.
	noteBytes = 256
	// coarseClock is more than the step of a file system's times.
	coarseClock = 20 * time.Millisecond
)

// Note replaces a few bytes of text that are kept beside the server's files. They outlive the process, but are not synced.
func (s *Server) Note(text []byte) error {
	_, err := s.notes.WriteAt(fmt.Appendf(nil, "%-*s\n", noteBytes-1, text), 0)
	return err
}

// LastNote returns the last note, with blanks after it, or nothing if it cannot be read.
func (s *Server) LastNote() []byte {
	text := make([]byte, noteBytes)
	n, _ := s.notes.ReadAt(text, 0)
	return text[:n]
}

// folders knows which of the streams' folders have changed since they were synced.
type folders struct {
	root, account string

	mu sync.Mutex
	// synced has each folder's time of change at its last sync.
	synced map[string]time.Time
}

// SyncFolder makes the names of a stream's files durable. nats-server 2.15.3 syncs
// a new file but not its folder, so a power cut could take the whole file.
func (s *Server) SyncFolder(stream string) error {
	f := &s.folders
	dir := filepath.Join(f.root, "jetstream", f.account, "streams", stream, "msgs")
	info, err := os.Stat(dir)
	// In a cluster the stream may be on other nodes.
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	f.mu.Lock()
	last, known := f.synced[stream]
	f.mu.Unlock()
	changed := info.ModTime()
	if known && last.Equal(changed) {
		return nil
	}
	// A second change within the same step of the clock would not show, so a time that young is not believed.
	if time.Since(changed).Abs() < coarseClock {
		changed = time.Time{}
	}
	for ; ; dir = filepath.Dir(dir) {
		if err := syncFolder(dir); err != nil {
			return err
		}
		if known || dir == filepath.Clean(f.root) {
			break
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.synced == nil {
		f.synced = map[string]time.Time{}
	}
	f.synced[stream] = changed
	return nil
}

func syncFolder(dir string) error {
	// Windows cannot sync a folder.
	if runtime.GOOS == "windows" {
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
