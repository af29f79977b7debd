package events

import (
	"errors"
	"time"
)

const (
	// Format is the version of the record format that this build writes. It reads all earlier ones.
	Format = 2
	// Revision numbers the rules by which this build decides.
	Revision = 2
)

// ErrNewerFormat marks a record that only a later release can read.
var ErrNewerFormat = errors.New("written by a newer release")

// Record is one decision's events for one entity: one message in the log.
type Record struct {
	// Revision is that of the rules which decided the record: 1 in format 1. A record
	// that has none yet is written with this build's.
	Revision int `json:"revision"`
	// ID is unique to the write, so that a writer can recognise its own record.
	ID     string   `json:"id"`
	Entity EntityID `json:"entity"`
	// Version is the number of the record's first event, counted from one.
	Version int `json:"version"`
	// Previous is the hash of the entity's previous record, as it was stored.
	Previous Hash      `json:"previous,omitempty"`
	Time     time.Time `json:"time"`
	Actor    Actor     `json:"actor"`
	// Trace is the W3C traceparent of the request that caused the record.
	Trace string `json:"trace,omitempty"`
	// Continued means that the log's next record belongs to the same decision.
	Continued bool `json:"continued,omitempty"`
	// Watch is set while the entity needs attention.
	Watch  *Watch  `json:"watch,omitempty"`
	Events []Event `json:"-"`
}

// Watch summarises an entity that still needs attention, so that timers and
// gauges are a fold of each entity's last record. No decision rests on it.
type Watch struct {
	Account AccountName `json:"account"`
	State   State       `json:"state,omitempty"`
	Since   time.Time   `json:"since"`
	// Due is when the ledger next has work to do on the entity.
	Due time.Time `json:"due,omitzero"`
	// InFlight means that Due is the deadline of an attempt under way.
	InFlight      bool      `json:"in_flight,omitempty"`
	SendBefore    time.Time `json:"send_before,omitzero"`
	HoldExpiresAt time.Time `json:"hold_expires_at,omitzero"`
	// CheckoutExpiresAt is set while a hosted payment is open. RunsOut means that only a report can end it unpaid.
	CheckoutExpiresAt time.Time `json:"checkout_expires_at,omitzero"`
	RunsOut           bool      `json:"runs_out,omitempty"`
	// Held means that the work waits for an outage to end. Deadline is when it can wait no longer.
	Held     bool      `json:"held,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Doubted means that the operation has work to do once its account has recovered from a loss.
	Doubted bool `json:"doubted,omitempty"`
	// Lasting means that unmatched evidence, kept during a recovery, waits without limit.
	// Forgotten is the operation that it names, if it does.
	Lasting   bool        `json:"lasting,omitempty"`
	Forgotten OperationID `json:"forgotten,omitempty"`
	// Discrepancies counts those that no person has reviewed, and
	// DuplicateCharge says whether one of them is a duplicate charge.
	Discrepancies   int  `json:"discrepancies,omitempty"`
	DuplicateCharge bool `json:"duplicate_charge,omitempty"`
}

// LastVersion returns the number of the record's last event.
func (r Record) LastVersion() int { return r.Version + len(r.Events) - 1 }
