// Package audit writes an auditor's copy of the log, and checks one without a server.
package audit

import (
	"encoding/json"
	"fmt"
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

// format is that of an export's files. Each record in them names its own.
const format = 1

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
