package projections

import (
	"strconv"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
)

// maxMilestoneBytes bounds a row. Beyond it the oldest milestones give way.
const maxMilestoneBytes = 4 << 10

// Milestones are the main steps of an operation, one to a line, so that its
// timeline can be told while the log is away. They hold no personal data.
type Milestones string

// Milestone is one step. Detail is a state, a provider's word or a person's name, as Type has it.
type Milestone struct {
	At     time.Time
	Type   events.Type
	Detail string
}

// All returns the milestones, oldest first.
func (m Milestones) All() (all []Milestone) {
	for line := range strings.Lines(string(m)) {
		stamp, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		kind, detail, _ := strings.Cut(rest, " ")
		millis, _ := strconv.ParseInt(stamp, 10, 64) // Only with writes them.
		all = append(all, Milestone{time.UnixMilli(millis).UTC(), events.Type(kind), detail})
	}
	return all
}

// with adds an event, if it is a main step.
func (m Milestones) with(record *events.Record, event events.Event) Milestones {
	var detail string
	switch e := event.(type) {
	case events.StateChanged:
		detail = string(e.To)
	case events.AttemptClassified:
		if e.Class.Answered() {
			return m
		}
		detail = string(e.Class)
	case events.WebhookReceived:
		detail = e.Name
	case events.ReportMatched:
		detail = e.Name
	case events.DiscrepancyRaised:
		detail = string(e.Kind)
	case events.ResendRequested, events.ResolutionProposed, events.OperationResolved:
		detail = string(record.Actor)
	default:
		return m
	}
	text := string(m) + strconv.FormatInt(record.Time.UnixMilli(), 10) + " " + string(events.TypeOf(event)) + " " +
		storable(strings.Join(strings.Fields(bounded(detail)), " ")) + "\n"
	for len(text) > maxMilestoneBytes {
		_, text, _ = strings.Cut(text, "\n")
	}
	return Milestones(text)
}
