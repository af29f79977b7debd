package projections

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
	"github.com/opledger/opledger/streams"
)

// coverageRow is a row of coverage.
type coverageRow struct {
	Account   events.AccountName
	Basis     events.Basis
	From      time.Time `db:"starts_at"`
	To        time.Time `db:"ends_at"`
	DueBefore time.Time `db:"due_before"`
	// Except are payment methods, with spaces between.
	Except string `db:"except_methods"`
}

// coverageChangeRow is a row of coverage_history.
type coverageChangeRow struct {
	Sequence streams.Sequence
	report.CoverageChange
}

// omittedRow is an operation that was missing from the reports of a refused period.
type omittedRow struct {
	Operation events.OperationID `db:"operation_id"`
	Account   events.AccountName
	Basis     events.Basis
	From      time.Time `db:"starts_at"`
	To        time.Time `db:"ends_at"`
}

// ReportAccount is what the log says of an account's reports.
type ReportAccount struct {
	Account events.AccountName
	// HeardAt is when a report last came.
	HeardAt time.Time `db:"heard_at"`
	// StartsAt is the time before which the account's money needs no operation.
	StartsAt time.Time `db:"starts_at"`
	// TimeZone is the one that the account had when a period was last covered.
	TimeZone string `db:"time_zone"`
	// FailedReport is the last announced report that could not be imported, until it has been. Failure says why.
	FailedReport string `db:"failed_report"`
	Failure      string
	// TransfersFrom is when the ledger was first asked for a transfer. From then on, one that has no operation is a break.
	TransfersFrom time.Time `db:"transfers_from"`
}

var (
	coverageTable        = &table{name: "coverage", columns: columnsOf[coverageRow](), key: []string{"account", "basis", "starts_at"}}
	coverageHistoryTable = &table{name: "coverage_history", columns: columnsOf[coverageChangeRow](), key: []string{"account", "sequence"}}
	omittedTable         = &table{name: "omitted_operations", columns: columnsOf[omittedRow](), key: []string{"operation_id", "basis"}}
	reportAccountsTable  = &table{name: "report_accounts", columns: columnsOf[ReportAccount](), key: []string{"account"}}
)

// ReportAccounts returns the accounts of which a report has come, that have a transfer, or whose start is stated.
func (s *Store) ReportAccounts(ctx context.Context) (found []ReportAccount, err error) {
	err = s.read(ctx, func(db session) error {
		found, err = list[ReportAccount](ctx, db, reportAccountsTable.selectAll()+"ORDER BY account")
		return err
	})
	return found, err
}

func loadCoverage(ctx context.Context, db session) ([]reconcile.Coverage, error) {
	rows, err := list[coverageRow](ctx, db, coverageTable.selectAll()+"ORDER BY account, basis, starts_at")
	periods := make([]reconcile.Coverage, len(rows))
	for i, r := range rows {
		periods[i] = reconcile.Coverage{Account: r.Account, Basis: r.Basis, From: r.From, To: r.To, DueBefore: r.DueBefore}
		for method := range strings.FieldsSeq(r.Except) {
			periods[i].Except = append(periods[i].Except, events.Method(method))
		}
	}
	return periods, err
}

func loadRules(ctx context.Context, db session) (reconcile.Rules, error) {
	rules := reconcile.Rules{
		Starts: map[events.AccountName]time.Time{}, Transferring: map[events.AccountName]time.Time{}, Omitted: map[events.OperationID]bool{},
	}
	accounts, err := list[ReportAccount](ctx, db, reportAccountsTable.selectAll())
	if err != nil {
		return rules, err
	}
	for _, account := range accounts {
		rules.Starts[account.Account], rules.Transferring[account.Account] = account.StartsAt, account.TransfersFrom
	}
	omitted, err := list[events.OperationID](ctx, db, "SELECT operation_id FROM omitted_operations")
	if err != nil {
		return rules, err
	}
	for _, id := range omitted {
		rules.Omitted[id] = true
	}
	if rules.Pulled, err = loadPulled(ctx, db); err != nil {
		return rules, err
	}
	rules.Coverage, err = loadCoverage(ctx, db)
	return rules, err
}

