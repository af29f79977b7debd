package projections

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

func project(t *testing.T, database string, log Log) *Store {
	store := openStore(t, database)
	require.NoError(t, store.CatchUp(t.Context(), log, nil))
	return store
}

func detailOf(t *testing.T, store *Store, id events.OperationID) Operation {
	detail, found, err := store.Operation(t.Context(), id)
	require.NoError(t, err)
	require.True(t, found)
	return detail
}

func orderOf(t *testing.T, store *Store, id events.OrderID) Order {
	order, err := store.Order(t.Context(), id)
	require.NoError(t, err)
	return order
}

// after returns a time as the views keep it.
func after(d time.Duration) time.Time { return epoch.Add(d).Truncate(time.Microsecond) }

func TestAnOperationHasOneRowWithItsCurrentState(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		paid := log.request(paymentOf("A-1", "adyen")).retry().succeed("PSP1")
		paid.add(events.OperationLinked{Operation: "op_other"})
		lost := log.request(paymentOf("A-2", "stripe")).lose(time.Hour)
		store := project(t, database, log)

		row := detailOf(t, store, paid.id)
		require.Equal(t, []Milestone{
			{after(time.Second).Truncate(time.Millisecond), "attempt.classified", "ambiguous"},
			{after(2 * time.Second).Truncate(time.Millisecond), "state.changed", "succeeded"},
		}, row.Milestones.All())
		row.Milestones = ""
		require.Equal(t, Operation{
			Sequence: 1, ID: paid.id, Key: paid.Key, Fingerprint: paid.Fingerprint, CreatedAt: after(0),
			OrderID: "A-1", Type: events.KindPayment, Account: "adyen", Money: events.Money{Amount: 4200, Currency: "EUR"},
			Capture: events.CaptureAutomatic, State: events.StateSucceeded, ProviderReference: "PSP1",
			Attempts: 2, LastClass: events.ClassSucceeded, LastRule: "test.succeeded",
			Totals:       events.Totals{Authorized: 4200, Captured: 4200},
			FulfilmentID: events.NewFulfilmentID("test", "A-1"), FulfilledBy: paid.id, FulfilledAt: after(2 * time.Second),
			StateSince: after(2 * time.Second), UpdatedAt: after(2 * time.Second), KeyExpiresAt: after(24 * time.Hour), Version: 11,
		}, row)

		unknown := detailOf(t, store, lost.id)
		require.Equal(t, events.ReasonBudgetSpent, unknown.Reason)
		require.Equal(t, after(5*time.Second+time.Minute), unknown.DueAt)
		require.Equal(t, after(5*time.Second+time.Hour), unknown.SendBefore)

		_, found, err := store.Operation(t.Context(), "op_none")
		require.NoError(t, err)
		require.False(t, found)
	})
}

func TestAnOrderHasOneRowShowingThePaymentThatCounts(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		first := log.request(paymentOf("paid again", "stripe")).decline()
		second := first.supersede("adyen").succeed("PSP2")
		first.add(second.fulfilment())
		second.refund("return-1", 1000).succeed("PSP3")
		second.add(events.TotalsChanged{Totals: events.Totals{Authorized: 4200, Captured: 4200, Refunded: 1000}})
		log.request(paymentOf("trying again", "stripe")).decline().supersede("adyen")
		late := log.request(paymentOf("paid late", "stripe")).decline()
		late.supersede("adyen").decline()
		late.succeed("pi_late")
		store := project(t, database, log)

		require.Equal(t, []string{
			"paid again|adyen|succeeded|4200|1000|3|yes",
			"paid late|stripe|succeeded|4200|0|2|yes",
			"trying again|adyen|pending|0|0|2|no",
		}, selectText(t, store, `SELECT order_id, account, state, captured, refunded, operations,
			CASE WHEN fulfilled_at IS NULL THEN 'no' ELSE 'yes' END FROM orders ORDER BY order_id`))
		detail := detailOf(t, store, first.id)
		require.Equal(t, second.id, detail.SupersededBy)
		require.True(t, detail.MayPayAgain)
		require.Equal(t, second.id, orderOf(t, store, "paid again").Operations[2].Payment)
	})
}

func TestDiscrepanciesStayOpenUntilReviewed(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		paid := log.request(paymentOf("A-1", "adyen")).succeed("PSP1")
		paid.add(events.ReferenceLearned{Reference: "PSP2"}, events.DiscrepancyRaised{Kind: events.DiscrepancyDuplicateCharge, Reference: "PSP2"})
		paid.add(events.OperationResolved{Resolution: events.Resolution{Verdict: events.VerdictReviewed}})
		paid.add(events.DiscrepancyRaised{Kind: events.DiscrepancyDispute, Reference: "DP1"})
		paid.add(events.OperationResolved{Resolution: events.Resolution{Verdict: events.VerdictCharged}})

		detail := orderOf(t, project(t, database, log), "A-1")
		require.Equal(t, events.Reference("PSP1"), detail.Operations[0].ProviderReference)
		require.Equal(t, []DuplicateReference{{paid.id, "PSP2", "adyen"}}, detail.Duplicates)
		require.Len(t, detail.Discrepancies, 2)
		require.Equal(t, events.Actor("operator"), detail.Discrepancies[0].ReviewedBy)
		require.Equal(t, after(3*time.Second), detail.Discrepancies[0].ReviewedAt)
		require.Zero(t, detail.Discrepancies[1].ReviewedAt)
	})
}

