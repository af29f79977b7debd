package embedded

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
)

// replaces reports whether a stream's new message takes the place of the last one on its subject.
func replaces(streamDir string) bool {
	var settings struct {
		PerSubject int64 `json:"max_msgs_per_subject"`
	}
	data, err := os.ReadFile(filepath.Join(streamDir, "meta.inf"))
	return err == nil && json.Unmarshal(data, &settings) == nil && settings.PerSubject == 1
}

// dropUnreadable takes the messages that fail their checksums out of a file, and has the server read the stream anew.
// The server cannot replace such a message: it stops the stream at every try, after a restart too.
func dropUnreadable(file block, logger *slog.Logger) error {
	content, err := os.ReadFile(file.path)
	if err != nil {
		return nil //nolint:nilerr // The server reports what it cannot read.
	}
	var remaining []byte
	for _, m := range split(content) {
		if m.passes(file.key) {
			remaining = append(remaining, m.bytes...)
		}
	}
	if len(remaining) == len(content) {
		return nil
	}
	dir := filepath.Dir(file.path)
	// The index goes first: without it the server cuts the file by itself, should this be interrupted.
	if err := os.Remove(filepath.Join(dir, "index.db")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A file of which nothing passes may be compressed.
	if len(remaining) == 0 {
		return nil
	}
	logger.Error("a file of the store was damaged, and the notes that cannot be read were dropped; check the disk", "file", file.path, "bytes", len(content)-len(remaining))
	kept, err := os.OpenFile(filepath.Join(filepath.Dir(dir), "mending"), os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = kept.Write(remaining)
	if err := errors.Join(err, kept.Sync(), kept.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(kept.Name(), file.path), syncFolder(dir))
}
