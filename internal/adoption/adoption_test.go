package adoption_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/reconcile"
	"github.com/opledger/opledger/projections/report"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

// shop has payments from before its ledger, at one provider.
type shop struct {
	*ledgertest.Rig
	t       testing.TB
	account events.AccountName
	charge  sandbox.OutsideCharge
}

func newShop(t testing.TB, charge sandbox.OutsideCharge) *shop {
	charge.Amount, charge.Currency = 10000, "EUR"
	return &shop{t: t, account: events.AccountName(charge.Provider + "-main"), charge: charge, Rig: ledgertest.New(t, func(settings *config.Config) {
		for name, account := range settings.Accounts {
			account.Rate, account.Pull = 100_000, new(false)
			settings.Accounts[name] = account
		}
	})}
}

func eachShop(t *testing.T, test func(*testing.T, *shop)) {
	t.Parallel()
	for name, charge := range map[string]sandbox.OutsideCharge{
		"an intent": {Provider: sandbox.Stripe}, "an old charge": {Provider: sandbox.Stripe, WithoutIntent: true}, "stated": {Provider: sandbox.Adyen},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, charge)
			test(t, s)
			s.audit()
		})
	}
}

// old makes a payment of 100.00 outside the ledger, with part of it refunded.
func (s *shop) old(order events.OrderID, refunded events.Amount) client.ExistingPayment {
	reference, err := s.Sandbox.ChargeOutside(s.charge)
	require.NoError(s.t, err)
	payment := client.ExistingPayment{OrderID: order, Account: s.account, ProviderReference: events.Reference(reference)}
	if refunded > 0 {
		_, err = s.Sandbox.RefundOutside(reference, int64(refunded))
		require.NoError(s.t, err)
	}
	if s.charge.Provider == sandbox.Adyen {
		payment.Amount, payment.Currency, payment.Refunded = 10000, "EUR", refunded
	}
	return payment
}

func (s *shop) adopt(payment client.ExistingPayment) client.Adopted {
	s.t.Helper()
	s.Advance(time.Minute)
	adopted, err := s.Adopt(s.t.Context(), payment)
	require.NoError(s.t, err)
	s.Advance(time.Minute)
	return adopted
}

func (s *shop) order(id events.OrderID) client.Order {
	order, err := s.Order(s.t.Context(), id)
	require.NoError(s.t, err)
	return order
}

func (s *shop) withLog(use func(*streams.Log)) {
	log := streams.Open(s.Conn)
	defer log.Close()
	use(log)
}

// audit replays every order by the rules.
func (s *shop) audit() {
	s.withLog(func(log *streams.Log) {
		last, err := log.Last(s.t.Context())
		require.NoError(s.t, err)
		orders := map[events.EntityID]*aggregate.Order{}
		var decision []events.Record
		require.NoError(s.t, log.Read(s.t.Context(), 0, last, func(batch []streams.Stored) error {
			for _, stored := range batch {
				if root := stored.Record.Entity; root.Kind() == events.EntityOperation {
					if decision = append(decision, stored.Record); !stored.Record.Continued {
						if orders[root] == nil {
							orders[root] = &aggregate.Order{}
						}
						assert.Empty(s.t, orders[root].Audit(s.Space, decision))
						decision = nil
					}
				}
			}
			return nil
		}))
	})
}

func (s *shop) importer(ctx context.Context, request reports.Request) (reply reports.Reply, err error) {
	err = s.Call(ctx, "import", request, &reply)
	return reply, err
}

func (s *shop) importReport() {
	kind := sandbox.StripeBalanceChanges
	if s.charge.Provider == sandbox.Adyen {
		kind = sandbox.AdyenPaymentAccounting
	}
	var content bytes.Buffer
	require.NoError(s.t, s.Sandbox.WriteReport(&content, kind, 0))
	source := reports.Source{Name: "report.csv", Content: section(content.String())}
	_, err := reports.Import{To: s.importer, Account: s.account, Readers: config.ReportReaders(), Sources: []reports.Source{source}}.Run(s.t.Context())
	require.NoError(s.t, err)
}

