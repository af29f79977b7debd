package console

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

// entry is one event of the timeline.
type entry struct {
	client.Event
	// Changed means that the event gave the operation its State.
	Changed bool
	// NewDay means that the date differs from the entry's before.
	NewDay bool
}

// Tone is the entry's class in the style sheet. It lets evidence stand out from bookkeeping.
func (e entry) Tone() string {
	if e.Changed {
		return "s-" + string(e.State)
	}
	switch e.Type {
	case events.TypeOf(events.AttemptClassified{}):
		var classified events.Classification
		if json.Unmarshal([]byte(e.Data), &classified) == nil && classified.Class == events.ClassAmbiguous {
			return "warn"
		}
		return "note"
	case events.TypeOf(events.WebhookReceived{}), events.TypeOf(events.StatusQueried{}), events.TypeOf(events.ReportMatched{}):
		return "note"
	case events.TypeOf(events.DiscrepancyRaised{}):
		return "bad"
	case events.TypeOf(events.RequestFrozen{}), events.TypeOf(events.AttemptStarted{}),
		events.TypeOf(events.ReferenceLearned{}), events.TypeOf(events.TotalsChanged{}):
		return "routine"
	}
	return ""
}

// Fields returns the event's data, indented.
func (e entry) Fields() (string, error) {
	var indented bytes.Buffer
	err := json.Indent(&indented, []byte(cmp.Or(e.Data, "{}")), "", "  ")
	return indented.String(), err
}

func timeline(history []client.Event) []entry {
	var (
		entries []entry
		last    client.Event
	)
	for _, event := range history {
		// A link only guards the order, whose operations the page lists anyway.
		if event.Type != events.TypeOf(events.OperationLinked{}) {
			entries = append(entries, entry{event, event.State != last.State, !event.Time.Truncate(day).Equal(last.Time.Truncate(day))})
			last = event
		}
	}
	return entries
}
