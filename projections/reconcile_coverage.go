package projections

import (
	"context"
	"slices"

	"github.com/opledger/opledger/events"
)

// Coverage is a period for which the log holds all of an account's evidence of one basis.
type Coverage events.CoverageRecorded

var coverageTable = &table{
	name:    "coverage",
	columns: []string{"account TEXT", "basis TEXT", "starts_at TIMESTAMP", "ends_at TIMESTAMP", "due_before TIMESTAMP"},
	key:     []string{"account", "basis", "starts_at"},
}

func (c *Coverage) fields() []any { return []any{&c.Account, &c.Basis, &c.From, &c.To, &c.DueBefore} }

type coverage []Coverage

func loadCoverage(ctx context.Context, db session) (coverage, error) {
	return list[Coverage](ctx, db, coverageTable.selectAll()+"ORDER BY account, basis, starts_at")
}

// reaches reports whether an operation began in a period that has fallen due.
func (cs coverage) reaches(c *claim) bool {
	return slices.ContainsFunc(cs, func(period Coverage) bool { return period.holds(c) })
}

// due reports whether the reports must by now show the operation as it stands.
func (cs coverage) due(c *claim) bool {
	return slices.ContainsFunc(cs, func(period Coverage) bool { return period.holds(c) && c.since.Before(period.DueBefore) })
}

func (c *Coverage) holds(operation *claim) bool {
	return c.Account == operation.account && !operation.created.Before(c.From) && operation.created.Before(c.DueBefore)
}

// saveCoverage returns the stretches that have fallen due. The ledger records
// periods already joined, so each replaces those inside it.
func saveCoverage(ctx context.Context, db session, recorded []events.CoverageRecorded) (newlyDue coverage, err error) {
	for _, each := range recorded {
		period, stretch := Coverage(each), Coverage(each)
		const inside = " WHERE account = ? AND basis = ? AND starts_at >= ? AND ends_at <= ?"
		args := []any{period.Account, period.Basis, period.From, period.To}
		err := db.one(ctx, []any{&stretch.From}, "SELECT due_before FROM coverage"+inside+" AND starts_at = ? AND due_before > starts_at", append(args, period.From)...)
		if err != nil {
			return nil, err
		}
		if err := db.exec(ctx, "DELETE FROM coverage"+inside, args...); err != nil {
			return nil, err
		}
		if err := db.put(ctx, coverageTable, period.fields()); err != nil {
			return nil, err
		}
		if stretch.From.Before(stretch.DueBefore) {
			newlyDue = append(newlyDue, stretch)
		}
	}
	return newlyDue, nil
}

// noteDue adds the orders that may now lack a line: those of the periods, and those that were waiting.
func noteDue(ctx context.Context, db session, periods coverage, scopes *orderedSet[scope]) error {
	if len(periods) == 0 {
		return nil
	}
	var order events.OrderID
	note := func() error { scopes.add(orderScope(order)); return nil }
	for _, period := range periods {
		err := db.each(ctx, []any{&order}, note, "SELECT order_id FROM operations"+db.dialect.indexedBy("operations_created")+
			" WHERE created_at >= ? AND created_at < ? AND account = ? AND "+movesMoney+
			" AND NOT EXISTS (SELECT 1 FROM reconciled_operations WHERE operation_id = operations.id)",
			period.From, period.DueBefore, period.Account)
		if err != nil {
			return err
		}
	}
	return db.each(ctx, []any{&order}, note, "SELECT order_id FROM reconciled_operations WHERE result = 'not_due'")
}
