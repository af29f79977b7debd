package reconcile_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
)

// newMarket returns an order with a transfer of 80 and no payment, in a period that was pulled.
func newMarket() (*books, *reconcile.Operation) {
	b := newBooks()
	b.Coverage[0].To, b.operations = b.Coverage[0].DueBefore.Add(time.Hour), nil
	b.Pulled, b.Transferring = b.Coverage, map[events.AccountName]time.Time{"shop": noon}
	return b, b.send("tr", events.KindTransfer, 80)
}

func (b *books) send(id events.OperationID, kind events.Kind, amount events.Amount) *reconcile.Operation {
	op := b.add(id, kind, amount)
	if op.Payment, op.Reference = "", string(id); kind == events.KindTransferReversal {
		op.Transfer = "tr"
	}
	return op
}

func (b *books) book(kind events.LineType, operation events.OperationID, reference events.Reference, amount events.Amount) *reconcile.Line {
	l := b.list(kind, reference, amount)
	l.Payment, l.Operation = "", operation
	return l
}

func describe(results []*reconcile.Reconciled, breaks []reconcile.Break) (got []string) {
	for _, each := range results {
		got = append(got, string(each.Result))
	}
	for _, found := range breaks {
		got = append(got, fmt.Sprint(found.Kind, " ", int64(found.Ours.Amount), " ", int64(found.Theirs.Amount)))
	}
	return got
}

