package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// maxBuffered bounds the notices that wait for a feed.
	maxBuffered = 8 * maxBatchMessages
	// Nobody waits on a notice, so a relay gathers them for a while: briefly
	// when they are few, and longer when that saves the server whole batches.
	shortLinger = 25 * time.Millisecond
	longLinger  = 150 * time.Millisecond
	mostLinger  = 400 * time.Millisecond
)

// Derive returns a feed's notices for some of the log's records.
type Derive func([]Stored) ([]Notice, error)

// Relay writes notices to a feed exactly once, though several ledgers relay
// the same ones and any may die at any moment.
type Relay struct {
	log    *Log
	writer feedWriter
	derive Derive

	mu     sync.Mutex
	buffer []Notice
	// offered is the last notice taken in.
	offered position
	// reached is the furthest end that the feed is known to have had.
	reached, marked feedEnd
	// doubted has the writer look for the feed's end again.
	doubted  bool
	flushing int
	failure  error
	changed  signal
}

// Relay returns a feed's one relay.
func (l *Log) Relay(feed Feed) *Relay { return l.relays[feed] }

// Offer takes notices in, in order, waiting while the buffer is full. Those
// that were offered before, or that the feed already has, are dropped.
func (r *Relay) Offer(ctx context.Context, notices ...Notice) error {
	prefix := r.writer.feed.prefix()
	for _, notice := range notices {
		if !strings.HasPrefix(notice.Subject, prefix) || len(notice.Subject) == len(prefix) ||
			strings.ContainsAny(notice.Subject, " \t\r\n*>") || len(notice.Subject) > headerRoom/2 {
			return fmt.Errorf("%w: %q is not a subject of %s", ErrInvalid, notice.Subject, r.writer.feed)
		}
		if err := r.writer.wire.fits(notice.Data); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, notice := range notices {
		if err := r.await(ctx, nil, func() bool { return len(r.buffer) < maxBuffered }); err != nil {
			return err
		}
		if at := notice.position(); at.after(r.offered) && at.after(r.reached.Position) {
			r.buffer, r.offered = append(r.buffer, notice), at
			if len(r.buffer) == 1 || len(r.buffer) == maxBatchMessages {
				r.changed.raise()
			}
		}
	}
	return nil
}

// Run writes what is offered until the context ends or the connection is
// closed, waiting through outages and a full disk. What the feed has lost,
// it derives again. Call it once at a time.
func (r *Relay) Run(ctx context.Context, derive Derive) error {
	r.mu.Lock()
	r.derive, r.doubted = derive, true
	r.mu.Unlock()
	for linger := shortLinger; ; {
		notices, err := r.gather(ctx, linger)
		if err != nil {
			return err
		}
		linger = nextLinger(len(notices), linger)
		err = r.write(ctx, notices)
		r.written(err)
		// Another ledger came first, or the batch must be smaller.
		if errors.Is(err, ErrConflict) || errors.Is(err, errBatchDropped) && r.writer.wire.limit.get() > 1 {
			err = pause(ctx, minPoll)
		} else {
			r.log.report("feed_"+r.writer.feed.Name(), err)
		}
		if err == nil {
			continue
		}
		if r.writer.wire.nc.IsClosed() {
			return err
		}
		if err := pause(ctx, retryPause); err != nil {
			return err
		}
	}
}

// nextLinger is long if notices keep coming at a rate that would then fill a batch. Sent apart, each takes a sync.
func nextLinger(gathered int, within time.Duration) time.Duration {
	if gathered < minBatch && time.Duration(gathered-1)*longLinger < minBatch*within {
		return shortLinger
	}
	return min(max(time.Duration(gathered)*time.Millisecond, longLinger), mostLinger)
}

func (r *Relay) write(ctx context.Context, notices []Notice) error {
	// The buffer may tell of records that the log no longer has.
	if short := r.log.witness.standing().lacking; short != nil {
		return short
	}
	r.mu.Lock()
	doubted, owed := r.doubted, r.reached
	r.doubted = false
	r.mu.Unlock()
	if doubted || !r.writer.located {
		marked, err := r.writer.locate(ctx)
		if marked.Position.after(owed.Position) {
			owed = marked
		}
		if err == nil && r.writer.expired == 0 && owed.Position.after(r.writer.end.Position) {
			err = r.refill(ctx, owed)
		}
		if err != nil {
			r.writer.located = false
			return err
		}
	}
	return r.writer.write(ctx, notices)
}

// doubt has the relay make sure that the feed still has all that it was given.
func (r *Relay) doubt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.doubted = true
	r.changed.raise()
}

