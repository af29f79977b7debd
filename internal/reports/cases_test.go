package reports_test

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
	"github.com/opledger/opledger/providers/sandbox"
)

const (
	settlementHeader = "Merchant Account,Psp Reference,Merchant Reference,Creation Date,TimeZone,Type,Modification Reference,Gross Currency," +
		"Gross Debit (GC),Gross Credit (GC),Net Currency,Net Debit (NC),Net Credit (NC),Commission (NC),Modification Merchant Reference,Batch Number\n"
	accountingHeader = "Merchant Account,Psp Reference,Merchant Reference,Booking Date,TimeZone,Record Type,Modification Psp Reference,Payment Currency," +
		"Authorised (PC),Captured (PC),Settlement Currency,Payable (SC),Commission (SC),Modification Merchant Reference\n"
	itemizedHeader = "balance_transaction_id,created_utc,currency,gross,fee,net,reporting_category,source_id,payment_intent_id," +
		"customer_facing_amount,customer_facing_currency,payment_metadata[opledger_operation],refund_metadata[opledger_operation]\n"
)

var notCharged = events.Resolution{Verdict: events.VerdictNotCharged, Reason: "absent", Evidence: "reconciliation"}

// file fills in {op}, {ref} and {now} for a payment.
func (s *shop) file(op client.Operation, text string) []byte {
	reference := string(op.ProviderReference)
	if reference == "" {
		reference = "LOST000000000001"
	}
	return []byte(strings.NewReplacer("{op}", string(op.ID), "{ref}", reference, "{now}", s.Sandbox.Now().UTC().Format(time.DateTime)).Replace(text))
}

func (s *shop) importFiles(contents ...[]byte) {
	s.t.Helper()
	_, err := importOf(s.importer, s.account, contents...).Run(s.t.Context())
	require.NoError(s.t, err)
}

// vouch imports a file as all that there is until now.
func (s *shop) vouch(content []byte) error {
	_, err := during(importOf(s.importer, s.account, content), s.opened, s.Sandbox.Now().Add(-time.Minute)).Run(s.t.Context())
	return err
}

func (s *shop) order(op client.Operation) client.Order {
	s.t.Helper()
	order, err := s.Order(s.t.Context(), op.OrderID)
	require.NoError(s.t, err)
	return order
}

func (s *shop) get(op client.Operation) client.Operation {
	return s.Until(op.ID, func(client.Operation) bool { return true })
}

func (s *shop) lostPayment(order string) client.Operation {
	return s.lose(sandbox.CallCharge, sandbox.DisconnectBefore, func() client.Operation { return s.pay(order) })
}

func (s *shop) refusesNotCharged(op client.Operation) {
	s.t.Helper()
	_, err := s.Resolve(s.t.Context(), op.ID, notCharged, false)
	require.ErrorIs(s.t, err, client.ErrInvalidState)
}

func discrepancies(op client.Operation) (kinds []events.DiscrepancyKind) {
	for _, each := range op.Discrepancies {
		kinds = append(kinds, each.Kind)
	}
	return kinds
}

func TestNoOrderIsFulfilledOnHalfOfAFile(t *testing.T) {
	t.Parallel()
	s := newShop(t).at(sandbox.Adyen)
	const authorised, cancelled = "ShopECOM,{ref},{op},{now},UTC,Authorised,,EUR,42.00,,,,,\n", "ShopECOM,{ref},{op},{now},UTC,Cancelled,,EUR,-42.00,,,,,\n"
	var others strings.Builder
	for i := range 450 {
		fmt.Fprintf(&others, "ShopECOM,OTHER%011d,,{now},UTC,Received,,EUR,,,,,,\n", i)
	}
	far := s.lostPayment("far apart")
	s.importFiles(s.file(far, accountingHeader+authorised+others.String()+cancelled))
	split := s.lostPayment("in two files")
	split.ProviderReference = "LOST000000000002"
	s.importFiles(s.file(split, accountingHeader+authorised+others.String()), s.file(split, accountingHeader+cancelled))
	for _, op := range []client.Operation{far, split} {
		assert.Equal(t, events.StateCanceled, s.get(op).State)
		assert.Nil(t, s.order(op).Fulfilment)
	}
}

