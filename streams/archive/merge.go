package archive

import (
	"container/heap"
	"errors"
	"slices"
)

// mergeFrom returns the first of the tables that should become one, or -1. Each table stays
// over twice as large as all later ones together, so a thousand segments need at most seven.
func mergeFrom(tables []*table) int {
	from, later := -1, uint64(0)
	for i, t := range slices.Backward(tables) {
		if i < len(tables)-1 && t.Entries <= 2*later {
			from = i
		}
		later += t.Entries
	}
	return from
}

// merge joins the newest tables, while lookups and new segments go on. If it fails,
// lookups only read more tables, and the next segment brings another try.
func (x *index) merge() {
	err := x.writeMerged()
	x.building.Lock()
	defer x.building.Unlock()
	x.merging = false
	if tables := x.current(); err == nil && len(tables) > 0 {
		_ = x.build(tables[len(tables)-1].newest())
	}
}

func (x *index) current() []*table {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Clone(x.tables)
}

func (x *index) writeMerged() error {
	tables := x.current()
	from := mergeFrom(tables)
	if from < 0 {
		return nil
	}
	merged := contents{Previous: tables[from].Previous}
	var sources cursors
	for _, t := range tables[from:] {
		// The index may close its own handle at any time.
		own, err := openTable(t.file.Name())
		if err != nil {
			return err
		}
		defer own.file.Close()
		merged.Segments, merged.Entries = append(merged.Segments, own.Segments...), merged.Entries+own.Entries
		c := own.cursor()
		if more, err := x.advance(c); err != nil {
			return err
		} else if more {
			sources = append(sources, c)
		}
	}
	heap.Init(&sources)
	return writeTable(x.dir, merged, func(yield func(entry, error) bool) {
		for len(sources) > 0 && yield(sources[0].current, nil) {
			switch more, err := x.advance(sources[0]); {
			case err != nil:
				yield(entry{}, err)
				return
			case more:
				heap.Fix(&sources, 0)
			default:
				heap.Pop(&sources)
			}
		}
	})
}

// advance moves a cursor on, and discards its table if that is damaged.
func (x *index) advance(c *cursor) (bool, error) {
	more, err := c.next()
	if errors.Is(err, errBadTable) {
		for _, t := range x.current() {
			if t.name() == c.name() {
				x.discard(t)
			}
		}
	}
	if err == nil && c.at == 1 {
		err = x.life.Err()
	}
	return more, err
}

// cursors is a heap, with the least entry first.
type cursors []*cursor

func (h *cursors) Len() int           { return len(*h) }
func (h *cursors) Less(i, j int) bool { return (*h)[i].current.compare((*h)[j].current) < 0 }
func (h *cursors) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *cursors) Push(any)           { panic("a merge never gains a table") }

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
