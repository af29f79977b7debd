package projections

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
)

// breakRow is a row of breaks.
type breakRow struct {
	ID            events.BreakID
	Kind          reconcile.BreakKind
	Account       events.AccountName
	At            time.Time          `db:"occurred_at"`
	Operation     events.OperationID `db:"operation_id"`
	Order         events.OrderID     `db:"order_id"`
	Reference     events.Reference   `db:"provider_reference"`
	Line          events.LineID      `db:"line_id"`
	Ours          events.Amount
	OurCurrency   events.Currency `db:"our_currency"`
	Theirs        events.Amount
	TheirCurrency events.Currency `db:"their_currency"`
	Detail        string
	Explanation   string
	ExplainedBy   events.Actor `db:"explained_by"`
	ExplainedAt   time.Time    `db:"explained_at"`
	Scope         scope
}

var breaksTable = &table{
	name:    "breaks",
	columns: columnsOf[breakRow](),
	key:     []string{"scope", "id"},
	indexes: []index{
		{name: "id", on: "(id)", forFold: true},
		{name: "group", on: "(account, kind, occurred_at, id) WHERE explained_at IS NULL"},
		{name: "explained", on: "(account, kind, occurred_at, id) WHERE explained_at IS NOT NULL"},
		{name: "waiting", on: "(occurred_at, id) WHERE explained_at IS NULL"},
		{name: "line", on: "(line_id)"},
	},
}

func breakRows(in scope, found []reconcile.Break) []breakRow {
	rows := make([]breakRow, len(found))
	for i, b := range found {
		rows[i] = breakRow{
			ID: b.ID, Kind: b.Kind, Account: b.Account, At: b.At, Operation: b.Operation, Order: b.OrderID, Reference: b.Reference, Line: b.Line,
			Ours: b.Ours.Amount, OurCurrency: b.Ours.Currency, Theirs: b.Theirs.Amount, TheirCurrency: b.Theirs.Currency, Detail: b.Detail, Scope: in,
		}
	}
	return rows
}

func listBreaks(ctx context.Context, db session, query string, args ...any) ([]reconcile.Break, error) {
	rows, err := list[breakRow](ctx, db, breaksTable.selectAll()+query, args...)
	found := make([]reconcile.Break, len(rows))
	for i, r := range rows {
		found[i] = reconcile.Break{
			ID: r.ID, Kind: r.Kind, Account: r.Account, At: r.At, Operation: r.Operation, OrderID: r.Order, Reference: r.Reference, Line: r.Line,
			Ours: events.Money{Amount: r.Ours, Currency: r.OurCurrency}, Theirs: events.Money{Amount: r.Theirs, Currency: r.TheirCurrency},
			Detail: r.Detail, Explanation: reconcile.Explanation{Reason: r.Explanation, Actor: r.ExplainedBy, At: r.ExplainedAt},
		}
	}
	return found, err
}

var breakTotalsTable = &table{name: "break_totals", columns: columnsOf[report.BreakCount](), key: []string{"account", "kind"}}

// explanation is all that has been said of a break. It outlives the break, which may come back.
type explanation struct {
	Break  events.BreakID `db:"break_id"`
	Reason string
	Actor  events.Actor
	At     time.Time `db:"explained_at"`
}

var explanationsTable = &table{name: "break_explanations", columns: columnsOf[explanation](), key: []string{"break_id"}}

func (e explanation) plain() reconcile.Explanation {
	return reconcile.Explanation{Reason: e.Reason, Actor: e.Actor, At: e.At}
}

func saveExplanations(ctx context.Context, db session, explanations []explanation) error {
	for _, e := range explanations {
		earlier, _, err := first[explanation](ctx, db, explanationsTable.selectAll()+"WHERE break_id = ?", e.Break)
		if err != nil {
			return err
		}
		all := earlier.plain().And(e.plain())
		if err := db.put(ctx, explanationsTable, &explanation{e.Break, all.Reason, all.Actor, all.At}); err != nil {
			return err
		}
		found, err := list[breakRow](ctx, db, breaksTable.selectAll()+"WHERE id = ?", e.Break)
		if err != nil {
			return err
		}
		if err := swapBreaks(ctx, db, found, slices.Clone(found)); err != nil {
			return err
		}
	}
	return nil
}

// saveLastingBreaks lets the first under an id stand. Each is a scope of its own.
func saveLastingBreaks(ctx context.Context, db session, found []reconcile.Break) error {
	for i, each := range found {
		_, exists, err := first[int](ctx, db, "SELECT 1 FROM breaks WHERE id = ?", each.ID)
		if err == nil && !exists {
			err = swapBreaks(ctx, db, nil, breakRows(scope(each.ID), found[i:i+1]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func replaceBreaks(ctx context.Context, db session, scopes []scope, found []breakRow) error {
	old, err := listIn[breakRow](ctx, db, breaksTable.selectAll()+"WHERE scope IN", scopes)
	if err != nil {
		return err
	}
	return swapBreaks(ctx, db, old, found)
}

// swapBreaks is the only writer of breaks, so that their explanations and totals stay true.
func swapBreaks(ctx context.Context, db session, old, found []breakRow) error {
	if len(old) == 0 && len(found) == 0 {
		return nil
	}
	if err := attachExplanations(ctx, db, found); err != nil {
		return err
	}
	totals := map[report.BreakCount]*report.BreakCount{}
	count := func(b *breakRow, change int64) {
		key := report.BreakCount{Account: b.Account, Kind: b.Kind}
		if totals[key] == nil {
			totals[key] = new(key)
		}
		if b.ExplainedAt.IsZero() {
			totals[key].Open += change
		} else {
			totals[key].Explained += change
		}
	}
	for i := range old {
		count(&old[i], -1)
		if err := db.exec(ctx, "DELETE FROM breaks WHERE scope = ? AND id = ?", old[i].Scope, old[i].ID); err != nil {
			return err
		}
	}
	// Reports that contradict each other can lead to one break twice.
	var once []*breakRow
	seen := make(map[[2]string]bool, len(found))
	for i := range found {
		if key := [2]string{string(found[i].Scope), string(found[i].ID)}; !seen[key] {
			seen[key], once = true, append(once, &found[i])
			count(&found[i], 1)
		}
	}
	if err := insert(ctx, db, breaksTable, "", once); err != nil {
		return err
	}
	if err := insert(ctx, db, breakTotalsTable, breakTotalsTable.adding(), slices.Collect(maps.Values(totals))); err != nil {
		return err
	}
	return db.exec(ctx, "DELETE FROM break_totals WHERE open = 0 AND explained = 0")
}

func attachExplanations(ctx context.Context, db session, found []breakRow) error {
	ids := make([]events.BreakID, len(found))
	for i := range found {
		ids[i] = found[i].ID
	}
	explanations, err := listIn[explanation](ctx, db, explanationsTable.selectAll()+"WHERE break_id IN", ids)
	byID := make(map[events.BreakID]explanation, len(explanations))
	for _, e := range explanations {
		byID[e.Break] = e
	}
	for i := range found {
		e := byID[found[i].ID]
		found[i].Explanation, found[i].ExplainedBy, found[i].ExplainedAt = e.Reason, e.Actor, e.At
	}
	return err
}
