package projections

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// errRebuilding means that the views cannot yet say what is reconciled.
var errRebuilding = errors.New("the views are being rebuilt")

// Reconciliation sums up a selection. Its breaks, which can be many, are listed apart.
type Reconciliation struct {
	Selection
	// Sequence is the last record of the log that it takes in.
	Sequence    streams.Sequence `json:"sequence"`
	OpenBreaks  int64            `json:"open_breaks"`
	BreakCounts []BreakCount     `json:"break_counts"`
	Ours        []OurTotal       `json:"ours"`
	Theirs      []TheirTotal     `json:"theirs"`
	Payouts     []Payout         `json:"payouts"`
	Coverage    []Coverage       `json:"coverage"`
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
	All      Tally              `json:"all"`
	Matched  Tally              `json:"matched"`
	NotDue   Tally              `json:"not_due"`
	Broken   Tally              `json:"broken"`
}

// TheirTotal is a control total of the balance's lines, other than payouts.
type TheirTotal struct {
	Account  events.AccountName `json:"account"`
	Currency events.Currency    `json:"currency"`
	TieOut
}

// Reconciliation sums up the selected operations, lines, payouts and breaks.
// Its cost grows with the selection.
func (s *Store) Reconciliation(ctx context.Context, selection Selection) (summary Reconciliation, err error) {
	err = s.read(ctx, func(db session) error {
		summary, err = summarize(ctx, db, selection)
		return err
	})
	return summary, err
}

// ReportFormat is a way to write a reconciliation.
type ReportFormat string

// The formats.
const (
	ReportTable ReportFormat = "table"
	ReportJSON  ReportFormat = "json"
	ReportCSV   ReportFormat = "csv"
)

// breakSource visits a selection's breaks of one status, or of both.
type breakSource func(status BreakStatus, visit func(*Break) error) error

// WriteReport writes a reconciliation with its breaks, all as of one position in the log.
func (s *Store) WriteReport(ctx context.Context, w io.Writer, selection Selection, format ReportFormat) (summary Reconciliation, err error) {
	write, ok := map[ReportFormat]func(io.Writer, Reconciliation, breakSource) error{
		ReportTable: writeReportTable, ReportJSON: writeReportJSON, ReportCSV: writeReportCSV,
	}[format]
	if !ok {
		return summary, fmt.Errorf("the format %q is not table, json or csv", format)
	}
	err = s.read(ctx, func(db session) error {
		if summary, err = summarize(ctx, db, selection); err != nil {
			return err
		}
		return write(w, summary, func(status BreakStatus, visit func(*Break) error) error {
			return eachBreak(ctx, db, BreakFilter{Selection: selection, Status: status}, visit)
		})
	})
	return summary, err
}

func summarize(ctx context.Context, db session, selection Selection) (Reconciliation, error) {
	r := Reconciliation{Selection: selection, BreakCounts: []BreakCount{}, Ours: []OurTotal{}, Theirs: []TheirTotal{}}
	state, err := loadState(ctx, db)
	if err != nil {
		return r, err
	}
	if r.Sequence = state.Sequence; state.Rebuilding {
		return r, errRebuilding
	}
	for _, part := range []func(context.Context, session) error{r.countBreaks, r.addOurs, r.addTheirs} {
		if err := part(ctx, db); err != nil {
			return r, err
		}
	}
	payouts, err := loadPayouts(ctx, db, selection)
	if err != nil {
		return r, err
	}
	covered, err := loadCoverage(ctx, db)
	r.Payouts = append([]Payout{}, payouts...)
	r.Coverage = slices.DeleteFunc(append([]Coverage{}, covered...), func(c Coverage) bool {
		return selection.Account != "" && c.Account != selection.Account
	})
	return r, err
}

func (r *Reconciliation) countBreaks(ctx context.Context, db session) error {
	var count BreakCount
	where, args := r.where("occurred_at")
	return db.each(ctx, count.fields(), func() error {
		r.BreakCounts, r.OpenBreaks = append(r.BreakCounts, count), r.OpenBreaks+count.Open
		return nil
	}, "SELECT account, kind, count(*) - count(explained_at), count(explained_at) FROM breaks "+where+
		"GROUP BY account, kind ORDER BY account, kind", args...)
}

func (r *Reconciliation) addOurs(ctx context.Context, db session) error {
	var (
		key     OurTotal
		verdict result
		tally   Tally
	)
	where, args := r.where("created_at")
	return db.each(ctx, []any{&key.Account, &key.Currency, &key.Type, &verdict, &tally.Count, &tally.Amount}, func() error {
		last := len(r.Ours) - 1
		if last < 0 || r.Ours[last].Account != key.Account || r.Ours[last].Currency != key.Currency || r.Ours[last].Type != key.Type {
			r.Ours, last = append(r.Ours, key), last+1
		}
		total := &r.Ours[last]
		tally.Amount = signed(key.Type, events.Money{Amount: tally.Amount}).Amount
		*map[result]*Tally{resultMatched: &total.Matched, resultNotDue: &total.NotDue, resultBreak: &total.Broken}[verdict] = tally
		total.All = Tally{total.All.Count + tally.Count, total.All.Amount + tally.Amount}
		return nil
	}, "SELECT account, currency, type, coalesce(result, 'not_due'), count(*), CAST(sum(amount) AS BIGINT) "+
		"FROM operations LEFT JOIN reconciled_operations ON operation_id = id "+where+"AND "+movesMoney+
		" GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3", args...)
}

func (r *Reconciliation) addTheirs(ctx context.Context, db session) error {
	var (
		key         TheirTotal
		lineType    events.LineType
		lines       int64
		booked, fee events.Amount
	)
	where, args := r.where("booked_at")
	return db.each(ctx, []any{&key.Account, &key.Currency, &lineType, &lines, &booked, &fee}, func() error {
		last := len(r.Theirs) - 1
		if last < 0 || r.Theirs[last].Account != key.Account || r.Theirs[last].Currency != key.Currency {
			r.Theirs, last = append(r.Theirs, key), last+1
		}
		r.Theirs[last].add(lineType, lines, booked, fee)
		return nil
	}, "SELECT account, currency, type, count(*), CAST(sum(booked) AS BIGINT), CAST(sum(fee) AS BIGINT) FROM report_lines "+
		where+"AND currency <> '' AND type <> 'payout' GROUP BY 1, 2, 3 ORDER BY 1, 2", args...)
}
