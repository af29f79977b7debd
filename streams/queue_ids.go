package streams

import (
	"context"
	"errors"
	"fmt"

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

// UpgradeQueue takes the window from a queue that an earlier release created. That release
// refuses a queue with a source, so call this only once the store's format level is raised.
func (l *Log) UpgradeQueue(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, setupPatience)
	defer cancel()
	err := patiently(ctx, func() error {
		queue, err := l.wire.info(ctx, streamIntents)
		if err != nil || queue.Config.Duplicates == 0 {
			return err
		}
		keepEveryID(&queue.Config)
		return call(ctx, l.wire, "STREAM.UPDATE", streamIntents, queue.Config, &response{})
	})
	// Inspect reports a right that is missing.
	if err != nil && !errors.Is(err, ErrDenied) {
		return fmt.Errorf("set up stream %s: %w", streamIntents, err)
	}
	return nil
}
