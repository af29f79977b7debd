package reconcile

import (
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// Coverage is a period for which the log holds all of an account's evidence of one basis.
type Coverage events.CoverageRecorded

// Rules are what decides whether an operation must have a line, and a line an operation.
type Rules struct {
	Coverage []Coverage
	// Pulled are the periods that were read from the provider's own list. Only they are sure to have all money out.
	Pulled []Coverage
	// Transferring has the time of each account's first transfer through the ledger.
	Transferring map[events.AccountName]time.Time
	// Starts are the times before which an account's money needs no operation.
	Starts map[events.AccountName]time.Time
	// Omitted are operations that were missing from reports which were said to be complete.
	Omitted map[events.OperationID]bool
}

// Reaches reports whether an operation began in a period that has fallen due.
func (r Rules) Reaches(op *Operation) bool {
	return r.Omitted[op.ID] || slices.ContainsFunc(r.Coverage, func(period Coverage) bool { return period.holds(op) })
}

// expects reports whether the reports that reach an operation can list its payment method.
// With due, they must by now show the operation as it stands.
func (r Rules) expects(op *Operation, method events.Method, due bool) bool {
	return slices.ContainsFunc(r.Coverage, func(period Coverage) bool {
		return period.holds(op) && !slices.Contains(period.Except, method) && (!due || op.Since.Before(period.DueBefore)) &&
			(!op.Kind.IsMoneyOut() || r.pulled(op, period, due))
	})
}

func (c Coverage) holds(op *Operation) bool {
	began := op.CreatedAt
	if op.Adopted {
		began = op.PaidAt
	}
	return c.Account == op.Account && !began.Before(c.From) && op.CreatedAt.Before(c.DueBefore)
}

func (r Rules) beforeStart(l *Line) bool { return l.At.Before(r.Starts[l.Account]) }
