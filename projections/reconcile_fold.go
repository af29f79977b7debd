package projections

import (
	"cmp"
	"context"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/streams"
)

// reconciliationView's results are a function of the operations, lines and
// coverage as they stand. So a live fold redoes the scopes that a batch
// touches, and a rebuild does them all once, when its indexes exist.
var reconciliationView = view{
	tables: []*table{
		linesTable, coverageTable, coverageHistoryTable, omittedTable, reportAccountsTable, resultsTable,
		payoutsTable, breaksTable, breakTotalsTable, explanationsTable, correctionsTable,
	},
	fold:   foldReconciliation,
	finish: reconcileAll,
}

// reportBatch is what a batch of records means for reconciliation.
type reportBatch struct {
	// reported are lines and payouts, in the log's order.
	reported     []events.Event
	coverage     orderedSet[*streams.Stored]
	explanations []explanation
	payouts      payoutChanges
	accounts     map[events.AccountName][]func(*ReportAccount)
	// lasting are breaks about something that happened, which no later fact removes.
	lasting   []reconcile.Break
	withdrawn []events.AdoptionWithdrawn

	newlyDue    []reconcile.Coverage
	lessCovered orderedSet[events.AccountName]
	// operations have changed, and scopes must be reconciled again.
	operations orderedSet[events.OperationID]
	scopes     orderedSet[scope]
	// nearby must be too, if they have lines.
	nearby orderedSet[scope]
}

func foldReconciliation(ctx context.Context, db session, batch []streams.Stored) error {
	b := &reportBatch{payouts: payoutChanges{}, accounts: map[events.AccountName][]func(*ReportAccount){}}
	for start := 0; start < len(batch); {
		end := start + 1
		for end < len(batch) && batch[end-1].Record.Continued {
			end++
		}
		b.read(batch[start:end])
		start = end
	}
	var rebuilding bool
	if err := db.one(ctx, []any{&rebuilding}, "SELECT rebuilding FROM projection_state"); err != nil {
		return err
	}
	if err := foldCorrections(ctx, db, batch); err != nil {
		return err
	}
	if err := b.save(ctx, db, rebuilding); err != nil || rebuilding {
		return err
	}
	rules, err := loadRules(ctx, db)
	if err != nil {
		return err
	}
	if err := b.releaseLines(ctx, db); err != nil {
		return err
	}
	if err := b.noteOperations(ctx, db, rules); err != nil {
		return err
	}
	if err := noteDue(ctx, db, b.newlyDue, &b.scopes); err != nil {
		return err
	}
	if len(b.lessCovered.members) > 0 {
		if err := noteOrders(ctx, db, &b.scopes, "SELECT order_id FROM reconciled_operations WHERE result <> 'matched'"); err != nil {
			return err
		}
	}
	return reconcileScopes(ctx, db, rules, b.scopes.members)
}

func (b *reportBatch) save(ctx context.Context, db session, rebuilding bool) error {
	if err := saveExplanations(ctx, db, b.explanations); err != nil {
		return err
	}
	if err := b.saveLines(ctx, db); err != nil {
		return err
	}
	if err := b.payouts.save(ctx, db); err != nil {
		return err
	}
	if err := saveLastingBreaks(ctx, db, b.lasting); err != nil {
		return err
	}
	for _, stored := range b.coverage.members {
		if err := b.foldCoverage(ctx, db, stored); err != nil {
			return err
		}
	}
	return b.saveAccounts(ctx, db, rebuilding)
}

// read takes the records of one decision.
func (b *reportBatch) read(decision []streams.Stored) {
	byReport := slices.ContainsFunc(decision, func(stored streams.Stored) bool {
		return slices.ContainsFunc(stored.Record.Events, func(event events.Event) bool {
			_, matched := event.(events.ReportMatched)
			return matched
		})
	})
	for i := range decision {
		for _, event := range decision[i].Record.Events {
			if decision[i].Record.Entity.Kind() == events.EntityOperation {
				b.readOperation(&decision[i].Record, event, byReport)
			} else {
				b.readReport(&decision[i], event)
			}
		}
	}
}

func (b *reportBatch) readOperation(record *events.Record, event events.Event, byReport bool) {
	id := events.OperationID(record.Entity)
	switch e := event.(type) {
	case events.OperationRequested:
		if b.operations.add(id); e.Type == events.KindTransfer {
			b.accounts[e.Account] = append(b.accounts[e.Account], func(account *ReportAccount) { account.TransfersFrom = cmp.Or(account.TransfersFrom, record.Time) })
		}
	case events.AttemptClassified:
		if e.Method != "" {
			b.operations.add(id)
		}
	case events.AdoptionWithdrawn:
		b.withdrawn = append(b.withdrawn, e)
	case events.ReferenceLearned:
		b.operations.add(id)
		b.nearby.add(strayScope(e.Account, e.Reference))
	case events.StateChanged:
		b.operations.add(id)
		b.nearby.add(strayScope(e.Account, e.ProviderReference))
		if !byReport {
			return
		}
		if found, overturned := reconcile.Overturned(record, e); overturned {
			b.lasting = append(b.lasting, found)
		}
	default:
	}
}

