package streams

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	queueMark = "queue"
	// maxListedHoles bounds the details that are asked of the server, which lists every removed message.
	maxListedHoles = 10_000
	vanished       = "its whole stream was gone"
)

// queueState is what is known of the queue of intents.
type queueState struct {
	Last uint64 `json:"last"`
	// CutBytes and DroppedBytes are what the server last said that it had lost, at a start and while running.
	CutBytes     uint64 `json:"cut_bytes,omitempty"`
	DroppedBytes uint64 `json:"dropped_bytes,omitempty"`
	// Stranded counts the unreadable messages that were reported. They stay in the queue.
	Stranded uint64 `json:"stranded,omitempty"`
	// Vanished means that the queue's stream had to be made again, and that nobody has been told yet.
	Vanished bool `json:"vanished,omitempty"`
}

// queueWatch notices intents that were acknowledged to their publisher and can no longer be delivered.
type queueWatch struct {
	log  *Log
	lost func(ctx context.Context, detail string) error
	// doubted is a sign of loss from the last round. The queue and its consumer
	// cannot be read at one moment, so a sign counts only if it is seen twice.
	doubted string
	// passed is the message that the consumer seemed to have passed over in the last round.
	passed uint64
}

func (q *queueWatch) round(ctx context.Context) error {
	w := q.log.wire
	known, revision, err := readMark[queueState](ctx, w, queueMark)
	if err != nil {
		return err
	}
	var now queueState
	var bad extent
	replica, what, err := q.log.bestCopy(ctx, streamIntents, func(ctx context.Context, replica extent) (what string, err error) {
		if now, what, err = q.examine(ctx, known, replica); what != "" {
			bad = replica
		}
		return what, err
	})
	if err != nil && !errors.Is(err, ErrLost) {
		return err
	}
	// The whole copies skipped whatever a bad one took while it led.
	if what == "" && bad.Node != "" && bad.Node != replica.Node && bad.LastTime.UnixNano() > bad.term.leaderSince {
		replica, what = bad, "intents were published to its bad copy"
	}
	if known.Vanished {
		what = vanished
	}
	if what == "" && replica.Messages > 0 {
		if err := q.redeliverPassed(ctx, replica); err != nil {
			return err
		}
	}
	if what != "" {
		if err := q.report(ctx, replica, what); err != nil {
			return err
		}
	} else if now == known && revision > 0 {
		return nil
	}
	_, err = updateMark(ctx, w, queueMark, func(kept queueState) (queueState, bool) { return now, kept == known })
	return err
}

// examine returns what is to be known of a copy of the queue, and says what it has lost.
func (q *queueWatch) examine(ctx context.Context, known queueState, replica extent) (now queueState, what string, err error) {
	now = known
	now.Last, now.Vanished = replica.Last, false
	if replica.holes() <= maxListedHoles {
		detailed, err := q.log.wire.extentBy(ctx, streamIntents, infoRequest{Details: true})
		if err != nil {
			return known, "", err
		}
		// With sequences, the server may only be telling of files that it removed before a crash.
		if replica.Lost, now.CutBytes = detailed.Lost, 0; len(replica.Lost.Messages) == 0 {
			now.CutBytes = replica.Lost.Bytes
		}
	}
	told := now
	switch {
	case replica.Last < known.Last:
		return told, fmt.Sprintf("it ends at message %d, though message %d was stored", replica.Last, known.Last), nil
	case now.CutBytes > 0 && now.CutBytes != known.CutBytes:
		return told, fmt.Sprintf("the server cut %d bytes from a damaged file", now.CutBytes), nil
	}
	sign, err := q.undeliverable(ctx, &told, known, replica)
	if sign == "" || sign != q.doubted {
		q.doubted = sign
		return now, "", err
	}
	return told, sign, nil
}

