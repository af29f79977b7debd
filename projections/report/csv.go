package report

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
)

// formula is where a spreadsheet would start one: at the start of a cell, or straight after a
// semicolon, tab or line break, which a spreadsheet that expects another delimiter takes for the start of one.
var formula = regexp.MustCompile(`(^[\s"]*|[;\t\r\n]"*)([=+\-@＝＋－＠])`)

// Cells is a CSV row by column name. Only its methods fill it, so that no text becomes a formula.
type Cells map[string]string

// Text sets a cell of text.
func (c Cells) Text(column, value string) Cells {
	c[column] = formula.ReplaceAllString(value, "$1'$2")
	return c
}

// Amount is in major units, and empty without a currency.
func (c Cells) Amount(column string, amount events.Amount, currency events.Currency) Cells {
	if currency != "" {
		c[column] = events.Money{Amount: amount, Currency: currency}.Decimal()
	}
	return c
}

// known leaves the cell of an unknown amount empty.
func (c Cells) known(column string, amount *events.Amount, currency events.Currency) Cells {
	if amount == nil {
		return c
	}
	return c.Amount(column, *amount, currency)
}

// Count sets a whole number.
func (c Cells) Count(column string, count int64) Cells {
	c[column] = strconv.FormatInt(count, 10)
	return c
}

// Time is in UTC, and empty for the zero time.
func (c Cells) Time(column string, at time.Time) Cells {
	if !at.IsZero() {
		c[column] = at.UTC().Format(time.RFC3339)
	}
	return c
}

func (c Cells) tieOut(t reconcile.TieOut, currency events.Currency) Cells {
	return c.Text("currency", string(currency)).Count("count", t.Lines).Amount("gross", t.Gross, currency).
		Amount("refunds", t.Refunds, currency).Amount("disputes", t.Disputes, currency).Amount("fees", t.Fees, currency).
		Amount("other", t.Other, currency).Amount("net", t.Net, currency)
}

var (
	breakColumns = []string{
		"account", "id", "kind", "status", "at", "operation_id", "order_id", "provider_reference", "line_id",
		"ours", "our_currency", "theirs", "their_currency", "detail", "explanation", "explained_by", "explained_at",
	}
	tieOutColumns = []string{"currency", "count", "gross", "refunds", "disputes", "fees", "other", "net", "paid", "remainder"}
	payoutColumns = slices.Concat([]string{"account", "id", "status", "at"}, tieOutColumns)
	reportColumns = slices.Concat([]string{"section"}, breakColumns, tieOutColumns)
	lineColumns   = []string{
		"account", "payout_id", "id", "at", "type", "name", "order_id", "operation_id", "payment_reference", "reference",
		"gross", "gross_currency", "booked", "fee", "net", "currency",
	}
)

func breakCells(b *reconcile.Break) Cells {
	status := BreakExplained
	if b.Open() {
		status = BreakOpen
	}
	return Cells{"section": "break"}.Text("account", string(b.Account)).Text("id", string(b.ID)).Text("kind", string(b.Kind)).
		Text("status", string(status)).Time("at", b.At).Text("operation_id", string(b.Operation)).
		Text("order_id", string(b.OrderID)).Text("provider_reference", string(b.Reference)).Text("line_id", string(b.Line)).
		Amount("ours", b.Ours.Amount, b.Ours.Currency).Text("our_currency", string(b.Ours.Currency)).
		Amount("theirs", b.Theirs.Amount, b.Theirs.Currency).Text("their_currency", string(b.Theirs.Currency)).
		Text("detail", b.Detail).Text("explanation", b.Explanation.Reason).Text("explained_by", string(b.Explanation.Actor)).
		Time("explained_at", b.Explanation.At)
}

func payoutCells(p *reconcile.Payout) Cells {
	return Cells{"section": "payout"}.Text("account", string(p.Account)).Text("id", string(p.ID)).Text("status", string(p.Status)).
		Time("at", p.At).tieOut(p.TieOut, p.Currency).known("paid", p.Paid, p.Currency).known("remainder", p.Remainder, p.Currency)
}

