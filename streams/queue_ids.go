package streams

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// The server drops a message whose Nats-Msg-Id it has just seen, whatever its content, so a reused id
// would lose an intent. It lets only a stream with a source do without that window. So the queue has
// one, on a subject to which nothing is written. The ledger absorbs true repeats by itself.
const idleSubject = prefixMarks + "nothing"

func keepEveryID(queue *jetstream.StreamConfig) {
	queue.Duplicates, queue.Sources = 0, []*jetstream.StreamSource{{Name: streamMarks, FilterSubject: idleSubject}}
}

// hasRealSource reports whether a stream takes messages from another.
func hasRealSource(config jetstream.StreamConfig) bool {
	for _, source := range config.Sources {
		if config.Name != streamIntents || source.Name != streamMarks || source.FilterSubject != idleSubject || source.External != nil {
			return true
		}
	}
	return false
}

// readyQueue takes the window from a queue that an earlier release created.
func readyQueue(ctx context.Context, w *wire, queue *jetstream.StreamConfig) error {
	if queue.Duplicates == 0 {
		return nil
	}
	keepEveryID(queue)
	return patiently(ctx, func() error { return call(ctx, w, "STREAM.UPDATE", queue.Name, *queue, &response{}) })
}
