package streams

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/events"
)

// Feed is a stream of notices derived from the log. Its value is the stream's name.
type Feed string

// The feeds.
const (
	FeedOutcomes    Feed = "LEDGER_OUTCOMES"
	FeedFulfilments Feed = "LEDGER_FULFILMENTS"
	FeedReferences  Feed = "LEDGER_REFERENCES"
)

var feedPrefixes = map[Feed]string{
	FeedOutcomes:    prefixOutcomes,
	FeedFulfilments: prefixFulfilments,
	FeedReferences:  prefixReferences,
}

// Notice is a message for a feed. Every ledger must derive the same notices
// from the log, with Source and Index rising strictly within a feed.
type Notice struct {
	// Source is the record that the notice tells of, and Index tells apart that record's notices.
	Source  Sequence
	Index   int
	Subject string
	// ID, if there is one, is sent as the header Ledger-Id.
	ID   string
	Data []byte
}

// position is a notice's place in its feed.
type position struct {
	Source Sequence `json:"source"`
	Index  int      `json:"index"`
}

func (n Notice) position() position { return position{n.Source, n.Index} }

func (p position) after(other position) bool {
	return cmp.Or(cmp.Compare(p.Source, other.Source), cmp.Compare(p.Index, other.Index)) > 0
}

// ReferenceNotice lets Lookup find an operation by its provider's reference.
func ReferenceNotice(source Sequence, index int, account events.AccountName, ref events.Reference, op events.OperationID) Notice {
	return Notice{Source: source, Index: index, Subject: referenceSubject(account, ref), Data: []byte(op)}
}

// referenceSubject is a digest, so that any text is safe and the server's index stays small.
func referenceSubject(account events.AccountName, ref events.Reference) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(account), account, ref))
	return prefixReferences + base64.RawURLEncoding.EncodeToString(sum[:15])
}

// Lookup returns the operation that was last offered for a provider's reference.
func (l *Log) Lookup(ctx context.Context, account events.AccountName, ref events.Reference) (events.OperationID, bool, error) {
	subject := referenceSubject(account, ref)
	if notice, ok := l.relays[FeedReferences].find(subject); ok {
		return events.OperationID(notice.Data), true, nil
	}
	msg, found, err := l.wire.get(ctx, streamReferences, query{LastOf: subject})
	return events.OperationID(msg.Data), found, err
}

// Subscription names a durable pull consumer.
type Subscription struct{ Stream, Consumer string }

// Subscribe creates a service's consumer, which starts at the feed's beginning,
// unless it exists. The filter is a subject within the feed, or empty for all of
// it. A bad name or filter, or another filter under the same name, is ErrInvalid.
func (l *Log) Subscribe(ctx context.Context, feed Feed, name, filter string) (Subscription, error) {
	prefix := feedPrefixes[feed]
	switch {
	case feed != FeedOutcomes && feed != FeedFulfilments:
		return Subscription{}, fmt.Errorf("%w: only outcomes and fulfilments can be subscribed to", ErrInvalid)
	case !isName(name):
		return Subscription{}, fmt.Errorf("%w: a consumer's name is 1 to 64 letters, digits, hyphens or underscores", ErrInvalid)
	case filter == prefix+">":
		filter = "" // The server scans faster without one.
	case filter != "" && (!strings.HasPrefix(filter, prefix) || len(filter) > maxSourceBytes || !server.IsValidSubject(filter)):
		return Subscription{}, fmt.Errorf("%w: the filter must be a subject within %s>", ErrInvalid, prefix)
	}
	consumer, err := l.consumer(ctx, string(feed), jetstream.ConsumerConfig{
		Durable: name, FilterSubject: filter, AckWait: 30 * time.Second, MaxAckPending: 1000,
	})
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
