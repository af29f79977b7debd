package streams

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// Subscription names a durable pull consumer.
type Subscription struct{ Stream, Consumer string }

// Subscribe creates a service's consumer, which starts at the feed's beginning,
// unless it exists. The filter is a subject within the feed, or empty for all of
// it. A bad name or filter, or another filter under the same name, is ErrInvalid.
func (l *Log) Subscribe(ctx context.Context, feed Feed, name, filter string) (Subscription, error) {
	prefix := feed.prefix()
	switch {
	case prefix == "":
		return Subscription{}, fmt.Errorf("%w: there is no such feed", ErrInvalid)
	case !isName(name):
		return Subscription{}, fmt.Errorf("%w: a consumer's name is 1 to 64 letters, digits, hyphens or underscores", ErrInvalid)
	case filter == prefix+">":
		filter = "" // The server scans faster without one.
	case filter != "" && (!strings.HasPrefix(filter, prefix) || len(filter) > maxSourceBytes || !server.IsValidSubject(filter)):
		return Subscription{}, fmt.Errorf("%w: the filter must be a subject within %s>", ErrInvalid, prefix)
	}
	// Left unset, the limit on unacknowledged notices is 1,000 or the server's, if that is lower.
	consumer, err := l.consumer(ctx, string(feed), jetstream.ConsumerConfig{Durable: name, FilterSubject: filter, AckWait: 30 * time.Second})
	if err != nil {
		return Subscription{}, err
	}
	if have := consumer.CachedInfo().Config; have.FilterSubject != filter || len(have.FilterSubjects) > 0 {
		return Subscription{}, fmt.Errorf("%w: the consumer %s exists with another filter", ErrInvalid, name)
	}
	return Subscription{Stream: string(feed), Consumer: name}, nil
}

// consumer returns a durable consumer as it is, or creates one that misses nothing.
func (l *Log) consumer(ctx context.Context, stream string, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	js, err := jetstream.New(l.wire.nc)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	consumer, err := js.Consumer(ctx, stream, config.Durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		config.DeliverPolicy, config.AckPolicy, config.MaxDeliver = jetstream.DeliverAllPolicy, jetstream.AckExplicitPolicy, -1
		consumer, err = js.CreateConsumer(ctx, stream, config)
	}
	if errors.Is(err, jetstream.ErrMaximumConsumersLimit) {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return consumer, classify(err)
}
