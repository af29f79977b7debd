package archive

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
)

// Directory is the Files in a directory, which the first Put creates.
type Directory string

func (d Directory) path(name string) string {
	return filepath.Join(string(d), filepath.FromSlash(name))
}

// Put stores a file, and syncs it and its name.
func (d Directory) Put(_ context.Context, name string, data []byte) error {
	return writeFile(d.path(name), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Get returns a file.
func (d Directory) Get(_ context.Context, name string) ([]byte, error) {
	return os.ReadFile(d.path(name))
}

// GetRange returns a part of a file.
func (d Directory) GetRange(_ context.Context, name string, offset, length int64) ([]byte, error) {
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, length)
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// List returns the names in a folder.
func (d Directory) List(_ context.Context, folder string) ([]string, error) {
	entries, err := os.ReadDir(d.path(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		names = append(names, path.Join(folder, entry.Name()))
	}
	return names, err
}

// unfinished ends the name of a file that is still being written.
const unfinished = ".tmp"

// writeFile gives a file its name only once it is whole and synced.
func writeFile(name string, write func(io.Writer) error) error {
	dir := filepath.Dir(name)
	if err := makeDir(dir); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "*"+unfinished)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	// The projector may run as another user of the same group.
	if err := cmp.Or(write(file), file.Chmod(0o640), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), name); err != nil {
		return err
	}
	return syncDir(dir)
}

// makeDir creates a directory and its parents durably.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot sync a directory.
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return cmp.Or(file.Sync(), file.Close())
}
