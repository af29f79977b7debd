package streams

import (
	"sync"
	"time"

	"github.com/opledger/opledger/events"
)

// The bounds on the tail. A record that it lacks is fetched from the server.
const (
	tailRecords        = 4096
	tailMaxRecordBytes = 8 << 10
)

// tail remembers the records that this process appended last, so that its
// followers need neither fetch nor decode them.
type tail struct {
	mu sync.Mutex
	// ring is indexed by sequence. It stays nil in a process that only reads.
	ring     []Stored
	byEntity map[events.EntityID]Sequence
	grown    signal
}

func newTail() *tail { return &tail{byEntity: map[events.EntityID]Sequence{}} }

// add remembers decisions that were stored.
func (t *tail) add(group []*decision) {
	now := time.Now().UTC()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ring == nil {
		t.ring = make([]Stored, tailRecords)
	}
	for _, d := range group {
		next := d.first
		for _, w := range d.writes {
			if len(w.Data) <= tailMaxRecordBytes {
				slot := &t.ring[next%tailRecords]
				if t.byEntity[slot.Record.Entity] == slot.Sequence {
					delete(t.byEntity, slot.Record.Entity)
				}
				*slot = Stored{Sequence: next, Record: w.Record, Data: w.Data, Hash: w.Hash, StoredAt: now}
				t.byEntity[w.Record.Entity] = next
			}
			next++
		}
	}
}

// announce wakes those who wait for more records.
func (t *tail) announce() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.grown.raise()
}

// latest returns the sequence of an entity's last remembered record, or zero.
func (t *tail) latest(entity events.EntityID) Sequence {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byEntity[entity]
}

// after returns the remembered records that directly follow a sequence, and a
// channel that is closed when more are announced.
func (t *tail) after(after Sequence) ([]Stored, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := Sequence(0)
	for t.ring != nil && count < pageRecords && t.ring[(after+count+1)%tailRecords].Sequence == after+count+1 {
		count++
	}
	records := make([]Stored, count)
	for i := range count {
		records[i] = t.ring[(after+i+1)%tailRecords]
	}
	return records, t.grown.next()
}

// signal wakes those who wait for a change. Its owner's lock guards it.
type signal struct{ waiters chan struct{} }

func (s *signal) next() <-chan struct{} {
	if s.waiters == nil {
		s.waiters = make(chan struct{})
	}
	return s.waiters
}

func (s *signal) raise() {
	if s.waiters != nil {
		close(s.waiters)
		s.waiters = nil
	}
}
