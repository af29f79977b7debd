package streams

import (
	"context"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/events"
)

// The bounds on appends that wait for their turn.
const (
	maxQueuedAppends = 16384
	maxQueuedBytes   = 64 << 20
)

var errClosed = fmt.Errorf("%w: it is closed", ErrUnavailable)

// Append stores one decision's writes, all or none, adjacent and in order, and
// returns their sequences once they are synced. After ErrUnavailable they may
// or may not be stored: load the entity and look for the record's id. The log
// keeps the writes for its followers, so the caller must not change them.
func (l *Log) Append(ctx context.Context, writes ...Write) ([]Sequence, error) {
	if len(writes) == 0 {
		return nil, nil
	}
	if err := l.validate(writes); err != nil {
		return nil, err
	}
	for range maxRolls {
		now, err := l.writable(ctx)
		if err != nil {
			return nil, err
		}
		var sequences []Sequence
		if err = Place(writes, now.head.first, l.movedOn(ctx, now)); err == nil {
			sequences, err = l.enqueue(ctx, now, writes)
		}
		if err == nil || !l.overtaken(ctx, now, err) {
			return sequences, err
		}
	}
	return nil, errRolling
}

// enqueue has writes stored in a series' head, and waits for that.
func (l *Log) enqueue(ctx context.Context, now *series, writes []Write) ([]Sequence, error) {
	d := &decision{ctx: ctx, series: now, writes: writes, done: make(chan struct{})}
	for _, write := range writes {
		d.bytes += len(write.Data)
	}
	if err := l.queue.add(d, func() { l.writing.Go(l.drain) }); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, classify(ctx.Err())
	case <-d.done:
	}
	if d.err != nil {
		return nil, d.err
	}
	sequences := make([]Sequence, len(writes))
	for i := range sequences {
		sequences[i] = d.first + Sequence(i)
	}
	return sequences, nil
}

// validate refuses here what would otherwise fail a whole batch or stall its readers.
func (l *Log) validate(writes []Write) error {
	if len(writes) > maxBatchMessages {
		return fmt.Errorf("%w: a decision of %d records is over the limit of %d", ErrInvalid, len(writes), maxBatchMessages)
	}
	if writes[len(writes)-1].Record.Continued {
		return fmt.Errorf("%w: a decision's last record is marked as continued", ErrInvalid)
	}
	seen := map[events.EntityID]bool{}
	for _, write := range writes {
		entity := write.Record.Entity
		switch {
		case !entity.Valid():
			return fmt.Errorf("%w: %q is not an entity's id", ErrInvalid, entity)
		case seen[entity]:
			return fmt.Errorf("%w: a decision has two records for %s", ErrInvalid, entity)
		case len(write.Record.ID) > headerRoom/4:
			return fmt.Errorf("%w: a record's id is over %d bytes", ErrInvalid, headerRoom/4)
		}
		seen[entity] = true
		if err := l.wire.fits(write.Data); err != nil {
			return err
		}
	}
	return nil
}

// decision is one call of Append.
type decision struct {
	ctx context.Context
	// series has the head for which the writes were placed.
	series *series
	writes []Write
	bytes  int

	// first and err are set before done is closed.
	done  chan struct{}
	first Sequence
	err   error
}

// begins counts the entities that a decision takes to have no record in its segment.
func (d *decision) begins() (count int) {
	for _, write := range d.writes {
		if write.Guard(d.series.head.first) == 0 {
			count++
		}
	}
	return count
}

func (d *decision) finish(first Sequence, err error) {
	d.first, d.err = first, err
	close(d.done)
}

func (w Write) message(seg segment) *nats.Msg {
	guard := w.Guard(seg.first)
	header := nats.Header{jetstream.MsgIDHeader: {w.Record.ID}, jetstream.ExpectedLastSubjSeqHeader: {decimal(guard)}}
	if guard != w.After {
		header.Set(headerFollows, decimal(w.After))
	}
	return &nats.Msg{Subject: seg.subject(w.Record.Entity), Data: w.Data, Header: header}
}

// appendQueue holds the decisions that arrive while others are being stored.
type appendQueue struct {
	mu       sync.Mutex
	waiting  []*decision
	bytes    int
	draining bool
	closed   bool
}

// add queues a decision, and calls start if nothing is draining the queue.
func (q *appendQueue) add(d *decision, start func()) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return errClosed
	}
	if len(q.waiting) >= maxQueuedAppends || q.bytes >= maxQueuedBytes {
		return ErrOverloaded
	}
	q.waiting = append(q.waiting, d)
	q.bytes += d.bytes
	if !q.draining {
		q.draining = true
		start()
	}
	return nil
}

// take removes as many decisions as one batch holds. Once it has returned
// none, its caller must stop draining.
func (q *appendQueue) take(limit int) []*decision {
	q.mu.Lock()
	defer q.mu.Unlock()
	var taken []*decision
	var messages, bytes int
	for len(q.waiting) > 0 && bytes < maxBatchBytes && (messages == 0 || messages+len(q.waiting[0].writes) <= limit) {
		d := q.waiting[0]
		q.waiting[0], q.waiting = nil, q.waiting[1:]
		q.bytes -= d.bytes
		if err := d.ctx.Err(); err != nil {
			d.finish(0, classify(err))
			continue
		}
		taken = append(taken, d)
		messages, bytes = messages+len(d.writes), bytes+d.bytes
	}
	q.draining = len(taken) > 0
	return taken
}

func (q *appendQueue) busy() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.draining
}

func (q *appendQueue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, d := range q.waiting {
		d.finish(0, errClosed)
	}
	q.waiting, q.closed = nil, true
}
