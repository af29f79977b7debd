package adoption_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/audit"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/report"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

func (s *shop) withdraw(id events.OperationID) {
	s.t.Helper()
	op, err := s.WithdrawAdoption(s.t.Context(), id, "a mistake")
	require.NoError(s.t, err)
	require.Equal(s.t, events.StateCanceled, op.State)
	require.Equal(s.t, events.ReasonWithdrawn, op.Reason)
	require.False(s.t, op.MayPayAgain)
	require.Equal(s.t, client.Totals{Currency: "EUR"}, s.order(op.OrderID).Totals)
}

func TestAWithdrawalLetsAnOrderAdoptTheRightPayment(t *testing.T) {
	t.Parallel()
	s := newShop(t, sandbox.OutsideCharge{Provider: sandbox.Adyen})
	right := s.old("A", 2000)
	mistyped := right
	mistyped.ProviderReference = "MISTYPED00000000"
	wrong := s.adopt(mistyped)
	require.True(t, s.SubmitAndWait(refund("A", 100)).State.Void())

	s.withdraw(wrong.ID)
	s.withdraw(wrong.ID)
	assert.Empty(t, s.order("A").Operations[0].Discrepancies)
	_, err := s.Submit(t.Context(), refund("A", 200), 0)
	require.ErrorContains(t, err, "withdrawn")

	adopted := s.adopt(right)
	assert.Equal(t, wrong.ID, adopted.Supersedes)
	assert.EqualValues(t, 10000, adopted.Totals.Captured)
	assert.EqualValues(t, 2000, adopted.Totals.Refunded)
	assert.True(t, s.adopt(right).Repeat)
	require.False(t, s.SubmitAndWait(refund("A", 300)).State.Void())
	_, err = s.WithdrawAdoption(t.Context(), adopted.ID, "too late")
	require.ErrorContains(t, err, "its refund")
	assert.Nil(t, s.order("A").Fulfilment)
	s.audit()
}

func TestAWithdrawalFreesThePaymentAndItsReportLines(t *testing.T) {
	t.Parallel()
	s := newShop(t, sandbox.OutsideCharge{Provider: sandbox.Adyen})
	views, err := projections.Open(t.Context(), filepath.Join(t.TempDir(), "views.db"))
	require.NoError(t, err)
	defer views.Close()
	breaks := func() int {
		s.withLog(func(log *streams.Log) { require.NoError(t, views.CatchUp(t.Context(), log, nil)) })
		page, err := views.Breaks(t.Context(), projections.BreakFilter{Status: report.BreakOpen})
		require.NoError(t, err)
		return len(page.Rows)
	}
	right := s.old("right", 0)
	mistake := right
	mistake.OrderID, mistake.Amount = "wrong", 500
	wrong := s.adopt(mistake)
	s.importReport()
	require.NotZero(t, breaks())

	s.withdraw(wrong.ID)
	adopted := s.adopt(right)
	_, err = s.Adopt(t.Context(), mistake)
	require.ErrorContains(t, err, `"right" has already adopted`)
	s.adopt(client.ExistingPayment{OrderID: "probe", Account: s.account, ProviderReference: "AWAITSTHEINDEX00", Amount: 1, Currency: "EUR", DryRun: true})
	s.importReport()
	assert.Zero(t, breaks())
	_, err = s.WithdrawAdoption(t.Context(), adopted.ID, "too late")
	require.ErrorContains(t, err, "confirmed")

	// The wrong order was never paid, and only a deliberate successor charges it.
	payment := ledgertest.Payment(s.account, "wrong")
	_, err = s.Submit(t.Context(), payment, 0)
	require.ErrorContains(t, err, "supersedes")
	payment.Supersedes = wrong.ID
	own := s.SubmitAndWait(payment)
	require.Equal(t, events.StateSucceeded, own.State)
	_, err = s.WithdrawAdoption(t.Context(), own.ID, "not adopted")
	require.ErrorIs(t, err, client.ErrInvalidState)

	export := filepath.Join(t.TempDir(), "export")
	s.withLog(func(log *streams.Log) { _, err = audit.Export(t.Context(), log, export, audit.ExportOptions{}) })
	require.NoError(t, err)
	verified, err := audit.Verify(t.Context(), export, audit.VerifyOptions{})
	require.NoError(t, err)
	assert.Empty(t, verified.Problems)
}
