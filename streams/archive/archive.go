// Package archive keeps the log's closed segments in immutable, compressed files, and
// finds their records again by position, by subject and by provider reference.
//
// A segment is a manifest, some parts and a list of keys, each named by its digest. A manifest
// names its files and the segment before it, so the newest Segment vouches for every archived byte.
package archive

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/opledger/opledger/events"
)

// The ways in which the archive can fail. None of them says that a record does not exist.
var (
	// ErrMissing means that a file which the archive should have is not there.
	ErrMissing = errors.New("the archive lacks a file")
	// ErrDamaged means that a file does not match its digest.
	ErrDamaged = errors.New("the archive has a damaged file")
	// ErrBehind means that the index does not cover a segment yet. It is being built.
	ErrBehind = errors.New("the archive's index is not ready")
	// ErrUnavailable means that the files could not be reached in time.
	ErrUnavailable = errors.New("the archive is unavailable")
)

// NotWhole reports whether an error comes from a file that is missing or damaged.
func NotWhole(err error) bool { return errors.Is(err, ErrMissing) || errors.Is(err, ErrDamaged) }

// Message is a message of the log. It comes back exactly as it was written.
type Message struct {
	Sequence uint64
	Subject  string
	Time     time.Time
	// Previous is the sequence of the subject's message before this one, or zero.
	Previous uint64
	// Headers is for what only a few messages have. It is stored as it is.
	Headers []byte
	Data    []byte
}

// Segment names an archived range of the log, and with it all earlier ones. The zero Segment is an empty archive.
type Segment struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// Digest is that of the segment's manifest.
	Digest events.Hash `json:"digest"`
}

// Archive is the archived part of one log. It is safe for concurrent use, and
// several processes may share its files and its index.
type Archive struct {
	files Files
	index *index
	// requests bounds the calls of files that are under way, which includes those that hang.
	requests chan struct{}
	made     atomic.Uint64
	failed   atomic.Uint64

	manifests *lru.Cache[events.Hash, *manifest]
	// parts spares a reader that goes page by page from unpacking a part for each page.
	parts *lru.Cache[events.Hash, []Message]
	// before holds the Segment that precedes each one whose manifest was read.
	before sync.Map
	kept   kept
}

const (
	maxRequests     = 64
	cachedManifests = 256
	cachedParts     = 2
)

// Open returns the archive that some files hold, with its index in a directory. Without
// a directory, the index is temporary. Open does no I/O, and reading by position needs no index.
func Open(files Files, indexDir string) *Archive {
	a := &Archive{files: files, requests: make(chan struct{}, maxRequests), kept: kept{subjects: map[string]map[hit][]Message{}}}
	// Neither fails for a positive size.
	a.manifests, _ = lru.New[events.Hash, *manifest](cachedManifests)
	a.parts, _ = lru.New[events.Hash, []Message](cachedParts)
	a.index = newIndex(a, indexDir)
	return a
}

// Close ends the work on the index.
func (a *Archive) Close() { a.index.close() }

// Cover returns once the index covers a segment and all before it. A lookup does
// the same when it must, but waits only briefly.
func (a *Archive) Cover(ctx context.Context, newest Segment) error {
	return a.index.await(ctx, newest)
}

// TryIndex fails if the index could not be written.
func (a *Archive) TryIndex() error {
	if a.index.temporary {
		return nil
	}
	name := filepath.Join(a.index.dir, rand.Text()+unfinished)
	if err := writeFile(name, func(io.Writer) error { return nil }); err != nil {
		return err
	}
	return os.Remove(name)
}

// Stats is what one process has seen of the archive.
type Stats struct {
	// Requests counts the calls on the archive's files, and Failures those that failed or met damage.
	Requests, Failures uint64
	// Indexed is the last sequence that the index covers, and IndexBytes its size.
	Indexed    uint64
	IndexBytes int64
	// IndexRepairs counts the files of the index that were found damaged.
	IndexRepairs uint64
}

// Stats does no I/O.
func (a *Archive) Stats() Stats {
	stats := a.index.stats()
	stats.Requests, stats.Failures = a.made.Load(), a.failed.Load()
	return stats
}
