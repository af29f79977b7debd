package client

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/events"
)

type byID struct {
	ID      events.OperationID `json:"id"`
	Reason  string             `json:"reason,omitempty"`
	Details events.JSON        `json:"details,omitempty"`
	Wait    string             `json:"wait,omitempty"`
}

func (c *Client) operation(ctx context.Context, verb string, wait time.Duration, request any) (Operation, error) {
	var op Operation
	err := c.call(ctx, verb, wait, request, &op)
	return op, err
}

// Submit records an intent and returns its operation: with a wait of zero once
// it is durable, otherwise once it has left pending or the wait is over.
// Submitting the same intent again is always safe.
func (c *Client) Submit(ctx context.Context, intent events.Intent, wait time.Duration) (Operation, error) {
	return c.operation(ctx, "submit", wait, struct {
		events.Intent
		Wait string `json:"wait"`
	}{intent, wait.String()})
}

// Publish queues an intent durably, whether or not a ledger is running. Its
// outcome, or its refusal, follows on ledger.outcomes.
func (c *Client) Publish(ctx context.Context, source string, intent events.Intent) error {
	if source == "" || strings.ContainsAny(source, ".*> \t\r\n") {
		return &Error{Code: ErrInvalidRequest, Field: "source", Message: "source must be one word, without dots or wildcards"}
	}
	js, err := jetstream.New(c.nc)
	if err != nil {
		return err
	}
	msg, err := newMessage(ctx, "ledger.intents."+source, intent)
	if err != nil {
		return err
	}
	denied := c.denial(msg.Subject)
	if _, err := js.PublishMsg(ctx, msg); err != nil {
		return unanswered(ctx, msg.Subject, denied(), err)
	}
	return nil
}

// Get returns an operation.
func (c *Client) Get(ctx context.Context, id events.OperationID) (Operation, error) {
	return c.operation(ctx, "get", 0, byID{ID: id})
}

// Refresh returns an operation after asking its provider. It moves no money.
func (c *Client) Refresh(ctx context.Context, id events.OperationID) (Operation, error) {
	return c.operation(ctx, "refresh", 0, byID{ID: id})
}

// Continue hands over the result of the shopper's redirect or 3-D Secure.
func (c *Client) Continue(ctx context.Context, id events.OperationID, details events.JSON) (Operation, error) {
	return c.operation(ctx, "continue", 0, byID{ID: id, Details: details})
}

// Resend has an unknown operation sent once more, under the same key.
func (c *Client) Resend(ctx context.Context, id events.OperationID, reason string) (Operation, error) {
	return c.operation(ctx, "resend", 0, byID{ID: id, Reason: reason})
}

// Resolve records an operator's verdict. With override, a verdict that lacks
// proof is proposed; it takes effect when another operator gives it too.
func (c *Client) Resolve(ctx context.Context, id events.OperationID, resolution events.Resolution, override bool) (Operation, error) {
	return c.operation(ctx, "resolve", 0, struct {
		ID events.OperationID `json:"id"`
		events.Resolution
		Override bool `json:"override"`
	}{id, resolution, override})
}

// Order returns an order.
func (c *Client) Order(ctx context.Context, id events.OrderID) (Order, error) {
	return c.OrderAsOf(ctx, id, "")
}

// OrderAsOf replays an order from the log. asOf is an RFC 3339 time, or a date,
// which stands for its first moment in the time zone of the order's account.
func (c *Client) OrderAsOf(ctx context.Context, id events.OrderID, asOf string) (Order, error) {
	var order Order
	err := c.Call(ctx, "order", replayRequest{OrderID: id, AsOf: asOf}, &order)
	return order, err
}

type replayRequest struct {
	ID      events.OperationID `json:"id,omitempty"`
	OrderID events.OrderID     `json:"order_id,omitempty"`
	AsOf    string             `json:"as_of,omitempty"`
	After   int                `json:"after,omitempty"`
}

// History returns an operation's events, from all pages. asOf is empty for all
// of them, or the RFC 3339 time, the date or the version at which to stop.
func (c *Client) History(ctx context.Context, id events.OperationID, asOf string) (History, error) {
	return c.history(ctx, replayRequest{ID: id, AsOf: asOf})
}

// OrderHistory returns the events of all an order's operations in one timeline. asOf is empty, or as for OrderAsOf.
func (c *Client) OrderHistory(ctx context.Context, id events.OrderID, asOf string) (History, error) {
	return c.history(ctx, replayRequest{OrderID: id, AsOf: asOf})
}

func (c *Client) history(ctx context.Context, request replayRequest) (History, error) {
	all := History{Events: []Event{}}
	for {
		var page History
		if err := c.Call(ctx, "history", request, &page); err != nil {
			return History{}, err
		}
		all.Events, all.State, all.AsOf = append(all.Events, page.Events...), page.State, page.AsOf
		if page.Next <= request.After {
			return all, nil
		}
		request.After = page.Next
	}
}