func (b *reportBatch) readReport(stored *streams.Stored, event events.Event) {
	record := &stored.Record
	change := func(name events.AccountName, to func(*ReportAccount)) {
		b.accounts[name] = append(b.accounts[name], to)
	}
	heard := func(account *ReportAccount) { account.HeardAt = record.Time }
	switch e := event.(type) {
	case events.LinesRecorded:
		b.reported = append(b.reported, e)
		change(e.Account, heard)
	case events.ReportImported:
		change(e.Account, func(account *ReportAccount) {
			if heard(account); account.FailedReport == e.Name {
				account.FailedReport, account.Failure = "", ""
			}
		})
	case events.DownloadFailed:
		change(e.Account, func(account *ReportAccount) { account.FailedReport, account.Failure = e.Name, e.Cause })
	case events.PayoutRecorded:
		b.reported = append(b.reported, e)
		change(e.Account, heard)
	case events.CoverageGranted:
		b.coverage.add(stored)
		change(e.Account, func(account *ReportAccount) { account.HeardAt, account.TimeZone = record.Time, e.TimeZone })
	case events.CoverageRecorded, events.CoverageRefused, events.CoverageWithdrawn:
		b.coverage.add(stored)
	case events.StartStated:
		change(e.Account, func(account *ReportAccount) { account.StartsAt = e.At })
	case events.BreakExplained:
		b.explanations = append(b.explanations, explanation{events.BreakID(record.Entity).Checked(), e.Reason, record.Actor, record.Time})
	default:
	}
}

// releaseLines takes from an order the lines of a payment whose adoption it has withdrawn, to be placed afresh.
func (b *reportBatch) releaseLines(ctx context.Context, db session) error {
	for _, e := range b.withdrawn {
		lines, err := listLines(ctx, db, "WHERE scope = ? AND account = ? AND payment_reference = ?", orderScope(e.OrderID), e.Account, e.Reference)
		if err != nil {
			return err
		}
		for i := range lines {
			lines[i].Order = ""
		}
		if err := writeLines(ctx, db, pointersTo(lines)); err != nil {
			return err
		}
		b.scopes.add(orderScope(e.OrderID), strayScope(e.Account, e.Reference))
	}
	return nil
}

// noteOperations picks the changed operations that reports already bear on: seldom any.
func (b *reportBatch) noteOperations(ctx context.Context, db session, rules reconcile.Rules) error {
	_, anyLine, err := first[int](ctx, db, "SELECT 1 FROM report_lines LIMIT 1")
	if err != nil || !anyLine && len(rules.Coverage)+len(rules.Omitted) == 0 {
		return err
	}
	changed, err := listIn[reconcile.Operation](ctx, db, selectOperations+"WHERE id IN", b.operations.members)
	if err != nil {
		return err
	}
	for i := range changed {
		if op := &changed[i]; rules.Reaches(op) {
			b.scopes.add(orderScope(op.Order))
		} else {
			b.nearby.add(orderScope(op.Order))
		}
	}
	listed, err := listIn[scope](ctx, db, "SELECT DISTINCT scope FROM report_lines WHERE scope IN", b.nearby.members)
	if err != nil {
		return err
	}
	// A line can be older than its operation, after a restore.
	named, err := listIn[scope](ctx, db,
		"SELECT scope FROM report_lines WHERE order_id = '' AND operation_id <> '' AND operation_id IN", b.operations.members)
	b.scopes.add(append(listed, named...)...)
	return err
}

func reconcileAll(ctx context.Context, db session) error {
	const page = 20 * keysPerQuery
	rules, err := loadRules(ctx, db)
	if err != nil {
		return err
	}
	for after := scope(""); ; {
		scopes, err := list[scope](ctx, db, "SELECT DISTINCT scope FROM report_lines WHERE scope > ? ORDER BY scope LIMIT ?", after, page)
		if err != nil {
			return err
		}
		if err := reconcileScopes(ctx, db, rules, scopes); err != nil {
			return err
		}
		if len(scopes) < page {
			break
		}
		after = scopes[page-1]
	}
	var unlisted orderedSet[scope]
	if err := noteDue(ctx, db, rules.Coverage, &unlisted); err != nil {
		return err
	}
	if err := noteOrders(ctx, db, &unlisted, "SELECT order_id FROM operations WHERE id IN (SELECT operation_id FROM omitted_operations)"); err != nil {
		return err
	}
	return reconcileScopes(ctx, db, rules, unlisted.members)
}
