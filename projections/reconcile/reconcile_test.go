package reconcile_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func euros(amount events.Amount) events.Money { return events.Money{Amount: amount, Currency: "EUR"} }

// books is one order, which starts as a payment of 100 in a period that has fallen due.
type books struct {
	reconcile.Rules
	payment    *reconcile.Operation
	operations []*reconcile.Operation
	lines      []*reconcile.Line
}

func newBooks() *books {
	b := &books{Rules: reconcile.Rules{Coverage: []reconcile.Coverage{{Account: "shop", From: noon.Add(-time.Hour), DueBefore: noon.Add(time.Hour)}}}}
	b.payment = b.add("pay", events.KindPayment, 100)
	return b
}

func (b *books) add(id events.OperationID, kind events.Kind, amount events.Amount) *reconcile.Operation {
	op := &reconcile.Operation{
		ID: id, Order: "A", Kind: kind, Account: "shop", Money: euros(amount), State: events.StateSucceeded,
		CreatedAt: noon, Since: noon, ProviderReference: events.Reference("ref_" + id),
	}
	if kind != events.KindPayment {
		op.Payment = "pay"
	}
	b.operations = append(b.operations, op)
	return op
}

// list adds a line of the first payment, a minute after the last.
func (b *books) list(kind events.LineType, reference events.Reference, amount events.Amount) *reconcile.Line {
	l := &reconcile.Line{Account: "shop", Order: "A", ReportLine: events.ReportLine{
		ID: events.LineID(fmt.Sprint("txn_", len(b.lines))), Type: kind, Name: string(kind), At: noon.Add(time.Duration(len(b.lines)+1) * time.Minute),
		Payment: "ref_pay", Reference: reference, Gross: euros(amount), Booked: euros(amount),
	}}
	b.lines = append(b.lines, l)
	return l
}

func (b *books) adoptAfterTheLines() {
	b.payment.Adopted, b.payment.CreatedAt = true, noon.Add(time.Duration(len(b.lines))*time.Minute)
}

