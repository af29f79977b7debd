package archive

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// indexPatience is how long a lookup waits for the index to be built.
	indexPatience = 2 * time.Second
	// abandonedAfter is when a file that nobody writes to any more is removed.
	abandonedAfter = time.Hour
)

// index finds the frames that have a key. It is a few tables on a local disk, each of which says
// which segments it covers. It is derived: whatever is missing or damaged is built again from the
// segments' files of keys. A table never changes, so processes can share the directory without a lock.
type index struct {
	archive *Archive
	repairs atomic.Uint64

	// mu guards the tables, which follow each other from the log's start, against being closed while read.
	mu     sync.RWMutex
	tables []*table

	// building guards dir, and lets one goroutine at a time change the tables.
	building  sync.Mutex
	dir       string
	temporary bool
	builds    singleflight.Group
	merging   bool

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
}

// hit is a frame that has a key.
type hit struct {
	segment Segment
	place   place
}

func newIndex(a *Archive, dir string) *index {
	x := &index{archive: a, dir: dir, temporary: dir == ""}
	x.life, x.end = context.WithCancel(context.Background())
	return x
}

func (x *index) close() {
	x.end()
	x.building.Lock()
	x.publish(nil)
	x.building.Unlock()
	x.workers.Wait()
	if x.temporary && x.dir != "" {
		_ = os.RemoveAll(x.dir) // What is left is only derived.
	}
}

func (x *index) stats() Stats {
	x.mu.RLock()
	defer x.mu.RUnlock()
	stats := Stats{IndexRepairs: x.repairs.Load()}
	for _, t := range x.tables {
		stats.Indexed, stats.IndexBytes = t.newest().Last, stats.IndexBytes+t.size
	}
	return stats
}

// lookUp returns, in order, the frames up to a segment that have a key.
func (x *index) lookUp(ctx context.Context, newest Segment, k key) ([]hit, error) {
	if hits, ok := x.find(newest, k); ok {
		return hits, nil
	}
	ctx, cancel := context.WithTimeout(ctx, indexPatience)
	defer cancel()
	// Each round repairs one damaged table.
	for ctx.Err() == nil {
		if err := x.await(ctx, newest); err != nil {
			return nil, err
		}
		if hits, ok := x.find(newest, k); ok {
			return hits, nil
		}
	}
	return nil, fmt.Errorf("%w: %w", ErrBehind, errBadTable)
}

// find reports false unless the tables cover a segment and are sound. It discards one that is not.
func (x *index) find(newest Segment, k key) (hits []hit, ok bool) {
	x.mu.RLock()
	tables, ok := x.through(newest)
	for _, t := range tables {
		if hits, ok = t.find(hits, k); !ok {
			x.mu.RUnlock()
			x.discard(t)
			return nil, false
		}
	}
	x.mu.RUnlock()
	return slices.DeleteFunc(hits, func(h hit) bool { return h.segment.Last > newest.Last }), ok
}

// through returns the tables that cover a segment and all before it, if there are such.
func (x *index) through(newest Segment) ([]*table, bool) {
	for i, t := range x.tables {
		if t.segmentAt(newest.Last) == newest {
			return x.tables[:i+1], true
		}
	}
	return nil, newest == Segment{}
}

func (x *index) covers(newest Segment) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	_, covered := x.through(newest)
	return covered
}

// discard removes a damaged table. The next build finds the sound ones on disk again.
func (x *index) discard(damaged *table) {
	x.mu.Lock()
	defer x.mu.Unlock()
	i := slices.Index(x.tables, damaged)
	if i < 0 {
		return
	}
	x.repairs.Add(1)
	closeTables(x.tables[i:])
	x.tables = x.tables[:i]
	_ = os.Remove(damaged.file.Name()) // If it stays, it fails the next lookup in the same way.
}

func (x *index) publish(tables []*table) {
	x.mu.Lock()
	defer x.mu.Unlock()
	closeTables(x.tables)
	x.tables = tables
}

func closeTables(tables []*table) {
	for _, t := range tables {
		_ = t.file.Close() // It was only read.
	}
}

// await waits until the index covers a segment. The building goes on when the wait ends.
func (x *index) await(ctx context.Context, newest Segment) error {
	if x.covers(newest) {
		return nil
	}
	done := x.builds.DoChan(string(newest.Digest), func() (any, error) {
		x.building.Lock()
		defer x.building.Unlock()
		if x.covers(newest) {
			return struct{}{}, nil
		}
		return struct{}{}, x.build(newest)
	})
	select {
	case <-ctx.Done():
		return fmt.Errorf("%w: it is being built up to record %d: %w", ErrBehind, newest.Last, ctx.Err())
	case result := <-done:
		if result.Err != nil {
			return fmt.Errorf("%w: %w", ErrBehind, result.Err)
		}
		return nil
	}
}

// build makes the tables those that lead to a segment: the longest on disk, and new ones for what they lack.
func (x *index) build(newest Segment) error {
	if err := x.life.Err(); err != nil {
		return err
	}
	spare, err := x.openTables()
	defer func() { closeTables(spare) }()
	if err != nil {
		return err
	}
	var tables []*table
	for at := newest; at != (Segment{}); at = tables[0].Previous {
		// Only the last table may reach beyond the segment for which it is taken.
		i := slices.IndexFunc(spare, func(t *table) bool { return t.newest() == at || at == newest && t.segmentAt(at.Last) == at })
		if i < 0 {
			t, err := x.tableOf(at)
			if err != nil {
				closeTables(tables)
				return err
			}
			i, spare = len(spare), append(spare, t)
		}
		tables = slices.Insert(tables, 0, spare[i])
		spare = slices.Delete(spare, i, i+1)
	}
	end := tables[len(tables)-1].newest().Last
	due := mergeFrom(tables) >= 0
	x.publish(tables)
	for _, t := range spare {
		// It has been merged, or belongs to a history that a restore left behind.
		if t.Previous.Last < end {
			_ = os.Remove(t.file.Name()) // If it stays, it only takes room.
		}
	}
	if due && !x.merging {
		x.merging = true
		x.workers.Go(x.merge)
	}
	return nil
}

// openTables returns the tables on disk, in the order of their first segments.
func (x *index) openTables() (tables []*table, err error) {
	if x.dir == "" {
		if x.dir, err = os.MkdirTemp("", "opledger-index"); err != nil {
			return nil, err
		}
	}
	if err := makeDir(x.dir); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(x.dir)
	for _, file := range files {
		path := filepath.Join(x.dir, file.Name())
		if strings.HasSuffix(path, tableSuffix) {
			// One that cannot be opened is written anew.
			if t, err := openTable(path); err == nil {
				tables = append(tables, t)
			} else if errors.Is(err, errBadTable) {
				x.repairs.Add(1)
				_ = os.Remove(path)
			}
		} else if info, err := file.Info(); err == nil && strings.HasSuffix(path, unfinished) && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(path)
		}
	}
	return tables, err
}

// tableOf makes one segment's table from its file of keys.
func (x *index) tableOf(segment Segment) (*table, error) {
	m, err := x.archive.manifest(x.life, segment)
	if err != nil {
		return nil, err
	}
	keys, err := x.archive.get(x.life, m.keysName(), m.Keys)
	if err != nil {
		return nil, err
	}
	count, entries := unpackKeys(m.First, keys)
	c := contents{Previous: m.Previous, Segments: []Segment{segment}, Entries: count}
	if err := writeTable(x.dir, c, entries); err != nil {
		return nil, err
	}
	return openTable(filepath.Join(x.dir, c.name()))
}
