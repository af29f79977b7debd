package projections

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
)

// search follows a list to its last page.
func search(t *testing.T, store *Store, filter Filter) []string {
	var ids []string
	for {
		page, err := store.Operations(t.Context(), filter)
		require.NoError(t, err)
		require.LessOrEqual(t, len(page.Rows), pageSize)
		for _, operation := range page.Rows {
			ids = append(ids, string(operation.ID))
		}
		if filter.Before = page.Next; page.Next == 0 {
			return ids
		}
	}
}

func TestAnyIdFindsItsOperation(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := busyLog(1, 20)
		paid := log.request(paymentOf("A-1042", "adyen")).succeed("PSPONE").add(events.ReferenceLearned{Reference: "PSPTWO"})
		store := project(t, database, log)
		for _, text := range []string{
			"A-1042", " A-1042\n", `"A-1042"`, string(paid.id), strings.ToUpper(string(paid.id)), string(paid.Key),
			string(paid.id.Key(events.CallID{Step: events.StepCreate})), string(paid.Fingerprint), "PSPONE", "pspone", "PSPTWO",
		} {
			require.Equal(t, []string{string(paid.id)}, search(t, store, Filter{Text: text}), text)
		}
		for _, text := range []string{"A-104", "%", " ", "' OR 1=1 --", "\xff\x00"} {
			require.Empty(t, search(t, store, Filter{Text: text}), text)
		}
		require.Empty(t, search(t, store, Filter{Text: "A-1042", State: events.StateFailed}))
	})
}

func TestAnOrderInPartsIsFoundByItsTotal(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log, intent := newScriptedLog(), paymentOf("A-1042", "adyen")
		intent.Reference, intent.Amount, intent.OrderAmount = "gift-card", 1000, 2500
		part := log.request(intent)
		store := project(t, database, log)
		for _, text := range []string{"25.00", "25 EUR today", "10.00"} {
			require.Equal(t, []string{string(part.id)}, search(t, store, Filter{Text: text, Now: log.now}), text)
		}
	})
}

func TestAnyOrderIdIsKeptAndFound(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log, ids := newScriptedLog(), map[string]string{}
		for _, order := range []string{" spaced ", "nul\x00byte", "what? $1", "注文 ü", "2026-03-02T09:30:00Z", "007", strings.Repeat("x", 255)} {
			ids[order] = string(log.request(paymentOf(events.OrderID(order), "adyen")).id)
		}
		store := project(t, database, log)
		for order, id := range ids {
			require.Equal(t, []string{id}, search(t, store, Filter{Text: order}), order)
			require.Equal(t, storable(order), string(detailOf(t, store, events.OperationID(id)).OrderID))
		}
	})
}

func TestFilteredPagesHoldEachRowOnceNewestFirst(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		store := project(t, database, busyLog(2, 900))
		for where, filter := range map[string]Filter{
			"1 = 1":             {},
			"account = 'adyen'": {Account: "adyen"},
			"state = 'pending'": {State: events.StatePending},
			"type = 'refund'":   {Type: events.KindRefund},
			"1 = 0":             {State: "nonsense"},
			"state = 'succeeded' AND account = 'stripe' AND type = 'payment'":          {State: events.StateSucceeded, Account: "stripe", Type: events.KindPayment},
			"id IN (SELECT operation_id FROM discrepancies WHERE reviewed_at IS NULL)": {Attention: AttentionDiscrepancy},
		} {
			expected := selectText(t, store, "SELECT id FROM operations WHERE "+where+" ORDER BY sequence DESC")
			require.Equal(t, expected, search(t, store, filter), where)
		}
	})
}

func TestTheOverviewCountsWhatNeedsAttention(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		oldest := log.request(paymentOf("key gone", "stripe")).lose(time.Hour)
		log.now = epoch.Add(48 * time.Hour)
		log.request(paymentOf("key safe", "stripe")).lose(20 * time.Hour)
		log.now = log.now.Add(20 * time.Minute)
		near := log.request(paymentOf("key near", "stripe")).retry().lose(time.Hour)
		for i := range 3 {
			log.request(paymentOf(events.OrderID(fmt.Sprint("paid-", i)), "adyen")).succeed(events.Reference(fmt.Sprint("PSP", i)))
		}
		held := log.request(paymentOf("held", "adyen"))
		log.watch = &events.Watch{HoldExpiresAt: log.now.Add(time.Hour)}
		held.add(held.changed(events.StateAuthorized, "", "PSP9"), events.DiscrepancyRaised{Kind: events.DiscrepancyAmount})
		store := project(t, database, log)

		overview, err := store.Overview(t.Context(), Window{Now: log.now, Step: 10 * time.Minute, Steps: 4})
		require.NoError(t, err)
		require.Equal(t, map[events.State]int64{"unknown": 3, "succeeded": 3, "authorized": 1}, overview.Totals)
		require.Equal(t, []map[events.State]int64{{}, {"unknown": 1}, {}, {"unknown": 1, "succeeded": 3, "authorized": 1}}, overview.Periods)
		require.Equal(t, [...]int64{1, 0, 1, 0, 0, 1}, overview.UnknownByAge)
		require.Equal(t, oldest.id, overview.OldestUnknown[0].ID)
		require.Equal(t, []int64{1, 1}, []int64{overview.KeysNearExpiry, overview.HoldsNearExpiry})
		require.Equal(t, []string{string(near.id)}, search(t, store, Filter{Attention: AttentionKey, Now: log.now}))
		require.Equal(t, []string{string(held.id)}, search(t, store, Filter{Attention: AttentionHold, Now: log.now}))

		days, err := store.Overview(t.Context(), Window{Now: log.now, Step: 24 * time.Hour, Steps: 3})
		require.NoError(t, err)
		require.Equal(t, []map[events.State]int64{{"unknown": 1}, {}, {"unknown": 2, "succeeded": 3, "authorized": 1}}, days.Periods)
	})
}
