package reports_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

// plant makes one break of each kind out of five payments, and returns them as named does.
func (s *shop) plant() (planted []string) {
	t := s.t
	s.omits = true
	for kind, wrong := range map[string]sandbox.Misreport{"ours_only": {Omit: true}, "amount": {Amount: 4100}, "currency": {Currency: "GBP"}} {
		payment := s.pay(kind)
		require.NoError(t, s.Sandbox.Misreport(string(payment.ID), wrong))
		planted = append(planted, kind+" "+string(payment.ProviderReference))
	}
	for kind, operation := range map[string]events.OperationID{"theirs_only": "", "duplicate_charge": s.pay("twice").ID} {
		reference, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: s.provider, OperationID: string(operation), Amount: 4200, Currency: "EUR"})
		require.NoError(t, err)
		planted = append(planted, kind+" "+reference)
	}
	declined := s.intent("late")
	declined.PaymentMethod = "pm_declined"
	late := s.SubmitAndWait(declined)
	require.Equal(t, events.StateFailed, late.State)
	require.NoError(t, s.Sandbox.SucceedLate(string(late.ID)))
	return append(planted, "state "+string(late.ProviderReference))
}

func (s *shop) payMany(name string, count int) {
	var paying errgroup.Group
	paying.SetLimit(64)
	for i := range count {
		paying.Go(func() error {
			_, err := s.Submit(s.t.Context(), s.intent(name+strconv.Itoa(i)), ledgertest.Patience)
			return err
		})
	}
	require.NoError(s.t, paying.Wait())
}

func TestOneBreakOfEachKindAmongTenThousandPayments(t *testing.T) {
	t.Parallel()
	each := 5000
	if testing.Short() {
		each = 100
	}
	both := newShop(t)
	shops, planted := []*shop{both.at(sandbox.Stripe), both.at(sandbox.Adyen)}, map[*shop][]string{}
	for _, s := range shops {
		s.payMany("before", each/2)
		planted[s] = s.plant()
		s.payMany("after", each/2-5)
	}
	for _, s := range shops {
		s.gather()
		summary, breaks := s.reconcile()
		// The line that was left out is still in its payout: 42.00 less 0.88 in fees.
		var short []reconcile.Payout
		for _, payout := range summary.Payouts {
			if payout.Status != reconcile.PayoutReconciled {
				short = append(short, payout)
			}
		}
		require.Len(t, short, 1)
		assert.EqualValues(t, -4112, *short[0].Remainder)
		require.ElementsMatch(t, append(planted[s], "payout "+string(short[0].ID)), named(breaks))
		assert.Equal(t, []report.OurTotal{{
			Account: s.account, Currency: "EUR", Type: events.KindPayment, All: tally(each), Matched: tally(each - 3), Broken: tally(3),
		}}, summary.Ours)

		for _, b := range breaks {
			require.NoError(t, s.Call(t.Context(), "explain", map[string]string{"id": string(b.ID), "reason": "planted"}, &struct{}{}))
		}
		summary, _ = s.reconcile()
		assert.Zero(t, summary.OpenBreaks)
		s.omits = false
		s.gatherAgain()
	}
}

func tally(payments int) report.Tally {
	return report.Tally{Count: int64(payments), Amount: 4200 * events.Amount(payments)}
}

func TestTheSameMoneyFromAnotherReportChangesNothing(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.plant()
		_, err := s.Sandbox.RefundOutside(string(s.pay("outside").ID), 700)
		require.NoError(t, err)
		s.gather()
		summary, breaks := s.reconcile()
		require.Len(t, breaks, 8)
		s.gatherAgain()
		summaryAfter, breaksAfter := s.reconcile()
		assert.Equal(t, summary, summaryAfter)
		assert.Equal(t, breaks, breaksAfter)
	})
}

func TestAnOrdinaryLifeHasNoBreak(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		require.NoError(t, s.Sandbox.SetBehavior(sandbox.Behavior{SettlementCurrency: "USD", AdyenMultipleCaptures: true}))
		s.EnableWebhooks()
		var all []client.Operation
		reach := func(op client.Operation, state events.State) client.Operation {
			s.Advance(2 * time.Second)
			all = append(all, op)
			return s.UntilState(op.ID, state)
		}
		hold := func(order string) client.Operation {
			intent := s.intent(order)
			intent.Capture = events.CaptureManual
			return reach(s.SubmitAndWait(intent), events.StateAuthorized)
		}
		refunded := s.pay("refunded")
		reach(s.change(refunded, events.KindRefund, 500), events.StateSucceeded)
		bounced := reach(s.change(refunded, events.KindRefund, 600), events.StateSucceeded)
		require.NoError(t, s.Sandbox.ReverseRefund(string(bounced.ID)))
		reach(bounced, events.StateReversed)
		parts := hold("parts")
		reach(s.change(parts, events.KindCapture, 1000), events.StateSucceeded)
		hold("still held")
		reach(s.SubmitAndWait(events.Intent{OrderID: hold("released").OrderID, Type: events.KindCancel}), events.StateSucceeded)
		disputed := s.pay("disputed")
		require.NoError(t, s.Sandbox.OpenDispute(string(disputed.ID)))
		reach(disputed, events.StateReversed)
		if s.provider == sandbox.Adyen {
			reach(s.change(parts, events.KindCapture, 2000), events.StateSucceeded)
			recovered := reach(s.pay("recovered"), events.StateSucceeded)
			require.NoError(t, s.Sandbox.FailCapture(string(recovered.ID)))
			reach(recovered, events.StateReversed)
			require.NoError(t, s.Sandbox.RecoverCapture(string(recovered.ID)))
			reach(recovered, events.StateSucceeded)
		}
		s.gather()
		s.gatherAgain()
		summary, breaks := s.reconcile()
		assert.Empty(t, breaks)
		for _, total := range summary.Ours {
			assert.Equal(t, total.All, total.Matched)
		}
		require.Len(t, summary.Payouts, 1)
		payout := summary.Payouts[0]
		assert.Equal(t, reconcile.PayoutReconciled, payout.Status)
		assert.Equal(t, []events.Amount{-550, -4620}, []events.Amount{payout.Refunds, payout.Disputes})
		for _, op := range all {
			history, err := s.History(t.Context(), op.ID, "")
			require.NoError(t, err)
			for _, event := range history.Events {
				assert.NotEqualValues(t, "report.matched", event.Type, "%s had heard it all: %s", op.OrderID, event.Summary)
			}
		}
	})
}

