package push

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

const (
	// maxOpen bounds the notices that are taken and not acknowledged. With so many, the feed waits.
	maxOpen    = 1000
	maxSending = 8
	// readsAtOnce keeps a long backlog from delaying the first deliveries.
	readsAtOnce = 64
	// partingTime is how long the deliveries under way get at a shutdown. One that is cut short is repeated.
	partingTime = 3 * time.Second
)

// turn is one ledger's time as the holder of a bookmark. One goroutine owns it.
type turn struct {
	*Pusher
	bookmark streams.Bookmark
	savedAt  time.Time
	unsaved  bool
	// open holds the notices of bookmark.Open, in the feed's order.
	open    []*delivery
	sending int
	ended   chan result
}

// delivery is a notice on its way to the subscriber.
type delivery struct {
	streams.FeedMessage
	order   events.OrderID
	sending bool
	// failure is that of the last try, and due the time of the next.
	failure error
	due     time.Time
	retries backoff.BackOff
}

type result struct {
	delivery *delivery
	err      error
}

// takeTurn pushes until the context ends, the store fails, or another ledger takes over (ErrConflict).
func (p *Pusher) takeTurn(ctx context.Context, bookmark streams.Bookmark) (err error) {
	t := &turn{Pusher: p, ended: make(chan result, maxSending)}
	if t.bookmark, err = p.align(ctx, bookmark); err != nil {
		return err
	}
	for _, sequence := range t.bookmark.Open {
		notice, found, err := p.options.Feed.After(ctx, sequence-1)
		if err != nil {
			return err
		}
		if found && notice.Sequence == sequence {
			t.take(notice)
		}
	}
	t.bookmark.Holder = p.holder
	// A save that a shutdown cut short would leave its revision unknown, and the last one would fail.
	lasting, cutShort := context.WithCancel(context.WithoutCancel(ctx))
	defer cutShort()
	if err := t.save(lasting); err != nil {
		return err
	}
	err = t.run(ctx, lasting)
	defer time.AfterFunc(partingTime, cutShort).Stop()
	for t.sending > 0 {
		t.note(<-t.ended)
	}
	if err != nil {
		return err
	}
	t.bookmark.Holder = ""
	return t.save(context.WithoutCancel(ctx))
}

func (t *turn) run(ctx, lasting context.Context) error {
	poll := time.Tick(t.options.Poll)
	for more := true; ; {
		if more {
			var err error
			if more, err = t.read(lasting); err != nil {
				return err
			}
		}
		t.send(lasting)
		select {
		case <-ctx.Done():
			return nil
		case ended := <-t.ended:
			t.note(ended)
		case <-poll:
			more = true
			t.options.Loop.Report(t.failure())
			if t.unsaved || !t.options.Exclusive && time.Since(t.savedAt) > t.options.Takeover/3 {
				if err := t.save(lasting); err != nil {
					return err
				}
			}
		}
	}
}

// read takes new notices from the feed, and reports whether there may be more.
func (t *turn) read(ctx context.Context) (bool, error) {
	for range min(readsAtOnce, maxOpen-len(t.open)) {
		notice, found, err := t.options.Feed.After(ctx, t.bookmark.Through)
		if !found {
			return false, err
		}
		t.take(notice)
		t.bookmark.Through, t.bookmark.Time, t.unsaved = notice.Sequence, notice.Time, true
	}
	return true, nil
}

func (t *turn) take(notice streams.FeedMessage) {
	var about struct {
		OrderID events.OrderID `json:"order_id"`
	}
	_ = json.Unmarshal(notice.Data, &about) // Notices that name no order are kept in order among themselves.
	t.open = append(t.open, &delivery{FeedMessage: notice, order: about.OrderID, retries: backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(t.options.FirstRetry), backoff.WithMultiplier(2), backoff.WithMaxInterval(t.options.LastRetry), backoff.WithMaxElapsedTime(0),
	)})
}

// send starts the deliveries that are due and first of their order, longest due first.
// A new notice has been due for ever, so those that keep failing cannot crowd it out.
func (t *turn) send(ctx context.Context) {
	var due []*delivery
	now, seen := time.Now(), make(map[events.OrderID]bool, len(t.open))
	for _, d := range t.open {
		if !seen[d.order] && !d.sending && !d.due.After(now) {
			due = append(due, d)
		}
		seen[d.order] = true
	}
	slices.SortStableFunc(due, func(a, b *delivery) int { return a.due.Compare(b.due) })
	for _, d := range due[:min(len(due), maxSending-t.sending)] {
		d.sending = true
		t.sending++
		go func() { t.ended <- result{d, t.endpoint.Load().deliver(ctx, t.transport, d.FeedMessage)} }()
	}
}

func (t *turn) note(ended result) {
	d := ended.delivery
	t.sending--
	if d.sending, d.failure = false, ended.err; d.failure != nil {
		d.due = time.Now().Add(d.retries.NextBackOff())
		return
	}
	t.open, t.unsaved = slices.DeleteFunc(t.open, func(other *delivery) bool { return other == d }), true
}

// failure is that of the oldest notice which is being retried.
func (t *turn) failure() error {
	for _, d := range t.open {
		if d.failure != nil {
			return fmt.Errorf("the notice at %d in the feed is not acknowledged: %w", d.Sequence, d.failure)
		}
	}
	return nil
}

func (t *turn) save(ctx context.Context) (err error) {
	t.bookmark.Open = make([]uint64, len(t.open))
	for i, d := range t.open {
		t.bookmark.Open[i] = d.Sequence
	}
	t.bookmark.Revision, err = t.options.Feed.Save(ctx, t.bookmark)
	t.savedAt, t.unsaved = time.Now(), false
	return err
}
