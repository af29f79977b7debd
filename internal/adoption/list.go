// Package adoption reads a list of existing payments, and has a ledger adopt them.
package adoption

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/reportcsv"
)

const (
	columnAccount     reportcsv.Column = "account"
	columnAmount      reportcsv.Column = "amount"
	columnCurrency    reportcsv.Column = "currency"
	columnUncaptured  reportcsv.Column = "uncaptured"
	columnCaptured    reportcsv.Column = "captured"
	columnRefunded    reportcsv.Column = "refunded"
	columnAlsoRefunds reportcsv.Column = "amount_refunded"
	columnPaidAt      reportcsv.Column = "paid_at"
	columnReference   reportcsv.Column = "reference"
	columnOrderAmount reportcsv.Column = "order_amount"
)

var amountColumns = []reportcsv.Column{columnAmount, columnUncaptured, columnCaptured, columnRefunded, columnAlsoRefunds, columnOrderAmount}

// formats has one for each way of naming the two required columns, the order's first.
func (l *List) formats() (all []*reportcsv.Format) {
	for _, payment := range append([]string{"provider_reference"}, l.ReferenceColumns...) {
		for _, order := range []reportcsv.Column{"order_id", "order_id (metadata)", "order", "merchant_reference"} {
			all = append(all, &reportcsv.Format{
				Name: "list of payments", Required: []reportcsv.Column{order, reportcsv.Column(payment)},
				Optional: slices.Concat([]reportcsv.Column{columnAccount, columnCurrency, columnPaidAt, columnReference}, amountColumns, l.Fallbacks[reportcsv.Column(payment)]),
				Amounts:  amountColumns, Times: []reportcsv.Column{columnPaidAt},
			})
		}
	}
	return all
}

// Units says how a list writes its amounts.
type Units string

// The units.
const (
	// Major is 42.00, and Minor is 4200 for the same.
	Major Units = "major"
	Minor Units = "minor"
)

// List is a CSV file of payments.
type List struct {
	File *io.SectionReader
	// Account is that of the rows which name none.
	Account events.AccountName
	// ReferenceColumns are providers' own names for the column provider_reference.
	ReferenceColumns []string
	// Fallbacks has, for such a column, the ones to read in a row where it is empty.
	Fallbacks map[reportcsv.Column][]reportcsv.Column
	// Units may be empty if some amount has decimals.
	Units       Units
	DateOrder   providers.DateOrder
	DecimalMark providers.DecimalMark
	// Zone returns an account's time zone, in which its rows' dates are read.
	Zone func(events.AccountName) (*time.Location, error)

	zones map[events.AccountName]*time.Location
}

// Row is one payment of a list, or the reason why the row cannot be read.
type Row struct {
	Line int
	client.ExistingPayment
	Err error
}

func (l *List) open() (*reportcsv.Table, error) {
	table, err := reportcsv.Open(l.File, providers.ReportOptions{DateOrder: l.DateOrder, DecimalMark: l.DecimalMark}, l.formats()...)
	if _, unknown := errors.AsType[*reportcsv.HeaderError](err); unknown {
		err = errors.New("the file needs a header with the columns order_id and provider_reference")
	}
	return table, err
}

var decimals = regexp.MustCompile(`[.,]\d{1,2}\D*$`)

// check reads the whole file, decides its units, and returns how many rows it has.
func (l *List) check() (rows int, err error) {
	if l.Units != "" && l.Units != Major && l.Units != Minor {
		return 0, errors.New("the amounts must be in major or minor units")
	}
	table, err := l.open()
	if err != nil {
		return 0, err
	}
	if !table.Has(columnAccount) && l.Account == "" {
		return 0, errors.New("the file has no column account: give --account")
	}
	var ambiguous error
	shown := false
	for ; table.Next(); rows++ {
		currency, known := events.ParseCurrency(table.Text(columnCurrency))
		for _, column := range amountColumns {
			shown = shown || decimals.MatchString(table.Text(column))
		}
		amount := cmp.Or(table.Text(columnAmount), table.Text(columnOrderAmount))
		if amount != "" && !table.Has(columnCurrency) {
			return 0, errors.New("the file has amounts and no column currency: add one")
		}
		if amount != "" && known && currency.Exponent() > 0 && ambiguous == nil {
			ambiguous = fmt.Errorf("line %d: the amount %.20q may be in major units, as in 42.00, or in minor ones, as in 4200; say which with --amounts", table.Line(), amount)
		}
	}
	if table.Err() == nil && l.Units == "" && !shown {
		return rows, ambiguous
	}
	return rows, table.Err()
}

