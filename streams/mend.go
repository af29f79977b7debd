package streams

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// replay derives again, from the log, the notices after one position and through another.
func (r *Relay) replay(ctx context.Context, after, through position, write func([]Notice) error) (count int, err error) {
	trimmed, _, err := readMark[trimming](ctx, r.log.wire, trimMark(r.writer.feed))
	if trimmed.Through.after(after) {
		after = trimmed.Through
	}
	if err != nil || !through.after(after) {
		return 0, err
	}
	last, err := r.log.Last(ctx)
	if err != nil {
		return 0, err
	}
	r.mu.Lock()
	derive := r.derive
	r.mu.Unlock()
	err = r.log.Read(ctx, max(after.Source, 1)-1, min(through.Source, last), func(batch []Stored) error {
		batch = slices.DeleteFunc(slices.Clone(batch), func(s Stored) bool { return s.StoredAt.Before(trimmed.Before) })
		notices, err := derive(batch)
		notices = slices.DeleteFunc(notices, func(n Notice) bool { return !n.position().after(after) || n.position().after(through) })
		if count += len(notices); err != nil || len(notices) == 0 {
			return err
		}
		return write(notices)
	})
	return count, err
}

// refill gives a feed that has lost its end the notices that are no longer in the buffer.
func (r *Relay) refill(ctx context.Context, owed feedEnd) error {
	stream, w := string(r.writer.feed), r.log.wire
	replica, what, err := r.log.bestCopy(ctx, stream, func(ctx context.Context, _ extent) (string, error) {
		if _, err := r.writer.locate(ctx); err != nil || !owed.Position.after(r.writer.end.Position) {
			return "", err
		}
		return fmt.Sprintf("the notices of the records after %d are gone from its end", r.writer.end.Position.Source), nil
	})
	// Copies that all lack something are no reason to withhold notices.
	if what == "" || err != nil && !errors.Is(err, ErrLost) {
		return err
	}
	if err := recallConsumers(ctx, w, stream); err != nil {
		return err
	}
	count, err := r.replay(ctx, r.writer.end.Position, owed.Position, func(notices []Notice) error { return r.writer.write(ctx, notices) })
	if count > 0 {
		r.mended(replica.Node, what, count)
	}
	if err == nil && owed.Position.after(r.writer.end.Position) {
		r.writer.end.Position = owed.Position // The log cannot give the last ones either.
	}
	return err
}

func (r *Relay) mended(node, what string, count int) {
	r.log.faults.raise(Fault{FaultMended, string(r.writer.feed), node, fmt.Sprintf(
		"the feed %s on %s was damaged: %s. %d notices were announced again from the log, under their old ids. Check the disk",
		r.writer.feed, node, what, count)}, lingering)
}

// recallConsumers sets back each consumer that has passed the end of a stream
// that was cut, since it would take new messages for ones that it has had.
func recallConsumers(ctx context.Context, w *wire, stream string) error {
	consumers, err := listConsumers(ctx, w, stream)
	if err != nil {
		return err
	}
	replica, err := w.extent(ctx, stream, "")
	for _, consumer := range consumers {
		if err == nil && consumer.Delivered.Stream > replica.Last {
			request := map[string]uint64{"seq": min(consumer.AckFloor.Stream, replica.Last) + 1}
			err = call(ctx, w, "CONSUMER.RESET", stream+"."+consumer.Name, request, &response{})
		}
	}
	return err
}

func listConsumers(ctx context.Context, w *wire, stream string) (all []jetstream.ConsumerInfo, err error) {
	for {
		var reply struct {
			response
			Total     int                      `json:"total"`
			Consumers []jetstream.ConsumerInfo `json:"consumers"`
			Missing   []string                 `json:"missing"`
		}
		if err := call(ctx, w, "CONSUMER.LIST", stream, map[string]int{"offset": len(all)}, &reply); err != nil {
			return nil, err
		}
		if len(reply.Missing) > 0 {
			return nil, fmt.Errorf("%w: the consumer %s of %s does not answer", ErrUnavailable, reply.Missing[0], stream)
		}
		if all = append(all, reply.Consumers...); len(all) >= reply.Total || len(reply.Consumers) == 0 {
			return all, nil
		}
	}
}

// mendedMark lists a feed's gaps whose notices have been repeated.
func mendedMark(feed Feed) string { return "mended." + string(feed) }

// mendGap repeats, at a feed's end, the notices that belong between two of its
// messages. A consumer may have skipped them, and a repeat does no harm.
func (r *Relay) mendGap(ctx context.Context, leader extent, gap Gap, before, after message) error {
	w, feed := r.log.wire, r.writer.feed
	if after.Subject == "" {
		r.doubt() // The gap is the feed's end, which the relay refills.
		return nil
	}
	// A trim can overtake a reading, so it may explain a gap that is not the first.
	gap, err := lostAtFront(ctx, w, feed, gap)
	if err != nil || gap.First > gap.Last {
		return err
	}
	done, _, err := readMark[[]Gap](ctx, w, mendedMark(feed))
	if err != nil || len(newGaps([]Gap{gap}, done)) == 0 {
		return err
	}
	through := after.position
	if !after.repeat {
		if through.Index--; through.Index < 0 {
			through = position{through.Source - 1, math.MaxInt32}
		}
	}
	writer := feedWriter{wire: w, feed: feed}
	count, err := r.replay(ctx, before.position, through, func(notices []Notice) error { return writer.repeat(ctx, notices) })
	if err != nil {
		return err
	}
	what := "it cannot read messages " + gap.String()
	if _, found, _ := w.get(ctx, string(feed), query{Sequence: uint64(gap.First)}); found {
		leader.Node = badFollower(string(feed), leader, what).Node
	}
	if count > 0 {
		r.mended(leader.Node, what, count)
	}
	_, err = updateMark(ctx, w, mendedMark(feed), func(done []Gap) ([]Gap, bool) {
		return append(done[max(len(done)-maxGaps, 0):], gap), true
	})
	return err
}
