package projections

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// BreakKind says how the ledger and a provider's reports differ.
type BreakKind string

// The kinds of break. docs/reconciliation.md says when each is raised.
const (
	BreakOursOnly        BreakKind = "ours_only"
	BreakTheirsOnly      BreakKind = "theirs_only"
	BreakDuplicateCharge BreakKind = "duplicate_charge"
	BreakAmount          BreakKind = "amount"
	BreakCurrency        BreakKind = "currency"
	BreakState           BreakKind = "state"
	BreakPayout          BreakKind = "payout"
)

// BreakKinds lists every kind.
func BreakKinds() []BreakKind {
	return []BreakKind{BreakOursOnly, BreakTheirsOnly, BreakDuplicateCharge, BreakAmount, BreakCurrency, BreakState, BreakPayout}
}

// Break is one difference between the ledger and a provider's reports. Its
// amounts are signed: what the merchant gains is positive.
type Break struct {
	ID      events.BreakID     `json:"id"`
	Kind    BreakKind          `json:"kind"`
	Account events.AccountName `json:"account"`
	// At is the time of the operation, or else of the line or payout.
	At          time.Time          `json:"at"`
	Operation   events.OperationID `json:"operation_id,omitempty"`
	OrderID     events.OrderID     `json:"order_id,omitempty"`
	Reference   events.Reference   `json:"provider_reference,omitempty"`
	Line        events.LineID      `json:"line_id,omitempty"`
	Ours        events.Money       `json:"ours,omitzero"`
	Theirs      events.Money       `json:"theirs,omitzero"`
	Detail      string             `json:"detail"`
	Explanation Explanation        `json:"explanation,omitzero"`
	scope       scope
}

// Explanation closes a break.
type Explanation struct {
	Reason string       `json:"reason"`
	Actor  events.Actor `json:"actor"`
	At     time.Time    `json:"at"`
}

// Open reports whether nobody has explained the break.
func (b *Break) Open() bool { return b.Explanation.At.IsZero() }

// identified derives the id from the amounts too, so that an explanation
// never closes a difference other than the one that its author saw.
func identified(subject string, b Break) Break {
	b.ID = events.BreakID(events.NewEntityID(events.EntityBreak, string(b.Account), string(b.Kind), subject, b.Ours.String(), b.Theirs.String()))
	b.scope = scope(b.ID)
	return b
}

var breaksTable = &table{
	name: "breaks",
	columns: []string{
		"id TEXT", "kind TEXT", "account TEXT", "occurred_at TIMESTAMP", "operation_id TEXT", "order_id TEXT",
		"provider_reference TEXT", "line_id TEXT", "ours BIGINT", "our_currency TEXT", "theirs BIGINT", "their_currency TEXT",
		"detail TEXT", "explanation TEXT", "explained_by TEXT", "explained_at TIMESTAMP", "scope TEXT",
	},
	key: []string{"scope", "id"},
	indexes: []index{
		{name: "id", on: "(id)", forFold: true},
		{name: "group", on: "(account, kind, occurred_at, id) WHERE explained_at IS NULL"},
		{name: "explained", on: "(account, kind, occurred_at, id) WHERE explained_at IS NOT NULL"},
	},
}

func (b *Break) fields() []any {
	return []any{
		&b.ID, &b.Kind, &b.Account, &b.At, &b.Operation, &b.OrderID,
		&b.Reference, &b.Line, &b.Ours.Amount, &b.Ours.Currency, &b.Theirs.Amount, &b.Theirs.Currency,
		&b.Detail, &b.Explanation.Reason, &b.Explanation.Actor, &b.Explanation.At, &b.scope,
	}
}

// BreakCount is how many breaks of a kind an account has.
type BreakCount struct {
	Account   events.AccountName `json:"account"`
	Kind      BreakKind          `json:"kind"`
	Open      int64              `json:"open"`
	Explained int64              `json:"explained"`
}

var breakTotalsTable = &table{
	name:    "break_totals",
	columns: []string{"account TEXT", "kind TEXT", "open BIGINT", "explained BIGINT"},
	key:     []string{"account", "kind"},
}

func (c *BreakCount) fields() []any { return []any{&c.Account, &c.Kind, &c.Open, &c.Explained} }

// explanation is a break's latest. It outlives the break, which may come back.
type explanation struct {
	id events.BreakID
	Explanation
}

var explanationsTable = &table{
	name:    "break_explanations",
	columns: []string{"break_id TEXT", "reason TEXT", "actor TEXT", "explained_at TIMESTAMP"},
	key:     []string{"break_id"},
}

func (e *explanation) fields() []any { return []any{&e.id, &e.Reason, &e.Actor, &e.At} }

func saveExplanations(ctx context.Context, db session, explanations []explanation) error {
	for _, e := range explanations {
		if err := db.put(ctx, explanationsTable, e.fields()); err != nil {
			return err
		}
		found, err := list[Break](ctx, db, breaksTable.selectAll()+"WHERE id = ?", e.id)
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
func saveLastingBreaks(ctx context.Context, db session, found []Break) error {
	for _, each := range found {
		var exists int
		if err := db.one(ctx, []any{&exists}, "SELECT 1 FROM breaks WHERE id = ?", each.ID); err != nil {
			return err
		}
		if exists == 0 {
			if err := swapBreaks(ctx, db, nil, []Break{each}); err != nil {
				return err
			}
		}
	}
	return nil
}

func replaceBreaks(ctx context.Context, db session, scopes []scope, found []Break) error {
	old, err := listIn[Break](ctx, db, breaksTable.selectAll()+"WHERE scope IN", scopes)
	if err != nil {
		return err
	}
	return swapBreaks(ctx, db, old, found)
}

// swapBreaks is the only writer of breaks, so that their explanations and totals stay true.
func swapBreaks(ctx context.Context, db session, old, found []Break) error {
	if len(old) == 0 && len(found) == 0 {
		return nil
	}
	if err := attachExplanations(ctx, db, found); err != nil {
		return err
	}
	totals := map[BreakCount]*BreakCount{}
	count := func(b *Break, change int64) {
		key := BreakCount{Account: b.Account, Kind: b.Kind}
		if totals[key] == nil {
			totals[key] = &BreakCount{Account: b.Account, Kind: b.Kind}
		}
		if b.Open() {
			totals[key].Open += change
		} else {
			totals[key].Explained += change
		}
	}
	for i := range old {
		count(&old[i], -1)
		if err := db.exec(ctx, "DELETE FROM breaks WHERE scope = ? AND id = ?", old[i].scope, old[i].ID); err != nil {
			return err
		}
	}
	// Reports that contradict each other can lead to one break twice.
	var once []*Break
	seen := make(map[[2]string]bool, len(found))
	for i := range found {
		if key := [2]string{string(found[i].scope), string(found[i].ID)}; !seen[key] {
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

func attachExplanations(ctx context.Context, db session, found []Break) error {
	ids := make([]events.BreakID, len(found))
	for i := range found {
		ids[i] = found[i].ID
	}
	explanations, err := listIn[explanation](ctx, db, explanationsTable.selectAll()+"WHERE break_id IN", ids)
	byID := make(map[events.BreakID]Explanation, len(explanations))
	for _, e := range explanations {
		byID[e.id] = e.Explanation
	}
	for i := range found {
		found[i].Explanation = byID[found[i].ID]
	}
	return err
}
