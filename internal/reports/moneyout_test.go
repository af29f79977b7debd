package reports_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/projections/report"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
)

const seller = "acct_seller"

func newMarketplace(t *testing.T) *shop {
	t.Parallel()
	return newShop(t).at(sandbox.Stripe)
}

func (s *shop) sendOut(kind events.Kind, order events.OrderID, destination string, amount events.Amount) client.Operation {
	return s.SubmitAndWait(events.Intent{OrderID: order, Type: kind, Reference: "out", Account: s.account, Destination: destination, Amount: amount, Currency: "EUR"})
}

// transferOutside makes a transfer behind the ledger's back, under an operation's id if one is given.
func (s *shop) transferOutside(id events.OperationID) events.Reference {
	form := url.Values{"amount": {"3000"}, "currency": {"eur"}, "destination": {seller}}
	if id != "" {
		form.Set("metadata[opledger_operation]", string(id))
	}
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.Sandbox.StripeURL+"/v1/transfers", strings.NewReader(form.Encode()))
	require.NoError(s.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "Bearer "+sandbox.DefaultStripeAPIKey)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	require.NoError(s.t, response.Body.Close())
	require.Equal(s.t, http.StatusOK, response.StatusCode)
	effects := s.Sandbox.Effects()
	return events.Reference(effects[len(effects)-1].Reference)
}

func (s *shop) paidOut(order events.OrderID, destination string, amount events.Amount) client.Operation {
	payout := s.sendOut(events.KindPayout, order, destination, amount)
	require.NoError(s.t, s.Sandbox.PayPayout(string(payout.ID)))
	payout, err := s.Refresh(s.t.Context(), payout.ID)
	require.NoError(s.t, err)
	require.Equal(s.t, events.StateSucceeded, payout.State)
	return payout
}

func matchedByType(summary report.Summary) map[events.Kind]report.Tally {
	matched := map[events.Kind]report.Tally{}
	for _, total := range summary.Ours {
		if total.All == total.Matched {
			matched[total.Type] = total.Matched
		}
	}
	return matched
}

func TestMoneyOutIsMatchedAndSummedBySeller(t *testing.T) {
	s := newMarketplace(t)
	paid := s.pay("separate")
	transfer := s.sendOut(events.KindTransfer, paid.OrderID, seller, 3000)
	s.SubmitAndWait(events.Intent{OrderID: paid.OrderID, Type: events.KindTransferReversal, Reference: "back", Transfer: transfer.ID, Amount: 500, Currency: "EUR"})
	direct := s.intent("destination")
	direct.Destination = "acct_direct"
	s.SubmitAndWait(direct)
	s.SubmitAndWait(events.Intent{OrderID: direct.OrderID, Type: events.KindRefund, Reference: "r", Amount: 200, Currency: "EUR", ProviderParams: `{"reverse_transfer":true}`})
	s.paidOut("own", "", 100)
	s.paidOut("seller's", seller, 2000)
	s.gather()

	summary, breaks := s.reconcile()
	assert.Empty(t, named(breaks))
	assert.Equal(t, map[events.Kind]report.Tally{
		events.KindPayment: {Count: 2, Amount: 8400}, events.KindRefund: {Count: 1, Amount: -200}, events.KindTransfer: {Count: 1, Amount: -3000},
		events.KindTransferReversal: {Count: 1, Amount: 500}, events.KindPayout: {Count: 1, Amount: -100},
	}, matchedByType(summary))
	assert.EqualValues(t, 8400, summary.Theirs[0].Gross)
	s.gatherAgain()
	again, _ := s.reconcile()
	assert.Equal(t, summary, again)

	sums := func() map[string]events.MoneyOut {
		all := map[string]events.MoneyOut{}
		for filter := (projections.SellerFilter{Size: 1}); ; {
			page, err := s.views.Sellers(t.Context(), filter)
			require.NoError(t, err)
			if all[page.Rows[0].Destination], filter.After = page.Rows[0].MoneyOut, page.Next; page.Next == "" {
				return all
			}
		}
	}
	want := map[string]events.MoneyOut{
		"": {PaidOut: 100}, seller: {Transferred: 3000, TransfersReversed: 500, PaidOut: 2000}, "acct_direct": {Transferred: 4200, TransfersReversed: 200},
	}
	assert.Equal(t, want, sums())
	log := streams.Open(s.Conn)
	defer log.Close()
	require.NoError(t, s.views.Rebuild(t.Context(), log, nil))
	assert.Equal(t, want, sums())
	rebuilt, _ := s.reconcile()
	assert.Equal(t, summary, rebuilt)
}

