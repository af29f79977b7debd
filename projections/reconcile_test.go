package projections

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
)

const shop events.AccountName = "shop"

func euros(amount events.Amount) events.Money { return events.Money{Amount: amount, Currency: "EUR"} }

// lineOf is a line of the balance, booked now, without a fee.
func (l *scriptedLog) lineOf(kind events.LineType, operation events.OperationID, payment, reference events.Reference, amount events.Amount) events.ReportLine {
	l.now = l.now.Add(time.Second)
	return events.ReportLine{
		ID: events.LineID("txn_" + strconv.FormatInt(l.now.Unix(), 10)), Type: kind, Name: string(kind), At: l.now.Truncate(time.Second),
		Operation: operation, Payment: payment, Reference: reference, Gross: euros(amount), Booked: euros(amount),
	}
}

func (l *scriptedLog) charged(s *scripted, payment events.Reference) events.ReportLine {
	return l.lineOf(events.LineCharge, s.id, payment, "ch_"+payment, s.Amount)
}

func (l *scriptedLog) evidence(event events.Event) {
	l.add(events.NewEntityID(events.EntityReport, strconv.Itoa(len(l.records))), event)
}

func (l *scriptedLog) report(lines ...events.ReportLine) {
	l.evidence(events.LinesRecorded{Account: shop, Basis: events.BasisBalance, Lines: lines})
}

// coverAll makes everything so far due.
func (l *scriptedLog) coverAll() {
	to := l.now.Truncate(time.Second).Add(time.Second)
	l.evidence(events.CoverageRecorded{Account: shop, Basis: events.BasisBalance, From: epoch.Truncate(time.Hour), To: to, DueBefore: to})
}

// step is how a report of attempts tells a line.
func step(name string, line events.ReportLine) events.ReportLine {
	line.ID, line.Name, line.Booked = line.ID+events.LineID(name), name, events.Money{}
	return line
}

func (l *scriptedLog) paid(order events.OrderID) *scripted {
	return l.request(paymentOf(order, shop)).succeed(events.Reference("pi_" + order))
}

func (l *scriptedLog) held(order events.OrderID) *scripted {
	requested := paymentOf(order, shop)
	requested.Capture = events.CaptureManual
	return l.request(requested).succeed(events.Reference("pi_" + order))
}

func (s *scripted) captureOf(reference string, amount events.Amount) *scripted {
	return s.log.request(events.OperationRequested{Payment: s.id, Intent: events.Intent{
		OrderID: s.OrderID, Type: events.KindCapture, Reference: reference, Account: s.Account, Amount: amount, Currency: s.Currency,
	}})
}

// reconciled folds the log record by record, checks that a rebuild gives the same rows, and returns the store.
func reconciled(t *testing.T, database string, log *scriptedLog) *Store {
	store, partial := openStore(t, database), newScriptedLog()
	require.NoError(t, store.Rebuild(t.Context(), partial, nil))
	for i := range log.records {
		partial.records = log.records[:i+1]
		require.NoError(t, store.CatchUp(t.Context(), partial, nil))
	}
	live := dump(t, store)
	require.NoError(t, store.Rebuild(t.Context(), log, nil))
	require.Equal(t, live, dump(t, store), "a rebuild gives the live view's rows")
	return store
}

func allBreaks(t *testing.T, store *Store, filter BreakFilter) (all []reconcile.Break) {
	for {
		page, err := store.Breaks(t.Context(), filter)
		require.NoError(t, err)
		if all, filter.Before = append(all, page.Rows...), page.Next; page.Next == "" {
			return all
		}
	}
}

