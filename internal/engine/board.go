package engine

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/streams"
)

// Board is the fold of the log that timers and gauges need. It is the checkpoint's content.
type Board struct {
	// Watches holds each entity whose last record asks for attention.
	Watches map[events.EntityID]Watched `json:"watches"`
	// Damaged holds the log's unreadable records, with their entity where that is known.
	Damaged map[streams.Sequence]events.EntityID `json:"damaged"`
	// Mended holds the unreadable records whose histories have been replaced.
	Mended map[streams.Sequence]bool `json:"mended,omitempty"`
	// Unloadable holds the entities whose history has failed its checks when it was needed.
	Unloadable map[events.EntityID]struct{} `json:"unloadable,omitempty"`
	// LastWebhook is when each account was last heard from.
	LastWebhook map[events.AccountName]time.Time `json:"last_webhook"`
}

// Watched is an entity's Watch, and the record that it came from.
type Watched struct {
	events.Watch
	Sequence streams.Sequence `json:"sequence"`
}

// board is the Board as far as the follower has come.
type board struct {
	mu sync.RWMutex
	Board
	through streams.Sequence
	ready   bool
	// unmatched counts the watches of unmatched webhooks.
	unmatched int
	// forgotten holds, by its tag, the operation that each of those names as forgotten.
	forgotten map[events.OrderTag][]events.OperationID
}

func newBoard() *board {
	return &board{forgotten: map[events.OrderTag][]events.OperationID{}, Board: Board{
		Unloadable: map[events.EntityID]struct{}{}, Mended: map[streams.Sequence]bool{},
		Watches: map[events.EntityID]Watched{}, Damaged: map[streams.Sequence]events.EntityID{}, LastWebhook: map[events.AccountName]time.Time{},
	}}
}

// fold applies a record, and returns the watch that the entity had.
func (b *board) fold(stored *streams.Stored) (Watched, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	record := &stored.Record
	b.through = stored.Sequence
	if stored.Damage != nil {
		if !stored.Forgotten {
			b.Damaged[stored.Sequence] = record.Entity
		}
		return Watched{}, false
	}
	for _, event := range record.Events {
		if webhook, ok := event.(events.WebhookReceived); ok {
			b.LastWebhook[webhook.Account] = record.Time
		} else if mended, ok := event.(events.DamageMended); ok {
			for _, at := range mended.Sequences {
				delete(b.Damaged, streams.Sequence(at))
				b.Mended[streams.Sequence(at)] = true
			}
		}
	}
	if stored.Reinstated {
		delete(b.Unloadable, record.Entity)
		for at, entity := range b.Damaged {
			if entity == record.Entity {
				delete(b.Damaged, at)
				b.Mended[at] = true
			}
		}
	}
	old, had := b.Watches[record.Entity]
	b.drop(record.Entity)
	if record.Watch != nil {
		b.put(record.Entity, Watched{Watch: *record.Watch, Sequence: stored.Sequence})
	}
	return old, had
}

func (b *board) put(entity events.EntityID, watched Watched) {
	b.Watches[entity] = watched
	if entity.Kind() == events.EntityUnmatched {
		b.unmatched++
	}
	if id := watched.Forgotten; id != "" {
		b.forgotten[id.OrderTag()] = append(b.forgotten[id.OrderTag()], id)
	}
}

func (b *board) drop(entity events.EntityID) {
	watched, had := b.Watches[entity]
	if had && entity.Kind() == events.EntityUnmatched {
		b.unmatched--
	}
	if id := watched.Forgotten; id != "" {
		tag := id.OrderTag()
		at := slices.Index(b.forgotten[tag], id)
		if b.forgotten[tag] = slices.Delete(b.forgotten[tag], at, at+1); len(b.forgotten[tag]) == 0 {
			delete(b.forgotten, tag)
		}
	}
	delete(b.Watches, entity)
}

func (b *board) forgottenWith(tag events.OrderTag) []events.OperationID {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.Clone(b.forgotten[tag])
}

func (b *board) has(entity events.EntityID) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	_, ok := b.Watches[entity]
	return ok
}

func (b *board) hasUnmatched() bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.unmatched > 0
}

func (b *board) position() (through streams.Sequence, watches int) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.through, len(b.Watches)
}

func (b *board) caughtUp() bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.ready
}

// snapshot copies the board, after dropping the webhooks that have waited long enough.
func (b *board) snapshot(now time.Time) (Board, streams.Sequence) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for entity, watched := range b.Watches {
		if entity.Kind() == events.EntityUnmatched && !watched.Lasting && now.Sub(watched.Since) > ledger.UnmatchedFor {
			b.drop(entity)
		}
	}
	return Board{
		Watches: maps.Clone(b.Watches), Damaged: maps.Clone(b.Damaged), Unloadable: maps.Clone(b.Unloadable), LastWebhook: maps.Clone(b.LastWebhook),
		Mended: maps.Clone(b.Mended),
	}, b.through
}

// quarantine reports whether that is news.
func (b *board) quarantine(entity events.EntityID) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, known := b.Unloadable[entity]
	b.Unloadable[entity] = struct{}{}
	return !known
}

func (b *board) lift(entity events.EntityID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.Unloadable, entity)
}

// unowned counts the damaged records that do not say whose they are.
func (b *Board) unowned() (count int) {
	for _, entity := range b.Damaged {
		if entity == "" {
			count++
		}
	}
	return count
}

func (b *board) untraced() int {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.unowned()
}

// Status is what gauges are read from.
type Status struct {
	Board
	// Quarantined counts the damaged records that are not mended.
	Quarantined int
	// Waiting counts each account's work that is due and has not started.
	Waiting map[events.AccountName]int
}

// Status returns the state of all open work. It is right as soon as Start returns.
func (e *Engine) Status() Status {
	board, _ := e.board.snapshot(e.options.Clock.Now())
	return e.status(board)
}

// Survey is Status without the copy: it shows each Watch to visit, which must
// not call what reads the board, and leaves them out of its result.
func (e *Engine) Survey(visit func(events.EntityID, events.Watch)) Status {
	b := e.board
	b.mu.RLock()
	for entity, watched := range b.Watches {
		visit(entity, watched.Watch)
	}
	rest := Board{Damaged: maps.Clone(b.Damaged), Mended: maps.Clone(b.Mended), Unloadable: maps.Clone(b.Unloadable), LastWebhook: maps.Clone(b.LastWebhook)}
	b.mu.RUnlock()
	return e.status(rest)
}

func (e *Engine) status(board Board) Status {
	status := Status{Board: board, Waiting: map[events.AccountName]int{}}
	// A history that fails its checks lacks a record, which may be one of those that do not say whose they are.
	others, unowned := maps.Clone(status.Unloadable), board.unowned()
	for _, entity := range status.Damaged {
		delete(others, entity)
	}
	status.Quarantined = len(status.Damaged) + max(0, len(others)-unowned)
	for name, lane := range e.lanes {
		status.Waiting[name] = lane.waiting()
	}
	return status
}

// NeedsAttention reports whether an operation is open or otherwise needs attention.
func (e *Engine) NeedsAttention(id events.OperationID) bool { return e.board.has(id.Entity()) }