func lineCells(l *reconcile.Line) Cells {
	currency := l.Booked.Currency
	return Cells{}.Text("account", string(l.Account)).Text("payout_id", string(l.Payout)).Text("id", string(l.ID)).Time("at", l.At).
		Text("type", string(l.Type)).Text("name", l.Name).Text("order_id", string(l.Order)).Text("operation_id", string(l.Operation)).
		Text("payment_reference", string(l.Payment)).Text("reference", string(l.Reference)).
		Amount("gross", l.Gross.Amount, l.Gross.Currency).Text("gross_currency", string(l.Gross.Currency)).
		Amount("booked", l.Booked.Amount, currency).Amount("fee", l.Fee, currency).Amount("net", l.Net().Amount, currency).
		Text("currency", string(currency))
}

func correctionCells(section string, c Correction) Cells {
	return Cells{"section": section}.Text("account", string(c.Account)).Text("kind", string(c.Type)).Text("status", string(c.State)).
		Time("at", c.LearnedAt).Text("operation_id", string(c.Operation)).Text("order_id", string(c.OrderID)).
		Amount("ours", c.Amount, c.Currency).Text("our_currency", string(c.Currency)).
		Text("detail", "created "+c.CreatedAt.UTC().Format(time.RFC3339))
}

// Rows visits the rows of a list, until visit fails.
type Rows[T any] func(visit func(*T) error) error

// WriteBreaks writes breaks as CSV.
func WriteBreaks(w io.Writer, rows Rows[reconcile.Break]) error {
	return WriteCSV(w, breakColumns, rows, breakCells)
}

// WritePayouts writes payouts as CSV.
func WritePayouts(w io.Writer, rows Rows[reconcile.Payout]) error {
	return WriteCSV(w, payoutColumns, rows, payoutCells)
}

// WriteLines writes reports' lines as CSV.
func WriteLines(w io.Writer, rows Rows[reconcile.Line]) error {
	return WriteCSV(w, lineColumns, rows, lineCells)
}

// WriteCSV writes any list, with these columns of each row's cells.
func WriteCSV[T any](w io.Writer, columns []string, rows Rows[T], cellsOf func(*T) Cells) error {
	return writeRows(w, columns, nil, rows, cellsOf)
}

func writeRows[T any](w io.Writer, columns []string, first []Cells, rows Rows[T], cellsOf func(*T) Cells) error {
	out, row := csv.NewWriter(w), make([]string, len(columns))
	write := func(c Cells) error {
		for i, column := range columns {
			row[i] = c[column]
		}
		return out.Write(row)
	}
	if err := out.Write(columns); err != nil {
		return err
	}
	for _, c := range first {
		if err := write(c); err != nil {
			return err
		}
	}
	err := rows(func(each *T) error { return write(cellsOf(each)) })
	if out.Flush(); err != nil {
		return err
	}
	return out.Error()
}

// writeCSV writes one table, whose first column says what each row is.
func writeCSV(w io.Writer, r Summary, breaks Breaks) error {
	var rows []Cells
	for _, t := range r.Ours {
		for i, tally := range []Tally{t.All, t.Matched, t.NotDue, t.Broken} {
			rows = append(rows, Cells{"section": "ours", "status": []string{"all", "matched", "not_due", "broken"}[i]}.
				Text("account", string(t.Account)).Text("kind", t.label()).Count("count", tally.Count).
				Amount("ours", tally.Amount, t.Currency).Text("our_currency", string(t.Currency)))
		}
	}
	for _, c := range r.Corrections {
		rows = append(rows, correctionCells("correction", c))
	}
	for _, c := range r.LaterCorrections {
		rows = append(rows, correctionCells("later_correction", c))
	}
	for _, t := range r.Theirs {
		rows = append(rows, Cells{"section": "theirs"}.Text("account", string(t.Account)).tieOut(t.TieOut, t.Currency))
	}
	for i := range r.Payouts {
		rows = append(rows, payoutCells(&r.Payouts[i]))
	}
	return writeRows(w, reportColumns, rows, func(visit func(*reconcile.Break) error) error { return breaks("", visit) }, breakCells)
}
