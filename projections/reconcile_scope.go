package projections

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// scope is what is reconciled together: an order, or the lines of a payment that no order has.
type scope string

const orderPrefix = "order "

func orderScope(order events.OrderID) scope { return scope(orderPrefix + order) }

func strayScope(account events.AccountName, payment events.Reference) scope {
	return scope("line " + string(account) + " " + string(payment))
}

func (s *scope) fields() []any { return []any{s} }

// claim is what reconciliation needs of an operation.
type claim struct {
	sequence       streams.Sequence
	id, payment    events.OperationID
	order          events.OrderID
	kind           events.Kind
	account        events.AccountName
	money          events.Money
	capture        events.CaptureMode
	state          events.State
	reason         events.Reason
	created, since time.Time
	reference      events.Reference
	// further are its other references, from duplicate_references.
	further []events.Reference
}

const (
	claimColumns = "o.sequence, o.id, o.payment_id, o.order_id, o.type, o.account, o.amount, o.currency, o.capture, " +
		"o.state, o.reason, o.created_at, o.state_since, "
	selectClaims          = "SELECT " + claimColumns + "o.provider_reference FROM operations o "
	selectDuplicateClaims = "SELECT " + claimColumns + "d.provider_reference FROM duplicate_references d JOIN operations o ON o.id = d.operation_id "
)

func (c *claim) fields() []any {
	return []any{
		&c.sequence, &c.id, &c.payment, &c.order, &c.kind, &c.account, &c.money.Amount, &c.money.Currency, &c.capture,
		&c.state, &c.reason, &c.created, &c.since, &c.reference,
	}
}

// movesMoney is claim.moves in SQL.
const movesMoney = "(state = 'succeeded' OR state = 'reversed' AND reason = 'disputed') AND " +
	"(type IN ('capture', 'refund') OR type = 'payment' AND capture <> 'manual')"

// moves reports whether the operation should have a line that stands. A
// dispute has lines of its own, and a hold's money moves with its captures.
func (c *claim) moves() bool {
	return c.done() && c.kind != events.KindCancel && !c.manual()
}

func (c *claim) done() bool {
	return c.state == events.StateSucceeded || c.state == events.StateReversed && c.reason == events.ReasonDisputed
}

func (c *claim) manual() bool {
	return c.kind == events.KindPayment && c.capture == events.CaptureManual
}

func (c *claim) knownAs(reference events.Reference) bool {
	return reference != "" && (c.reference == reference || slices.Contains(c.further, reference))
}

// signed gives an operation's money the sign that its line has.
func signed(kind events.Kind, money events.Money) events.Money {
	if kind == events.KindRefund {
		money.Amount = -money.Amount
	}
	return money
}

type result string

const (
	resultMatched result = "matched"
	resultNotDue  result = "not_due"
	resultBreak   result = "break"
)

// verdict is a row of reconciled_operations. An operation that neither a line
// nor coverage has reached has none, and is not due.
type verdict struct {
	operation events.OperationID
	order     events.OrderID
	result    result
}

var verdictsTable = &table{
	name:    "reconciled_operations",
	columns: []string{"operation_id TEXT", "order_id TEXT", "result TEXT"},
	key:     []string{"operation_id"},
	indexes: []index{{name: "waiting", on: "(order_id) WHERE result = 'not_due'"}},
}

func (v *verdict) fields() []any { return []any{&v.operation, &v.order, &v.result} }

// reconcile draws the scopes' verdicts and breaks afresh.
func reconcile(ctx context.Context, db session, covered coverage, scopes []scope) error {
	var (
		orders orderedSet[events.OrderID]
		strays []scope
	)
	for _, s := range scopes {
		if order, ours := strings.CutPrefix(string(s), orderPrefix); ours {
			orders.add(events.OrderID(order))
		} else {
			strays = append(strays, s)
		}
	}
	for chunk := range slices.Chunk(strays, keysPerQuery) {
		if err := reconcileStrays(ctx, db, chunk, &orders); err != nil {
			return err
		}
	}
	for chunk := range slices.Chunk(orders.members, keysPerQuery) {
		if err := reconcileOrders(ctx, db, covered, chunk); err != nil {
			return err
		}
	}
	return nil
}