func TestInstallmentsProveAPaymentAndAddUpToIt(t *testing.T) {
	t.Parallel()
	s := newShop(t).at(sandbox.Adyen)
	op := s.lostPayment("A")
	batch := func(number int) []byte {
		return s.file(op, fmt.Sprintf(settlementHeader+"ShopECOM,{ref},{op},{now},UTC,SettledInstallment,MOD0000000000001,EUR,,21.00,EUR,,20.00,1.00,,%[1]d\n"+
			"ShopECOM,,,{now},UTC,MerchantPayout,payout,,,,EUR,20.00,,,,%[1]d\n", number))
	}
	first := batch(7)
	s.Advance(2 * day)
	require.NoError(t, s.vouch(first))
	assert.Equal(t, events.StateSucceeded, s.get(op).State)
	assert.Empty(t, discrepancies(s.get(op)))
	assert.EqualValues(t, 4200, s.order(op).Totals.Captured)
	summary, breaks := s.reconcile()
	assert.Empty(t, breaks)
	assert.Equal(t, tally(1), summary.Ours[0].NotDue)

	s.importFiles(batch(8))
	summary, breaks = s.reconcile()
	assert.Empty(t, breaks)
	assert.Equal(t, tally(1), summary.Ours[0].Matched)
	assert.EqualValues(t, 4200, summary.Theirs[0].Gross)
}

func TestARowOfAnUnknownTypeIsAFlagAndNoProofOfAbsence(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		op := s.lostPayment("A")
		content := s.file(op, itemizedHeader+"txn_1,{now},eur,42.00,0.00,42.00,novelty,ch_1,{ref},42.00,eur,{op},\n")
		if s.provider == sandbox.Adyen {
			content = s.file(op, accountingHeader+"ShopECOM,{ref},{op},{now},UTC,Novelty,,EUR,,,,,,\n")
		}
		s.Advance(3 * time.Hour)
		require.NoError(t, s.vouch(content))
		s.refusesNotCharged(op)
		assert.Contains(t, discrepancies(s.get(op)), events.DiscrepancyUnrecognized)
		_, breaks := s.reconcile()
		require.Len(t, breaks, 1)
		assert.Equal(t, reconcile.BreakUnrecognized, breaks[0].Kind)
	})
}

func TestARowThatMovesNoMoneyStillShowsThatTheProviderHasTheOperation(t *testing.T) {
	t.Parallel()
	s := newShop(t).at(sandbox.Adyen)
	op := s.lostPayment("A")
	content := s.file(op, accountingHeader+"ShopECOM,{ref},{op},{now},UTC,SettledInInstallments,,EUR,,,,,,\n")
	s.Advance(3 * time.Hour)
	require.NoError(t, s.vouch(content))
	s.refusesNotCharged(op)
}

func TestASettlementReportSaysNothingOfMoneyThatIsSettledElsewhere(t *testing.T) {
	t.Parallel()
	s := newShop(t, withDefaultMethods).at(sandbox.Adyen)
	s.pay("card")
	for _, method := range []string{"pm_paypal", "pm_amex"} {
		intent := s.intent(method)
		intent.PaymentMethod = method
		paid := s.SubmitAndWait(intent)
		s.change(paid, events.KindRefund, 500)
	}
	ideal := s.intent("ideal")
	ideal.PaymentMethod, ideal.ProviderParams = "", `{"paymentMethod":{"type":"ideal"}}`
	ofIdeal := s.lose(sandbox.CallCharge, sandbox.DisconnectBefore, func() client.Operation { return s.SubmitAndWait(ideal) })
	ofAnyMethod := s.lostPayment("stored")
	s.gather()
	summary, breaks := s.reconcile()
	assert.Empty(t, breaks)
	assert.Equal(t, []report.Tally{tally(1), tally(2)}, []report.Tally{summary.Ours[0].Matched, summary.Ours[0].NotDue})
	s.refusesNotCharged(ofAnyMethod)
	_, err := s.Resolve(t.Context(), ofIdeal.ID, notCharged, false)
	require.NoError(t, err)

	s.gatherAgain()
	summary, breaks = s.reconcile()
	assert.Empty(t, breaks)
	assert.Equal(t, tally(3), summary.Ours[0].Matched)
	_, err = s.Resolve(t.Context(), ofAnyMethod.ID, notCharged, false)
	require.NoError(t, err)
}

