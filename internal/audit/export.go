package audit

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// Log is the part of streams.Log that an export reads.
type Log interface {
	Last(ctx context.Context) (streams.Sequence, error)
	Read(ctx context.Context, after, through streams.Sequence, visit func([]streams.Stored) error) error
}

// ExportOptions are optional.
type ExportOptions struct {
	// Key signs the manifest.
	Key ed25519.PrivateKey
	// Progress counts records.
	Progress Progress
}

// Export copies the log, as far as it reaches now, into a directory that is
// new or empty. A damaged record is copied as such, and counted in the manifest.
func Export(ctx context.Context, log Log, dir string, options ExportOptions) (Manifest, error) {
	through, err := log.Last(ctx)
	if err != nil {
		return Manifest{}, err
	}
	if through == 0 {
		return Manifest{}, errors.New("the log is empty: no ledger has run on this store")
	}
	if err := claimDirectory(dir); err != nil {
		return Manifest{}, err
	}
	manifest := Manifest{Format: format, ExportedAt: time.Now().UTC().Truncate(time.Second)}
	err = writeFile(filepath.Join(dir, LogFile), func(w io.Writer) error {
		return manifest.copyLog(ctx, log, through, w, options.Progress)
	})
	if err != nil {
		return Manifest{}, err
	}
	return manifest, manifest.write(dir, options.Key)
}

func claimDirectory(dir string) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err == nil && len(entries) > 0 {
		return fmt.Errorf("%s is not empty: an export never replaces another", dir)
	}
	return err
}

func (m *Manifest) copyLog(ctx context.Context, log Log, through streams.Sequence, w io.Writer, progress Progress) error {
	digest, sums := sha256.New(), newTally()
	w = io.MultiWriter(w, digest)
	var lines []byte
	err := log.Read(ctx, 0, through, func(batch []streams.Stored) error {
		lines = lines[:0]
		for _, stored := range batch {
			if intact(stored) {
				sums.add(stored.Sequence, stored.Record)
			} else if _, err := events.Decode(stored.Data); errors.Is(err, events.ErrNewerFormat) {
				return fmt.Errorf("record %d: %w; export with the release that the ledger runs", stored.Sequence, err)
			} else {
				sums.addDamaged(stored.Sequence, len(stored.Data) == 0)
			}
			lines, m.Position = appendLine(lines, stored), stored.Sequence
		}
		progress.report(int64(min(m.Position, through)), int64(through))
		_, err := w.Write(lines)
		return err
	})
	m.Digest, m.Summary = sumOf(digest), sums.summary()
	return err
}

func sumOf(digest hash.Hash) events.Hash { return events.Hash(hex.EncodeToString(digest.Sum(nil))) }

func (m *Manifest) write(dir string, key ed25519.PrivateKey) error {
	if key != nil {
		m.SignedBy = fingerprint(ed25519.PublicKey(key[ed25519.SeedSize:]))
	}
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if key != nil {
		if err := writeFile(filepath.Join(dir, SignatureFile), content(sign(key, text))); err != nil {
			return err
		}
	}
	return writeFile(filepath.Join(dir, ManifestFile), content(text))
}

func content(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// writeFile leaves a new file that is whole and synced, or none.
func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
