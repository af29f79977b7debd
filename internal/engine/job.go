package engine

import (
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// job is a hint that an entity has work. A needless one only costs a read.
type job struct {
	entity  events.EntityID
	account events.AccountName
	// sequence is the record that the hint came from.
	sequence streams.Sequence
	// background work yields to work that a caller may be waiting for.
	background bool
	// awaited work goes before that of callers who did not wait, of which a flood can leave a great deal.
	awaited bool
	// untried means that the operation waits for a call's first attempt, and held that the log says an outage keeps it waiting.
	untried, held bool
	// deadline is when the job must run even if its account is paused or down.
	deadline time.Time
}

// jobFor returns the job that a record calls for. Only a pending operation that no outage has held can have a caller waiting.
func jobFor(entity events.EntityID, watch *events.Watch, sequence streams.Sequence) job {
	pending := watch.State == events.StatePending
	return job{
		entity: entity, account: watch.Account, sequence: sequence, background: !pending || watch.Held,
		untried: pending && !watch.InFlight && watch.SendBefore.IsZero(), held: watch.Held, deadline: watch.Deadline,
	}
}

func (j *job) overdue(now time.Time) bool { return !j.deadline.IsZero() && !now.Before(j.deadline) }