func section(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

func (s *shop) breaks() (page projections.BreakPage) {
	views, err := projections.Open(s.t.Context(), filepath.Join(s.t.TempDir(), "views.db"))
	require.NoError(s.t, err)
	defer views.Close()
	s.withLog(func(log *streams.Log) { require.NoError(s.t, views.CatchUp(s.t.Context(), log, nil)) })
	page, err = views.Breaks(s.t.Context(), projections.BreakFilter{Status: report.BreakOpen})
	require.NoError(s.t, err)
	return page
}

func refund(order events.OrderID, amount events.Amount) events.Intent {
	return events.Intent{OrderID: order, Type: events.KindRefund, Reference: fmt.Sprint(amount), Amount: amount, Currency: "EUR"}
}

func TestAnAdoptedPaymentIsRefundedDisputedAndReconciledLikeAnyOther(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.EnableWebhooks()
		payment := s.old("A", 3000)
		adopted := s.adopt(payment)
		assert.Equal(t, events.StateSucceeded, adopted.State)
		assert.Equal(t, []events.Amount{10000, 3000, 7000}, []events.Amount{adopted.Totals.Captured, adopted.Totals.Refunded, adopted.Totals.Refundable})
		assert.Equal(t, s.charge.Provider == sandbox.Stripe, adopted.Adoption.Confirmed)
		requests := len(s.Sandbox.Requests(""))
		assert.True(t, s.adopt(payment).Repeat)
		assert.Len(t, s.Sandbox.Requests(""), requests)

		_, err := s.Submit(t.Context(), refund("A", 7001), 0)
		require.ErrorIs(t, err, client.ErrAmountExceeded)
		s.Script(sandbox.Fault{Call: sandbox.CallRefund, Kind: sandbox.DisconnectAfter})
		refunded := s.SubmitAndWait(refund("A", 2000))
		s.Advance(time.Minute)
		s.UntilState(refunded.ID, events.StateSucceeded)
		s.importReport()
		_, err = s.Refresh(t.Context(), adopted.ID)
		require.NoError(t, err)
		order := s.order("A")
		assert.EqualValues(t, 5000, order.Totals.Refunded)
		assert.True(t, order.Operations[0].Adoption.Confirmed)
		assert.Empty(t, order.Operations[0].Discrepancies)
		assert.Empty(t, s.breaks().Rows)

		require.NoError(t, s.Sandbox.OpenDispute(string(payment.ProviderReference)))
		s.Until(adopted.ID, func(op client.Operation) bool { return len(op.Discrepancies) > 0 })
		assert.Nil(t, s.order("A").Fulfilment)
	})
}

func TestAnAdoptedPaymentIsNeverChargedAgain(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		adopted := s.adopt(s.old("A", 0))
		again := ledgertest.Payment(s.account, "A")
		_, err := s.Submit(t.Context(), again, 0)
		require.ErrorIs(t, err, client.ErrParametersChanged)
		require.ErrorContains(t, err, "never charged again")
		again.Supersedes = adopted.ID
		_, err = s.Submit(t.Context(), again, 0)
		require.ErrorIs(t, err, client.ErrNotSupersedable)
		assert.Zero(t, s.Charges(adopted.ID))
		assert.Zero(t, s.order("A").Operations[0].Attempts)
	})
}

func TestNoTwoOrdersShareAPayment(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		payment := s.old("", 0)
		errs := make([]error, 8)
		var racing sync.WaitGroup
		for i := range errs {
			rival := payment
			rival.OrderID = events.OrderID(fmt.Sprint("rival ", i))
			racing.Go(func() { _, errs[i] = s.Adopt(t.Context(), rival) })
		}
		racing.Wait()
		won := 0
		for _, err := range errs {
			if err == nil {
				won++
			} else {
				require.ErrorIs(t, err, client.ErrInvalidState)
			}
		}
		assert.Equal(t, 1, won)

		own := s.SubmitAndWait(ledgertest.Payment(s.account, "own"))
		payment.OrderID, payment.ProviderReference, payment.Amount, payment.Currency = "thief", own.ProviderReference, own.Amount, own.Currency
		_, err := s.Adopt(t.Context(), payment)
		require.ErrorContains(t, err, string(own.ID))
		_, err = s.Adopt(t.Context(), s.old("own", 0))
		require.ErrorContains(t, err, "already has the payment")
	})
}