// each visits the rows until visit returns false.
func (l *List) each(visit func(Row) bool) error {
	table, err := l.open()
	if err != nil {
		return err
	}
	l.zones = map[events.AccountName]*time.Location{}
	for table.Next() {
		row := Row{Line: table.Line(), ExistingPayment: l.read(table)}
		if row.Err = table.Forgive(); !visit(row) {
			return nil
		}
	}
	return table.Err()
}

// scientific is a long number as a spreadsheet shortens it.
var scientific = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$`)

func (l *List) read(t *reportcsv.Table) client.ExistingPayment {
	order, reference := t.Format().Required[0], t.Format().Required[1]
	for _, other := range l.Fallbacks[reference] {
		if t.Text(reference) == "" && t.Text(other) != "" {
			reference = other
		}
	}
	payment := client.ExistingPayment{
		OrderID: events.OrderID(t.Text(order)), Account: cmp.Or(events.AccountName(t.ID(columnAccount)), l.Account),
		ProviderReference: events.Reference(t.RequiredID(reference)),
	}
	switch id := string(payment.OrderID); {
	case id == "":
		t.Fail("%s is empty", order)
	case strings.ContainsRune(id, utf8.RuneError):
		t.Fail("%s is not UTF-8: save the file as CSV UTF-8", order)
	case scientific.MatchString(id):
		t.Fail("a spreadsheet has turned %s into the number %s", order, id)
	}
	if t.Text(columnCurrency) != "" || t.Text(columnAmount) != "" || t.Text(columnOrderAmount) != "" {
		payment.Currency = t.Currency(columnCurrency)
		l.readAmounts(t, &payment)
	}
	if t.Text(columnPaidAt) != "" {
		payment.PaidAt = t.Time(columnPaidAt, l.zone(t, payment.Account))
	}
	return payment
}

func (l *List) zone(t *reportcsv.Table, account events.AccountName) *time.Location {
	if l.zones[account] == nil {
		zone, err := l.Zone(account)
		if err != nil {
			t.Fail("%s", err)
			return time.UTC
		}
		l.zones[account] = zone
	}
	return l.zones[account]
}

func (l *List) readAmounts(t *reportcsv.Table, payment *client.ExistingPayment) {
	const noDecimals = "JPY"
	amount := func(column reportcsv.Column) events.Amount {
		if l.Units == Minor {
			return t.Amount(column, noDecimals)
		}
		return t.Amount(column, payment.Currency)
	}
	refunded := cmp.Or(amount(columnRefunded), amount(columnAlsoRefunds))
	payment.Amount, payment.Uncaptured, payment.Refunded = amount(columnAmount), amount(columnUncaptured), max(refunded, -refunded)
	switch strings.ToLower(t.Text(columnCaptured)) {
	case "", "true", "yes":
	case "false", "no":
		payment.Uncaptured = payment.Amount
	default:
		if payment.Uncaptured = payment.Amount - amount(columnCaptured); payment.Uncaptured < 0 {
			t.Fail("%s is more than %s", columnCaptured, columnAmount)
		}
	}
	// Many exports have a column named reference that names no part of an order.
	if payment.OrderAmount = amount(columnOrderAmount); payment.OrderAmount != 0 {
		payment.Reference = t.Text(columnReference)
	}
}
