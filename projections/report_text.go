package projections

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/opledger/opledger/events"
)

// writeReportJSON streams the breaks as the summary's last member.
func writeReportJSON(w io.Writer, r Reconciliation, breaks breakSource) error {
	summary, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	out, separator := bufio.NewWriter(w), ""
	fmt.Fprintf(out, "%s,\n  \"breaks\": [", bytes.TrimSuffix(summary, []byte("\n}")))
	err = breaks("", func(b *Break) error {
		encoded, err := json.Marshal(b)
		if err == nil {
			_, err = fmt.Fprintf(out, "%s\n    %s", separator, encoded)
		}
		separator = ","
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprint(out, "\n  ]\n}\n")
	return out.Flush()
}

// tableBreaks is as many as a person will read in a terminal.
const tableBreaks = 200

var errEnough = errors.New("enough breaks for a table")

// page lays out tables for a terminal. A write's error stays in the buffer until it is flushed.
type page struct{ *bufio.Writer }

func (p page) table(title, header string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(p, "\n%s\n", title)
	columns := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "  "+strings.ReplaceAll(header, "|", "\t"))
	for _, row := range rows {
		for i, cell := range row {
			row[i] = strings.Map(printable, cmp.Or(cell, "-"))
		}
		fmt.Fprintln(columns, "  "+strings.Join(row, "\t"))
	}
	_ = columns.Flush()
}

// printable keeps an order id from steering the terminal.
func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return unicode.ReplacementChar
}

func writeReportTable(w io.Writer, r Reconciliation, breaks breakSource) error {
	p := page{bufio.NewWriter(w)}
	fmt.Fprintf(p, "Reconciliation of %s, from %s to %s, as of record %d (times in UTC)\n", cmp.Or(string(r.Account), "all accounts"),
		cmp.Or(tableTime(r.From), "the start"), cmp.Or(tableTime(r.To), "now"), r.Sequence)
	p.totals(r)
	var rows [][]string
	err := breaks(BreakOpen, func(b *Break) error {
		if len(rows) == tableBreaks {
			return errEnough
		}
		rows = append(rows, []string{
			string(b.Kind), string(b.Account), tableTime(b.At), string(b.OrderID), string(b.Reference),
			tableMoney(b.Ours), tableMoney(b.Theirs), string(b.ID), b.Detail,
		})
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	p.table("Open breaks", "KIND|ACCOUNT|TIME|ORDER|REFERENCE|OURS|THEIRS|ID|DETAIL", rows)
	if err != nil {
		fmt.Fprintf(p, "  and %d more, which the JSON and CSV formats list\n", r.OpenBreaks-tableBreaks)
	}
	var explained, notDue int64
	for _, count := range r.BreakCounts {
		explained += count.Explained
	}
	for _, total := range r.Ours {
		notDue += total.NotDue.Count
	}
	fmt.Fprintf(p, "\nOpen breaks: %d. Explained: %d. Operations not due yet: %d.\n", r.OpenBreaks, explained, notDue)
	return p.Flush()
}

func (p page) totals(r Reconciliation) {
	var ours, theirs, payouts, covered [][]string
	for _, t := range r.Ours {
		row := []string{string(t.Account), string(t.Currency), string(t.Type)}
		for _, tally := range []Tally{t.All, t.Matched, t.NotDue, t.Broken} {
			row = append(row, fmt.Sprintf("%s (%d)", decimals(t.Currency, tally.Amount)[0], tally.Count))
		}
		ours = append(ours, row)
	}
	for _, t := range r.Theirs {
		theirs = append(theirs, append([]string{string(t.Account)}, t.row(t.Currency)...))
	}
	for _, each := range r.Payouts {
		row := append([]string{string(each.Account), string(each.ID), tableTime(each.At)}, each.row(each.Currency)...)
		payouts = append(payouts, append(append(row, decimals(each.Currency, each.Paid, each.Remainder)...), string(each.Status)))
	}
	for _, c := range r.Coverage {
		covered = append(covered, []string{string(c.Account), string(c.Basis), tableTime(c.From), tableTime(c.To), tableTime(c.DueBefore)})
	}
	const tieOut = "CURRENCY|LINES|GROSS|REFUNDS|DISPUTES|FEES|OTHER|NET"
	p.table("Our operations", "ACCOUNT|CURRENCY|TYPE|ALL|MATCHED|NOT DUE YET|BROKEN", ours)
	p.table("The providers' balances", "ACCOUNT|"+tieOut, theirs)
	p.table("Payouts", "ACCOUNT|PAYOUT|TIME|"+tieOut+"|PAID|REMAINDER|STATUS", payouts)
	p.table("Coverage", "ACCOUNT|BASIS|FROM|TO|DUE BEFORE", covered)
	if len(covered) == 0 {
		fmt.Fprintln(p, "\nNo period is covered yet, so no operation can be found missing.")
	}
}

func (t *TieOut) row(currency events.Currency) []string {
	return append([]string{string(currency), fmt.Sprint(t.Lines)}, decimals(currency, t.Gross, t.Refunds, t.Disputes, t.Fees, t.Other, t.Net)...)
}

func decimals(currency events.Currency, amounts ...events.Amount) []string {
	texts := make([]string, len(amounts))
	for i, amount := range amounts {
		texts[i] = events.Money{Amount: amount, Currency: currency}.Decimal()
	}
	return texts
}

func tableMoney(money events.Money) string {
	if money.Currency == "" {
		return ""
	}
	return money.String()
}

func tableTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.DateTime)
}
