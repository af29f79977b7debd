package projections

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
)

func TestAClosedMonthPrintsAsItWasAndItsCorrectionsShowInTheNext(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		payment := log.paid("A")
		payment.refund("kept", 1000).succeed("re_kept")
		bounced, slow := payment.refund("bounced", 2500).succeed("re_bounced"), payment.refund("slow", 700)
		disputed := log.paid("B")
		end := log.now.Add(time.Hour).Truncate(time.Hour)
		month, next := report.Selection{To: end}, report.Selection{From: end}
		var printed bytes.Buffer
		closed, err := reconciled(t, database, log).Reconciliation(t.Context(), month)
		require.NoError(t, err)
		asItWas := func() (report.Summary, string) {
			past, err := OpenPast(t.Context(), log, end, nil)
			require.NoError(t, err)
			defer past.Close()
			printed.Reset()
			summary, err := past.WriteReport(t.Context(), &printed, month, report.Table)
			require.NoError(t, err)
			return summary, printed.String()
		}
		_, then := asItWas()

		log.now = end.Add(48 * time.Hour)
		bounced.add(bounced.changed(events.StateReversed, "refund_failed", ""))
		slow.succeed("re_slow")
		disputed.add(disputed.changed(events.StateReversed, events.ReasonDisputed, ""))
		disputed.add(disputed.changed(events.StateSucceeded, "", ""))
		again, now := asItWas()
		assert.Equal(t, then, now)
		assert.Equal(t, closed.Ours, again.Ours)
		assert.EqualValues(t, -3500, again.Ours[1].All.Amount)

		store := reconciled(t, database, log)
		following, err := store.Reconciliation(t.Context(), next)
		require.NoError(t, err)
		require.Len(t, following.Corrections, 2, "a dispute changes no total")
		assert.Equal(t, []events.Money{euros(2500), euros(-700)}, []events.Money{following.Corrections[0].Money, following.Corrections[1].Money})
		today, err := store.Reconciliation(t.Context(), month)
		require.NoError(t, err)
		assert.Equal(t, following.Corrections, today.LaterCorrections)
		assert.EqualValues(t, -3500+2500-700, today.Ours[1].All.Amount)
	})
}

func TestADateIsReadInEachAccountsOwnZone(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		log.now = time.Date(2026, 4, 2, 3, 0, 0, 0, time.UTC)
		log.paid("the evening of 1 April in the west")
		log.request(paymentOf("the morning of 2 April", "other")).succeed("pi_other")
		zones := map[events.AccountName]*time.Location{shop: time.FixedZone("", -7*60*60), "other": time.UTC}
		store := reconciled(t, database, log)
		for _, account := range []events.AccountName{"", shop} {
			selection, err := report.Select(account, zones, func(zone *time.Location) (time.Time, time.Time, error) {
				return time.Date(2026, 4, 1, 0, 0, 0, 0, zone), time.Date(2026, 4, 2, 0, 0, 0, 0, zone), nil
			})
			require.NoError(t, err)
			summary, err := store.Reconciliation(t.Context(), selection)
			require.NoError(t, err)
			require.Len(t, summary.Ours, 1)
			assert.Equal(t, shop, summary.Ours[0].Account)
		}
	})
}

func TestAPayoutLeadsToItsOrdersAndBack(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		lines := []events.ReportLine{log.charged(log.paid("A"), "pi_A")}
		for range pageSize {
			lines = append(lines, log.lineOf(events.LineFee, "", "", "", -1))
		}
		lines = append(lines, log.lineOf(events.LineCharge, "", "pi_stray", "ch_stray", 900))
		for i := range lines {
			lines[i].Payout = "po_1"
		}
		log.report(lines...)
		store, key := reconciled(t, database, log), PayoutKey{shop, "po_1", "EUR"}
		newest, err := store.PayoutLines(t.Context(), key, "")
		require.NoError(t, err)
		oldest, err := store.PayoutLines(t.Context(), key, newest.Next)
		require.NoError(t, err)
		require.Len(t, oldest.Rows, 2)
		assert.EqualValues(t, "A", oldest.Rows[1].Order)
		back, err := store.OrderLines(t.Context(), "A")
		require.NoError(t, err)
		assert.Equal(t, oldest.Rows[1:], back)
		breaks, err := store.PayoutBreaks(t.Context(), key)
		require.NoError(t, err)
		require.Len(t, breaks, 1)
		assert.Equal(t, reconcile.BreakTheirsOnly, breaks[0].Kind)

		var listed bytes.Buffer
		require.NoError(t, store.WritePayoutsCSV(t.Context(), &listed, report.Selection{}))
		assert.Regexp(t, `incomplete,.*\d,,\n$`, listed.String(), "what was paid is not known")
	})
}

func TestCoverageThatIsWithdrawnOrRefusedIsFoldedAsARebuildFoldsIt(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		omitted := log.paid("A")
		log.paid("B")
		log.report(log.lineOf(events.LineCharge, "", "pi_old", "ch_old", 900))
		claim := events.CoverageClaim{Account: shop, Basis: events.BasisBalance, From: epoch.Truncate(time.Hour), To: log.now, Origin: events.OriginStated}
		for _, step := range []struct {
			write  func()
			breaks int
		}{
			{func() {
				log.evidence(events.CoverageRefused{CoverageClaim: claim, Omitted: []events.OperationID{omitted.id}})
			}, 2},
			{func() { log.evidence(events.StartStated{Account: shop, At: log.now}) }, 1},
			{log.coverAll, 2},
			{func() { log.evidence(events.CoverageWithdrawn{Account: shop, From: claim.From, To: log.now}) }, 0},
		} {
			step.write()
			assert.Len(t, allBreaks(t, reconciled(t, database, log), BreakFilter{}), step.breaks)
		}
	})
}

func TestAnExplanationFromTheFirstReleaseStillClosesItsBreak(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database string) {
		log := newScriptedLog()
		payment := log.paid("A")
		log.coverAll()
		old := events.NewEntityID(events.EntityBreak, string(shop), "ours_only", string(payment.id), euros(4200).String(), events.Money{}.String())
		log.add(old, events.BreakExplained{Reason: "known"})
		found, exists, err := reconciled(t, database, log).Break(t.Context(), events.BreakID(old))
		require.NoError(t, err)
		assert.True(t, exists)
		assert.Equal(t, "known", found.Explanation.Reason)
	})
}
