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
)

// queueState is what is known of the queue of intents.
type queueState struct {
	Last uint64 `json:"last"`
	// CutBytes and DroppedBytes are what the server last said that it had lost, at a start and while running.
	CutBytes     uint64 `json:"cut_bytes,omitempty"`
	DroppedBytes uint64 `json:"dropped_bytes,omitempty"`
	// Stranded counts the unreadable messages that were reported. They stay in the queue.
	Stranded uint64 `json:"stranded,omitempty"`
}

// queueWatch notices intents that were acknowledged to their publisher and can no longer be delivered.
type queueWatch struct {
	log  *Log
	lost func(ctx context.Context, detail string) error
	// doubted is a sign of loss from the last round. The queue and its consumer
	// cannot be read at one moment, so a sign counts only if it is seen twice.
	doubted string
}

func (q *queueWatch) round(ctx context.Context) error {
	w := q.log.wire
	known, _, err := readMark[queueState](ctx, w, queueMark)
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
	if what != "" {
		if err := q.report(ctx, replica, what); err != nil {
			return err
		}
	} else if now == known {
		return nil
	}
	_, err = updateMark(ctx, w, queueMark, func(kept queueState) (queueState, bool) { return now, kept == known })
	return err
}

// examine returns what is to be known of a copy of the queue, and says what it has lost.
func (q *queueWatch) examine(ctx context.Context, known queueState, replica extent) (now queueState, what string, err error) {
	now = known
	now.Last = replica.Last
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
	var consumer struct {
		response
		jetstream.ConsumerInfo
	}
	w := q.log.wire
	if err := call(ctx, w, "CONSUMER.INFO", streamIntents+"."+intentsConsumer, struct{}{}, &consumer); codeOf(err) == jetstream.JSErrCodeConsumerNotFound {
		return "", nil
	} else if err != nil {
		return "", err
	}
	if cut := replica.Lost.Messages; len(cut) > 0 && replica.Lost.Bytes != known.DroppedBytes && cut[len(cut)-1] > consumer.AckFloor.Stream {
		told.DroppedBytes = replica.Lost.Bytes
		return fmt.Sprintf("the server dropped messages %d to %d", cut[0], cut[len(cut)-1]), nil
	}
	// A message that cannot be read is never acknowledged, so it stays behind the consumer.
	if known.Stranded == 0 && replica.Messages > 0 {
		if _, found, err := w.get(ctx, streamIntents, query{Sequence: replica.First}); err == nil && !found {
			told.Stranded = max(1, stranded(replica, consumer.ConsumerInfo))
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
	case known.Stranded > 0 && stranded(replica, consumer.ConsumerInfo) > known.Stranded:
		told.Stranded = stranded(replica, consumer.ConsumerInfo)
		return fmt.Sprintf("%d of the messages up to %d cannot be read", told.Stranded, replica.Last), nil
	}
	return "", nil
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