func TestTheRulesOfMoneyOut(t *testing.T) {
	t.Parallel()
	listed := func(b *books) { b.book(events.LineTransfer, "tr", "ref_tr", -80) }
	reversal := func(b *books, of, reference events.Reference, amount events.Amount, outside bool) {
		l := b.book(events.LineTransferReversal, "", reference, amount)
		l.Transfer, l.Outside = of, outside
	}
	payout := func(op *reconcile.Operation, state events.State) { op.Kind, op.State = events.KindPayout, state }
	for name, c := range map[string]struct {
		write func(*books, *reconcile.Operation)
		want  []string
	}{
		"listed":                 {func(b *books, _ *reconcile.Operation) { listed(b) }, []string{"matched"}},
		"listed without our id":  {func(b *books, _ *reconcile.Operation) { b.book(events.LineTransfer, "", "ref_tr", -80) }, []string{"matched"}},
		"missing from a pull":    {func(*books, *reconcile.Operation) {}, []string{"break", "ours_only -80 0"}},
		"missing from a file":    {func(b *books, _ *reconcile.Operation) { b.Pulled = nil }, nil},
		"another amount":         {func(b *books, _ *reconcile.Operation) { b.book(events.LineTransfer, "tr", "ref_tr", -90) }, []string{"break", "amount -80 -90"}},
		"booked, though refused": {func(b *books, op *reconcile.Operation) { op.State = events.StateRejected; listed(b) }, []string{"break", "state 0 -80"}},
		"pulled too soon after it": {func(b *books, _ *reconcile.Operation) {
			b.Pulled = []reconcile.Coverage{{Account: "shop", From: noon, To: noon.Add(time.Minute)}}
		}, []string{"not_due"}},
		"made twice": {func(b *books, _ *reconcile.Operation) {
			b.book(events.LineTransfer, "tr", "tr_2", -80)
			listed(b)
		}, []string{"matched", "duplicate_money_out 0 -80"}},
		"made twice, and a part of the second reversed": {func(b *books, _ *reconcile.Operation) {
			listed(b)
			b.book(events.LineTransfer, "tr", "tr_2", -80)
			reversal(b, "tr_2", "trr", 30, true)
		}, []string{"matched", "duplicate_money_out 0 -80"}},
		"made twice, and the second reversed": {func(b *books, _ *reconcile.Operation) {
			listed(b)
			b.book(events.LineTransfer, "tr", "tr_2", -80)
			reversal(b, "tr_2", "trr", 80, true)
		}, []string{"matched"}},
		"made by a successor too": {func(b *books, op *reconcile.Operation) {
			listed(b)
			b.send("next", events.KindTransfer, 80).Reference = op.Reference
			b.book(events.LineTransfer, "next", "ref_next", -80)
		}, []string{"matched", "break", "duplicate_money_out 0 -80"}},
		"two sellers of a paid order": {func(b *books, _ *reconcile.Operation) {
			listed(b)
			b.send("other", events.KindTransfer, 10)
			b.book(events.LineTransfer, "other", "ref_other", -10)
			b.add("pay", events.KindPayment, 100)
			b.list(events.LineCharge, "ch", 100)
		}, []string{"matched", "matched", "matched"}},
		"reversed by us": {func(b *books, _ *reconcile.Operation) {
			listed(b)
			b.send("back", events.KindTransferReversal, 30)
			b.book(events.LineTransferReversal, "back", "ref_back", 30)
		}, []string{"matched", "matched"}},
		"reversed by us, in a line that names only the transfer": {func(b *books, _ *reconcile.Operation) {
			listed(b)
			b.send("back", events.KindTransferReversal, 30)
			b.book(events.LineTransferReversal, "", "ref_tr", 30)
		}, []string{"matched", "matched"}},
		"reversed by a refund":      {func(b *books, _ *reconcile.Operation) { listed(b); reversal(b, "ref_tr", "trr", 30, false) }, []string{"matched"}},
		"reversed in the dashboard": {func(b *books, _ *reconcile.Operation) { listed(b); reversal(b, "ref_tr", "trr", 30, true) }, []string{"matched", "theirs_only 0 30"}},
		"a payout on its way": {func(b *books, op *reconcile.Operation) {
			payout(op, events.StateProcessing)
			b.book(events.LinePayout, "tr", "ref_tr", -80)
		}, []string{"not_due"}},
		"a payout that failed after it was paid": {func(b *books, op *reconcile.Operation) {
			payout(op, events.StateReversed)
			b.book(events.LinePayout, "tr", "ref_tr", -80)
			b.book(events.LinePayoutReversal, "tr", "ref_tr", 80)
		}, []string{"matched"}},
		"a payout that came back unheard": {func(b *books, op *reconcile.Operation) {
			payout(op, events.StateSucceeded)
			b.book(events.LinePayout, "", "ref_tr", -80)
			b.book(events.LinePayoutReversal, "", "ref_tr", 80)
		}, []string{"break", "state -80 0"}},
		"a seller's payout": {func(_ *books, op *reconcile.Operation) { payout(op, events.StateSucceeded); op.Destination = "acct_1" }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, op := newMarket()
			c.write(b, op)
			outcome := b.MatchOrder(b.operations, b.lines)
			assert.Equal(t, c.want, describe(outcome.Results, outcome.Breaks))
		})
	}
}

func TestMoneyOutThatNoOrderHas(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		line         events.ReportLine
		transferring time.Time
		isBreak      bool
	}{
		"a scheduled payout":                     {events.ReportLine{Type: events.LinePayout}, noon, false},
		"a payout with an id that the log lacks": {events.ReportLine{Type: events.LinePayout, Operation: "lost"}, time.Time{}, true},
		"the transfer of a destination charge":   {events.ReportLine{Type: events.LineTransfer}, noon, false},
		"a transfer beside the ledger's":         {events.ReportLine{Type: events.LineTransfer, Outside: true}, noon, true},
		"a transfer before the ledger's first":   {events.ReportLine{Type: events.LineTransfer, Outside: true}, noon.Add(time.Second), false},
		"a transfer where the ledger makes none": {events.ReportLine{Type: events.LineTransfer, Outside: true}, time.Time{}, false},
	} {
		c.line.ID, c.line.Reference, c.line.At, c.line.Booked = "txn", "ref", noon, euros(-80)
		rules := reconcile.Rules{Transferring: map[events.AccountName]time.Time{"shop": c.transferring}}
		assert.Equal(t, c.isBreak, len(rules.MatchStrays([]*reconcile.Line{{Account: "shop", ReportLine: c.line}})) > 0, name)
	}
}