func TestAChargebackWithNoAmountIsNotTheWholePayment(t *testing.T) {
	t.Parallel()
	s := newShop(t).at(sandbox.Adyen)
	stated, converted := s.pay("stated"), s.pay("converted")
	s.importFiles(s.file(stated, accountingHeader+"ShopECOM,{ref},{op},{now},UTC,Chargeback,DISPUTE000000001,EUR,,,EUR,-37.50,7.50,\n"),
		s.file(converted, accountingHeader+"ShopECOM,{ref},{op},{now},UTC,Chargeback,DISPUTE000000002,EUR,,,USD,-40.50,7.50,\n"))
	for op, disputed := range map[*client.Operation]events.Amount{&stated: 3000, &converted: 0} {
		assert.Equal(t, events.StateSucceeded, s.get(*op).State)
		assert.Equal(t, disputed, s.order(*op).Totals.Disputed)
		assert.Contains(t, discrepancies(s.get(*op)), events.DiscrepancyDispute)
	}
}

func TestAReportTellsOfALateWin(t *testing.T) {
	t.Parallel()
	s := newShop(t).at(sandbox.Stripe)
	s.EnableWebhooks()
	op := s.pay("A")
	require.NoError(t, s.Sandbox.OpenDispute(string(op.ID)))
	require.NoError(t, s.Sandbox.CloseDispute(string(op.ID), false))
	s.UntilState(op.ID, events.StateReversed)
	dispute := regexp.MustCompile(`d[pu]_\w+`).FindString(string(reportOf(t, s.Sandbox.Sandbox, sandbox.StripeBalanceChanges)))
	s.importFiles(s.file(op, itemizedHeader+"txn_won,{now},eur,42.00,0.00,42.00,dispute_reversal,"+dispute+",{ref},42.00,eur,{op},\n"))
	assert.Equal(t, events.StateSucceeded, s.get(op).State)
	assert.False(t, s.get(op).MayPayAgain)
	assert.Zero(t, s.order(op).Totals.Disputed)
}

func (s *shop) hold(order string) client.Operation {
	intent := s.intent(order)
	intent.Capture = events.CaptureManual
	return s.UntilState(s.SubmitAndWait(intent).ID, events.StateAuthorized)
}

func TestAReportTellsOfACaptureThatNobodyAskedFor(t *testing.T) {
	t.Parallel()
	s := newShop(t).at(sandbox.Adyen)
	op := s.hold("A")
	s.importFiles(s.file(op, settlementHeader+"ShopECOM,{ref},{op},{now},UTC,Settled,MOD0000000000001,EUR,,42.00,EUR,,41.70,0.30,,7\n"))
	assert.Equal(t, events.StateSucceeded, s.get(op).State)
	assert.EqualValues(t, 4200, s.order(op).Totals.Captured)
	assert.NotNil(t, s.order(op).Fulfilment)
}

func TestTheUncapturedRestOfAChargeIsNeitherCapturedNorRefunded(t *testing.T) {
	t.Parallel()
	s := newShop(t).at(sandbox.Stripe)
	op := s.hold("A")
	s.importFiles(s.file(op, itemizedHeader+"txn_1,{now},eur,42.00,2.00,40.00,charge,ch_1,{ref},42.00,eur,{op},\n"+
		"txn_2,{now},eur,-12.00,-0.50,-11.50,partial_capture_reversal,re_rest,{ref},-12.00,eur,{op},\n"))
	totals := s.order(op).Totals
	assert.Equal(t, []events.Amount{3000, 0}, []events.Amount{totals.Captured, totals.Refunded})
	summary, breaks := s.reconcile()
	assert.Equal(t, reconcile.TieOut{Lines: 2, Gross: 3000, Fees: -150, Net: 2850}, summary.Theirs[0].TieOut)
	require.Len(t, breaks, 1, "another client made the capture")
	assert.EqualValues(t, 3000, breaks[0].Theirs.Amount)
}