// matchingCases each write one order, named after the case, and list its breaks as "kind ours theirs".
var matchingCases = map[events.OrderID]func(l *scriptedLog, order events.OrderID, pi events.Reference) []string{
	"line before its operation": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		l.report(l.lineOf(events.LineCharge, events.NewOperationID("test", order, events.KindPayment, "", 0), "", "", 4200))
		l.request(paymentOf(order, shop)).succeed(pi)
		return nil
	},
	"line before its reference": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		payment := l.request(paymentOf(order, shop))
		l.report(l.lineOf(events.LineCharge, "", pi, "", 4200))
		payment.succeed(pi)
		return nil
	},
	"missing": func(l *scriptedLog, order events.OrderID, _ events.Reference) []string {
		l.paid(order)
		return []string{"ours_only 4200 0"}
	},
	"succeeds after its period fell due": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		payment := l.request(paymentOf(order, shop))
		l.coverAll()
		payment.succeed(pi)
		return []string{"ours_only 4200 0"}
	},
	"declined": func(l *scriptedLog, order events.OrderID, _ events.Reference) []string {
		l.request(paymentOf(order, shop)).decline()
		return nil
	},
	"declined but booked": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		l.report(l.charged(l.request(paymentOf(order, shop)).decline(), pi))
		return []string{"state 0 4200"}
	},
	"corrected by a report": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		payment := l.request(paymentOf(order, shop)).decline()
		l.report(l.charged(payment.add(events.ReportMatched{}, payment.changed(events.StateSucceeded, "", pi)), pi))
		return []string{"state 0 4200"}
	},
	"settled by a report": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		payment := l.request(paymentOf(order, shop)).lose(time.Hour)
		l.report(l.charged(payment.add(events.ReportMatched{}, payment.changed(events.StateSucceeded, "", pi)), pi))
		return nil
	},
	"another amount": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		l.report(l.lineOf(events.LineCharge, l.paid(order).id, pi, "", 4199))
		return []string{"amount 4200 4199"}
	},
	"another currency": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		line := l.charged(l.paid(order), pi)
		line.Gross.Currency = "GBP"
		l.report(line)
		return []string{"currency 4200 4200"}
	},
	"settled in dollars": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		line := l.charged(l.paid(order), pi)
		line.Booked, line.Fee = events.Money{Amount: 4620, Currency: "USD"}, 94
		l.report(line)
		return nil
	},
	"two reports disagree": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		line := l.charged(l.paid(order), pi)
		l.report(line)
		line.Fee = 1
		l.report(line)
		l.report(line)
		return []string{"amount 4200 4199"}
	},
	"charged twice and refunded once": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		payment := l.paid(order)
		l.report(l.charged(payment, pi), l.charged(payment, "pi_again"), l.lineOf(events.LineRefund, "", "pi_again", "re_again", -4200))
		payment.add(events.ReferenceLearned{Account: shop, Kind: events.KindPayment, Reference: "pi_again"})
		return []string{"duplicate_charge 0 4200"}
	},
	"paid by its successor too": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		first := l.request(paymentOf(order, shop)).decline()
		l.report(l.charged(first.supersede(shop).succeed("pi_next"), "pi_next"), l.charged(first.succeed(pi), pi))
		return []string{"duplicate_charge 0 4200"}
	},
	"equal refunds, one missing": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		payment := l.paid(order)
		payment.refund("a", 500).succeed("re_a")
		payment.refund("b", 500).succeed("re_b")
		l.report(l.charged(payment, pi), l.lineOf(events.LineRefund, "", pi, "re_b", -500))
		return []string{"ours_only -500 0"}
	},
	"refunded outside, in two books": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		charge, refund := l.charged(l.paid(order), pi), l.lineOf(events.LineRefund, "", pi, "re_outside", -700)
		unnamed := step("sentforrefund", refund)
		unnamed.Reference = ""
		l.report(step("sentforsettle", charge), unnamed, step("settled", charge))
		l.report(charge, refund)
		return []string{"theirs_only 0 -700"}
	},
	"refund bounced": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		payment := l.paid(order)
		refund := payment.refund("a", 500).succeed("re_c")
		l.report(l.charged(payment, pi), l.lineOf(events.LineRefund, refund.id, pi, "re_c", -500))
		refund.add(refund.changed(events.StateReversed, "", ""))
		l.report(l.lineOf(events.LineRefundReversal, refund.id, pi, "re_c", 500))
		return nil
	},
	"refund bounced unheard": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		payment := l.paid(order)
		refund := payment.refund("a", 500).succeed("re_d")
		l.report(l.charged(payment, pi), l.lineOf(events.LineRefund, refund.id, pi, "re_d", -500), l.lineOf(events.LineRefundReversal, refund.id, pi, "re_d", 500))
		return []string{"state -500 0"}
	},
	"disputed": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		payment := l.paid(order)
		payment.add(payment.changed(events.StateReversed, events.ReasonDisputed, ""))
		l.report(l.charged(payment, pi), l.lineOf(events.LineDispute, "", pi, "dp_1", -4200))
		return nil
	},
	"capture failed and recovered": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		payment := l.paid(order)
		first, failure, second := l.charged(payment, pi), l.lineOf(events.LineChargeReversal, payment.id, pi, "ch_"+pi, -4200), l.charged(payment, pi)
		l.report(step("sentforsettle", first), step("capturefailed", failure), step("sentforsettle", second), second)
		return nil
	},
	"captured in parts": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		payment := l.held(order)
		one, two := payment.captureOf("1", 1000).succeed("cap_1"), payment.captureOf("2", 3000).succeed("cap_2")
		l.report(l.lineOf(events.LineCapture, two.id, pi, "cap_2", 3000), l.lineOf(events.LineCapture, one.id, pi, "cap_1", 1000),
			l.lineOf(events.LineCapture, payment.id, pi, "cap_outside", 200))
		return []string{"theirs_only 0 200"}
	},
	"capture with no id": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		payment := l.held(order)
		payment.captureOf("", 1000).succeed("")
		l.report(l.lineOf(events.LineCharge, payment.id, pi, "ch_1", 1000))
		return nil
	},
	"of another account": func(l *scriptedLog, order events.OrderID, pi events.Reference) []string {
		l.report(l.charged(l.request(paymentOf(order, "other")).succeed(pi), pi))
		return []string{"theirs_only 0 4200"}
	},
}

