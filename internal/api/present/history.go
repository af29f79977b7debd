package present

import (
	"encoding/json"
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// pageBytes keeps a page well inside NATS's default limit of 1 MiB.
const pageBytes = 256 << 10

// Window selects a page of a history. Zero values set no bound.
type Window struct {
	// After and Through are versions.
	After, Through int
	Until          time.Time
	Limit          int
}

// History replays one operation's records, and returns a page of its events with the state after each.
func History(records []streams.Stored, window Window) (client.History, error) {
	page, bytes := client.History{Events: []client.Event{}}, 0
	var replay aggregate.Order
	for _, stored := range records {
		record := stored.Record
		if !window.Until.IsZero() && record.Time.After(window.Until) {
			break
		}
		for i, event := range stored.Record.Events {
			version := record.Version + i
			if window.Through > 0 && version > window.Through {
				return page, nil
			}
			if bytes >= pageBytes || (window.Limit > 0 && len(page.Events) == window.Limit) {
				page.Next = version - 1
				return page, nil
			}
			record.Events = stored.Record.Events[i : i+1]
			replay.Evolve(record)
			op := replay.All()[0]
			if page.State = op.State; version <= window.After {
				continue
			}
			data, err := json.Marshal(events.WithoutPersonalData(event))
			if err != nil {
				return client.History{}, err
			}
			shown := client.Event{
				Version: version, Type: events.TypeOf(event), Time: record.Time, Actor: record.Actor,
				Data: events.JSON(data), State: op.State, Summary: summary(op, event),
			}
			page.Events, bytes = append(page.Events, shown), bytes+len(data)+len(shown.Summary)+len(shown.Actor)+128
		}
	}
	return page, nil
}
