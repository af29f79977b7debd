// Package report writes a reconciliation as a table, JSON or CSV.
package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
)

// Selection picks an account and a period, From included and To not. Its empty fields pick all.
type Selection struct {
	Account events.AccountName `json:"account,omitempty"`
	From    time.Time          `json:"from,omitzero"`
	To      time.Time          `json:"to,omitzero"`
	// Periods replace From and To for the accounts in whose time zone the same dates are other times.
	Periods []Selection `json:"periods,omitempty"`
}

// Select picks a period whose dates each account reads in its own time zone. An account without one reads them in UTC.
func Select(account events.AccountName, zones map[events.AccountName]*time.Location, period func(*time.Location) (from, to time.Time, err error)) (Selection, error) {
	selection := Selection{Account: account}
	var err error
	if selection.From, selection.To, err = period(cmp.Or(zones[account], time.UTC)); err != nil || account != "" {
		return selection, err
	}
	for _, name := range slices.Sorted(maps.Keys(zones)) {
		from, to, err := period(zones[name])
		if err != nil {
			return selection, err
		}
		if !from.Equal(selection.From) || !to.Equal(selection.To) {
			selection.Periods = append(selection.Periods, Selection{Account: name, From: from, To: to})
		}
	}
	return selection, nil
}

// Summary sums up a selection. Its breaks, which can be many, are listed apart.
type Summary struct {
	Selection
	// Sequence is the last record of the log that it takes in. AsOf is set if later ones were left out.
	Sequence    uint64       `json:"sequence"`
	AsOf        time.Time    `json:"as_of,omitzero"`
	OpenBreaks  int64        `json:"open_breaks"`
	BreakCounts []BreakCount `json:"break_counts"`
	Ours        []OurTotal   `json:"ours"`
	// Corrections were learned in the period, of operations from before it. Ours does not include them.
	Corrections []Correction `json:"corrections"`
	// LaterCorrections were learned after the period, of its operations. Ours includes them.
	LaterCorrections []Correction         `json:"later_corrections"`
	Theirs           []TheirTotal         `json:"theirs"`
	Payouts          []reconcile.Payout   `json:"payouts"`
	Coverage         []reconcile.Coverage `json:"coverage"`
	CoverageHistory  []CoverageChange     `json:"coverage_history"`
}

// BreakCount is how many breaks of a kind an account has.
type BreakCount struct {
	Account   events.AccountName  `json:"account"`
	Kind      reconcile.BreakKind `json:"kind"`
	Open      int64               `json:"open"`
	Explained int64               `json:"explained"`
}

// Tally is a count of operations with the sum of their amounts, refunds negative.
type Tally struct {
	Count  int64         `json:"count"`
	Amount events.Amount `json:"amount"`
}

// OurTotal is a control total of the operations that moved money. The last three add up to All.
type OurTotal struct {
	Account  events.AccountName `json:"account"`
	Currency events.Currency    `json:"currency"`
	Type     events.Kind        `json:"type"`
	// Adopted totals payments that were adopted in the period, and paid before it or in it.
	Adopted bool  `json:"adopted,omitempty"`
	All     Tally `json:"all"`
	Matched Tally `json:"matched"`
	NotDue  Tally `json:"not_due"`
	Broken  Tally `json:"broken"`
}

func (t OurTotal) label() string {
	if t.Adopted {
		return "adopted"
	}
	return string(t.Type)
}

// TheirTotal is a control total of the balance's lines, other than payouts.
type TheirTotal struct {
	Account  events.AccountName `json:"account"`
	Currency events.Currency    `json:"currency"`
	reconcile.TieOut
}

// Correction is a change to the total of the period in which an operation was created, learned afterwards.
type Correction struct {
	Account   events.AccountName `json:"account"`
	Operation events.OperationID `json:"operation_id" db:"operation_id"`
	OrderID   events.OrderID     `json:"order_id" db:"order_id"`
	Type      events.Kind        `json:"type"`
	CreatedAt time.Time          `json:"created_at" db:"created_at"`
	LearnedAt time.Time          `json:"learned_at" db:"learned_at"`
	// State is the one that the operation entered, and Money what that adds to the total.
	State events.State `json:"state"`
	events.Money
}

// CoverageAction is what became of a period.
type CoverageAction string

// The actions.
const (
	CoverageGranted   CoverageAction = "granted"
	CoverageRefused   CoverageAction = "refused"
	CoverageWithdrawn CoverageAction = "withdrawn"
)

// CoverageChange says where coverage came from, or why it is lacking. An unbroken run of pulls is one change.
type CoverageChange struct {
	Account events.AccountName `json:"account"`
	Action  CoverageAction     `json:"action"`
	Basis   events.Basis       `json:"basis,omitempty"`
	From    time.Time          `json:"from" db:"starts_at"`
	To      time.Time          `json:"to" db:"ends_at"`
	Origin  events.Origin      `json:"origin,omitempty"`
	Files   string             `json:"files,omitempty"`
	Reason  string             `json:"reason,omitempty"`
	Actor   events.Actor       `json:"actor"`
	At      time.Time          `json:"at" db:"recorded_at"`
}

// BreakStatus picks open or explained breaks.
type BreakStatus string

// The statuses of a break.
const (
	BreakOpen      BreakStatus = "open"
	BreakExplained BreakStatus = "explained"
)

// Breaks visits a selection's breaks of one status, or of both, newest first.
type Breaks func(status BreakStatus, visit func(*reconcile.Break) error) error

// Format is a way to write a reconciliation.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	CSV   Format = "csv"
)

var writers = map[Format]func(io.Writer, Summary, Breaks) error{Table: writeTable, JSON: writeJSON, CSV: writeCSV}

// Check refuses a format that does not exist.
func (f Format) Check() error {
	if writers[f] == nil {
		return fmt.Errorf("the format %q is not table, json or csv", f)
	}
	return nil
}

// Write writes a summary with its breaks.
func (f Format) Write(w io.Writer, summary Summary, breaks Breaks) error {
	if err := f.Check(); err != nil {
		return err
	}
	return writers[f](w, summary, breaks)
}