// check holds a feed's counts against the end that it had before they were read, and marks that end.
func (r *Relay) check(ctx context.Context) (extent, error) {
	r.mu.Lock()
	reached, marked := r.reached, r.marked
	r.mu.Unlock()
	held, err := r.log.wire.extent(ctx, string(r.writer.feed), "")
	if err != nil {
		return held, err
	}
	emptied, err := r.writer.emptied(ctx, held)
	if err != nil {
		return held, err
	}
	if held.Last < reached.Sequence || emptied && reached.Sequence > 0 {
		r.doubt()
	}
	if reached == marked {
		return held, nil
	}
	if err := markEnd(ctx, r.log.wire, r.writer.feed, reached); err != nil {
		return held, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.marked = reached
	return held, nil
}

// end returns the furthest end that the feed is known to have had.
func (r *Relay) end() feedEnd {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reached
}

// resume tells the relay of an end that the feed had before this process began.
func (r *Relay) resume(end feedEnd) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if end.Position.after(r.reached.Position) {
		r.reached, r.doubted = end, true
		r.changed.raise()
	}
}

// Flush returns once everything offered so far is durable in the feed. It needs
// Run. A checkpoint may be saved only after a Flush of the notices that it covers.
func (r *Relay) Flush(ctx context.Context) error {
	r.mu.Lock()
	target := r.offered
	r.flushing++
	r.changed.raise()
	err := r.await(ctx, nil, func() bool { return !target.after(r.reached.Position) })
	r.flushing--
	reached, failure := r.reached, r.failure
	r.mu.Unlock()
	if err != nil && failure != nil {
		return fmt.Errorf("%w: %w", err, failure)
	}
	if err != nil {
		return err
	}
	return markEnd(ctx, r.log.wire, r.writer.feed, reached)
}

// gather waits for notices, lingers, and returns the next batch of them.
func (r *Relay) gather(ctx context.Context, linger time.Duration) ([]Notice, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.await(ctx, nil, func() bool { return len(r.buffer) > 0 || r.doubted }); err != nil {
		return nil, err
	}
	urgent := func() bool { return len(r.buffer) >= maxBatchMessages || r.flushing > 0 || r.doubted }
	if err := r.await(ctx, time.After(linger), urgent); err != nil {
		return nil, err
	}
	count := min(len(r.buffer), maxBatchMessages)
	return r.buffer[:count:count], ctx.Err()
}

// written drops the notices that the feed now has.
func (r *Relay) written(failure error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if end := r.writer.end; !r.reached.Position.after(end.Position) {
		r.reached = end
	}
	r.failure, r.doubted = failure, r.doubted || failure != nil
	r.buffer = slices.DeleteFunc(r.buffer, func(n Notice) bool { return !n.position().after(r.reached.Position) })
	r.changed.raise()
}

// await releases the lock until a condition holds or the time is up.
func (r *Relay) await(ctx context.Context, timeUp <-chan time.Time, holds func() bool) error {
	for expired := false; !expired && !holds(); {
		changed := r.changed.next()
		r.mu.Unlock()
		select {
		case <-changed:
		case <-timeUp:
			expired = true
		case <-ctx.Done():
		}
		r.mu.Lock()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}