func TestEachBreakIsNamed(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		var want, got []string
		for order, write := range matchingCases {
			for _, each := range write(log, order, events.Reference("pi_"+order)) {
				want = append(want, string(order)+": "+each)
			}
		}
		log.coverAll()
		log.now = log.now.Add(time.Minute)
		log.paid("not due")
		store := reconciled(t, database, log)
		for _, b := range allBreaks(t, store, BreakFilter{}) {
			order := string(b.OrderID)
			if order == "" {
				order = strings.TrimPrefix(string(b.Reference), "pi_")
			}
			got = append(got, fmt.Sprintf("%s: %s %d %d", order, b.Kind, b.Ours.Amount, b.Theirs.Amount))
		}
		assert.ElementsMatch(t, want, got)

		summary, err := store.Reconciliation(t.Context(), report.Selection{Account: shop})
		require.NoError(t, err)
		assert.EqualValues(t, len(want), summary.OpenBreaks)
		counts, err := store.BreakCounts(t.Context())
		require.NoError(t, err)
		assert.Equal(t, summary.BreakCounts, counts)
		require.Equal(t, events.KindPayment, summary.Ours[1].Type)
		assert.Equal(t, report.Tally{Count: 1, Amount: 4200}, summary.Ours[1].NotDue)
	})
}

func TestAReversalMayBeListedLater(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		payment := log.paid("A")
		log.report(log.charged(payment, "pi_A"))
		log.coverAll()
		log.now = log.now.Add(time.Minute)
		payment.add(payment.changed(events.StateReversed, events.ReasonCaptureFailed, ""))
		store := reconciled(t, database, log)
		assert.Empty(t, allBreaks(t, store, BreakFilter{}))

		log.coverAll()
		require.NoError(t, store.CatchUp(t.Context(), log, nil))
		assert.Len(t, allBreaks(t, store, BreakFilter{Kind: reconcile.BreakState}), 1)
	})
}

func TestAnExplanationClosesOnlyTheDifferenceThatItsAuthorSaw(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		line := log.lineOf(events.LineCharge, log.paid("A").id, "pi_A", "ch_A", 4200)
		line.Payout, line.Fee = "po_1", 100
		log.report(line)
		log.evidence(events.PayoutRecorded{Account: shop, ID: "po_1", Money: euros(3000), Status: "paid", CreatedAt: epoch, Itemized: true})
		store := reconciled(t, database, log)
		open := allBreaks(t, store, BreakFilter{Status: report.BreakOpen})
		require.Len(t, open, 1)

		log.add(open[0].ID.Entity(), events.BreakExplained{Reason: "held in reserve"})
		store = reconciled(t, database, log)
		assert.Empty(t, allBreaks(t, store, BreakFilter{Status: report.BreakOpen}))
		closed, _, err := store.Break(t.Context(), open[0].ID)
		require.NoError(t, err)
		assert.Equal(t, []string{"held in reserve", "operator"}, []string{closed.Explanation.Reason, string(closed.Explanation.Actor)})
		payouts, err := store.Payouts(t.Context(), report.Selection{}, "")
		require.NoError(t, err)
		assert.Equal(t, reconcile.PayoutRemainder, payouts.Rows[0].Status, "an explained remainder is still not reconciled")

		fee := log.lineOf(events.LineFee, "", "", "", -50)
		fee.Payout = "po_1"
		log.report(fee)
		require.NoError(t, store.CatchUp(t.Context(), log, nil))
		assert.Len(t, allBreaks(t, store, BreakFilter{Status: report.BreakOpen}), 1)
	})
}

