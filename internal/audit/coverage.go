package audit

import (
	"time"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/events"
)

// ruleEvidence is the rule that a verdict without proof breaks.
const ruleEvidence = 9

// coverage holds the end of each period that an account's evidence covers.
type coverage map[events.AccountName]map[periodStart]time.Time

type periodStart struct {
	basis events.Basis
	from  time.Time
}

func (c coverage) add(period events.CoverageRecorded) {
	if c[period.Account] == nil {
		c[period.Account] = map[periodStart]time.Time{}
	}
	if start := (periodStart{period.Basis, period.From.UTC()}); period.To.After(c[period.Account][start]) {
		c[period.Account][start] = period.To
	}
}

// holds leaves out the margins that the ledger adds, as those are settings.
func (c coverage) holds(op *aggregate.Operation) bool {
	from, to := op.Window()
	for start, end := range c[op.Account] {
		if (op.Capture != events.CaptureManual || start.basis == events.BasisAttempts) && !start.from.After(from) && end.After(to) {
			return true
		}
	}
	return false
}

func (c coverage) listsAttempts(account events.AccountName, period events.CheckoutCovered) bool {
	for start, end := range c[account] {
		if start.basis == events.BasisAttempts && !start.from.After(period.From) && !end.Before(period.To) {
			return true
		}
	}
	return false
}

// check finds the verdicts and checkouts in a decision that rest on coverage which the log does not have.
func (c coverage) check(order *aggregate.Order, decision []events.Record) []aggregate.Violation {
	var violations []aggregate.Violation
	for _, record := range decision {
		for _, event := range record.Events {
			id := events.OperationID(record.Entity)
			if covered, ok := event.(events.CheckoutCovered); ok && !c.listsAttempts(order.Find(id).Account, covered) {
				violations = append(violations, aggregate.Violation{
					Operation: id, Rule: ruleEvidence, Message: "its checkout is said to be covered, but no recorded period of every attempt is that long",
				})
			}
			if verdict, ok := event.(events.OperationResolved); ok && verdict.Covered && !c.holds(order.Find(id)) {
				violations = append(violations, aggregate.Violation{
					Operation: id, Rule: ruleEvidence, Message: "its verdict rests on reconciliation, but no recorded period covers its attempts",
				})
			}
		}
	}
	return violations
}
