package api_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestContinuingARefundOnlyShowsIt(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	for _, account := range []events.AccountName{ledgertest.Stripe, ledgertest.Adyen} {
		payment := r.SubmitAndWait(ledgertest.Payment(account, events.OrderID(account)))
		refund := r.SubmitAndWait(events.Intent{OrderID: payment.OrderID, Type: events.KindRefund, Reference: "return", Amount: 100})
		shown, err := r.Continue(t.Context(), refund.ID, `{"redirectResult":"x"}`)
		require.NoError(t, err)
		require.Equal(t, refund.State, shown.State)
		require.Equal(t, refund.Attempts, shown.Attempts)
	}
}
