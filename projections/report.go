package projections

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
)

// errRebuilding means that the views cannot yet say what is reconciled.
var errRebuilding = errors.New("the views are being rebuilt")

// Reconciliation sums up the selected operations, lines, payouts and breaks.
// Its cost grows with the selection.
func (s *Store) Reconciliation(ctx context.Context, selection report.Selection) (summary report.Summary, err error) {
	err = s.read(ctx, func(db session) error {
		summary, err = summarize(ctx, db, selection)
		return err
	})
	return summary, err
}

// WriteReport writes a reconciliation with its breaks, all as of one position in the log.
func (s *Store) WriteReport(ctx context.Context, w io.Writer, selection report.Selection, format report.Format) (report.Summary, error) {
	return s.writeReport(ctx, w, selection, format, time.Time{})
}

func (s *Store) writeReport(ctx context.Context, w io.Writer, selection report.Selection, format report.Format, asOf time.Time) (summary report.Summary, err error) {
	err = s.read(ctx, func(db session) error {
		if summary, err = summarize(ctx, db, selection); err != nil {
			return err
		}
		summary.AsOf = asOf.UTC()
		return format.Write(w, summary, func(status report.BreakStatus, visit func(*reconcile.Break) error) error {
			return eachBreak(ctx, db, BreakFilter{Selection: selection, Status: status}, visit)
		})
	})
	return summary, err
}

func summarize(ctx context.Context, db session, selection report.Selection) (report.Summary, error) {
	r := report.Summary{Selection: selection, BreakCounts: []report.BreakCount{}, Ours: []report.OurTotal{}, Theirs: []report.TheirTotal{}}
	state, err := loadState(ctx, db)
	if err != nil {
		return r, err
	}
	if r.Sequence = uint64(state.Sequence); state.Rebuilding {
		return r, errRebuilding
	}
	for _, add := range []func(context.Context, session, *report.Summary) error{countBreaks, addOurs, addTheirs, addCoverage} {
		if err := add(ctx, db, &r); err != nil {
			return r, err
		}
	}
	if r.Corrections, r.LaterCorrections, err = loadCorrections(ctx, db, selection); err != nil {
		return r, err
	}
	payouts, err := loadPayouts(ctx, db, selection)
	r.Payouts = append([]reconcile.Payout{}, payouts...)
	return r, err
}

func countBreaks(ctx context.Context, db session, r *report.Summary) error {
	where, args := selected(r.Selection, "occurred_at")
	counts, err := list[report.BreakCount](ctx, db, "SELECT account, kind, count(*) - count(explained_at) AS open, count(explained_at) AS explained "+
		"FROM breaks "+where+"GROUP BY account, kind ORDER BY account, kind", args...)
	for _, count := range counts {
		r.BreakCounts, r.OpenBreaks = append(r.BreakCounts, count), r.OpenBreaks+count.Open
	}
	return err
}

func addOurs(ctx context.Context, db session, r *report.Summary) error {
	var (
		key, last report.OurTotal
		result    reconcile.Result
		tally     report.Tally
	)
	where, args := selected(r.Selection, "created_at")
	return db.each(ctx, []any{&key.Account, &key.Currency, &key.Type, &key.Adopted, &result, &tally.Count, &tally.Amount}, func() error {
		if key != last {
			r.Ours, last = append(r.Ours, key), key
		}
		total := &r.Ours[len(r.Ours)-1]
		tally.Amount = reconcile.Signed(key.Type, events.Money{Amount: tally.Amount}).Amount
		switch result {
		case reconcile.Matched:
			total.Matched = tally
		case reconcile.NotDue:
			total.NotDue = tally
		case reconcile.Broken:
			total.Broken = tally
		}
		total.All = report.Tally{Count: total.All.Count + tally.Count, Amount: total.All.Amount + tally.Amount}
		return nil
	}, "SELECT account, currency, type, adopted, coalesce(result, 'not_due'), count(*), CAST(sum(amount) AS BIGINT) "+
		"FROM operations LEFT JOIN reconciled_operations ON operation_id = id "+where+"AND "+movesMoney+
		" GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4", args...)
}

func addTheirs(ctx context.Context, db session, r *report.Summary) error {
	var (
		key, last   report.TheirTotal
		lineType    events.LineType
		lines       int64
		booked, fee events.Amount
	)
	where, args := selected(r.Selection, "booked_at")
	return db.each(ctx, []any{&key.Account, &key.Currency, &lineType, &lines, &booked, &fee}, func() error {
		if key != last {
			r.Theirs, last = append(r.Theirs, key), key
		}
		r.Theirs[len(r.Theirs)-1].Add(lineType, lines, booked, fee)
		return nil
	}, "SELECT account, currency, type, count(*), CAST(sum(booked) AS BIGINT), CAST(sum(fee) AS BIGINT) FROM report_lines "+
		where+"AND currency <> '' AND type NOT IN ('payout', 'payout_reversal') GROUP BY 1, 2, 3 ORDER BY 1, 2", args...)
}

func addCoverage(ctx context.Context, db session, r *report.Summary) error {
	covered, err := loadCoverage(ctx, db)
	if err != nil {
		return err
	}
	r.Coverage = slices.DeleteFunc(covered, func(c reconcile.Coverage) bool { return r.Account != "" && c.Account != r.Account })
	where, args := eachPeriod(r.Selection, func(from, to time.Time) (string, []any) {
		starts, args := between("starts_at", time.Time{}, to)
		if from.IsZero() {
			return starts, args
		}
		return starts + " AND ends_at > ?", append(args, from)
	})
	rows, err := list[coverageChangeRow](ctx, db, coverageHistoryTable.selectAll()+where+"ORDER BY account, sequence", args...)
	r.CoverageHistory = make([]report.CoverageChange, len(rows))
	for i, row := range rows {
		r.CoverageHistory[i] = row.CoverageChange
	}
	return err
}
