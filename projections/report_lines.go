package projections

import (
	"cmp"
	"context"
	"fmt"

	"github.com/opledger/opledger/events"
)

// line is a row of report_lines: one movement of money, however many reports listed it.
type line struct {
	account events.AccountName
	events.ReportLine
	order events.OrderID
	scope scope
}

var linesTable = &table{
	name: "report_lines",
	columns: []string{
		"id TEXT", "account TEXT", "type TEXT", "name TEXT", "booked_at TIMESTAMP", "operation_id TEXT", "payment_reference TEXT",
		"reference TEXT", "gross BIGINT", "gross_currency TEXT", "booked BIGINT", "currency TEXT", "fee BIGINT", "payout_id TEXT",
		"order_id TEXT", "scope TEXT",
	},
	key:    []string{"id", "account"},
	frozen: []string{"booked_at"},
	indexes: []index{
		{name: "scope", on: "(scope)"},
		{name: "booked", on: "(booked_at)"},
		{name: "stray", on: "(operation_id) WHERE order_id = '' AND operation_id <> ''"},
	},
}

func (l *line) fields() []any {
	return []any{
		&l.ID, &l.account, &l.Type, &l.Name, &l.At, &l.Operation, &l.Payment,
		&l.Reference, &l.Gross.Amount, &l.Gross.Currency, &l.Booked.Amount, &l.Booked.Currency, &l.Fee, &l.Payout,
		&l.order, &l.scope,
	}
}

func (l *line) net() events.Money {
	return events.Money{Amount: l.Booked.Amount - l.Fee, Currency: l.Booked.Currency}
}

// money is the line in the shopper's currency, if a report gave that.
func (l *line) money() events.Money { return cmp.Or(l.Gross, l.Booked) }

// place puts the line with an order's or, without one, with its payment's other lines.
func (l *line) place(order events.OrderID) {
	switch l.order = order; {
	case !l.Type.OfPayment():
		l.order, l.scope = "", ""
	case order != "":
		l.scope = orderScope(order)
	default:
		l.scope = strayScope(l.account, cmp.Or(l.Payment, events.Reference(l.ID)))
	}
}

// complete fills in what the first report left out, and says whether there was any.
func (l *line) complete(other events.ReportLine) bool {
	before := l.ReportLine
	l.Operation, l.Payment = cmp.Or(l.Operation, other.Operation), cmp.Or(l.Payment, other.Payment)
	l.Reference, l.Gross = cmp.Or(l.Reference, other.Reference), cmp.Or(l.Gross, other.Gross)
	l.Payout = cmp.Or(l.Payout, other.Payout)
	return l.ReportLine != before
}

type lineKey struct {
	account events.AccountName
	id      events.LineID
}

// saveLines stores what is new in the batch's lines, and notes what that bears on.
func (b *evidenceBatch) saveLines(ctx context.Context, db session) error {
	var ids []events.LineID
	for _, recorded := range b.lines {
		for _, each := range recorded.Lines {
			ids = append(ids, each.ID)
		}
	}
	stored, err := listIn[line](ctx, db, linesTable.selectAll()+"WHERE id IN", ids)
	if err != nil {
		return err
	}
	known := make(map[lineKey]*line, len(ids))
	for i := range stored {
		known[lineKey{stored[i].account, stored[i].ID}] = &stored[i]
	}
	var changed orderedSet[*line]
	for _, recorded := range b.lines {
		for _, each := range recorded.Lines {
			if l := b.foldLine(known, recorded, each); l != nil {
				changed.add(l)
			}
		}
	}
	if err := placeByOperation(ctx, db, changed.members); err != nil {
		return err
	}
	for _, l := range changed.members {
		b.scopes.add(l.scope)
	}
	return insert(ctx, db, linesTable, linesTable.replacing(), changed.members)
}

// foldLine returns the line's row if it has changed.
func (b *evidenceBatch) foldLine(known map[lineKey]*line, recorded events.LinesRecorded, heard events.ReportLine) *line {
	if !heard.Type.OfPayment() && !heard.Type.OfAccount() {
		return nil
	}
	key, fresh := lineKey{recorded.Account, heard.ID}, &line{account: recorded.Account, ReportLine: heard}
	l := known[key]
	if l == nil {
		known[key] = fresh
		b.payOut(fresh, recorded.Basis)
		return fresh
	}
	if l.net() != fresh.net() {
		b.lasting = append(b.lasting, conflictBreak(l, fresh))
		return nil
	}
	unpaid := l.Payout == ""
	if !l.complete(heard) {
		return nil
	}
	if unpaid {
		b.payOut(l, recorded.Basis)
	}
	b.scopes.add(l.scope)
	return l
}

func conflictBreak(first, second *line) Break {
	return identified(string(first.ID), Break{
		Kind: BreakAmount, Account: first.account, At: first.At, Line: first.ID, Reference: second.Payment,
		Ours: first.net(), Theirs: second.net(),
		Detail: fmt.Sprintf("two reports disagree on the net of %s; the first stands", first.ID),
	})
}

// placeByOperation needs only the index that exists during a rebuild.
func placeByOperation(ctx context.Context, db session, lines []*line) error {
	var ids orderedSet[events.OperationID]
	for _, l := range lines {
		ids.add(l.Operation)
	}
	named, err := listIn[claim](ctx, db, selectClaims+"WHERE id IN", ids.members)
	if err != nil {
		return err
	}
	byID := make(map[events.OperationID]*claim, len(named))
	for i := range named {
		byID[named[i].id] = &named[i]
	}
	for _, l := range lines {
		if c := byID[l.Operation]; c != nil && c.account == l.account {
			l.place(c.order)
		} else {
			l.place("")
		}
	}
	return nil
}

// placeByPayment finds an order for the lines that have none, by the provider's id for their payment.
func placeByPayment(ctx context.Context, db session, lines []*line) error {
	var references orderedSet[events.Reference]
	for _, l := range lines {
		if l.order == "" {
			references.add(l.Payment)
		}
	}
	owners, err := listIn[claim](ctx, db, selectClaims+"WHERE provider_reference IN", references.members)
	if err != nil {
		return err
	}
	further, err := listIn[claim](ctx, db, selectDuplicateClaims+"WHERE d.provider_reference IN", references.members)
	if err != nil {
		return err
	}
	byScope := map[scope]claim{}
	for _, c := range append(owners, further...) {
		stray := strayScope(c.account, c.reference)
		if first, taken := byScope[stray]; c.kind == events.KindPayment && (!taken || c.sequence < first.sequence) {
			byScope[stray] = c
		}
	}
	for _, l := range lines {
		if c, owned := byScope[l.scope]; owned {
			l.place(c.order)
		}
	}
	return nil
}

// orderedSet keeps the order of arrival, and leaves out the zero value.
type orderedSet[T comparable] struct {
	members []T
	has     map[T]bool
}

func (s *orderedSet[T]) add(member T) {
	var zero T
	if member == zero || s.has[member] {
		return
	}
	if s.has == nil {
		s.has = map[T]bool{}
	}
	s.has[member], s.members = true, append(s.members, member)
}