func TestTheDashboardsExportsTieAPayoutOutInItsOwnMonth(t *testing.T) {
	t.Parallel()
	const (
		history = "id,Type,Source,Amount,Fee,Net,Currency,Created (UTC),Available On (UTC)\ntxn_1,payment,py_1,10.00,0.50,9.50,eur,2026-03-30 10:00,2026-04-02 00:00\n"
		lines   = "automatic_payout_id,automatic_payout_effective_at_utc,balance_transaction_id,created_utc,currency,gross,fee,net,reporting_category,payment_intent_id\n" +
			"po_1,2026-04-03 00:00:00,txn_1,2026-03-30 10:00:00,eur,10.00,0.50,9.50,charge,pi_9\n"
	)
	for name, payouts := range map[string]string{
		"report": "payout_id,effective_at,currency,gross,fee,net,reporting_category,balance_transaction_id,payout_status\npo_1,2026-04-03 00:00:00,eur,9.50,0.00,9.50,payout,txn_2,paid\n",
		"list":   "id,Amount,Created (UTC),Currency,Arrival Date (UTC),Status\npo_1,9.50,2026-04-01 02:59,eur,2026-04-03 00:00,paid\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t).at(sandbox.Stripe)
			s.importFiles([]byte(history))
			summary, breaks := s.reconcile()
			assert.Equal(t, reconcile.TieOut{Lines: 1, Gross: 1000, Fees: -50, Net: 950}, summary.Theirs[0].TieOut)
			assert.Empty(t, breaks, "the export does not say whose payment it is")

			s.importFiles([]byte(lines))
			summary, breaks = s.reconcile()
			assert.Equal(t, []string{"theirs_only pi_9"}, named(breaks))
			payout := summary.Payouts[0]
			assert.Equal(t, time.Date(2026, 4, 3, 0, 0, 0, 0, time.UTC), payout.At)
			assert.Equal(t, reconcile.PayoutIncomplete, payout.Status)
			assert.Nil(t, payout.Paid)
			assert.Nil(t, payout.Remainder)

			s.importFiles([]byte(payouts))
			summary, _ = s.reconcile()
			assert.Equal(t, reconcile.PayoutReconciled, summary.Payouts[0].Status)
			assert.EqualValues(t, 950, *summary.Payouts[0].Paid)
			assert.EqualValues(t, 1, summary.Theirs[0].Lines)
		})
	}
}

func TestAFileThatOmitsKnownPaymentsCoversNothing(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		kind := map[sandbox.Provider]sandbox.Report{sandbox.Stripe: sandbox.StripeBalanceChanges, sandbox.Adyen: sandbox.AdyenPaymentAccounting}[s.provider]
		s.payMany("known", 5)
		unknown := s.lostPayment("unknown")
		s.Advance(3 * time.Hour)
		whole := reportOf(t, s.Sandbox.Sandbox, kind)
		header := whole[:bytes.IndexByte(whole, '\n')+1]

		require.ErrorContains(t, s.vouch(header), "the reports lack 5 of the operations")
		s.refusesNotCharged(unknown)
		_, breaks := s.reconcile()
		assert.Len(t, breaks, 5)
		s.importFiles(whole)
		require.ErrorContains(t, s.vouch(header), "the files have 0 lines")
		s.refusesNotCharged(unknown)

		require.NoError(t, s.vouch(whole))
		_, breaks = s.reconcile()
		assert.Empty(t, breaks)
		_, err := s.Resolve(t.Context(), unknown.ID, notCharged, false)
		require.NoError(t, err)
		summary, err := s.views.Reconciliation(t.Context(), report.Selection{})
		require.NoError(t, err)
		require.Len(t, summary.CoverageHistory, 3)
		granted := summary.CoverageHistory[2]
		assert.Equal(t, []any{report.CoverageGranted, events.OriginStated, "report.csv"}, []any{granted.Action, granted.Origin, granted.Files})
	})
}