func TestAnAdoptedHoldIsCapturedAndNotFulfilled(t *testing.T) {
	t.Parallel()
	for _, provider := range []sandbox.Provider{sandbox.Stripe, sandbox.Adyen} {
		s := newShop(t, sandbox.OutsideCharge{Provider: provider, Manual: true})
		s.EnableWebhooks()
		held, partly := s.old("held", 0), s.old("partly", 0)
		_, err := s.Sandbox.CaptureOutside(string(partly.ProviderReference), 6000)
		require.NoError(t, err)
		if provider == sandbox.Adyen {
			held.Uncaptured, partly.Uncaptured = 10000, 4000
		}
		assert.Equal(t, events.StateAuthorized, s.adopt(held).State)
		s.adopt(partly)
		capture := s.SubmitAndWait(events.Intent{OrderID: "held", Type: events.KindCapture})
		s.Advance(time.Minute)
		s.UntilState(capture.ID, events.StateSucceeded)
		s.importReport()
		for id, captured := range map[events.OrderID]events.Amount{"held": 10000, "partly": 6000} {
			order := s.order(id)
			assert.Equal(t, captured, order.Totals.Captured, "%s %s", provider, id)
			assert.Nil(t, order.Fulfilment)
			assert.Empty(t, order.Operations[0].Discrepancies)
		}
		assert.Empty(t, s.breaks().Rows)
		s.audit()
	}
}

func TestOnlyADisputeThatIsStillOpenAsksForAPerson(t *testing.T) {
	t.Parallel()
	s := newShop(t, sandbox.OutsideCharge{Provider: sandbox.Stripe})
	open, lost := s.old("open", 0), s.old("lost", 0)
	require.NoError(t, s.Sandbox.OpenDispute(string(open.ProviderReference)))
	require.NoError(t, s.Sandbox.OpenDispute(string(lost.ProviderReference)))
	require.NoError(t, s.Sandbox.CloseDispute(string(lost.ProviderReference), false))
	assert.Len(t, s.adopt(open).Discrepancies, 1)
	adopted := s.adopt(lost)
	assert.Empty(t, adopted.Discrepancies)
	assert.Equal(t, []any{events.StateReversed, events.Amount(10000), false}, []any{adopted.State, adopted.Totals.Disputed, adopted.MayPayAgain})
	s.audit()
}

func TestAReportContradictsAWrongStatement(t *testing.T) {
	t.Parallel()
	s := newShop(t, sandbox.OutsideCharge{Provider: sandbox.Adyen})
	amount, refunded := s.old("amount", 0), s.old("refunded", 3000)
	amount.Amount, refunded.Refunded = 12000, 0
	s.adopt(amount)
	s.adopt(refunded)
	s.importReport()
	for _, id := range []events.OrderID{"amount", "refunded"} {
		require.Len(t, s.order(id).Operations[0].Discrepancies, 1, id)
		assert.Equal(t, events.DiscrepancyAmount, s.order(id).Operations[0].Discrepancies[0].Kind)
	}
	assert.False(t, s.order("amount").Operations[0].Adoption.Confirmed)
	shown := s.order("amount").Totals
	assert.Equal(t, []events.Amount{10000, 10000, 10000}, []events.Amount{shown.Authorized, shown.Captured, shown.Refundable})
	assert.EqualValues(t, 3000, s.order("refunded").Totals.Refunded)
	s.audit()
}

func TestAnAdoptedDepositCountsTowardsItsOrder(t *testing.T) {
	t.Parallel()
	s := newShop(t, sandbox.OutsideCharge{Provider: sandbox.Stripe})
	deposit, balance := s.old("A", 0), ledgertest.Payment(s.account, "A")
	deposit.Reference, deposit.OrderAmount = "deposit", 10000+balance.Amount
	balance.Reference, balance.OrderAmount = "balance", deposit.OrderAmount
	s.adopt(deposit)
	assert.Nil(t, s.order("A").Fulfilment)
	s.SubmitAndWait(balance)
	assert.NotNil(t, s.order("A").Fulfilment)
	s.audit()
}

