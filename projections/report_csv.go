package projections

import (
	"context"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/opledger/opledger/events"
)

// cells is a CSV row by column name. Only its methods fill it, so that no text becomes a formula.
type cells map[string]string

func (c cells) text(column, value string) cells {
	// A spreadsheet that expects another delimiter starts a cell at that too.
	var safe strings.Builder
	start := true
	for _, r := range value {
		if start && strings.ContainsRune("=+-@＝＋－＠", r) || safe.Len() == 0 && (r == '\t' || r == '\r') {
			safe.WriteByte('\'')
			start = false
		}
		safe.WriteRune(r)
		start = strings.ContainsRune(",;\t\r\n", r) || start && (unicode.IsSpace(r) || r == '"')
	}
	c[column] = safe.String()
	return c
}

// amount is in major units, and empty without a currency.
func (c cells) amount(column string, amount events.Amount, currency events.Currency) cells {
	if currency != "" {
		c[column] = events.Money{Amount: amount, Currency: currency}.Decimal()
	}
	return c
}

func (c cells) count(column string, count int64) cells {
	c[column] = strconv.FormatInt(count, 10)
	return c
}

func (c cells) time(column string, at time.Time) cells {
	if !at.IsZero() {
		c[column] = at.UTC().Format(time.RFC3339)
	}
	return c
}

func (c cells) tieOut(t TieOut, currency events.Currency) cells {
	return c.text("currency", string(currency)).count("count", t.Lines).amount("gross", t.Gross, currency).
		amount("refunds", t.Refunds, currency).amount("disputes", t.Disputes, currency).amount("fees", t.Fees, currency).
		amount("other", t.Other, currency).amount("net", t.Net, currency)
}

var (
	breakColumns = []string{
		"account", "id", "kind", "status", "at", "operation_id", "order_id", "provider_reference", "line_id",
		"ours", "our_currency", "theirs", "their_currency", "detail", "explanation", "explained_by", "explained_at",
	}
	tieOutColumns = []string{"currency", "count", "gross", "refunds", "disputes", "fees", "other", "net", "paid", "remainder"}
	payoutColumns = slices.Concat([]string{"account", "id", "status", "at"}, tieOutColumns)
	reportColumns = slices.Concat([]string{"section"}, breakColumns, tieOutColumns)
)

func (b *Break) status() BreakStatus {
	if b.Open() {
		return BreakOpen
	}
	return BreakExplained
}

func (b *Break) cells() cells {
	return cells{"section": "break"}.text("account", string(b.Account)).text("id", string(b.ID)).text("kind", string(b.Kind)).
		text("status", string(b.status())).time("at", b.At).text("operation_id", string(b.Operation)).
		text("order_id", string(b.OrderID)).text("provider_reference", string(b.Reference)).text("line_id", string(b.Line)).
		amount("ours", b.Ours.Amount, b.Ours.Currency).text("our_currency", string(b.Ours.Currency)).
		amount("theirs", b.Theirs.Amount, b.Theirs.Currency).text("their_currency", string(b.Theirs.Currency)).
		text("detail", b.Detail).text("explanation", b.Explanation.Reason).text("explained_by", string(b.Explanation.Actor)).
		time("explained_at", b.Explanation.At)
}

func (p *Payout) cells() cells {
	return cells{"section": "payout"}.text("account", string(p.Account)).text("id", string(p.ID)).text("status", string(p.Status)).
		time("at", p.At).tieOut(p.TieOut, p.Currency).amount("paid", p.Paid, p.Currency).amount("remainder", p.Remainder, p.Currency)
}

func writeCSV(w io.Writer, columns []string, rows func(write func(cells) error) error) error {
	out, row := csv.NewWriter(w), make([]string, len(columns))
	if err := out.Write(columns); err != nil {
		return err
	}
	err := rows(func(c cells) error {
		for i, column := range columns {
			row[i] = c[column]
		}
		return out.Write(row)
	})
	if out.Flush(); err != nil {
		return err
	}
	return out.Error()
}

// WriteBreaksCSV streams every break that passes the filter.
func (s *Store) WriteBreaksCSV(ctx context.Context, w io.Writer, filter BreakFilter) error {
	return s.read(ctx, func(db session) error {
		return writeCSV(w, breakColumns, func(write func(cells) error) error {
			return eachBreak(ctx, db, filter, func(b *Break) error { return write(b.cells()) })
		})
	})
}

// WritePayoutsCSV streams every selected payout.
func (s *Store) WritePayoutsCSV(ctx context.Context, w io.Writer, selection Selection) error {
	var payout Payout
	where, args := selection.where("paid_at")
	return s.read(ctx, func(db session) error {
		return writeCSV(w, payoutColumns, func(write func(cells) error) error {
			return db.each(ctx, payout.fields(), func() error { return write(payout.cells()) }, payoutsTable.selectAll()+where+payoutOrder, args...)
		})
	})
}

// writeReportCSV writes one table, whose first column says what each row is.
func writeReportCSV(w io.Writer, r Reconciliation, breaks breakSource) error {
	var rows []cells
	for _, t := range r.Ours {
		for i, tally := range []Tally{t.All, t.Matched, t.NotDue, t.Broken} {
			rows = append(rows, cells{"section": "ours", "status": []string{"all", "matched", "not_due", "broken"}[i]}.
				text("account", string(t.Account)).text("kind", string(t.Type)).count("count", tally.Count).
				amount("ours", tally.Amount, t.Currency).text("our_currency", string(t.Currency)))
		}
	}
	for _, t := range r.Theirs {
		rows = append(rows, cells{"section": "theirs"}.text("account", string(t.Account)).tieOut(t.TieOut, t.Currency))
	}
	for i := range r.Payouts {
		rows = append(rows, r.Payouts[i].cells())
	}
	return writeCSV(w, reportColumns, func(write func(cells) error) error {
		for _, row := range rows {
			if err := write(row); err != nil {
				return err
			}
		}
		return breaks("", func(b *Break) error { return write(b.cells()) })
	})
}
