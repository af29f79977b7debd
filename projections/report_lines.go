package projections

import (
	"cmp"
	"context"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
)

// lineRow is a row of report_lines.
type lineRow struct {
	ID            events.LineID
	Account       events.AccountName
	Type          events.LineType
	Name          string
	At            time.Time          `db:"booked_at"`
	Operation     events.OperationID `db:"operation_id"`
	Payment       events.Reference   `db:"payment_reference"`
	Reference     events.Reference
	Transfer      events.Reference `db:"transfer_reference"`
	Gross         events.Amount
	GrossCurrency events.Currency `db:"gross_currency"`
	Booked        events.Amount
	Currency      events.Currency
	Fee           events.Amount
	Payout        events.PayoutID `db:"payout_id"`
	Order         events.OrderID  `db:"order_id"`
	Installment   bool
	Unnamed       bool
	Outside       bool
	Scope         scope
}

var linesTable = &table{
	name:    "report_lines",
	columns: columnsOf[lineRow](),
	key:     []string{"id", "account"},
	frozen:  []string{"booked_at"},
	indexes: []index{
		{name: "scope", on: "(scope)"},
		{name: "booked", on: "(booked_at)"},
		{name: "payout", on: "(payout_id, account, currency, booked_at, id) WHERE payout_id <> ''"},
		{name: "reference", on: "(reference)"},
		{name: "orderless", on: "(payment_reference) WHERE order_id = ''"},
		{name: "stray", on: "(operation_id) WHERE order_id = '' AND operation_id <> ''"},
	},
}

func linesOf(rows []lineRow) []reconcile.Line {
	lines := make([]reconcile.Line, len(rows))
	for i, r := range rows {
		lines[i] = reconcile.Line{Account: r.Account, Order: r.Order, ReportLine: events.ReportLine{
			ID: r.ID, Type: r.Type, Name: r.Name, At: r.At, Operation: r.Operation, Payment: r.Payment, Reference: r.Reference,
			Gross: events.Money{Amount: r.Gross, Currency: r.GrossCurrency}, Booked: events.Money{Amount: r.Booked, Currency: r.Currency},
			Fee: r.Fee, Payout: r.Payout, Installment: r.Installment, Unnamed: r.Unnamed, Transfer: r.Transfer, Outside: r.Outside,
		}}
	}
	return lines
}

func listLines(ctx context.Context, db session, query string, args ...any) ([]reconcile.Line, error) {
	rows, err := list[lineRow](ctx, db, linesTable.selectAll()+query, args...)
	return linesOf(rows), err
}

func writeLines(ctx context.Context, db session, lines []*reconcile.Line) error {
	rows := make([]*lineRow, len(lines))
	for i, l := range lines {
		rows[i] = &lineRow{
			ID: l.ID, Account: l.Account, Type: l.Type, Name: l.Name, At: l.At, Operation: l.Operation, Payment: l.Payment, Reference: l.Reference,
			Gross: l.Gross.Amount, GrossCurrency: l.Gross.Currency, Booked: l.Booked.Amount, Currency: l.Booked.Currency,
			Fee: l.Fee, Payout: l.Payout, Order: l.Order, Installment: l.Installment, Unnamed: l.Unnamed, Transfer: l.Transfer, Outside: l.Outside, Scope: scopeOf(l),
		}
	}
	return insert(ctx, db, linesTable, linesTable.replacing(), rows)
}

// scopeOf puts a line with its order's or, without one, with the other lines of its payment, transfer or payout.
// A line that could be anybody's is in no scope until another report says whose it is.
func scopeOf(l *reconcile.Line) scope {
	switch {
	case !l.Type.OfPayment() && !l.Type.OfMoneyOut() || l.Unnamed:
		return ""
	case l.Order != "":
		return orderScope(l.Order)
	default:
		return strayScope(l.Account, cmp.Or(l.Subject(), events.Reference(l.ID)))
	}
}

type lineKey struct {
	account events.AccountName
	id      events.LineID
}

