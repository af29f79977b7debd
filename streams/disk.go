package streams

import (
	"fmt"
	"os"
	"path/filepath"
)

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
