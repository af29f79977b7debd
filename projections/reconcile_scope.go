package projections

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
)

// scope is what is reconciled together: an order, or the lines of a payment, transfer or payout that no order has.
type scope string

const orderPrefix = "order "

func orderScope(order events.OrderID) scope { return scope(orderPrefix + order) }

func strayScope(account events.AccountName, payment events.Reference) scope {
	return scope("line " + string(account) + " " + string(payment))
}

// These select a reconcile.Operation.
const (
	reconciledColumns = "o.sequence, o.id, o.payment_id, o.transfer_id, o.destination, o.order_id, o.type, o.reference, o.account, o.amount, o.currency, o.capture, " +
		"o.state, o.reason, o.created_at, o.state_since, o.method, o.adopted, o.paid_at, "
	selectOperations = "SELECT " + reconciledColumns + "o.provider_reference FROM operations o "
	selectDuplicates = "SELECT " + reconciledColumns + "d.provider_reference FROM duplicate_references d JOIN operations o ON o.id = d.operation_id "
)

// movesMoney is reconcile.Operation.Moves in SQL.
const movesMoney = "(state = 'succeeded' OR state = 'reversed' AND reason IN ('disputed', 'review_rejected')) AND " +
	"(type IN ('capture', 'refund', 'transfer', 'transfer_reversal') OR type = 'payment' AND capture <> 'manual' OR type = 'payout' AND destination = '')"

var resultsTable = &table{
	name:    "reconciled_operations",
	columns: columnsOf[reconcile.Reconciled](),
	key:     []string{"operation_id"},
	indexes: []index{{name: "waiting", on: "(order_id) WHERE result = 'not_due'"}},
}

// reconcileScopes draws the scopes' results and breaks afresh.
func reconcileScopes(ctx context.Context, db session, rules reconcile.Rules, scopes []scope) error {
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
		if err := reconcileStrays(ctx, db, rules, chunk, &orders); err != nil {
			return err
		}
	}
	for chunk := range slices.Chunk(orders.members, keysPerQuery) {
		if err := reconcileOrders(ctx, db, rules, chunk); err != nil {
			return err
		}
	}
	return nil
}

// reconcileStrays hands lines to the orders that have turned up for them. The rest are the provider's alone.
func reconcileStrays(ctx context.Context, db session, rules reconcile.Rules, scopes []scope, orders *orderedSet[events.OrderID]) error {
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
	var placed []*reconcile.Line
	left := map[scope][]*reconcile.Line{}
	for _, l := range lines {
		if l.Order == "" {
			left[scopeOf(l)] = append(left[scopeOf(l)], l)
		} else {
			placed = append(placed, l)
			orders.add(l.Order)
		}
	}
	var found []breakRow
	for _, s := range scopes {
		found = append(found, breakRows(s, rules.MatchStrays(left[s]))...)
	}
	if err := writeLines(ctx, db, placed); err != nil {
		return err
	}
	return replaceBreaks(ctx, db, scopes, found)
}

func reconcileOrders(ctx context.Context, db session, rules reconcile.Rules, orders []events.OrderID) error {
	scopes := make([]scope, len(orders))
	for i, order := range orders {
		scopes[i] = orderScope(order)
	}
	lines, err := loadLines(ctx, db, scopes)
	if err != nil {
		return err
	}
	operations, err := loadOperations(ctx, db, orders)
	if err != nil {
		return err
	}
	linesOf, operationsOf := map[events.OrderID][]*reconcile.Line{}, map[events.OrderID][]*reconcile.Operation{}
	for _, l := range lines {
		linesOf[l.Order] = append(linesOf[l.Order], l)
	}
	ids := make([]any, len(operations))
	for i, op := range operations {
		operationsOf[op.Order], ids[i] = append(operationsOf[op.Order], op), op.ID
	}
	var (
		results []*reconcile.Reconciled
		found   []breakRow
	)
	for i, order := range orders {
		outcome := rules.MatchOrder(operationsOf[order], linesOf[order])
		results, found = append(results, outcome.Results...), append(found, breakRows(scopes[i], outcome.Breaks)...)
	}
	for chunk := range slices.Chunk(ids, keysPerQuery) {
		if err := db.exec(ctx, "DELETE FROM reconciled_operations WHERE operation_id IN "+placeholders(len(chunk)), chunk...); err != nil {
			return err
		}
	}
	if err := insert(ctx, db, resultsTable, resultsTable.keeping(), results); err != nil {
		return err
	}
	return replaceBreaks(ctx, db, scopes, found)
}

// loadLines returns the scopes' lines in order of time.
func loadLines(ctx context.Context, db session, scopes []scope) ([]*reconcile.Line, error) {
	rows, err := listIn[lineRow](ctx, db, linesTable.selectAll()+"WHERE scope IN", scopes)
	slices.SortFunc(rows, func(a, b lineRow) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) })
	return pointersTo(linesOf(rows)), err
}

// loadOperations returns the orders' operations in order of creation.
func loadOperations(ctx context.Context, db session, orders []events.OrderID) ([]*reconcile.Operation, error) {
	operations, err := listIn[reconcile.Operation](ctx, db, selectOperations+"WHERE order_id IN", orders)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(operations, func(a, b reconcile.Operation) int { return cmp.Compare(a.Sequence, b.Sequence) })
	ids, byID := make([]events.OperationID, len(operations)), make(map[events.OperationID]*reconcile.Operation, len(operations))
	for i := range operations {
		ids[i], byID[operations[i].ID] = operations[i].ID, &operations[i]
	}
	duplicates, err := listIn[DuplicateReference](ctx, db, duplicatesTable.selectAll()+"WHERE operation_id IN", ids)
	for _, d := range duplicates {
		byID[d.Operation].Further = append(byID[d.Operation].Further, d.Reference)
	}
	return pointersTo(operations), err
}

func pointersTo[T any](values []T) []*T {
	pointers := make([]*T, len(values))
	for i := range values {
		pointers[i] = &values[i]
	}
	return pointers
}
