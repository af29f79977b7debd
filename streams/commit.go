package streams

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/events"
)

const (
	// minBatch is the number of plain writes that cost as much as one batch,
	// for which an unreplicated stream creates, syncs and removes a store.
	minBatch = 16
	// maxBatchRounds bounds how often a refused batch is sifted and sent again.
	maxBatchRounds = 3
	// maxOpenBatches bounds the decisions of several writes that are sent side by
	// side. It is below the server's limit of 50.
	maxOpenBatches = 16
)

// drain stores what is queued. Whatever arrives during one sync shares the next.
//
// An embedded server is handed the next batch before the last one's callers are woken. Otherwise
// the handing over would wait behind all of them, and the cores would then idle through its syncs.
func (l *Log) drain() {
	var stored []*decision
	wakeLast := func() { l.wake(stored); stored = nil }
	defer wakeLast()
	for {
		embedded := l.wire.alone()
		if embedded {
			l.putOff(len(stored))
		}
		group := l.queue.take(l.wire.limit.get())
		if len(group) == 0 {
			return
		}
		if len(group) < minBatch || !embedded {
			wakeLast()
		}
		next := l.commit(group, wakeLast)
		wakeLast()
		stored = next
	}
}

// wake finishes decisions that commit has stored, and tells the followers.
func (l *Log) wake(stored []*decision) {
	if len(stored) == 0 {
		return
	}
	// Go runs first what it woke last, and a caller is in more of a hurry.
	l.recent.announce()
	for _, d := range stored {
		d.finish(d.first, d.err)
	}
}

// commit finishes the decisions of a group that fail, and returns those that it has stored.
// It may call staged, before it waits for the server's answer.
func (l *Log) commit(group []*decision, staged func()) []*decision {
	before, err := l.witness.admit(l.life)
	if err != nil {
		fail(group, err)
		return nil
	}
	now := l.segments.known.Load()
	if group = dropIf(group, errRolled, func(d *decision) bool { return d.series.head != now.head || d.series.created != now.created }); len(group) == 0 {
		return nil
	}
	l.send(group, staged)
	stored := slices.DeleteFunc(slices.Clone(group), func(d *decision) bool { return d.first == 0 })
	slices.SortFunc(stored, func(a, b *decision) int { return cmp.Compare(a.first, b.first) })
	if len(stored) > 0 {
		if stored, err = l.confirm(before, stored); err != nil {
			fail(stored, unconfirmed(err))
			return nil
		}
	}
	l.recent.add(stored)
	return stored
}

// send offers decisions to the server, and finishes those that it refuses. The server refuses a whole batch for one
// failed guard, so decisions that look doomed are sent apart. That guess only
// saves work: every conflict is the server's answer to that decision alone.
func (l *Log) send(group []*decision, staged func()) {
	together, apart := l.sift(group)
	for range maxBatchRounds {
		if !worthBatching(together) {
			break
		}
		err := l.store(together, staged)
		if errors.Is(err, errBatchDropped) {
			break
		}
		if !errors.Is(err, ErrConflict) && !errors.Is(err, errDuplicate) {
			fail(together, err)
			together = nil
			break
		}
		// A cluster shares its syncs among single writes too, and other ledgers would spoil the next batch.
		if l.wire.replicated() {
			break
		}
		fresh, stale := l.probe(together)
		together, apart = fresh, append(apart, stale...)
	}
	staged()
	// Of two decisions on one entity, the earlier is to win.
	l.storeApart(together)
	l.storeApart(apart)
}

// storeApart sends decisions all at once. In turns, they would take so many round
// trips that attempts expired on the way, and their results lengthened the queue.
func (l *Log) storeApart(group []*decision) {
	open := make(chan struct{}, maxOpenBatches)
	each(group, func(_ int, d *decision) {
		if len(d.writes) > 1 {
			open <- struct{}{}
			defer func() { <-open }()
		}
		alone, err := []*decision{d}, classify(d.ctx.Err())
		if err == nil {
			err = l.store(alone, func() {})
		}
		fail(alone, err)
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
			head := d.series.head
			last, _, err := l.wire.get(l.life, head.stream(), query{LastOf: head.subject(w.Record.Entity)})
			return err != nil || Sequence(last.Sequence) != w.Guard(head.first)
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

// store writes decisions as one unit, and gives them their sequences if it succeeds.
func (l *Log) store(group []*decision, staged func()) error {
	messages := make([]*nats.Msg, 0, len(group))
	for _, d := range group {
		for _, write := range d.writes {
			messages = append(messages, write.message(d.series.head))
		}
	}
	last, err := l.wire.storeAfter(l.life, staged, messages)
	if err != nil {
		return err
	}
	next := Sequence(last) - Sequence(len(messages)) + 1
	for _, d := range group {
		d.first = next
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

// dropIf finishes some of a group's decisions with an error, and returns the others.
func dropIf(group []*decision, err error, drop func(*decision) bool) []*decision {
	return slices.DeleteFunc(group, func(d *decision) bool {
		dropped := drop(d)
		if dropped {
			d.finish(0, err)
		}
		return dropped
	})
}

// each works on decisions side by side. A group has at most maxBatchMessages.
func each(group []*decision, work func(int, *decision)) {
	if len(group) == 1 {
		work(0, group[0])
		return
	}
	var workers sync.WaitGroup
	for i, d := range group {
		workers.Go(func() { work(i, d) })
	}
	workers.Wait()
}
