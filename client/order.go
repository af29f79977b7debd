package client

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/events"
)

// Order is an order's operations, oldest first, and where its money stands.
type Order struct {
	OrderID    events.OrderID `json:"order_id"`
	Operations []Operation    `json:"operations"`
	Fulfilment *Fulfilment    `json:"fulfilment"`
	Totals     Totals         `json:"totals"`
	// Disputes are those of all the order's payments.
	Disputes []events.Dispute `json:"disputes"`
	// OrderAmount is the total of an order that is paid in parts.
	OrderAmount events.Amount `json:"order_amount,omitempty"`
	// Outstanding is how much of that total a new part may still take. It is absent when that is nothing.
	Outstanding events.Amount `json:"outstanding,omitempty"`
	// CustomerMessage and MayPayAgain are those of the payment that stands for the order.
	CustomerMessage string `json:"customer_message"`
	MayPayAgain     bool   `json:"may_pay_again"`
	// AsOf is the moment to which the order was replayed, if one was asked for.
	AsOf time.Time `json:"as_of,omitzero"`
}

// Totals is where an order's money stands. What was authorised is held, released or captured.
type Totals struct {
	Currency   events.Currency `json:"currency"`
	Authorized events.Amount   `json:"authorized"`
	Held       events.Amount   `json:"held"`
	Released   events.Amount   `json:"released"`
	Captured   events.Amount   `json:"captured"`
	Refunded   events.Amount   `json:"refunded"`
	// Disputed is what disputes have taken and not given back.
	Disputed events.Amount `json:"disputed"`
	// Net is what was captured, less what was refunded or disputed.
	Net events.Amount `json:"net"`
	// Capturing and Refunding are reserved by what is in flight or unknown.
	Capturing  events.Amount `json:"capturing"`
	Refunding  events.Amount `json:"refunding"`
	Refundable events.Amount `json:"refundable"`
	// Duplicated is what a provider took by performing one payment twice. It is no part of the above.
	Duplicated events.Amount `json:"duplicated,omitempty"`
	// DuplicatesReturned is how much of that went back.
	DuplicatesReturned events.Amount `json:"duplicates_returned,omitempty"`
	// MoneyOut is what went on to sellers and banks. It is not taken off Net.
	events.MoneyOut
}

// OrderChange is a message on the feed of orders: an order's totals and disputes, after they changed.
type OrderChange struct {
	OrderID     events.OrderID   `json:"order_id"`
	OrderAmount events.Amount    `json:"order_amount,omitempty"`
	Totals      Totals           `json:"totals"`
	Disputes    []events.Dispute `json:"disputes"`
	// Version rises with each of an order's changes.
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
}

// ConsumeOrders is ConsumeFulfilments for changes of an order's totals and disputes.
// Each message has them whole, so keep the one with the highest Version.
func (c *Client) ConsumeOrders(ctx context.Context, name string, handle func(context.Context, OrderChange) error) error {
	return c.consume(ctx, "orders", name, func(msg jetstream.Msg) error { return decodeAnd(ctx, msg, handle) })
}

// ChangeOf returns the message that an event is announced with, without its version and time.
func ChangeOf(event events.OrderChanged) OrderChange {
	return OrderChange{
		OrderID: event.OrderID, OrderAmount: event.OrderAmount, Disputes: append([]events.Dispute{}, event.Disputes...),
		Totals: Totals{
			Currency: event.Currency, Authorized: event.Authorized, Held: event.Held, Released: event.Released, Captured: event.Captured,
			Refunded: event.Refunded, Disputed: event.Disputed, Net: event.Net(), Capturing: event.Capturing, Refunding: event.Refunding,
			Refundable: event.Refundable, Duplicated: event.Duplicated, DuplicatesReturned: event.DuplicatesReturned,
			MoneyOut: event.MoneyOut,
		},
	}
}
