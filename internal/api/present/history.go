package present

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// pageBytes keeps a page well inside NATS's default limit of 1 MiB.
const pageBytes = 256 << 10

// eventOverhead is about what an event's other fields add to its data.
const eventOverhead = 200

// Window selects a page of a history. Zero values set no bound.
type Window struct {
	// After and Through count events, which makes them versions in the history of one operation.
	After, Through int
	Until          time.Time
	Limit          int
	// WholeOrder means that the records are those of several operations, so that no one state sums them up.
	WholeOrder bool
	// Reveal decrypts an event's personal data. Without it, that data is left out.
	Reveal func(events.Event) (events.Event, error)
}

func (w Window) show(event events.Event) ([]byte, error) {
	if w.Reveal == nil {
		return json.Marshal(events.WithoutPersonalData(event))
	}
	event, err := w.Reveal(event)
	if err != nil {
		return nil, err
	}
	return json.Marshal(event)
}

// History replays records, and returns a page of their events with the operation's state after each.
func History(records []streams.Stored, window Window) (client.History, error) {
	page, bytes, count := client.History{Events: []client.Event{}, AsOf: window.Until.UTC()}, 0, 0
	var replay aggregate.Order
	for _, stored := range through(records, window.Until) {
		record := stored.Record
		for i, event := range stored.Record.Events {
			if count++; window.Through > 0 && count > window.Through {
				return page, nil
			}
			if bytes >= pageBytes || (window.Limit > 0 && len(page.Events) == window.Limit) {
				page.Next = count - 1
				return page, nil
			}
			record.Events = stored.Record.Events[i : i+1]
			replay.Evolve(record)
			op := operationIn(&replay, events.OperationID(record.Entity))
			if !window.WholeOrder {
				page.State = op.State
			}
			if count <= window.After {
				continue
			}
			data, err := window.show(event)
			if err != nil {
				return client.History{}, err
			}
			shown := client.Event{
				OperationID: op.ID, Version: record.Version + i, Type: events.TypeOf(event), Time: record.Time, Actor: record.Actor,
				Data: events.JSON(data), State: op.State, Summary: summary(op, event),
			}
			page.Events, bytes = append(page.Events, shown), bytes+len(data)+len(shown.Summary)+len(shown.Actor)+eventOverhead
		}
	}
	return page, nil
}

// operationIn returns an empty operation for the order's own history, which an order in parts has.
func operationIn(order *aggregate.Order, id events.OperationID) *aggregate.Operation {
	for _, op := range order.All() {
		if op.ID == id {
			return op
		}
	}
	return &aggregate.Operation{}
}

// through cuts at the first record after a time. A later one may bear an earlier time,
// from another ledger's clock, but it rests on what came before it.
func through(records []streams.Stored, until time.Time) []streams.Stored {
	if i := slices.IndexFunc(records, func(s streams.Stored) bool { return s.Record.Time.After(until) }); i >= 0 && !until.IsZero() {
		return records[:i]
	}
	return records
}

// OrderAt replays an order's timeline up to a time, and reports whether the order existed then.
func OrderAt(timeline []streams.Stored, at time.Time) (client.Order, bool) {
	var replay aggregate.Order
	for _, stored := range through(timeline, at) {
		replay.Evolve(stored.Record)
	}
	if len(replay.Operations) == 0 {
		return client.Order{}, false
	}
	order := Order(&replay, func(events.AccountName) Outlook { return Outlook{} })
	order.AsOf = at.UTC()
	// What was to happen next depended on settings and outages, which the log does not have.
	for i := range order.Operations {
		order.Operations[i].NextStep = nil
	}
	return order, true
}
