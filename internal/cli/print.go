package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/present"
)

const timeLayout = "2006-01-02 15:04:05 MST"

// Table prints aligned rows. Callers' text stays text: it cannot move a terminal's cursor.
type Table struct{ w *tabwriter.Writer }

// NewTable starts a table.
func NewTable(w io.Writer) Table { return Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

// Row adds a row.
func (t Table) Row(cells ...string) {
	for i, cell := range cells {
		if strings.ContainsFunc(cell, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			cells[i] = strconv.QuoteToGraphic(cell)
		}
	}
	fmt.Fprintln(t.w, strings.Join(cells, "\t"))
}

// Field adds a labelled value, unless it is empty.
func (t Table) Field(label, value string) {
	if value != "" {
		t.Row(label, value)
	}
}

// Flush prints the table.
func (t Table) Flush() error { return t.w.Flush() }

// PrintOperation prints an operation for a person.
func PrintOperation(w io.Writer, op client.Operation) error {
	t := NewTable(w)
	t.Field("Operation", string(op.ID))
	t.Field("Order", string(op.OrderID))
	t.Field("What", describe(op)+" on "+string(op.Account))
	t.Field("State", state(op))
	t.Field("Tell the customer", op.CustomerMessage)
	if op.Type == events.KindPayment {
		t.Field("May pay again", map[bool]string{true: "yes, with --supersedes " + string(op.ID), false: "no"}[op.MayPayAgain])
	}
	t.Field("Provider reference", string(op.ProviderReference))
	t.Field("Adopted", adopted(op))
	t.Field("Saved payment method", op.SavedPaymentMethod)
	if !op.HoldExpiresAt.IsZero() {
		t.Field("Hold expires", op.HoldExpiresAt.UTC().Format(timeLayout))
	}
	t.Field("Key", string(op.IdempotencyKey))
	if op.KeyExpiresAt != nil {
		t.Field("Key expires", op.KeyExpiresAt.UTC().Format(timeLayout))
	}
	t.Field("Attempts", strconv.Itoa(op.Attempts))
	t.Field("Trouble", op.Cause.Explain())
	if !op.SendBy.IsZero() {
		t.Field("Send by", op.SendBy.UTC().Format(timeLayout))
	}
	t.Field("Payment", string(op.PaymentID))
	t.Field("Destination", op.Destination)
	t.Field("Transfer", string(op.Transfer))
	if op.TransfersReversed > 0 {
		t.Field("Reversed", events.Money{Amount: op.TransfersReversed, Currency: op.Currency}.String())
	}
	if r := op.TransferReversal; r != nil {
		t.Field("Transfer reversal", fmt.Sprintf("%s, of %s", r.ProviderReference, events.Money{Amount: r.Amount, Currency: op.Currency}))
	}
	t.Field("Supersedes", string(op.Supersedes))
	t.Field("Superseded by", string(op.SupersededBy))
	t.Field("Next action", string(op.NextAction))
	if step := op.NextStep; step != nil {
		t.Field("Next", step.What)
		if !step.At.IsZero() {
			t.Field("Next at", step.At.UTC().Format(timeLayout))
		}
	}
	for _, d := range op.Discrepancies {
		t.Field("Discrepancy", discrepancy(d))
	}
	t.Field("Note", op.Notice)
	return t.Flush()
}

// PrintOrder prints an order for a person.
func PrintOrder(w io.Writer, order client.Order) error {
	t := NewTable(w)
	money := func(amount events.Amount) string {
		return events.Money{Amount: amount, Currency: order.Totals.Currency}.String()
	}
	t.Field("Order", string(order.OrderID))
	if !order.AsOf.IsZero() {
		t.Field("As of", order.AsOf.UTC().Format(timeLayout))
	}
	if paymentTellsAll(order) {
		t.Field("Tell the customer", order.CustomerMessage)
	}
	if f := order.Fulfilment; f != nil {
		t.Field("Fulfilment", fmt.Sprintf("%s, decided %s", f.ID, f.DecidedAt.UTC().Format(timeLayout)))
	} else {
		t.Field("Fulfilment", "not decided")
	}
	for _, op := range order.Operations {
		t.Field("Adopted", adopted(op))
		for _, d := range op.Discrepancies {
			t.Field("Discrepancy", string(op.ID)+": "+discrepancy(d))
		}
	}
	totals := order.Totals
	t.Field("Captured", money(totals.Captured))
	t.Field("Net", money(totals.Net))
	for _, total := range []struct {
		label  string
		amount events.Amount
	}{
		{"Order amount", order.OrderAmount}, {"Outstanding", order.Outstanding},
		{"Authorized", totals.Authorized}, {"Held", totals.Held}, {"Released", totals.Released}, {"Being captured", totals.Capturing},
		{"Refunded", totals.Refunded}, {"Being refunded", totals.Refunding}, {"Disputed", totals.Disputed}, {"Refundable", totals.Refundable},
		{"Taken by duplicates", totals.Duplicated}, {"Duplicates returned", totals.DuplicatesReturned},
		{"Transferred", totals.Transferred}, {"Being transferred", totals.Transferring}, {"Transfers reversed", totals.TransfersReversed},
		{"Being reversed", totals.Reversing}, {"Paid out", totals.PaidOut}, {"Being paid out", totals.PayingOut},
	} {
		if total.amount != 0 {
			t.Field(total.label, money(total.amount))
		}
	}
	for _, dispute := range order.Disputes {
		t.Field("Dispute", present.Dispute(dispute))
	}
	t.Row()
	t.Row("OPERATION", "WHAT", "ACCOUNT", "STATE")
	for _, op := range order.Operations {
		t.Row(string(op.ID), describe(op), string(op.Account), state(op))
	}
	return t.Flush()
}

func adopted(op client.Operation) string {
	switch {
	case op.Adoption == nil:
		return ""
	case op.Reason == events.ReasonWithdrawn:
		return "withdrawn"
	case op.Adoption.Confirmed:
		return string(op.ProviderReference)
	default:
		return string(op.ProviderReference) + ", on figures that the provider has not confirmed"
	}
}

func discrepancy(d client.Discrepancy) string {
	return string(d.Kind) + ": " + d.Detail + map[bool]string{true: " (reviewed)"}[d.Reviewed]
}

// paymentTellsAll reports whether the order's message, which speaks only of its payment, is the whole answer for a customer.
func paymentTellsAll(order client.Order) bool {
	return order.Totals.Refunded+order.Totals.Disputed == 0 && !slices.ContainsFunc(order.Operations, func(op client.Operation) bool {
		return op.Type == events.KindRefund || slices.ContainsFunc(op.Discrepancies, func(d client.Discrepancy) bool {
			return d.Kind == events.DiscrepancyDuplicateCharge
		})
	})
}

func describe(op client.Operation) string {
	text := string(op.Type)
	if op.Reference != "" {
		text += " " + strconv.QuoteToGraphic(op.Reference)
	}
	if op.Amount > 0 {
		text += " of " + events.Money{Amount: op.Amount, Currency: op.Currency}.String()
	}
	return text
}

func state(op client.Operation) string {
	if op.Reason == "" {
		return string(op.State)
	}
	return fmt.Sprintf("%s (%s)", op.State, op.Reason)
}