// saveLines stores what is new in the batch's lines, and notes what that bears on.
func (b *reportBatch) saveLines(ctx context.Context, db session) error {
	var ids []events.LineID
	for _, event := range b.reported {
		recorded, _ := event.(events.LinesRecorded)
		for _, each := range recorded.Lines {
			ids = append(ids, each.ID)
		}
	}
	rows, err := listIn[lineRow](ctx, db, linesTable.selectAll()+"WHERE id IN", ids)
	if err != nil {
		return err
	}
	known := make(map[lineKey]*reconcile.Line, len(ids))
	for _, l := range pointersTo(linesOf(rows)) {
		known[lineKey{l.Account, l.ID}] = l
	}
	var changed orderedSet[*reconcile.Line]
	for _, event := range b.reported {
		if payout, ok := event.(events.PayoutRecorded); ok {
			b.payouts.describe(payout)
		}
		recorded, _ := event.(events.LinesRecorded)
		for _, each := range recorded.Lines {
			if payout, described := each.Describes(recorded.Account); described {
				b.payouts.describe(payout)
			}
			if each.Type.OfPayment() || each.Type.OfAccount() {
				changed.add(b.foldLine(known, recorded, each))
			}
		}
	}
	if err := placeByOperation(ctx, db, changed.members); err != nil {
		return err
	}
	for _, l := range changed.members {
		b.scopes.add(scopeOf(l))
	}
	return writeLines(ctx, db, changed.members)
}

// foldLine returns the line if it has changed.
func (b *reportBatch) foldLine(known map[lineKey]*reconcile.Line, recorded events.LinesRecorded, heard events.ReportLine) (changed *reconcile.Line) {
	account := recorded.Account
	l := known[lineKey{account, heard.ID}]
	if l == nil {
		l = &reconcile.Line{Account: account, ReportLine: heard}
		known[lineKey{account, heard.ID}], changed = l, l
	} else {
		before := *l
		completed, conflict := l.Complete(heard)
		if conflict != nil {
			b.lasting = append(b.lasting, *conflict)
			return nil
		}
		if completed {
			b.scopes.add(scopeOf(&before))
			b.payouts.count(account, before.ReportLine, -1)
			changed = l
		}
	}
	if changed != nil {
		b.payouts.count(account, l.ReportLine, 1)
	}
	if heard.Payout == l.Payout {
		b.payouts.of(account, heard, func(p *reconcile.Payout) { p.Hear(heard, recorded.Basis) })
	}
	return changed
}

// placeByOperation needs only the index that exists during a rebuild.
func placeByOperation(ctx context.Context, db session, lines []*reconcile.Line) error {
	var ids orderedSet[events.OperationID]
	for _, l := range lines {
		ids.add(l.Operation)
	}
	named, err := listIn[reconcile.Operation](ctx, db, selectOperations+"WHERE id IN", ids.members)
	if err != nil {
		return err
	}
	byID := make(map[events.OperationID]*reconcile.Operation, len(named))
	for i := range named {
		byID[named[i].ID] = &named[i]
	}
	for _, l := range lines {
		l.Order = ""
		if op := byID[l.Operation]; op != nil && op.Account == l.Account && (l.Type.OfPayment() || l.Type.OfMoneyOut()) {
			l.Order = op.Order
		}
	}
	return nil
}

// placeByPayment finds an order for the lines that have none, by the provider's id for what they are about.
func placeByPayment(ctx context.Context, db session, lines []*reconcile.Line) error {
	var references orderedSet[events.Reference]
	for _, l := range lines {
		if l.Order == "" {
			references.add(l.Subject())
		}
	}
	owners, err := listIn[reconcile.Operation](ctx, db, selectOperations+"WHERE provider_reference IN", references.members)
	if err != nil {
		return err
	}
	further, err := listIn[reconcile.Operation](ctx, db, selectDuplicates+"WHERE d.provider_reference IN", references.members)
	if err != nil {
		return err
	}
	byScope := map[scope]reconcile.Operation{}
	for _, op := range append(owners, further...) {
		stray := strayScope(op.Account, op.ProviderReference)
		if first, taken := byScope[stray]; !op.Kind.ChangesPayment() && (!taken || op.Sequence < first.Sequence) {
			byScope[stray] = op
		}
	}
	for _, l := range lines {
		if op, owned := byScope[scopeOf(l)]; owned {
			l.Order = op.Order
		}
	}
	return nil
}

// orderedSet keeps the order of arrival, and leaves out the zero value.
type orderedSet[T comparable] struct {
	members []T
	has     map[T]bool
}

func (s *orderedSet[T]) add(members ...T) {
	var zero T
	for _, member := range members {
		if member == zero || s.has[member] {
			continue
		}
		if s.has == nil {
			s.has = map[T]bool{}
		}
		s.has[member], s.members = true, append(s.members, member)
	}
}
