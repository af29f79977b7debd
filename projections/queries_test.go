package projections

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
)

func TestAnAmountAndADayAreReadAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 3, 5, 12, 0, 0, 0, time.UTC)
	for text, expected := range map[string]string{
		"42":                     "[{42 0}]  []",
		"42,50 eur":              "[{4250 2}] EUR []",
		"€1.234,56 on 2nd March": "[{123456 2}] EUR [2026-03-02]",
		"March 2, 2026 $1,200":   "[{1200 0} {1200 3}]  [2026-03-02]",
		"-9.99 02/03/2026":       "[{999 2}]  [2026-03-02 2026-02-03]",
		"2.3.2026 9.99":          "[{999 2}]  [2026-03-02]",
		"£5 yesterday":           "[{5 0}] GBP [2026-03-04]",
		"5 24 Dec":               "[{5 0}]  [2025-12-24]",
	} {
		quote, ok := ReadQuote(text, now)
		require.True(t, ok, text)
		days := []string{}
		for _, day := range quote.Days {
			days = append(days, day.Format(time.DateOnly))
		}
		require.Equal(t, expected, fmt.Sprintf("%v %s %v", quote.Amounts, quote.Currency, days), text)
	}
	for _, text := range []string{"", "EUR", "A-42", "0", "42 someday", "2026-03-02", "99999999999999999", "42 31.2.2026"} {
		_, ok := ReadQuote(text, now)
		require.False(t, ok, text)
	}
}

func TestWhateverIsQuotedFindsItsOperations(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		pay := func(order events.OrderID, amount events.Amount, currency events.Currency) *scripted {
			requested := paymentOf(order, "stripe")
			requested.Amount, requested.Currency, requested.Customer, requested.Destination = amount, currency, "cus_"+string(currency), "acct_"+string(order)
			return log.request(requested).succeed(events.Reference("pi_" + order))
		}
		euros, yen := pay("a", 4200, "EUR"), pay("b", 42, "JPY")
		log.now = log.now.AddDate(0, 0, 10)
		later, numbered := pay("c", 4200, "EUR"), pay("7", 700, "USD")
		pay("d", 700, "USD")
		euros.add(events.WebhookReceived{Account: "stripe", Receipt: events.Receipt{Others: []events.Reference{"ch_other"}, Findings: []events.Finding{
			{Kind: events.KindPayment, Reference: "pi_a", Try: events.Try{Charge: "ch_1"}}, {Kind: events.KindDispute, Reference: "dp_1", Payment: "pi_a"},
		}}})
		store := project(t, database, log)

		for text, expected := range map[string][]*scripted{
			"ch_1": {euros}, "ch_other": {euros}, "dp_1": {euros}, "cus_EUR": {later, euros}, "acct_b": {yen},
			"42": {later, yen, euros}, "42.00 EUR": {later, euros}, "42 2026-03-02": {yen, euros}, "€42 12 March 2026": {later}, "42.01": nil,
			"7": {numbered}, // An id comes before an amount.
		} {
			var ids []string
			for _, each := range expected {
				ids = append(ids, string(each.id))
			}
			require.Equal(t, ids, search(t, store, Filter{Text: text, Now: log.now}), text)
		}
		require.Equal(t, []string{"acct_a|4200", "acct_c|4200"},
			selectText(t, store, "SELECT destination, sum(captured) FROM orders WHERE customer = 'cus_EUR' GROUP BY destination ORDER BY 1"))
	})
}

func TestAPeriodHoldsItsOperationsWhateverTheClocksDid(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		for i := range 200 {
			log.now = epoch.Add(time.Duration(i)*10*time.Minute + time.Duration(i%3-1)*9*time.Hour)
			log.request(paymentOf(events.OrderID(fmt.Sprint(i)), "adyen"))
		}
		store, from, to := project(t, database, log), epoch.Add(5*time.Hour), epoch.Add(25*time.Hour)
		var expected []string
		for _, id := range search(t, store, Filter{}) {
			if at := detailOf(t, store, events.OperationID(id)).CreatedAt; !at.Before(from.Truncate(time.Microsecond)) && at.Before(to.Truncate(time.Microsecond)) {
				expected = append(expected, id)
			}
		}
		require.Equal(t, expected, search(t, store, Filter{From: from, To: to}))
		require.Equal(t, expected, search(t, store, Filter{From: from, To: to, Account: "adyen"}))
	})
}