// loadPulled returns the unbroken periods that pulls have read.
func loadPulled(ctx context.Context, db session) (runs []reconcile.Coverage, err error) {
	var run reconcile.Coverage
	err = db.each(ctx, []any{&run.Account, &run.From, &run.To}, func() error {
		if last := len(runs) - 1; last < 0 || runs[last].Account != run.Account || runs[last].To.Before(run.From) {
			runs = append(runs, run)
		} else if run.To.After(runs[last].To) {
			runs[last].To = run.To
		}
		return nil
	}, "SELECT account, starts_at, ends_at FROM coverage_history WHERE origin = ? AND action = ? ORDER BY account, starts_at", events.OriginPulled, report.CoverageGranted)
	return runs, err
}

// foldCoverage folds a record that bears on when operations fall due, and notes the scopes that it bears on.
func (b *reportBatch) foldCoverage(ctx context.Context, db session, stored *streams.Stored) error {
	var (
		restated events.AccountName
		periods  []*coverageRow
	)
	for _, event := range stored.Record.Events {
		var err error
		switch e := event.(type) {
		case events.CoverageRecorded:
			var except []string
			for _, method := range e.Except {
				except = append(except, string(method))
			}
			restated, periods = e.Account, append(periods, &coverageRow{e.Account, e.Basis, e.From, e.To, e.DueBefore, strings.Join(except, " ")})
		case events.CoverageGranted:
			err = saveCoverageChange(ctx, db, stored, changeOf(report.CoverageGranted, e.CoverageClaim, ""))
		case events.CoverageRefused:
			err = b.refuse(ctx, db, stored, e)
		case events.CoverageWithdrawn:
			restated, err = e.Account, b.withdraw(ctx, db, stored, e)
		default:
		}
		if err != nil {
			return err
		}
	}
	if restated == "" {
		return nil
	}
	return b.restate(ctx, db, restated, periods)
}

func changeOf(action report.CoverageAction, claim events.CoverageClaim, reason string) report.CoverageChange {
	return report.CoverageChange{
		Account: claim.Account, Action: action, Basis: claim.Basis, From: claim.From, To: claim.To,
		Origin: claim.Origin, Files: strings.Join(claim.Files, ", "), Reason: reason,
	}
}

func saveCoverageChange(ctx context.Context, db session, stored *streams.Stored, change report.CoverageChange) error {
	change.Actor, change.At = stored.Record.Actor, stored.Record.Time
	row := coverageChangeRow{stored.Sequence, change}
	last, _, err := first[coverageChangeRow](ctx, db, coverageHistoryTable.selectAll()+"WHERE account = ? ORDER BY sequence DESC LIMIT 1", change.Account)
	if err != nil {
		return err
	}
	if change.Origin == events.OriginPulled && last.Origin == events.OriginPulled && last.To.Equal(change.From) {
		row.Sequence, row.From = last.Sequence, last.From
	}
	return db.put(ctx, coverageHistoryTable, &row)
}

func (b *reportBatch) refuse(ctx context.Context, db session, stored *streams.Stored, refused events.CoverageRefused) error {
	for _, id := range refused.Omitted {
		b.operations.add(id)
		if err := db.put(ctx, omittedTable, &omittedRow{id, refused.Account, refused.Basis, refused.From, refused.To}); err != nil {
			return err
		}
	}
	return saveCoverageChange(ctx, db, stored, changeOf(report.CoverageRefused, refused.CoverageClaim, refused.Reason))
}

func (b *reportBatch) withdraw(ctx context.Context, db session, stored *streams.Stored, w events.CoverageWithdrawn) error {
	b.lessCovered.add(w.Account)
	err := db.exec(ctx, "DELETE FROM omitted_operations WHERE account = ? AND ? IN ('', basis) AND starts_at < ? AND ends_at > ?", w.Account, w.Basis, w.To, w.From)
	if err != nil {
		return err
	}
	return saveCoverageChange(ctx, db, stored, report.CoverageChange{
		Account: w.Account, Action: report.CoverageWithdrawn, Basis: w.Basis, From: w.From, To: w.To, Reason: w.Reason,
	})
}