// undeliverable looks for messages that the ledgers' consumer has skipped, or will. It notes them in told.
func (q *queueWatch) undeliverable(ctx context.Context, told *queueState, known queueState, replica extent) (string, error) {
	w := q.log.wire
	consumer, found, err := queueConsumer(ctx, w)
	if !found {
		return "", err
	}
	if cut := replica.Lost.Messages; len(cut) > 0 && replica.Lost.Bytes != known.DroppedBytes && cut[len(cut)-1] > consumer.AckFloor.Stream {
		told.DroppedBytes = replica.Lost.Bytes
		return fmt.Sprintf("the server dropped messages %d to %d", cut[0], cut[len(cut)-1]), nil
	}
	// A message that cannot be read is never acknowledged, so it stays behind the consumer.
	if known.Stranded == 0 && replica.Messages > 0 {
		if _, found, err := w.get(ctx, streamIntents, query{Sequence: replica.First}); err == nil && !found {
			told.Stranded = max(1, stranded(replica, consumer))
			return fmt.Sprintf("message %d cannot be read", replica.First), nil
		}
	}
	again, err := w.extent(ctx, streamIntents, "")
	if err != nil || again.Last != replica.Last || again.Messages != replica.Messages {
		return "", err
	}
	delivered := consumer.Delivered.Stream
	switch {
	case delivered > replica.Last:
		return fmt.Sprintf("it ends at message %d, though message %d was delivered", replica.Last, delivered), nil
	case known.Stranded > 0 && stranded(replica, consumer) > known.Stranded:
		told.Stranded = stranded(replica, consumer)
		return fmt.Sprintf("%d of the messages up to %d cannot be read", told.Stranded, replica.Last), nil
	}
	return "", nil
}

func queueConsumer(ctx context.Context, w *wire) (_ jetstream.ConsumerInfo, found bool, err error) {
	var reply struct {
		response
		jetstream.ConsumerInfo
	}
	if err = call(ctx, w, "CONSUMER.INFO", streamIntents+"."+intentsConsumer, struct{}{}, &reply); codeOf(err) == jetstream.JSErrCodeConsumerNotFound {
		return jetstream.ConsumerInfo{}, false, nil
	}
	return reply.ConsumerInfo, err == nil, err
}

// redeliverPassed sets the consumer back to a message that it takes for answered, though the queue still has it.
// The server keeps a consumer's place without a checksum, and would in time remove such a message.
func (q *queueWatch) redeliverPassed(ctx context.Context, replica extent) error {
	w, before := q.log.wire, q.passed
	q.passed = 0
	consumer, found, err := queueConsumer(ctx, w)
	answered := consumer.AckFloor.Stream
	if consumer.NumAckPending == 0 {
		answered = consumer.Delivered.Stream
	}
	if !found || replica.First > answered {
		return err
	}
	first, found, err := w.get(ctx, streamIntents, query{Sequence: replica.First, NextOf: ">"})
	if !found || first.Sequence > answered {
		return err
	}
	// An answered message stays for a moment.
	if first.Sequence != before {
		q.passed = first.Sequence
		return nil
	}
	return call(ctx, w, "CONSUMER.RESET", streamIntents+"."+intentsConsumer, map[string]uint64{"seq": first.Sequence}, &response{})
}

// stranded counts the messages that a consumer neither holds nor has ahead of it.
func stranded(queue extent, consumer jetstream.ConsumerInfo) uint64 {
	return queue.Messages - min(queue.Messages, consumer.NumPending+uint64(consumer.NumAckPending))
}

func (q *queueWatch) report(ctx context.Context, replica extent, what string) error {
	fault := Fault{FaultIntents, streamIntents, replica.Node, fmt.Sprintf(
		"the queue of intents on %s is damaged: %s. Check the disk, and publish again every intent that has had no outcome", replica.Node, what)}
	q.log.faults.raise(fault, lingering)
	if err := q.lost(ctx, fault.Detail); err != nil {
		return err
	}
	return recallConsumers(ctx, q.log.wire, streamIntents)
}

// noteVanished remembers that a store which a ledger has served lacks its queue, since a new one will look like one that was drained.
func noteVanished(ctx context.Context, w *wire) error {
	// The mark is read first, since another ledger may be creating the store.
	if _, served, err := readMark[queueState](ctx, w, queueMark); served == 0 {
		return err
	}
	if _, err := w.info(ctx, streamIntents); !gone(err) {
		return err
	}
	return putMark(ctx, w, queueMark, queueState{Vanished: true})
}

// unreported says what the queue has lost that no ledger has told of yet. It changes nothing.
func (q *queueWatch) unreported(ctx context.Context) (string, error) {
	w := q.log.wire
	for again := false; ; again = true {
		known, served, err := readMark[queueState](ctx, w, queueMark)
		if err != nil {
			return "", err
		}
		replica, err := w.extent(ctx, streamIntents, "")
		if known.Vanished || gone(err) && served > 0 {
			return vanished, nil
		}
		if err != nil {
			return "", err
		}
		if _, what, err := q.examine(ctx, known, replica); err != nil || what != "" || q.doubted == "" || again {
			return what, err
		}
		if err := pause(ctx, checkInterval); err != nil {
			return "", err
		}
	}
}