func TestAWithdrawnPeriodProvesNothingAndNamesTheVerdictsThatRestedOnIt(t *testing.T) {
	t.Parallel()
	s := newShop(t).at(sandbox.Stripe)
	require.NoError(t, s.Sandbox.Misreport(string(s.pay("missing").ID), sandbox.Misreport{Omit: true}))
	resolved, waiting := s.lostPayment("resolved"), s.lostPayment("waiting")
	s.gather()
	_, err := s.Resolve(t.Context(), resolved.ID, notCharged, false)
	require.NoError(t, err)
	_, breaks := s.reconcile()
	require.Len(t, breaks, 2, "the payment and its payout")

	_, err = during(importOf(s.importer, s.account), s.opened.AddDate(-1, 0, 0), s.opened.AddDate(-1, 0, 1)).Withdraw(t.Context(), "a mistyped year")
	require.ErrorContains(t, err, "nothing was withdrawn")

	withdrawn, err := during(importOf(s.importer, s.account), s.opened, s.opened.Add(day)).Withdraw(t.Context(), "the key was another account's")
	require.NoError(t, err)
	assert.Equal(t, []events.OperationID{resolved.ID}, withdrawn.Verdicts)
	s.refusesNotCharged(waiting)
	_, breaks = s.reconcile()
	require.Len(t, breaks, 1)
	assert.Equal(t, reconcile.BreakPayout, breaks[0].Kind)
}

func TestDatesWithNoTimeZoneCoverOnlyWhatTheFileHoldsInAny(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.sandbox.Advance(9 * day)
	days := func(from, to int, rows string) (time.Time, time.Time, error) {
		job := importOf(d.Importer("operator"), "stripe", []byte(itemizedHeader+rows))
		job.Period = func(zone *time.Location) (time.Time, time.Time, error) {
			return time.Date(2026, 3, from, 0, 0, 0, 0, zone), time.Date(2026, 3, to, 0, 0, 0, 0, zone), nil
		}
		imported, err := job.Run(t.Context())
		return imported.From.UTC(), imported.To.UTC(), err
	}
	_, _, err := days(3, 4, "")
	require.ErrorContains(t, err, "has no time_zone")
	// This is a day in Los Angeles.
	from, to, err := days(3, 4, "txn_1,2026-03-03 09:00:00,eur,1,0,1,charge,ch_1,pi_1,,,,\ntxn_2,2026-03-04 07:00:00,eur,1,0,1,charge,ch_2,pi_2,,,,\n")
	require.NoError(t, err)
	assert.Equal(t, []time.Time{began.Add(day), began.Add(day + 15*time.Hour)}, []time.Time{from, to})
	assert.False(t, d.covers("stripe", began.Add(day-6*time.Hour), false))
}

func TestASecondExplanationIsKeptBesideTheFirst(t *testing.T) {
	t.Parallel()
	s := newShop(t).at(sandbox.Stripe)
	for range 3 {
		_, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: s.provider, Amount: 900, Currency: "EUR"})
		require.NoError(t, err)
	}
	s.gather()
	_, breaks := s.reconcile()
	explain := func(reason string, ids ...events.BreakID) error {
		return s.Call(t.Context(), "explain", map[string]any{"ids": ids, "reason": reason}, &struct{}{})
	}
	mistyped := []byte(breaks[2].ID)
	mistyped[20] = map[bool]byte{true: '1', false: '0'}[mistyped[20] == '0']
	require.ErrorContains(t, explain("tests", breaks[0].ID, events.BreakID(mistyped)), "is not a break's id")
	_, open := s.reconcile()
	assert.Len(t, open, 3)

	require.NoError(t, explain("tests", breaks[0].ID, breaks[1].ID, breaks[2].ID))
	require.NoError(t, explain("a donation", breaks[0].ID))
	_, open = s.reconcile()
	assert.Empty(t, open)
	twice, _, err := s.views.Break(t.Context(), breaks[0].ID)
	require.NoError(t, err)
	assert.Regexp(t, `^tests\n.* added on .*: a donation$`, twice.Explanation.Reason)
}
