package audit

import (
	"errors"
	"io"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// cachedHistories bounds the orders in memory. Any other is read from the file again when it next changes.
const cachedHistories = 8192

// history is an order so far, or an entity that belongs to no order.
type history struct {
	root  events.EntityID
	order aggregate.Order
	tips  map[events.EntityID]tip
	head
}

type tip struct {
	hash    events.Hash
	version int
}

// head is all that stays in memory of a history that is not cached.
type head struct {
	// last is the history's last step, counted from one.
	last uint32
	// broken ends the replay of an order's rules, as every later finding would only echo the first.
	broken bool
}

// step is a record's place in the file, with the step before it in its history.
type step struct {
	offset         int64
	length, before uint32
}

type histories struct {
	file   io.ReaderAt
	heads  map[entityKey]head
	steps  []step
	cached *simplelru.LRU[events.EntityID, *history]
}

func newHistories(file io.ReaderAt) *histories {
	cached, _ := simplelru.NewLRU[events.EntityID, *history](cachedHistories, nil) // Only a size below one fails.
	return &histories{file: file, heads: map[entityKey]head{}, cached: cached}
}

func (all *histories) of(root events.EntityID) (*history, error) {
	if h, ok := all.cached.Get(root); ok {
		return h, nil
	}
	h := &history{root: root, tips: map[events.EntityID]tip{}, head: all.heads[keyOf(root)]}
	var steps []step
	for at := h.last; at > 0; at = all.steps[at-1].before {
		steps = append(steps, all.steps[at-1])
	}
	for _, s := range slices.Backward(steps) {
		line := make([]byte, s.length)
		if _, err := all.file.ReadAt(line, s.offset); err != nil {
			return nil, err
		}
		e := parseLine(line)
		if e.Entity == "" {
			return nil, errors.New(LogFile + " changed while it was being verified")
		}
		if h.reach(e); h.isOrder() {
			h.order.Evolve(e.Record)
		}
	}
	all.cached.Add(root, h)
	return h, nil
}

func (all *histories) extend(h *history, decision []entry) {
	for _, e := range decision {
		s := step{offset: e.offset, length: e.length}
		if h.reach(e); h.isOrder() {
			s.before = h.last // Of any other entity the last record says all that is needed.
		}
		all.steps = append(all.steps, s)
		h.last = uint32(len(all.steps))
	}
	all.heads[keyOf(h.root)] = h.head
}

func (h *history) isOrder() bool { return h.root.Kind() == events.EntityOperation }

func (h *history) reach(e entry) { h.tips[e.Entity] = tip{hash: e.hash, version: e.LastVersion()} }
