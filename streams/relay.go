package streams

import (
	"context"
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

// Relay writes notices to a feed exactly once, though several ledgers relay
// the same ones and any may die at any moment.
type Relay struct {
	writer feedWriter

	mu     sync.Mutex
	buffer []Notice
	// offered is the last notice taken in, and settled the last known to be in the feed.
	offered, settled position
	// reached is the feed's end when the writer last knew it.
	reached  feedEnd
	flushing int
	failure  error
	changed  signal
}

func newRelay(w *wire, feed Feed) *Relay { return &Relay{writer: feedWriter{wire: w, feed: feed}} }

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
		if at := notice.position(); at.after(r.offered) && at.after(r.settled) {
			r.buffer, r.offered = append(r.buffer, notice), at
			if len(r.buffer) == 1 || len(r.buffer) == maxBatchMessages {
				r.changed.raise()
			}
		}
	}
	return nil
}

// Run writes what is offered until the context ends or the connection is
// closed, waiting through outages and a full disk. Call it once at a time.
func (r *Relay) Run(ctx context.Context) error {
	for linger := shortLinger; ; {
		notices, err := r.gather(ctx, linger)
		if err != nil {
			return err
		}
		if linger = shortLinger; len(notices) >= minBatch {
			linger = min(max(time.Duration(len(notices))*time.Millisecond, longLinger), mostLinger)
		}
		err = r.writer.write(ctx, notices)
		r.settle(r.writer.end, err)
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

// Flush returns once everything offered so far is durable in the feed. It needs
// Run. A checkpoint may be saved only after a Flush of the notices that it covers.
func (r *Relay) Flush(ctx context.Context) error {
	r.mu.Lock()
	target := r.offered
	r.flushing++
	r.changed.raise()
	err := r.await(ctx, nil, func() bool { return !target.after(r.settled) })
	r.flushing--
	reached, failure := r.reached, r.failure
	r.mu.Unlock()
	if err != nil && failure != nil {
		return fmt.Errorf("%w: %w", err, failure)
	}
	if err != nil {
		return err
	}
	return r.writer.remember(ctx, reached)
}

// gather waits for notices, lingers, and returns the next batch of them.
func (r *Relay) gather(ctx context.Context, linger time.Duration) ([]Notice, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.await(ctx, nil, func() bool { return len(r.buffer) > 0 }); err != nil {
		return nil, err
	}
	urgent := func() bool { return len(r.buffer) >= maxBatchMessages || r.flushing > 0 }
	if err := r.await(ctx, time.After(linger), urgent); err != nil {
		return nil, err
	}
	count := 0
	for bytes := 0; count < min(len(r.buffer), maxBatchMessages) && bytes < maxBatchBytes; count++ {
		bytes += len(r.buffer[count].Data)
	}
	return r.buffer[:count:count], ctx.Err()
}

// settle drops the notices that the feed now has.
func (r *Relay) settle(end feedEnd, failure error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reached, r.settled, r.failure = end, end.Position, failure
	r.buffer = slices.DeleteFunc(r.buffer, func(n Notice) bool { return !n.position().after(r.settled) })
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