func TestTheRules(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		write func(*books)
		// want are the operations' results, and then the breaks as "kind ours theirs".
		want []string
	}{
		"listed":          {func(b *books) { b.list(events.LineCharge, "ch", 100) }, []string{"matched"}},
		"missing":         {func(*books) {}, []string{"break", "ours_only 100 0"}},
		"not covered":     {func(b *books) { b.Coverage = nil }, nil},
		"changed of late": {func(b *books) { b.payment.Since = noon.Add(2 * time.Hour) }, []string{"not_due"}},
		"omitted from a file that was said to be whole": {func(b *books) {
			b.Coverage, b.Omitted = nil, map[events.OperationID]bool{"pay": true}
		}, []string{"break", "ours_only 100 0"}},
		"settled elsewhere, as is its refund": {func(b *books) {
			b.Coverage[0].Except, b.payment.Method = []events.Method{"paypal"}, "paypal"
			b.add("refund", events.KindRefund, 10)
		}, nil},
		"another amount": {func(b *books) { b.list(events.LineCharge, "ch", 99) }, []string{"break", "amount 100 99"}},
		"another currency": {func(b *books) {
			b.list(events.LineCharge, "ch", 100).Gross.Currency = "GBP"
		}, []string{"break", "currency 100 100"}},
		"declined but booked": {func(b *books) {
			b.payment.State = events.StateFailed
			b.list(events.LineCharge, "ch", 100)
		}, []string{"break", "state 0 100"}},
		"charged, and reversed by its review": {func(b *books) {
			b.payment.State, b.payment.Reason = events.StateReversed, events.ReasonReviewRejected
			b.list(events.LineCharge, "ch", 100)
		}, []string{"matched"}},
		"charged twice": {func(b *books) {
			b.list(events.LineCharge, "ch", 100)
			again := b.list(events.LineCharge, "ch2", 100)
			again.Operation, again.Payment = "pay", "ref_again"
		}, []string{"matched", "duplicate_charge 0 100"}},
		"two parts of one order": {func(b *books) {
			b.payment.Reference, b.add("balance", events.KindPayment, 50).Reference = "deposit", "balance"
			b.list(events.LineCharge, "ch", 100)
			b.list(events.LineCharge, "ch2", 50).Payment = "ref_balance"
		}, []string{"matched", "matched"}},
		"the same money in two reports": {func(b *books) {
			b.list(events.LineCharge, "ch", 100).Booked = events.Money{}
			b.list(events.LineCharge, "ch", 100)
		}, []string{"matched"}},
		"the first installment": {func(b *books) { b.list(events.LineCharge, "ch", 50).Installment = true }, []string{"not_due"}},
		"every installment": {func(b *books) {
			b.list(events.LineCharge, "ch", 50).Installment, b.list(events.LineCharge, "ch", 50).Installment = true, true
		}, []string{"matched"}},
		"an installment too many": {func(b *books) {
			b.list(events.LineCharge, "ch", 60).Installment, b.list(events.LineCharge, "ch", 60).Installment = true, true
		}, []string{"break", "amount 100 120"}},
		"an installment of a capture that is listed whole": {func(b *books) {
			b.list(events.LineCharge, "ch", 100).Booked = events.Money{}
			b.list(events.LineCharge, "ch", 50).Installment = true
		}, []string{"matched"}},
		"a hold booked whole and captured in part": {func(b *books) {
			b.payment.Capture = events.CaptureManual
			b.add("capture", events.KindCapture, 60)
			b.list(events.LineCharge, "ch", 100)
			b.list(events.LineUncaptured, "re", -40)
		}, []string{"matched"}},
		"named by a line of an unknown type": {func(b *books) { b.list(events.LineUnrecognized, "", 100) }, []string{"break", "unrecognized 0 100"}},
		"refunded outside": {func(b *books) {
			b.list(events.LineCharge, "ch", 100)
			b.list(events.LineRefund, "re", -30)
		}, []string{"matched", "theirs_only 0 -30"}},
		"adopted with two captures and a refund, then refunded outside": {func(b *books) {
			b.list(events.LineCapture, "first", 70)
			b.list(events.LineCapture, "second", 30)
			b.list(events.LineRefund, "old", -30)
			b.adoptAfterTheLines()
			b.list(events.LineRefund, "new", -20)
		}, []string{"matched", "theirs_only 0 -20"}},
		"adopted from before the covered period": {func(b *books) {
			b.payment.Adopted, b.payment.PaidAt = true, noon.AddDate(-1, 0, 0)
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBooks()
			c.write(b)
			outcome := b.MatchOrder(b.operations, b.lines)
			var got []string
			for _, each := range outcome.Results {
				got = append(got, string(each.Result))
			}
			for _, each := range outcome.Breaks {
				assert.Equal(t, each.ID.Checked(), each.ID)
				got = append(got, fmt.Sprint(each.Kind, " ", each.Ours.Amount, " ", each.Theirs.Amount))
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestMoneyFromBeforeTheStartIsNoBreak(t *testing.T) {
	t.Parallel()
	b := newBooks()
	b.list(events.LineCharge, "ch", 100)
	refund := b.list(events.LineRefund, "re", -30)
	assert.Len(t, b.MatchStrays(b.lines), 2)
	b.Starts = map[events.AccountName]time.Time{"shop": refund.At}
	breaks := b.MatchStrays(b.lines)
	assert.Len(t, breaks, 1)
	assert.Equal(t, euros(-30), breaks[0].Theirs)
}

func TestAPayoutSaysWhatIsNotKnown(t *testing.T) {
	t.Parallel()
	p := reconcile.Payout{ID: "po", Currency: "EUR"}
	line := events.ReportLine{Type: events.LineCharge, At: noon, Booked: euros(100), Fee: 5}
	p.Count(line, 1)
	p.Hear(line, events.BasisBalance)
	assert.Empty(t, p.Conclude())
	assert.Equal(t, []any{reconcile.PayoutIncomplete, (*events.Amount)(nil), (*events.Amount)(nil)}, []any{p.Status, p.Paid, p.Remainder})

	described := events.PayoutRecorded{Money: euros(90), Status: "paid", CreatedAt: noon, ArrivesAt: noon.AddDate(0, 0, 2)}
	p.Describe(described)
	assert.Empty(t, p.Conclude(), "more lines may come")
	assert.Nil(t, p.Remainder)
	assert.Equal(t, described.ArrivesAt, p.At)

	described.Itemized = true
	p.Describe(described)
	assert.Len(t, p.Conclude(), 1)
	assert.Equal(t, new(events.Amount(5)), p.Remainder)
}