func TestAnOrderThatAdoptedPartsPaidInFullOwesNothingAfterARefund(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		for i, refunded := range []events.Amount{3000, 0} {
			part := s.old("A", refunded)
			part.Reference, part.OrderAmount = fmt.Sprint(i), 20000
			s.adopt(part)
		}
		assert.Zero(t, s.order("A").Outstanding)
		again := ledgertest.Payment(s.account, "A")
		again.Reference, again.Amount, again.OrderAmount = "again", 3000, 20000
		_, err := s.Submit(t.Context(), again, 0)
		require.ErrorIs(t, err, client.ErrAmountExceeded)
		assert.Nil(t, s.order("A").Fulfilment)
	})
}

func TestAnAdoptionOfTheLedgersOwnUnknownPaymentIsFoundOut(t *testing.T) {
	t.Parallel()
	s := newShop(t, sandbox.OutsideCharge{Provider: sandbox.Adyen})
	s.Script(sandbox.Fault{Call: sandbox.CallCharge, Kind: sandbox.StoredErrorAfter})
	own := s.SubmitAndWait(ledgertest.Payment(s.account, "own"))
	require.Equal(t, events.StateUnknown, own.State)
	mistake := client.ExistingPayment{
		OrderID: events.OrderID(own.ID), Account: s.account, ProviderReference: events.Reference(s.Sandbox.Effects()[0].Reference), Amount: own.Amount, Currency: own.Currency,
	}
	_, err := s.Adopt(t.Context(), mistake)
	require.ErrorContains(t, err, "the ledger made")

	mistake.OrderID = "mistake"
	s.adopt(mistake)
	// A stated adoption waits for the index of references, which then has the one before it.
	probe := s.old("probe", 0)
	probe.DryRun = true
	s.adopt(probe)
	s.importReport()
	for _, id := range []events.OrderID{"own", "mistake"} {
		require.Len(t, s.order(id).Operations[0].Discrepancies, 1, id)
		assert.Equal(t, events.DiscrepancyShared, s.order(id).Operations[0].Discrepancies[0].Kind)
	}
	assert.NotNil(t, s.order("own").Fulfilment)
	_, err = s.Submit(t.Context(), refund("mistake", 100), 0)
	require.ErrorIs(t, err, client.ErrInvalidState)
	_, err = s.Submit(t.Context(), refund("own", 100), 0)
	require.NoError(t, err)
	s.audit()
}

func TestMoneyFromBeforeTheStartIsNoBreak(t *testing.T) {
	t.Parallel()
	s := newShop(t, sandbox.OutsideCharge{Provider: sandbox.Stripe})
	s.old("", 0)
	s.Advance(time.Hour)
	start := s.Sandbox.Now().Add(-time.Minute)
	after := s.old("", 0)
	s.importReport()
	require.Len(t, s.breaks().Rows, 2)
	_, err := s.importer(t.Context(), reports.Request{Step: reports.StepStart, Account: s.account, From: start})
	require.NoError(t, err)
	breaks := s.breaks().Rows
	require.Len(t, breaks, 1)
	assert.Equal(t, []any{reconcile.BreakTheirsOnly, after.ProviderReference}, []any{breaks[0].Kind, breaks[0].Reference})
}

func TestAnAdoptedPaymentNeedsNoLineInThePeriodOfItsAdoption(t *testing.T) {
	t.Parallel()
	s := newShop(t, sandbox.OutsideCharge{Provider: sandbox.Stripe})
	payment := s.old("A", 0)
	s.Advance(2 * time.Hour)
	from := s.Sandbox.Now().Add(-time.Hour)
	s.adopt(payment)
	s.Advance(3 * time.Hour)
	cover := reports.Request{Step: reports.StepCover, Account: s.account, Basis: events.BasisBalance, From: from, To: s.Sandbox.Now().Add(-time.Minute)}
	_, err := s.importer(t.Context(), cover)
	require.NoError(t, err)
	assert.Empty(t, s.breaks().Rows)
}