// lose leaves an operation unknown, whether or not the provider performed it.
func (s *shop) lose(call sandbox.Call, kind sandbox.FaultKind, submit func() client.Operation) client.Operation {
	s.Script(sandbox.Fault{Call: call, Kind: kind, Times: -1})
	defer s.Sandbox.ClearFaults()
	// It must have spent its attempts too. One that waits for its account to be up would be sent again.
	id, sent := submit().ID, 3
	s.Until(id, func(op client.Operation) bool {
		if op.Type == events.KindPayment && s.provider == sandbox.Stripe {
			sent = 4
		}
		return op.Attempts >= sent && (op.NextStep == nil || !strings.Contains(op.NextStep.What, "under way"))
	})
	return s.UntilState(id, events.StateUnknown)
}

func TestEvidenceEndsWhatIsUnknown(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		paid := s.pay("paid")
		charged := s.lose(sandbox.CallCharge, sandbox.DisconnectAfter, func() client.Operation { return s.pay("charged") })
		refund := s.lose(sandbox.CallRefund, sandbox.DisconnectAfter, func() client.Operation { return s.change(paid, events.KindRefund, 500) })
		lost := s.lose(sandbox.CallCharge, sandbox.DisconnectBefore, func() client.Operation { return s.pay("lost") })
		_, err := s.Resolve(t.Context(), lost.ID, notCharged, false)
		require.ErrorIs(t, err, client.ErrInvalidState)

		s.gather()
		s.UntilState(charged.ID, events.StateSucceeded)
		s.UntilState(refund.ID, events.StateSucceeded)
		resolved, err := s.Resolve(t.Context(), lost.ID, notCharged, false)
		require.NoError(t, err)
		assert.Equal(t, events.StateFailed, resolved.State)
		assert.Equal(t, []int{1, 0}, []int{s.Charges(charged.ID), s.Charges(lost.ID)})
		_, breaks := s.reconcile()
		assert.Empty(t, breaks)
	})
}

func TestAPaymentThatAdyenIsStillDecidingCannotBeDeclaredNotCharged(t *testing.T) {
	t.Parallel()
	s := newShop(t).at(sandbox.Adyen)
	require.NoError(t, s.Sandbox.SetBehavior(sandbox.Behavior{SlowDelay: 5 * day}))
	slow := s.intent("slow")
	slow.PaymentMethod = "pm_slow"
	payment := s.lose(sandbox.CallCharge, sandbox.DisconnectAfter, func() client.Operation { return s.SubmitAndWait(slow) })
	s.Advance(3 * time.Hour)
	s.importAll(sandbox.AdyenPaymentAccounting)
	_, err := s.Resolve(t.Context(), payment.ID, events.Resolution{Verdict: events.VerdictNotCharged, Reason: "absent", Evidence: "none"}, false)
	require.ErrorIs(t, err, client.ErrInvalidState)
	s.UntilState(payment.ID, events.StateProcessing)
}

func TestAnAnnouncedReportIsDownloaded(t *testing.T) {
	t.Parallel()
	s := newShop(t).at(sandbox.Adyen)
	s.EnableWebhooks()
	s.pay("A")
	payouts, err := s.Sandbox.Payout(sandbox.Adyen)
	require.NoError(t, err)
	var summary report.Summary
	for deadline := time.Now().Add(ledgertest.Patience); len(summary.Payouts) == 0; time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the report never came")
		summary, _ = s.reconcile()
	}
	assert.EqualValues(t, payouts[0].Amount, *summary.Payouts[0].Paid)
	assert.Equal(t, tally(1), summary.Ours[0].Matched)
}

func TestThePublicReportsImportAndShowTheirRemainders(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("../../../shared/samples/adyen/reports/*.csv")
	require.NoError(t, err)
	if len(paths) == 0 {
		t.Skip("the public sample reports are not beside the checkout")
	}
	s := newShop(t).at(sandbox.Adyen)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		_, err = importOf(s.importer, s.account, content).Run(t.Context())
		require.NoError(t, err, path)
	}
	summary, _ := s.reconcile()
	remainders := map[events.PayoutID]events.Amount{}
	for _, payout := range summary.Payouts {
		remainders[payout.ID] = *payout.Remainder
		assert.Equal(t, *payout.Remainder == 0, payout.Status == reconcile.PayoutReconciled)
	}
	// Two of the files are excerpts of batch 3, and share its fee and payout rows.
	assert.Equal(t, map[events.PayoutID]events.Amount{"WikimediaCOM batch 2": 0, "WikimediaCOM batch 3": -983, "WikimediaCOM batch 1136": -3}, remainders)
}