// restate replaces an account's periods, and notes the stretches that have fallen due.
func (b *reportBatch) restate(ctx context.Context, db session, account events.AccountName, periods []*coverageRow) error {
	before, err := list[coverageRow](ctx, db, coverageTable.selectAll()+"WHERE account = ?", account)
	if err != nil {
		return err
	}
	for _, period := range periods {
		stretch := *period
		if i := slices.IndexFunc(before, func(old coverageRow) bool {
			return old.Basis == period.Basis && old.From.Equal(period.From) && old.DueBefore.After(old.From) && old.Except == period.Except
		}); i >= 0 {
			stretch.From = before[i].DueBefore
		}
		if stretch.From.Before(stretch.DueBefore) {
			b.newlyDue = append(b.newlyDue, reconcile.Coverage{Account: account, From: stretch.From, DueBefore: stretch.DueBefore})
		}
	}
	for _, old := range before {
		if !slices.ContainsFunc(periods, func(p *coverageRow) bool {
			return p.Basis == old.Basis && !p.From.After(old.From) && !p.DueBefore.Before(old.DueBefore) && p.Except == old.Except
		}) {
			b.lessCovered.add(account)
		}
	}
	if err := db.exec(ctx, "DELETE FROM coverage WHERE account = ?", account); err != nil {
		return err
	}
	return insert(ctx, db, coverageTable, "", periods)
}

// saveAccounts notes the lines that are judged anew because an account's start has moved, or its transfers have begun.
func (b *reportBatch) saveAccounts(ctx context.Context, db session, rebuilding bool) error {
	for name, changes := range b.accounts {
		account, _, err := first[ReportAccount](ctx, db, reportAccountsTable.selectAll()+"WHERE account = ?", name)
		if err != nil {
			return err
		}
		before := account
		account.Account = name
		for _, change := range changes {
			change(&account)
		}
		if err := db.put(ctx, reportAccountsTable, &account); err != nil {
			return err
		}
		if !rebuilding && !account.StartsAt.Equal(before.StartsAt) {
			ends := []time.Time{before.StartsAt, account.StartsAt}
			slices.SortFunc(ends, time.Time.Compare)
			err = b.noteLines(ctx, db, report.Selection{Account: name, From: ends[0], To: ends[1]})
		}
		if err == nil && !rebuilding && !account.TransfersFrom.Equal(before.TransfersFrom) {
			err = b.noteLines(ctx, db, report.Selection{Account: name, From: account.TransfersFrom})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *reportBatch) noteLines(ctx context.Context, db session, booked report.Selection) error {
	where, args := selected(booked, "booked_at")
	scopes, err := list[scope](ctx, db, "SELECT DISTINCT scope FROM report_lines "+where, args...)
	b.scopes.add(scopes...)
	return err
}

// noteDue adds the orders that may now lack a line: those of the periods, and those that were waiting.
func noteDue(ctx context.Context, db session, periods []reconcile.Coverage, scopes *orderedSet[scope]) error {
	if len(periods) == 0 {
		return nil
	}
	for _, period := range periods {
		err := noteOrders(ctx, db, scopes, "SELECT order_id FROM operations"+db.dialect.indexedBy("operations_created")+
			" WHERE created_at >= ? AND created_at < ? AND account = ? AND "+movesMoney+
			" AND NOT EXISTS (SELECT 1 FROM reconciled_operations WHERE operation_id = operations.id)",
			period.From, period.DueBefore, period.Account)
		if err != nil {
			return err
		}
	}
	return noteOrders(ctx, db, scopes, "SELECT order_id FROM reconciled_operations WHERE result = 'not_due'")
}

func noteOrders(ctx context.Context, db session, scopes *orderedSet[scope], query string, args ...any) error {
	var order events.OrderID
	return db.each(ctx, []any{&order}, func() error { scopes.add(orderScope(order)); return nil }, query, args...)
}
