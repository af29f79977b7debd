package simulation

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

var errNoAnswer = fmt.Errorf("no answer: %w", streams.ErrUnavailable)

// memoryLog keeps the contract of streams.Log: atomic appends, guarded by each entity's last sequence.
type memoryLog struct {
	w         *world
	last      streams.Sequence
	histories map[events.EntityID]*history
	// entities lists the histories in a fixed order, which a map does not.
	entities  []*history
	index     map[indexKey]events.OperationID
	unmatched bool
	// forgotten holds, by the operation's tag, the histories that have ever named one as forgotten.
	forgotten map[events.OrderTag][]*history
	segments  segments
	// decisions is the log in order, in a run that may lose some of it.
	decisions []decision
	// decodes makes readers get what the stored bytes say, and has those audited. Most runs spare the cost.
	decodes bool
}

type history struct{ records []streams.Stored }

func (h *history) last() *streams.Stored { return &h.records[len(h.records)-1] }

type indexKey struct {
	account   events.AccountName
	reference events.Reference
}

func newMemoryLog(w *world) *memoryLog {
	return &memoryLog{
		w: w, histories: map[events.EntityID]*history{}, index: map[indexKey]events.OperationID{}, forgotten: map[events.OrderTag][]*history{},
		decodes: w.chance(0.1), segments: w.drawSegments(),
	}
}

func (l *memoryLog) Append(_ context.Context, writes ...streams.Write) ([]streams.Sequence, error) {
	return l.appendPlaced(writes)
}

func (l *memoryLog) offer(writes []streams.Write, first streams.Sequence) ([]streams.Sequence, error) {
	w := l.w
	w.wait(w.latency())
	if !w.chance(w.weather.appendFault) {
		sequences, err := l.storeIn(writes, first)
		w.wait(w.latency())
		return sequences, err
	}
	w.tally.Faults.Appends++
	store := func() { _, _ = l.storeIn(writes, first) } // Nobody hears the outcome.
	switch w.IntN(3) {
	case 0:
		store()
	case 1:
		w.after(w.between(time.Millisecond, time.Minute), store)
	}
	w.note(w.task.order, "process %d hears nothing of its append", w.task.process.slot)
	w.wait(w.between(time.Millisecond, 4*time.Second))
	return nil, errNoAnswer
}

// store guards writes against the whole log.
func (l *memoryLog) store(writes []streams.Write) ([]streams.Sequence, error) {
	return l.storeGuarded(writes, 1)
}

func (l *memoryLog) storeGuarded(writes []streams.Write, first streams.Sequence) ([]streams.Sequence, error) {
	if l != l.w.log {
		return nil, errCrashed
	}
	for i := range writes {
		if l.lastIn(writes[i].Record.Entity, first) != writes[i].Guard(first) {
			l.w.tally.Conflicts++
			return nil, streams.ErrConflict
		}
	}
	sequences := make([]streams.Sequence, len(writes))
	for i := range writes {
		stored := l.add(&writes[i])
		sequences[i] = stored.Sequence
		l.w.observe(&stored.Record)
		l.publish(stored)
	}
	if l.w.losses != nil {
		l.decisions = append(l.decisions, decision{writes, sequences[0] - 1, l.w.time()})
	}
	if l.decodes {
		l.audit(writes)
	}
	return sequences, nil
}

// audit checks that an auditor, given the same records, would find no fault.
func (l *memoryLog) audit(writes []streams.Write) {
	if writes[0].Record.Entity.Kind() == events.EntityAdoption {
		writes = writes[1:]
	}
	o := l.w.orderOf(events.OperationID(writes[0].Record.Entity))
	if o == nil {
		return
	}
	decision := make([]events.Record, len(writes))
	for i := range writes {
		decision[i] = l.histories[writes[i].Record.Entity].last().Record
	}
	if violations := o.audited.Audit(namespace, decision); len(violations) > 0 {
		l.w.fail(o, CheckAudit, "%+v", violations)
	}
}

func (l *memoryLog) add(write *streams.Write) *streams.Stored {
	w, record := l.w, write.Record
	if l.decodes {
		var err error
		if record, err = events.Decode(write.Data); err != nil {
			w.fail(nil, CheckNoPanic, "a record cannot be read back: %v: %s", err, write.Data)
			record = write.Record
		}
	}
	h := l.histories[record.Entity]
	if h == nil {
		h = &history{records: make([]streams.Stored, 0, 8)}
		l.histories[record.Entity], l.entities = h, append(l.entities, h)
		l.unmatched = l.unmatched || record.Entity.Kind() == events.EntityUnmatched
	}
	if watch := record.Watch; watch != nil && watch.Forgotten != "" && !slices.Contains(l.forgotten[watch.Forgotten.OrderTag()], h) {
		l.forgotten[watch.Forgotten.OrderTag()] = append(l.forgotten[watch.Forgotten.OrderTag()], h)
	}
	l.last++
	w.tally.Records++
	_, _ = io.WriteString(w.digest, string(write.Hash[:16]))
	h.records = append(h.records, streams.Stored{Sequence: l.last, Record: record, Hash: write.Hash, StoredAt: w.time()})
	return h.last()
}

// publish does a follower's work: timers, and the index of references, which lags.
func (l *memoryLog) publish(stored *streams.Stored) {
	w, id := l.w, events.OperationID(stored.Record.Entity)
	for account, reference := range stored.Record.IndexedReferences() {
		w.after(w.between(time.Millisecond, 5*time.Second), func() {
			l.index[indexKey{account, reference}] = id
			l.rematch(account, string(reference))
		})
	}
	for _, p := range w.processes {
		if !p.dead {
			p.follow(stored)
		}
	}
}

func (l *memoryLog) rematch(account events.AccountName, awaited string) {
	for _, p := range l.w.processes {
		if l.unmatched && !p.dead {
			p.rematch(account, awaited)
		}
	}
}

func (l *memoryLog) Load(_ context.Context, entity events.EntityID, after streams.Tip) ([]streams.Stored, error) {
	w := l.w
	if err := l.reach(); err != nil {
		return nil, err
	}
	var news []streams.Stored
	if h := l.histories[entity]; h != nil {
		news = h.records
	}
	for len(news) > 0 && news[0].Sequence <= after.Sequence {
		news = news[1:]
	}
	if len(news) > 0 && w.chance(w.weather.staleRead) {
		// A leader that does not know yet that it was deposed.
		asOf := w.time().Add(-w.between(time.Millisecond, time.Minute))
		if i := slices.IndexFunc(news, func(s streams.Stored) bool { return s.StoredAt.After(asOf) }); i >= 0 {
			w.tally.Faults.StaleReads++
			w.note(w.task.order, "process %d reads a stale log", w.task.process.slot)
			news, w.task.misled = news[:i], true
		}
	}
	w.wait(w.latency())
	return slices.Clip(news), nil
}

func (l *memoryLog) Latest(ctx context.Context, entity events.EntityID) (streams.Stored, bool, error) {
	history, err := l.Load(ctx, entity, streams.Tip{})
	if len(history) == 0 {
		return streams.Stored{}, false, err
	}
	return history[len(history)-1], true, nil
}

func (l *memoryLog) reach() error {
	w := l.w
	l.maybeRoll()
	if w.wait(w.latency()); w.chance(w.weather.readFault) {
		w.tally.Faults.Reads++
		return errNoAnswer
	}
	return nil
}