func TestAPayoutTiesOutFromGrossToNet(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		var lines []events.ReportLine
		for kind, amount := range map[events.LineType]events.Amount{
			events.LineCharge: 10000, events.LineRefund: -1000, events.LineRefundReversal: 300, events.LineDispute: -2000,
			events.LineFee: -100, events.LineOther: 7, events.LinePayout: -7147,
		} {
			lines = append(lines, log.lineOf(kind, "", "", "po_1", amount))
			if kind != events.LinePayout {
				lines[len(lines)-1].Fee = 10
			}
		}
		log.report(lines...)
		lines = slices.Clone(lines)
		for i := range lines {
			lines[i].Payout = "po_1"
		}
		log.report(lines...)
		log.report(lines...)
		recorded := events.PayoutRecorded{Account: shop, ID: "po_1", Money: euros(7147), Status: "paid", CreatedAt: epoch, Itemized: true}
		log.evidence(recorded)
		recorded.ID, recorded.Itemized = "po_manual", false
		log.evidence(recorded)
		recorded.ID, recorded.Status = "po_bounced", "failed"
		log.evidence(recorded)

		page, err := reconciled(t, database, log).Payouts(t.Context(), report.Selection{}, "")
		require.NoError(t, err)
		require.Len(t, page.Rows, 3)
		assert.Equal(t, []reconcile.PayoutStatus{reconcile.PayoutIncomplete, reconcile.PayoutFailed, reconcile.PayoutReconciled}, []reconcile.PayoutStatus{page.Rows[0].Status, page.Rows[1].Status, page.Rows[2].Status})
		assert.Equal(t, reconcile.TieOut{Lines: 6, Gross: 10000, Refunds: -700, Disputes: -2000, Fees: -160, Other: 7, Net: 7147}, page.Rows[2].TieOut)
	})
}

func TestEveryFormatListsTheBreaksAsText(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		const hostile = "=1+1;@SUM(A1)\x1b[2J"
		log.paid(hostile).refund("a", 500).succeed("re_a")
		for i := range 2 * pageSize {
			log.paid(events.OrderID(strconv.Itoa(i)))
			log.evidence(events.PayoutRecorded{Account: shop, ID: events.PayoutID(strconv.Itoa(i)), Money: euros(1), Status: "paid", CreatedAt: epoch})
		}
		log.coverAll()
		store := openStore(t, database)
		require.NoError(t, store.CatchUp(t.Context(), log, nil))
		const breaks = 2*pageSize + 2
		assert.Len(t, allBreaks(t, store, BreakFilter{}), breaks)
		assert.Len(t, allBreaks(t, store, BreakFilter{Selection: report.Selection{To: epoch.Add(time.Second)}}), 1)
		first, err := store.Payouts(t.Context(), report.Selection{}, "")
		require.NoError(t, err)
		second, err := store.Payouts(t.Context(), report.Selection{}, first.Next)
		require.NoError(t, err)
		assert.Len(t, second.Rows, pageSize)
		assert.NotContains(t, first.Rows, second.Rows[0])

		write := func(format report.Format) *bytes.Buffer {
			var out bytes.Buffer
			_, err := store.WriteReport(t.Context(), &out, report.Selection{}, format)
			require.NoError(t, err)
			return &out
		}
		assert.NotContains(t, write(report.Table).String(), "\x1b")
		var parsed struct{ Breaks []reconcile.Break }
		require.NoError(t, json.Unmarshal(write(report.JSON).Bytes(), &parsed))
		require.Len(t, parsed.Breaks, breaks)
		assert.EqualValues(t, hostile, parsed.Breaks[breaks-1].OrderID)
		rows, err := csv.NewReader(write(report.CSV)).ReadAll()
		require.NoError(t, err)
		assert.Contains(t, rows[len(rows)-2], "'=1+1;'@SUM(A1)\x1b[2J")
		assert.Contains(t, rows[len(rows)-2], "-5.00", "an amount stays a number")
	})
}
