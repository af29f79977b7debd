package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

// PrintHistory prints an operation's timeline: one line for each event, with the state after it.
func PrintHistory(w io.Writer, history client.History) error {
	return printTimeline(w, history, "#", func(event client.Event) string { return strconv.Itoa(event.Version) })
}

// PrintOrderHistory prints an order's timeline, and then the id of each operation in it.
func PrintOrderHistory(w io.Writer, history client.History) error {
	labels, counts := map[events.OperationID]string{"": "order"}, map[events.Kind]int{}
	var shown []client.Event
	for _, event := range history.Events {
		if labels[event.OperationID] == "" {
			// An operation's first event is its request.
			var intent events.Intent
			if err := json.Unmarshal([]byte(event.Data), &intent); err != nil {
				return err
			}
			counts[intent.Type]++
			labels[event.OperationID] = fmt.Sprintf("%s %d", intent.Type, counts[intent.Type])
		}
		// A link only repeats what the operation's own event has just said.
		if event.Type != events.TypeOf(events.OperationLinked{}) {
			shown = append(shown, event)
		}
	}
	history.Events = shown
	if err := printTimeline(w, history, "OPERATION", func(event client.Event) string { return labels[event.OperationID] }); err != nil {
		return err
	}
	fmt.Fprintln(w)
	key := NewTable(w)
	for _, event := range shown {
		if event.Version == 1 && event.OperationID != "" {
			key.Row(labels[event.OperationID], string(event.OperationID))
		}
	}
	return key.Flush()
}

func printTimeline(w io.Writer, history client.History, heading string, label func(client.Event) string) error {
	if !history.AsOf.IsZero() {
		fmt.Fprintln(w, "As of", history.AsOf.UTC().Format(timeLayout))
	}
	t := NewTable(w)
	if len(history.Events) == 0 {
		t.Row("It had not been requested by then.")
		return t.Flush()
	}
	t.Row(heading, "TIME (UTC)", "BY", "STATE", "WHAT HAPPENED")
	day := ""
	for _, event := range history.Events {
		at := event.Time.UTC()
		date := at.Format(time.DateOnly)
		shown := date
		if date == day {
			shown = strings.Repeat(" ", len(date))
		}
		day = date
		t.Row(label(event), shown+at.Format(" 15:04:05.000"), string(event.Actor), string(event.State), event.Summary)
	}
	return t.Flush()
}
