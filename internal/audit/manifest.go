// Package audit writes an auditor's copy of the log, and checks one without a server.
package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// The files of an export.
const (
	LogFile       = "log.jsonl"
	ManifestFile  = "manifest.json"
	SignatureFile = "manifest.sig"
)

const (
	format = 1
	// maxSmallFile bounds a manifest, a signature or a key.
	maxSmallFile = 1 << 20
	utf8BOM      = "\xef\xbb\xbf"
)

// Manifest describes an export. It is written last, so a directory without one is unfinished.
type Manifest struct {
	Format     int       `json:"format"`
	ExportedAt time.Time `json:"exported_at"`
	// Position is the sequence of the last record, and so the number of lines.
	Position streams.Sequence `json:"position"`
	// Digest is the SHA-256 of the lines. A later export's first Position lines have the same.
	Digest events.Hash `json:"digest"`
	Summary
	// SignedBy is the signing key's fingerprint. It helps to pick the key, and proves nothing.
	SignedBy events.Hash `json:"signed_by,omitempty"`
}

// Progress is told how much of the work is done. It may be nil.
type Progress func(done, total int64)

func (p Progress) report(done, total int64) {
	if p != nil {
		p(done, total)
	}
}

// ReadManifest reads a manifest, from its file or from its export's directory.
func ReadManifest(path string) (Manifest, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, ManifestFile)
	}
	text, err := readText(path)
	if err != nil {
		return Manifest{}, err
	}
	return parseManifest(path, text)
}

func parseManifest(path string, text []byte) (Manifest, error) {
	var m Manifest
	switch err := json.Unmarshal(text, &m); {
	case m.Format > format:
		return m, fmt.Errorf("%s has format %d: %w", path, m.Format, events.ErrNewerFormat)
	case err != nil:
		return m, fmt.Errorf("%s is not a manifest: %w", path, err)
	case m.Format < 1 || m.Position < 1 || len(m.Digest) != hashDigits:
		return m, fmt.Errorf("%s is not a manifest: it lacks its format, position or digest", path)
	}
	return m, nil
}

// readText reads a small file, undoing what Windows and editors do to text.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSmallFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSmallFile {
		return nil, fmt.Errorf("%s is too large for a manifest, a signature or a key", path)
	}
	clean := bytes.ReplaceAll(bytes.TrimPrefix(text, []byte(utf8BOM)), []byte("\r\n"), []byte("\n"))
	return append(bytes.TrimRight(clean, "\n"), '\n'), refuseUTF16(path, text)
}

func refuseUTF16(path string, start []byte) error {
	if bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff")) {
		return fmt.Errorf("%s was saved as UTF-16, as PowerShell's > does: copy the original, or convert it to UTF-8", path)
	}
	return nil
}
