package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
)

// maxEntries bounds a page. ledger history has the rest.
const maxEntries = 400

// timeline is the events of all an order's operations, oldest first.
type timeline struct {
	Entries []entry
	// Every means that routine steps are shown. Hidden counts those that are not, and Cut the oldest that do not fit.
	Every       bool
	Hidden, Cut int64
}

type entry struct {
	Operation events.OperationID
	Time      time.Time
	Summary   string
	// Tone is a class of the style sheet. It lets evidence stand out from bookkeeping.
	Tone string
	// State is set if the event changed it.
	State events.State
	// Event is nil for an entry that comes from the views.
	Event   events.Event
	Type    events.Type
	Actor   events.Actor
	Version int
	// Of names the operation where it differs from the entry's before. NewDay means that the date does.
	Of     string
	NewDay bool
}

const toneRoutine = "routine"

func newTimeline(history []client.Event) (t timeline) {
	for _, told := range history {
		event, _ := events.DecodeEvent(told.Type, told.Data) // One that cannot be read keeps its summary, and shows no fields.
		e := entry{Operation: told.OperationID, Time: told.Time, Summary: capitalized(plain(told.Summary)), Event: event, Type: told.Type, Actor: told.Actor, Version: told.Version}
		switch event := event.(type) {
		case events.OperationLinked, events.OrderOpened, events.OrderChanged:
			continue // These only guard or announce the order.
		case events.FulfilmentDecided:
			t.fulfil(event.Operation, told.Time)
			continue
		case events.OperationRequested:
			e.Summary = "Requested a " + operation{Operation: client.Operation{Type: event.Type, Amount: event.Amount, Currency: event.Currency}}.Name() + " on " + string(event.Account)
		case events.StateChanged:
			e.State, e.Tone, e.Summary = event.To, "s-"+string(event.To), capitalized(reasonWords(event.Reason))
		case events.AttemptClassified:
			if e.Tone = toneRoutine; !event.Class.Answered() {
				e.Tone, e.Summary = "warn", fmt.Sprintf("Attempt %d %s", event.Attempt, unanswered(event.Class))
				if why := cmp.Or(event.Cause.Explain(), words(event.Reason)); why != "" {
					e.Summary += ": " + why
				}
			}
		case events.SendingStopped:
			e.Summary = "Stopped sending: " + reasonWords(event.Reason)
		case events.ResendRequested:
			e.Summary = fmt.Sprintf("%s ordered a resend: %s", told.Actor, event.Reason)
		case events.ResolutionProposed:
			e.Summary = fmt.Sprintf("%s proposed that it %s: %s", told.Actor, verdictWords(event.Verdict), event.Reason)
		case events.OperationResolved:
			if e.Summary = fmt.Sprintf("%s declared that it %s: %s", told.Actor, verdictWords(event.Verdict), event.Reason); event.Verdict == events.VerdictReviewed {
				e.Summary = fmt.Sprintf("%s reviewed it: %s", told.Actor, event.Reason)
			}
		case events.WebhookReceived, events.StatusQueried, events.ReportMatched:
			e.Tone = "note"
		case events.DiscrepancyRaised, events.DisputesChanged:
			e.Tone = "bad"
		case events.RequestFrozen, events.AttemptStarted, events.ReferenceLearned, events.TotalsChanged, events.MoneyOutChanged:
			e.Tone = toneRoutine
		default:
		}
		t.Entries = append(t.Entries, e)
	}
	return t
}

func (t *timeline) fulfil(by events.OperationID, at time.Time) {
	t.Entries = append(t.Entries, entry{Operation: by, Time: at, Summary: "Decided to fulfil the order", Tone: "good"})
}

// unanswered completes "an attempt ...", for a class that does not end its call.
func unanswered(class events.Class) string {
	return cmp.Or(map[events.Class]string{events.ClassRejected: "was refused", events.ClassNotSent: "could not be sent"}[class], "may have taken effect")
}

// milestones is the timeline as far as the views keep it.
func milestones(order projections.Order) (t timeline) {
	for _, row := range order.Operations {
		requested := operation{Operation: operationFromViews(row, nil)}
		t.Entries = append(t.Entries, entry{Operation: row.ID, Time: row.CreatedAt.Truncate(time.Millisecond), Summary: "Requested a " + requested.Name()})
		for _, m := range row.Milestones.All() {
			e := entry{Operation: row.ID, Time: m.At}
			switch m.Type {
			case events.TypeOf(events.StateChanged{}):
				e.State, e.Tone = events.State(m.Detail), "s-"+m.Detail
			case events.TypeOf(events.AttemptClassified{}):
				e.Summary, e.Tone = "An attempt "+unanswered(events.Class(m.Detail)), "warn"
			case events.TypeOf(events.WebhookReceived{}):
				e.Summary, e.Tone = "Webhook "+m.Detail, "note"
			case events.TypeOf(events.ReportMatched{}):
				e.Summary, e.Tone = "Report line "+m.Detail, "note"
			case events.TypeOf(events.DiscrepancyRaised{}):
				e.Summary, e.Tone = "Discrepancy: "+words(m.Detail), "bad"
			case events.TypeOf(events.ResendRequested{}):
				e.Summary = "Resend ordered by " + m.Detail
			case events.TypeOf(events.ResolutionProposed{}):
				e.Summary = "Override proposed by " + m.Detail
			case events.TypeOf(events.OperationResolved{}):
				e.Summary = "Verdict or review by " + m.Detail
			}
			t.Entries = append(t.Entries, e)
		}
		if row.FulfilmentID != "" {
			t.fulfil(row.FulfilledBy, row.FulfilledAt)
		}
	}
	return t
}

// show puts the entries in order, and keeps those that are to be seen.
func (t *timeline) show(operations []operation, every bool) {
	all := len(t.Entries)
	if t.Every = every; !every {
		t.Entries = slices.DeleteFunc(t.Entries, func(e entry) bool { return e.Tone == toneRoutine })
	}
	slices.SortStableFunc(t.Entries, func(a, b entry) int { return a.Time.Compare(b.Time) })
	t.Hidden, t.Cut = int64(all-len(t.Entries)), int64(max(0, len(t.Entries)-maxEntries))
	t.Entries = t.Entries[t.Cut:]
	names := map[events.OperationID]string{}
	for _, op := range operations {
		names[op.ID] = capitalized(op.Name())
	}
	var last entry
	for i := range t.Entries {
		e := &t.Entries[i]
		if e.NewDay = !e.Time.Truncate(day).Equal(last.Time.Truncate(day)); e.Operation != last.Operation && len(operations) > 1 {
			e.Of = names[e.Operation]
		}
		last = *e
	}
}

// Fields returns the event's data, indented. Personal data is left out, whoever the ledger would show it to.
func (e entry) Fields() (string, error) {
	data, err := json.MarshalIndent(events.WithoutPersonalData(e.Event), "", "  ")
	return string(data), err
}