func TestWebhooksRefusalsAndPausesAreListed(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		for _, payment := range []events.Reference{"PSP1", "PSP2"} {
			log.add(events.NewEntityID(events.EntityUnmatched, string(payment)), events.WebhookReceived{Account: "adyen", Receipt: events.Receipt{
				ID: "r", Name: "AUTHORISATION", Payment: payment, Findings: []events.Finding{{Money: events.Money{Amount: 5, Currency: "JPY"}}},
			}})
		}
		paid := log.request(paymentOf("A-1", "adyen"))
		paid.add(events.WebhookReceived{Account: "adyen", Receipt: events.Receipt{ID: "r", Payment: "PSP1"}})
		log.add(events.NewEntityID(events.EntityUnmatched, "PSP1"), events.WebhookMatched{Operation: paid.id})
		log.add(events.NewEntityID(events.EntityRefusal, "1"), events.IntentRefused{Source: "shop", OrderID: "A-2", Code: "invalid_request"})
		log.add(events.NewEntityID(events.EntityAccount, "adyen"), events.AccountPaused{Account: "adyen", Reason: "incident"})
		log.add(events.NewEntityID(events.EntityAccount, "stripe"), events.AccountPaused{Account: "stripe"}, events.AccountResumed{Account: "stripe"})
		store := project(t, database, log)

		webhooks, err := store.UnmatchedWebhooks(t.Context(), WebhookFilter{})
		require.NoError(t, err)
		require.Len(t, webhooks.Rows, 1)
		require.Equal(t, events.Reference("PSP2"), webhooks.Rows[0].Payment)
		require.Equal(t, "5 JPY", webhooks.Rows[0].String())
		matched, err := store.Mentions(t.Context(), "PSP1", epoch)
		require.NoError(t, err)
		require.Empty(t, matched.Webhooks)
		refused, err := store.Mentions(t.Context(), "A-2", epoch)
		require.NoError(t, err)
		require.Equal(t, []RefusedIntent{{Sequence: 6, Source: "shop", OrderID: "A-2", Code: "invalid_request", RefusedAt: after(5 * time.Second)}}, refused.Refusals)
		activity, err := store.Activity(t.Context(), log.now)
		require.NoError(t, err)
		require.Equal(t, &Activity{Pending: 1, LastWebhook: after(3 * time.Second), Pause: &Pause{Account: "adyen", Reason: "incident", By: "operator", At: after(6 * time.Second)}}, activity["adyen"])
		require.Equal(t, []string{"adyen"}, selectText(t, store, "SELECT account FROM paused_accounts"))
	})
}

func TestDamageIsRecordedAndMarksItsOperation(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		headless := log.request(paymentOf("A-1", "adyen")).succeed("PSP1")
		sound := log.request(paymentOf("A-2", "adyen")).succeed("PSP2")
		cut := log.request(paymentOf("A-3", "adyen")).succeed("PSP3")
		log.damage(1)
		log.damage(6)
		store := project(t, database, log)

		damaged, err := store.DamagedRecords(t.Context(), Paging{})
		require.NoError(t, err)
		require.Equal(t, []DamagedRecord{
			{6, cut.id.Entity(), "record 6: a stored record is damaged", false},
			{1, headless.id.Entity(), "record 1: a stored record is damaged", false},
		}, damaged.Rows)
		require.True(t, detailOf(t, store, cut.id).Damaged)
		require.False(t, detailOf(t, store, sound.id).Damaged)
		salvaged := detailOf(t, store, headless.id)
		require.True(t, salvaged.Damaged)
		require.Equal(t, events.OrderID("A-1"), salvaged.OrderID)
		position, err := store.Position(t.Context())
		require.NoError(t, err)
		require.Equal(t, streams.Sequence(6), position.Sequence)
	})
}

func TestAReinstatedHistoryTakesItsRowBack(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		paid := log.request(paymentOf("A-1", "adyen")).succeed("PSP1")
		whole := slices.Clone(log.records)
		log.damage(1)
		store := project(t, database, log)
		tasks, err := store.Tasks(t.Context(), TaskFilter{Now: log.now})
		require.NoError(t, err)
		require.Len(t, tasks.Rows, 1)
		require.Equal(t, "damage A-1", string(tasks.Rows[0].Kind)+" "+string(tasks.Rows[0].OrderID))

		for _, stored := range whole {
			stored.Sequence, stored.Reinstated = stored.Sequence+2, true
			log.records = append(log.records, stored)
		}
		require.NoError(t, store.CatchUp(t.Context(), log, nil))
		row := detailOf(t, store, paid.id)
		require.Equal(t, []any{false, paid.Key, 1}, []any{row.Damaged, row.Key, row.Attempts})
		require.Equal(t, []string{"1|1|1"}, selectText(t, store,
			"SELECT count(*), (SELECT sum(operations) FROM operation_totals), (SELECT sum(attempts) FROM attempts_per_hour) FROM operations"))
		damaged, err := store.CountDamagedRecords(t.Context())
		require.NoError(t, err)
		require.Zero(t, damaged)
		require.Equal(t, expectedRows(t, database, log), dump(t, store))
	})
}

func TestARecordThatNamesNoHistoryIsMendedByItsSequence(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		log.request(paymentOf("A-1", "adyen")).succeed("PSP1")
		for i := range log.records {
			log.records[i] = streams.Stored{Sequence: log.records[i].Sequence, Damage: streams.ErrDamaged}
		}
		log.add(events.NewEntityID(events.EntityMending, "log"), events.DamageMended{Sequences: []uint64{1}})
		require.Equal(t, []string{"2"}, selectText(t, project(t, database, log), "SELECT sequence FROM damaged_records WHERE NOT mended"))
	})
}
