package report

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
	"github.com/opledger/opledger/projections/reconcile"
)

// writeJSON streams the breaks as the summary's last member.
func writeJSON(w io.Writer, r Summary, breaks Breaks) error {
	summary, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	out, separator := bufio.NewWriter(w), ""
	fmt.Fprintf(out, "%s,\n  \"breaks\": [", bytes.TrimSuffix(summary, []byte("\n}")))
	err = breaks("", func(b *reconcile.Break) error {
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

func writeTable(w io.Writer, r Summary, breaks Breaks) error {
	p := page{bufio.NewWriter(w)}
	fmt.Fprintf(p, "Reconciliation of %s, from %s to %s, as of record %d (times in UTC)\n", cmp.Or(string(r.Account), "all accounts"),
		cmp.Or(tableTime(r.From), "the start"), cmp.Or(tableTime(r.To), "now"), r.Sequence)
	if !r.AsOf.IsZero() {
		fmt.Fprintf(p, "It leaves out everything that the ledger learned from %s on.\n", tableTime(r.AsOf))
	}
	for _, own := range r.Periods {
		fmt.Fprintf(p, "For %s those dates are %s to %s.\n", own.Account, cmp.Or(tableTime(own.From), "the start"), cmp.Or(tableTime(own.To), "now"))
	}
	p.ours(r)
	p.theirs(r)
	p.coverage(r)
	var rows [][]string
	err := breaks(BreakOpen, func(b *reconcile.Break) error {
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

func (p page) ours(r Summary) {
	var ours [][]string
	for _, t := range r.Ours {
		row := []string{string(t.Account), string(t.Currency), t.label()}
		for _, tally := range []Tally{t.All, t.Matched, t.NotDue, t.Broken} {
			row = append(row, fmt.Sprintf("%s (%d)", decimals(t.Currency, tally.Amount)[0], tally.Count))
		}
		ours = append(ours, row)
	}
	p.table("Our operations", "ACCOUNT|CURRENCY|TYPE|ALL|MATCHED|NOT DUE YET|BROKEN", ours)
	p.corrections("Corrections to earlier periods, learned in this one (not in the totals above)", r.Corrections)
	p.corrections("Corrections learned after this period (already in the totals above)", r.LaterCorrections)
}

func (p page) corrections(title string, corrections []Correction) {
	var rows [][]string
	for _, c := range corrections {
		rows = append(rows, []string{
			string(c.Account), string(c.OrderID), string(c.Type), tableTime(c.CreatedAt), tableTime(c.LearnedAt), string(c.State), tableMoney(c.Money),
		})
	}
	p.table(title, "ACCOUNT|ORDER|TYPE|CREATED|LEARNED|BECAME|CHANGE", rows)
}

func (p page) theirs(r Summary) {
	var theirs, payouts [][]string
	for _, t := range r.Theirs {
		theirs = append(theirs, append([]string{string(t.Account)}, tieOutRow(t.TieOut, t.Currency)...))
	}
	for _, each := range r.Payouts {
		row := append([]string{string(each.Account), string(each.ID), tableTime(each.At)}, tieOutRow(each.TieOut, each.Currency)...)
		payouts = append(payouts, append(row, known(each.Currency, each.Paid), known(each.Currency, each.Remainder), string(each.Status)))
	}
	const tieOut = "CURRENCY|LINES|GROSS|REFUNDS|DISPUTES|FEES|OTHER|NET"
	p.table("The providers' balances", "ACCOUNT|"+tieOut, theirs)
	p.table("Payouts", "ACCOUNT|PAYOUT|TIME|"+tieOut+"|PAID|REMAINDER|STATUS", payouts)
}

func (p page) coverage(r Summary) {
	var covered, history [][]string
	for _, c := range r.Coverage {
		covered = append(covered, []string{
			string(c.Account), string(c.Basis), tableTime(c.From), tableTime(c.To), tableTime(c.DueBefore), strings.Trim(fmt.Sprint(c.Except), "[]"),
		})
	}
	for _, c := range r.CoverageHistory {
		history = append(history, []string{
			string(c.Account), string(c.Action), string(c.Basis), tableTime(c.From), tableTime(c.To), string(c.Origin), string(c.Actor),
			tableTime(c.At), c.Files, c.Reason,
		})
	}
	p.table("Coverage", "ACCOUNT|BASIS|FROM|TO|DUE BEFORE|EXCEPT", covered)
	if len(covered) == 0 {
		fmt.Fprintln(p, "\nNo period is covered yet, so no operation is proved absent.")
	}
	p.table("Where coverage came from", "ACCOUNT|ACTION|BASIS|FROM|TO|ORIGIN|BY|ON|FILES|REASON", history)
}

func tieOutRow(t reconcile.TieOut, currency events.Currency) []string {
	return append([]string{string(currency), fmt.Sprint(t.Lines)}, decimals(currency, t.Gross, t.Refunds, t.Disputes, t.Fees, t.Other, t.Net)...)
}

func known(currency events.Currency, amount *events.Amount) string {
	if amount == nil {
		return "unknown"
	}
	return decimals(currency, *amount)[0]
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
