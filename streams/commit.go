package streams

import (
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/events"
)

const (
	// minBatch is the number of plain writes that cost as much as one batch,
	// for which an unreplicated stream creates, syncs and removes a store.
	minBatch = 16
	// maxBatchRounds bounds how often a refused batch is sifted and sent again.
	maxBatchRounds = 3
	// maxApart bounds the decisions sent side by side. It is below the server's
	// limit of 50 open batches.
	maxApart = 16
)

// drain stores what is queued. It never waits for company: whatever arrives
// during one sync shares the next.
func (l *Log) drain() {
	for group := l.queue.take(); len(group) > 0; group = l.queue.take() {
		l.commit(group)
	}
}

// commit stores a group of decisions. The server refuses a whole batch for one
// failed guard, so decisions that look doomed are sent apart. That guess only
// saves work: every conflict is the server's answer to that decision alone.
func (l *Log) commit(group []*decision) {
	together, apart := l.sift(group)
	for range maxBatchRounds {
		if !worthBatching(together) {
			break
		}
		err := l.store(together)
		if !errors.Is(err, ErrConflict) && !errors.Is(err, errDuplicate) {
			fail(together, err)
			together = nil
			break
		}
		fresh, stale := l.probe(together)
		together, apart = fresh, append(apart, stale...)
	}
	each(append(together, apart...), func(_ int, d *decision) {
		alone := []*decision{d}
		fail(alone, l.store(alone))
	})
}

// sift sets apart the decisions that this process has itself overtaken.
func (l *Log) sift(group []*decision) (together, apart []*decision) {
	if len(group) == 1 {
		return nil, group
	}
	taken := make(map[events.EntityID]bool, len(group))
	doomed := func(w Write) bool { return taken[w.Record.Entity] || l.recent.latest(w.Record.Entity) > w.After }
	for _, d := range group {
		if slices.ContainsFunc(d.writes, doomed) {
			apart = append(apart, d)
			continue
		}
		together = append(together, d)
		for _, write := range d.writes {
			taken[write.Record.Entity] = true
		}
	}
	return together, apart
}

// probe asks the server whose guards still hold, since its refusal names no subject.
func (l *Log) probe(group []*decision) (fresh, stale []*decision) {
	moved := make([]bool, len(group))
	each(group, func(i int, d *decision) {
		moved[i] = slices.ContainsFunc(d.writes, func(w Write) bool {
			last, _, err := l.wire.get(l.life, streamLog, query{LastOf: entitySubject(w.Record.Entity)})
			return err != nil || Sequence(last.Sequence) != w.After
		})
	})
	for i, d := range group {
		if moved[i] {
			stale = append(stale, d)
		} else {
			fresh = append(fresh, d)
		}
	}
	return fresh, stale
}

// worthBatching counts a decision of several writes as enough, since it needs a batch anyway.
func worthBatching(group []*decision) bool {
	return len(group) >= minBatch ||
		len(group) > 1 && slices.ContainsFunc(group, func(d *decision) bool { return len(d.writes) > 1 })
}

// store writes decisions as one unit, and finishes them if it succeeds.
func (l *Log) store(group []*decision) error {
	messages := make([]*nats.Msg, 0, len(group))
	for _, d := range group {
		for _, write := range d.writes {
			messages = append(messages, write.message())
		}
	}
	last, err := l.wire.store(l.life, messages...)
	if err != nil {
		return err
	}
	next := Sequence(last) - Sequence(len(messages)) + 1
	l.recent.add(next, group)
	for _, d := range group {
		d.finish(next, nil)
		next += Sequence(len(d.writes))
	}
	return nil
}

// fail finishes decisions with an error, if there is one.
func fail(group []*decision, err error) {
	if err == nil {
		return
	}
	for _, d := range group {
		d.finish(0, err)
	}
}

// each works on decisions side by side.
func each(group []*decision, work func(int, *decision)) {
	if len(group) == 1 {
		work(0, group[0])
		return
	}
	var workers errgroup.Group
	workers.SetLimit(maxApart)
	for i, d := range group {
		workers.Go(func() error { work(i, d); return nil })
	}
	_ = workers.Wait() // No worker fails.
}
