package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/opledger/opledger/events"
)

const (
	// A follower looks for other processes' records this often, slowing down while there are none.
	minPoll = 10 * time.Millisecond
	maxPoll = 50 * time.Millisecond
	// leaderCheck is how long a follower believes a replica that has nothing new.
	leaderCheck = time.Second
)

// Read visits the records after one sequence and through another, in order, in
// batches that never end inside a decision. It reads past through only to
// finish one. Damaged and missing records come with Damage set.
func (l *Log) Read(ctx context.Context, after, through Sequence, visit func([]Stored) error) error {
	c := l.cursor(after, visit)
	defer c.close()
	for c.at < through || len(c.held) > 0 {
		limit := Sequence(1)
		if c.at < through {
			limit = min(through-c.at, pageRecords)
		}
		page, err := c.await(ctx, limit)
		if err != nil {
			return err
		}
		if err := c.deliver(c.decode(page)); err != nil {
			return err
		}
	}
	return nil
}

// Follow visits every record after a sequence as Read does, and then each new
// one, until the context ends, visit fails or the connection is closed. It
// waits through outages. Records that this Log appended are shared with their
// writer, so visit must not change them, and their StoredAt is this process's.
func (l *Log) Follow(ctx context.Context, after Sequence, visit func([]Stored) error) error {
	c := l.cursor(after, visit)
	defer c.close()
	var believed time.Time
	poll, caughtUp := minPoll, false
	for ctx.Err() == nil {
		records, grown := l.recent.after(c.at)
		if len(c.held) > 0 {
			records, caughtUp = nil, false // Only the server knows how that decision went on.
		}
		own := len(records) > 0
		if !own && !caughtUp {
			doubt := time.Since(believed) > leaderCheck
			var err error
			if records, err = c.next(ctx, pageRecords, doubt); err != nil {
				if l.wire.nc.IsClosed() {
					return err
				}
				poll = retryPause
			}
			l.report("follow", err)
			if doubt && len(records) == 0 {
				believed = time.Now()
			}
		}
		if len(records) > 0 {
			if err := c.deliver(records); err != nil {
				return err
			}
			// After its own records a process need not ask at once for others'.
			poll, caughtUp = minPoll, own && len(records) < pageRecords
			continue
		}
		l.awaitRecords(ctx, grown, poll)
		poll = min(2*poll, maxPoll)
		caughtUp = false
	}
	return ctx.Err()
}

// awaitRecords returns when the tail has grown or it is time to ask the server.
// While this process is appending, asking would fetch what the tail is about to get.
func (l *Log) awaitRecords(ctx context.Context, grown <-chan struct{}, poll time.Duration) {
	for waited := time.Duration(0); waited == 0 || waited < retryPause && l.queue.busy(); waited += poll {
		select {
		case <-ctx.Done():
			return
		case <-grown:
			return
		case <-time.After(poll):
		}
	}
}

// cursor is a reader's place in the log.
type cursor struct {
	pager
	witness *witness
	at      Sequence
	visit   func([]Stored) error
	// held is the start of a decision whose end has not been read.
	held []Stored
	// batch is the atomic batch in which the next record must be, if any.
	batch string
}

func (l *Log) cursor(after Sequence, visit func([]Stored) error) *cursor {
	return &cursor{pager: l.pager(), witness: l.witness, at: after, visit: visit}
}

// fromLeader returns the messages after the cursor when a replica would not:
// the replica is behind, or records are lost. It returns none at the log's end.
func (c *cursor) fromLeader(ctx context.Context, limit Sequence) ([]message, error) {
	before, err := c.witness.look(ctx, "", false)
	if err != nil || Sequence(before.Last) <= c.at {
		return nil, err
	}
	next := uint64(c.at) + 1
	msg, found, err := c.following(ctx, c.at)
	if err == nil && msg.Sequence != next && c.wire.replicated() {
		if page, err := c.fromAnyCopy(ctx, c.at); len(page) > 0 || err != nil {
			return page[:min(Sequence(len(page)), limit)], err
		}
		if err = classify(pause(ctx, StepDown)); err == nil {
			msg, found, err = c.following(ctx, c.at)
		}
	}
	if err != nil {
		return nil, err
	}
	if msg.Sequence == next {
		return []message{msg}, nil
	}
	// The two answers must come from one leader to prove that records are missing.
	after, err := c.witness.look(ctx, "", false)
	if err != nil || after.Last < before.Last || after.term != before.term {
		return nil, err
	}
	var missing []message
	for at := next; at <= before.Last && (!found || at < msg.Sequence) && Sequence(len(missing)) < limit; at++ {
		missing = append(missing, message{Sequence: at})
	}
	return missing, nil
}

// next returns the records that follow the cursor. With doubt, it asks the
// leader before it reports that there are none.
func (c *cursor) next(ctx context.Context, limit Sequence, doubt bool) ([]Stored, error) {
	page, err := c.page(ctx, limit, doubt)
	return c.decode(page), err
}

// await returns the messages that follow the cursor, of which there must be some.
func (c *cursor) await(ctx context.Context, limit Sequence) ([]message, error) {
	for stuck := 1; ; stuck++ {
		if page, err := c.page(ctx, limit, true); len(page) > 0 || err != nil {
			return page, err
		}
		// A new leader may still be applying what the old one acknowledged.
		if stuck > 5 {
			return nil, fmt.Errorf("%w: it has no record %d", ErrUnavailable, c.at+1)
		}
		if err := pause(ctx, retryPause); err != nil {
			return nil, err
		}
	}
}

func (c *cursor) page(ctx context.Context, limit Sequence, doubt bool) ([]message, error) {
	page, err := c.fetch(ctx, c.at, limit)
	if page = unbroken(page, c.at); len(page) == 0 && doubt && !errors.Is(err, ErrDenied) {
		page, err = c.fromLeader(ctx, limit)
	}
	if err != nil {
		return nil, err
	}
	return page, nil
}

func (c *cursor) decode(page []message) []Stored {
	records := decodePage(page)
	for i, msg := range page {
		if at := records[i].Sequence; msg.Subject == "" {
			records[i].Forgotten = len(newGaps([]Gap{{at, at}}, c.witness.standing().known.Gaps)) == 0
		}
		if c.batch != "" && !msg.inBatch(c.batch) && tear(records[:i]) {
			tear(c.held)
		}
		if c.batch = ""; records[i].continued() {
			c.batch = msg.batch
		}
	}
	return records
}

// tear marks as damaged the unfinished decision at the end of some records,
// and reports whether it may have begun before them.
func tear(records []Stored) bool {
	for i := len(records) - 1; i >= 0; i-- {
		stored := &records[i]
		if !stored.continued() {
			return false
		}
		stored.Record = events.Record{Entity: stored.Record.Entity}
		stored.Damage = damaged(stored.Record.Entity, stored.Sequence, "belongs to a decision whose end is missing")
	}
	return true
}

// deliver advances over records and visits the whole decisions among them.
func (c *cursor) deliver(records []Stored) error {
	c.at = records[len(records)-1].Sequence
	if len(c.held) > 0 {
		records = append(c.held, records...)
	}
	whole := len(records)
	for whole > 0 && records[whole-1].continued() {
		whole--
	}
	c.held = append([]Stored(nil), records[whole:]...)
	if whole == 0 {
		return nil
	}
	return c.visit(records[:whole])
}