func TestAnOrderInPartsHasOneRow(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log, root := newScriptedLog(), events.NewOperationID("test", "A-1", events.KindPayment, "", 0).Entity()
		log.add(root, events.OrderOpened{OrderID: "A-1"})
		part := func(reference string, amount events.Amount) *scripted {
			requested := paymentOf("A-1", "adyen")
			requested.Reference, requested.Amount, requested.OrderAmount = reference, amount, 5000
			paid := log.request(requested)
			return paid.add(paid.changed(events.StateSucceeded, "", ""), events.TotalsChanged{Totals: events.Totals{Authorized: amount, Captured: amount}})
		}
		part("gift card", 1000)
		last := part("card", 4000)
		store := project(t, database, log)
		const row = "SELECT amount, captured, operations, CASE fulfilment_id WHEN '' THEN 'no' ELSE 'yes' END FROM orders"
		require.Equal(t, []string{"5000|5000|2|no"}, selectText(t, store, row))

		log.add(root, last.fulfilment())
		require.NoError(t, store.CatchUp(t.Context(), log, nil))
		require.Equal(t, []string{"5000|5000|2|yes"}, selectText(t, store, row))
		require.Equal(t, expectedRows(t, database, log), dump(t, store))
	})
}

func TestAPlainPaymentThatTakesOverItsOrdersGuardIsWhole(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log, root := newScriptedLog(), events.NewOperationID("test", "A-1", events.KindPayment, "", 0)
		log.add(root.Entity(), events.OrderOpened{OrderID: "A-1"})
		store := project(t, database, log)
		log.request(paymentOf("A-1", "adyen"))
		require.NoError(t, store.CatchUp(t.Context(), log, nil))
		payment := detailOf(t, store, root)
		require.Equal(t, []any{4, false}, []any{payment.Version, payment.Damaged})
		require.Equal(t, expectedRows(t, database, log), dump(t, store))
	})
}

func TestTasksComeMostUrgentFirstAndCanAllBeClosed(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log, account := newScriptedLog(), events.NewEntityID(events.EntityAccount, "adyen")
		log.add(events.NewEntityID(events.EntityUnmatched, "1"), events.WebhookReceived{Account: "adyen", Receipt: events.Receipt{ID: "1", Name: "AUTHORISATION", Payment: "PSP9"}})
		log.add(events.NewEntityID(events.EntityUnmatched, "2"), events.WebhookReceived{Account: "stripe", Receipt: events.Receipt{ID: "2", Name: "payout.paid"}})
		var flagged []*scripted
		for i, due := range []time.Time{{}, epoch.AddDate(0, 0, 9), epoch.AddDate(0, 0, 2)} {
			id := events.Reference(fmt.Sprint("dp_", i))
			flagged = append(flagged, log.request(paymentOf(events.OrderID(id), "stripe")).add(
				events.DisputesChanged{Disputes: []events.Dispute{{ID: id, Status: events.DisputeOpen, Deadline: due}}},
				events.DiscrepancyRaised{Kind: events.DiscrepancyDispute, Reference: id}))
		}
		flagged = append(flagged, log.request(paymentOf("twice", "adyen")).add(events.DiscrepancyRaised{Kind: events.DiscrepancyDuplicateCharge}))
		proposed := log.request(paymentOf("proposed", "adyen")).lose(0).add(events.ResolutionProposed{Resolution: events.Resolution{Verdict: events.VerdictNotCharged}})
		stuck := log.request(paymentOf("stuck", "adyen")).lose(time.Second)
		log.request(paymentOf("still being resent", "adyen")).lose(time.Hour)
		doubted := log.request(paymentOf("awaits the recovery", "adyen"))
		log.watch = &events.Watch{Doubted: true}
		doubted.add(doubted.changed(events.StateUnknown, events.ReasonMayHaveBeenSent, ""))
		log.add(account, events.AccountPaused{Account: "adyen"}, events.LossRecorded{Account: "adyen", Loss: events.Loss{Cause: events.LossRestore, To: epoch}})
		store := project(t, database, log)

		var listed []string
		var webhook events.BreakID
		for filter := (TaskFilter{Now: log.now, Size: 2}); ; {
			page, err := store.Tasks(t.Context(), filter)
			require.NoError(t, err)
			for _, task := range page.Rows {
				listed, webhook = append(listed, string(task.Kind)+" "+string(task.OrderID)), events.BreakID(task.ID)
			}
			if filter.After = page.Next; page.Next == "" {
				break
			}
		}
		require.Equal(t, []string{
			"recovery ", "pause ", "unknown stuck", "approval proposed", "discrepancy twice", "dispute dp_2", "dispute dp_1", "dispute dp_0", "webhook ",
		}, listed)
		counts, err := store.CountTasks(t.Context(), TaskFilter{Now: log.now, Account: "stripe"})
		require.NoError(t, err)
		require.Equal(t, []int64{3, 0}, []int64{counts[TaskDispute], counts[TaskWebhook]})

		log.add(webhook.Entity(), events.BreakExplained{Reason: "the old shop's"})
		for _, each := range flagged {
			each.add(events.OperationResolved{Resolution: events.Resolution{Verdict: events.VerdictReviewed}})
		}
		proposed.decline()
		stuck.succeed("PSP1")
		log.add(account, events.AccountResumed{Account: "adyen"}, events.RecoveryEnded{Account: "adyen"})
		require.NoError(t, store.CatchUp(t.Context(), log, nil))
		page, err := store.Tasks(t.Context(), TaskFilter{Now: log.now})
		require.NoError(t, err)
		require.Empty(t, page.Rows)
	})
}