// reconcileStrays hands lines to the orders that have turned up for them. The rest are the provider's alone.
func reconcileStrays(ctx context.Context, db session, scopes []scope, orders *orderedSet[events.OrderID]) error {
	lines, err := loadLines(ctx, db, scopes)
	if err != nil {
		return err
	}
	if err := placeByOperation(ctx, db, lines); err != nil {
		return err
	}
	if err := placeByPayment(ctx, db, lines); err != nil {
		return err
	}
	var placed []*line
	left := map[scope][]*line{}
	for _, l := range lines {
		if l.order == "" {
			left[l.scope] = append(left[l.scope], l)
		} else {
			placed = append(placed, l)
			orders.add(l.order)
		}
	}
	var m matcher
	for _, s := range scopes {
		m.scope = s
		m.matchStrays(left[s])
	}
	if err := insert(ctx, db, linesTable, linesTable.replacing(), placed); err != nil {
		return err
	}
	return replaceBreaks(ctx, db, scopes, m.breaks)
}

func reconcileOrders(ctx context.Context, db session, covered coverage, orders []events.OrderID) error {
	scopes := make([]scope, len(orders))
	for i, order := range orders {
		scopes[i] = orderScope(order)
	}
	lines, err := loadLines(ctx, db, scopes)
	if err != nil {
		return err
	}
	claims, err := loadClaims(ctx, db, orders)
	if err != nil {
		return err
	}
	linesOf, claimsOf := map[events.OrderID][]*line{}, map[events.OrderID][]*claim{}
	for _, l := range lines {
		linesOf[l.order] = append(linesOf[l.order], l)
	}
	ids := make([]any, len(claims))
	for i, c := range claims {
		claimsOf[c.order], ids[i] = append(claimsOf[c.order], c), c.id
	}
	m := matcher{covered: covered}
	for i, order := range orders {
		m.scope = scopes[i]
		m.matchOrder(claimsOf[order], linesOf[order])
	}
	for chunk := range slices.Chunk(ids, keysPerQuery) {
		if err := db.exec(ctx, "DELETE FROM reconciled_operations WHERE operation_id IN "+placeholders(len(chunk)), chunk...); err != nil {
			return err
		}
	}
	if err := insert(ctx, db, verdictsTable, verdictsTable.keeping(), m.verdicts); err != nil {
		return err
	}
	return replaceBreaks(ctx, db, scopes, m.breaks)
}

// loadLines returns the scopes' lines in order of time.
func loadLines(ctx context.Context, db session, scopes []scope) ([]*line, error) {
	lines, err := listIn[line](ctx, db, linesTable.selectAll()+"WHERE scope IN", scopes)
	slices.SortFunc(lines, func(a, b line) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) })
	return pointersTo(lines), err
}

// loadClaims returns the orders' operations in order of creation.
func loadClaims(ctx context.Context, db session, orders []events.OrderID) ([]*claim, error) {
	claims, err := listIn[claim](ctx, db, selectClaims+"WHERE order_id IN", orders)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(claims, func(a, b claim) int { return cmp.Compare(a.sequence, b.sequence) })
	ids, byID := make([]events.OperationID, len(claims)), make(map[events.OperationID]*claim, len(claims))
	for i := range claims {
		ids[i], byID[claims[i].id] = claims[i].id, &claims[i]
	}
	duplicates, err := listIn[DuplicateReference](ctx, db, duplicatesTable.selectAll()+"WHERE operation_id IN", ids)
	for _, d := range duplicates {
		byID[d.Operation].further = append(byID[d.Operation].further, d.Reference)
	}
	return pointersTo(claims), err
}

func pointersTo[T any](values []T) []*T {
	pointers := make([]*T, len(values))
	for i := range values {
		pointers[i] = &values[i]
	}
	return pointers
}
