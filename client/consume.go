package client

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	redeliveryDelay = 2 * time.Second
	subscribePause  = time.Second
	// progressShare is how often, within the time to acknowledge a notice, a slow handler asks for more.
	progressShare = 3
)

// ConsumeFulfilments hands each fulfilment decision to handle, one at a time,
// until the context ends. The name is a durable position: a consumer that was
// down misses nothing, and processes that share a name share the work. A
// decision comes again if handle fails or the process dies before it returns,
// so make handle idempotent on the decision's ID. It waits for a ledger that is not running yet.
func (c *Client) ConsumeFulfilments(ctx context.Context, name string, handle func(context.Context, Fulfilment) error) error {
	return c.consume(ctx, "fulfilments", name, func(msg jetstream.Msg) error { return decodeAnd(ctx, msg, handle) })
}

// ConsumeOutcomes is ConsumeFulfilments for changes of state, and for the
// refusals of published intents. Either handler may be nil.
func (c *Client) ConsumeOutcomes(ctx context.Context, name string, outcome func(context.Context, Outcome) error, refusal func(context.Context, Refusal) error) error {
	return c.consume(ctx, "outcomes", name, func(msg jetstream.Msg) error {
		if strings.HasPrefix(msg.Subject(), "ledger.outcomes.refused.") {
			return decodeAnd(ctx, msg, refusal)
		}
		return decodeAnd(ctx, msg, outcome)
	})
}

func decodeAnd[T any](ctx context.Context, msg jetstream.Msg, handle func(context.Context, T) error) error {
	if handle == nil {
		return nil
	}
	var notice T
	if err := json.Unmarshal(msg.Data(), &notice); err != nil {
		return err
	}
	return handle(ctx, notice)
}

func (c *Client) consume(ctx context.Context, feed, name string, handle func(jetstream.Msg) error) error {
	consumer, err := c.subscribe(ctx, feed, name)
	for errors.Is(err, ErrUnavailable) || errors.Is(err, ErrOverloaded) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(subscribePause):
		}
		consumer, err = c.subscribe(ctx, feed, name)
	}
	if err != nil {
		return err
	}
	// Nothing is fetched ahead, since its time to be acknowledged would be running.
	messages, err := consumer.Messages(jetstream.PullMaxMessages(1), jetstream.PullExpiry(5*time.Second))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, jetstream.ErrNoHeartbeat):
			// The server is away, and the iterator has asked again.
		case err != nil:
			return err
		case holding(msg, consumer.CachedInfo().Config.AckWait, handle) != nil:
			_ = msg.NakWithDelay(redeliveryDelay) // Unanswered, it comes again all the same.
		default:
			_ = msg.Ack() // At worst it comes again.
		}
	}
}

// holding keeps a notice from going to another process while it is being handled.
func holding(msg jetstream.Msg, ackWait time.Duration, handle func(jetstream.Msg) error) error {
	handled := make(chan struct{})
	defer close(handled)
	go func() {
		for progress := time.Tick(ackWait / progressShare); ; {
			select {
			case <-progress:
				_ = msg.InProgress() // At worst it comes again.
			case <-handled:
				return
			}
		}
	}()
	return handle(msg)
}

// subscribe asks the ledger for the consumer, since a service may not create one.
func (c *Client) subscribe(ctx context.Context, feed, name string) (jetstream.Consumer, error) {
	js, err := jetstream.New(c.nc)
	if err != nil {
		return nil, err
	}
	var subscription struct {
		Stream   string `json:"stream"`
		Consumer string `json:"consumer"`
	}
	if err := c.Call(ctx, "subscribe", map[string]string{"feed": feed, "name": name}, &subscription); err != nil {
		return nil, err
	}
	return js.Consumer(ctx, subscription.Stream, subscription.Consumer)
}