func TestADuplicateTransferIsABreakUntilItIsReversed(t *testing.T) {
	s := newMarketplace(t)
	s.transferOutside("")
	s.Advance(day)
	transfer := s.sendOut(events.KindTransfer, "bonus", seller, 3000)
	s.Advance(day)
	second, outside := s.transferOutside(transfer.ID), s.transferOutside("")
	s.gather()
	_, breaks := s.reconcile()
	assert.ElementsMatch(t, []string{"duplicate_money_out " + string(second), "theirs_only " + string(outside)}, named(breaks))
	assert.Len(t, s.Until(transfer.ID, func(client.Operation) bool { return true }).Discrepancies, 1)

	_, err := s.Sandbox.ReverseOutside(string(second), 3000)
	require.NoError(t, err)
	s.gather()
	_, breaks = s.reconcile()
	assert.Equal(t, []string{"theirs_only " + string(outside)}, named(breaks))
}

func TestAPullFindsThatAPaidPayoutCameBack(t *testing.T) {
	s := newMarketplace(t)
	payout, canceled := s.paidOut("run", "", 100), s.sendOut(events.KindPayout, "canceled", "", 50)
	require.NoError(t, s.Sandbox.CancelPayout(string(canceled.ID)))
	s.gather()
	s.UntilState(canceled.ID, events.StateCanceled)
	require.NoError(t, s.Sandbox.FailPayout(string(payout.ID)))
	s.gather()

	assert.EqualValues(t, "account_closed", s.UntilState(payout.ID, events.StateReversed).Reason)
	summary, breaks := s.reconcile()
	assert.Equal(t, []string{"state " + string(payout.ProviderReference)}, named(breaks))
	assert.Empty(t, summary.Ours)
	sellers, err := s.views.Sellers(t.Context(), projections.SellerFilter{})
	require.NoError(t, err)
	assert.Empty(t, sellers.Rows)
}

func TestAFileEndsAnUnknownTransferAndProvesNoneAbsent(t *testing.T) {
	s := newMarketplace(t)
	s.paidOut("run", "", 100)
	s.Script(sandbox.Fault{Call: sandbox.CallTransfer, Kind: sandbox.StoredErrorAfter}, sandbox.Fault{Call: sandbox.CallTransfer, Kind: sandbox.StoredErrorBefore},
		sandbox.Fault{Call: sandbox.CallQuery, Kind: sandbox.DisconnectBefore, Times: sandbox.Always})
	made, lost := s.sendOut(events.KindTransfer, "made", seller, 3000), s.sendOut(events.KindTransfer, "lost", seller, 3000)
	require.Equal(t, []events.State{events.StateUnknown, events.StateUnknown}, []events.State{made.State, lost.State})
	s.Advance(2 * day)
	s.importAll(sandbox.StripeBalanceChanges)

	s.UntilState(made.ID, events.StateSucceeded)
	_, breaks := s.reconcile()
	assert.Empty(t, named(breaks), "the file has no payouts")
	_, err := s.Resolve(t.Context(), lost.ID, events.Resolution{Verdict: events.VerdictNotCharged, Reason: "not listed", Evidence: "the file"}, false)
	require.ErrorIs(t, err, client.ErrInvalidState)
}
