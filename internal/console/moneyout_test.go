package console_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

func (s *site) sendOut(kind events.Kind, order events.OrderID, destination string, amount events.Amount) client.Operation {
	return s.SubmitAndWait(events.Intent{
		OrderID: order, Type: kind, Reference: destination, Account: ledgertest.Stripe, Destination: destination, Amount: amount, Currency: "EUR",
	})
}

func TestMoneyOutIsShownApartFromWhatTheCustomerPaid(t *testing.T) {
	s := openSite(t)
	s.pay(ledgertest.Stripe, "M-1")
	transfer := s.sendOut(events.KindTransfer, "M-1", "acct_ann", 3000)
	reversal := s.SubmitAndWait(events.Intent{OrderID: "M-1", Type: events.KindTransferReversal, Reference: "claim", Transfer: transfer.ID, Amount: 500, Currency: "EUR"})
	s.Script(sandbox.Fault{Call: sandbox.CallTransfer, Kind: sandbox.StoredErrorBefore})
	require.Equal(t, events.StateUnknown, s.sendOut(events.KindTransfer, "M-1", "acct_bob", 700).State)
	s.catchUp()

	const ann = "acct_ann stripe-main 30.00 EUR 5.00 EUR 25.00 EUR 0.00 EUR"
	v := s.visitor()
	order := []string{"Yes, the order is paid", "Taken 42.00 EUR", "Net 42.00 EUR", "whether the transfer of 7.00 EUR took effect", ann, "7.00 EUR not confirmed"}
	v.get("/order?id=M-1").says(t, http.StatusOK, order...)
	v.get(path(reversal)).says(t, http.StatusOK, "Details of the transfer reversal", "Destination acct_ann", "Reverses")
	v.get("/sellers").says(t, http.StatusOK, ann, "acct_bob")
	v.get("/operations?q=acct_ann").says(t, http.StatusOK, ann, "Partly reversed", "Transfer reversal claim")
	require.Equal(t, []string{"acct_ann", "stripe-main", "EUR", "30.00", "5.00", "25.00", "0.00", "0.00", "0.00", "0.00"}, download(t, v, "/sellers.csv")[1])
	require.Len(t, download(t, v, "/operations.csv?type=payment"), 2)
}

func TestAPayoutRunHasNoCustomerAndSaysWhenItComesBack(t *testing.T) {
	s := openSite(t)
	payout := s.sendOut(events.KindPayout, "week-49", "acct_ann", 2500)
	v := s.visitor()
	after := func(change func(string) error) page {
		require.NoError(t, change(string(payout.ID)))
		_, err := s.Refresh(t.Context(), payout.ID)
		require.NoError(t, err)
		s.catchUp()
		return v.get(path(payout))
	}
	v.get(path(payout)).says(t, http.StatusOK, "Not confirmed yet", "25.00 EUR not confirmed")
	paid := after(s.Sandbox.PayPayout)
	paid.says(t, http.StatusOK, "Yes, it was sent")
	require.NotContains(t, paid.text(), "Tell the customer")
	require.NotContains(t, paid.text(), "Taken")
	after(s.Sandbox.FailPayout).says(t, http.StatusOK, "Yes, and then it came back", "account closed", "must send a successor")
	v.get("/sellers").says(t, http.StatusOK, "No money out yet")
}

func TestAPayoutOfTheLedgersLeadsToItsOperation(t *testing.T) {
	s := openSite(t)
	made := s.sendOut(events.KindPayout, "run", "", 2500)
	_, err := s.Server.Reports().Pull(t.Context(), ledgertest.Stripe)
	require.NoError(t, err)
	s.catchUp()
	v := s.visitor()
	payout := v.get(v.get("/payouts").find(t, `href="(/payout\?[^"]+)"`))
	payout.says(t, http.StatusOK, "It has no lines to tie out")
	require.Equal(t, path(made), payout.find(t, `href="(/operations/op_[^"]+)"`))
}
