package stripe_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/providers/sandbox"
)

func moneyOut(kind events.Kind, destination string, source events.Reference, params events.JSON) providers.Target {
	return providers.Target{
		Operation: events.NewOperationID("test", "run", kind, destination+string(source), 0), Source: source,
		Intent: events.Intent{OrderID: "run", Type: kind, Amount: 1000, Currency: "EUR", Destination: destination, ProviderParams: params},
	}
}

func TestStripeMockAcceptsMoneyOut(t *testing.T) {
	t.Parallel()
	address, pool := startMock(t), providers.NewHTTPTransport(1)
	defer pool.Close()
	p, transport := offline(t, func(s *providers.Settings) { s.BaseURL = address }), accepting{pool, t}
	for _, target := range []providers.Target{
		moneyOut(events.KindTransfer, "acct_1", "ch_1", `{"description":"Share","transfer_group":"A-1","metadata":{"a":"b"}}`),
		moneyOut(events.KindTransfer, "acct_1", "", `{"source_type":"card"}`),
		moneyOut(events.KindTransferReversal, "", "tr_1", `{"description":"Return","refund_application_fee":true}`),
		moneyOut(events.KindPayout, "", "", ""),
		moneyOut(events.KindPayout, "acct_1", "", `{"destination":"ba_1","method":"instant","source_type":"card","statement_descriptor":"SHOP"}`),
	} {
		call := providers.Call{Target: target, Step: events.StepExecute}
		require.NoError(t, p.Check(target.Intent))
		request, err := p.Prepare(call)
		require.NoError(t, err)
		result := p.Classify(call, transport.Send(t.Context(), p.Address(request, "key")))
		// The mock's one payout is a scheduled one.
		assert.True(t, result.Class.Answered() || target.Intent.Type == events.KindPayout, result.Rule)
		target.Since = time.Now()
		assert.NotEqual(t, events.QueryFailed, p.Query(t.Context(), transport, target).Result)
	}
	require.NoError(t, p.ListSince(t.Context(), transport, time.Now(), func(events.Receipt) error { return nil }))
}

func TestWhatMoneyOutMayNotSay(t *testing.T) {
	t.Parallel()
	for field, target := range map[string]providers.Target{
		"destination":                        moneyOut(events.KindPayout, "ba_1", "", ""),
		"provider_params.destination":        moneyOut(events.KindTransfer, "acct_1", "", `{"destination":"acct_2"}`),
		"provider_params.source_transaction": moneyOut(events.KindTransfer, "acct_1", "", `{"source_transaction":"ch_2"}`),
		"provider_params.amount":             moneyOut(events.KindTransferReversal, "", "tr_1", `{"amount":1}`),
		"provider_params.metadata.opledger":  moneyOut(events.KindPayout, "", "", `{"metadata":{"opledger":"x"}}`),
	} {
		var refusal *providers.FieldError
		require.ErrorAs(t, offline(t).Check(target.Intent), &refusal, field)
		assert.Equal(t, field, refusal.Field)
	}
}

func TestOnlyAConnectedAccountsPayoutIsSentInItsName(t *testing.T) {
	t.Parallel()
	for account, target := range map[string]providers.Target{
		"": moneyOut(events.KindTransfer, "acct_1", "", ""), "acct_1": moneyOut(events.KindPayout, "acct_1", "", ""),
	} {
		request, err := offline(t).Prepare(providers.Call{Target: target, Step: events.StepExecute})
		require.NoError(t, err)
		assert.Equal(t, account, offline(t).Address(request, "key").Header.Get("Stripe-Account"))
	}
}

func TestWhatEachPayoutEventShows(t *testing.T) {
	t.Parallel()
	id := moneyOut(events.KindPayout, "", "", "").Operation
	payout := func(status, more string) string {
		return fmt.Sprintf(`{"id":"po_1","object":"payout","amount":1000,"currency":"eur","status":%q,"metadata":{"opledger_operation":%q}%s}`, status, id, more)
	}
	for _, status := range constantsOf(t, "payout.go", "PayoutStatus") {
		found := heard(t, "payout.updated", payout(status, ""))
		assert.True(t, len(found) == 1 && !flagged(found), status)
	}
	assert.True(t, flagged(heard(t, "payout.updated", payout("mislaid", ""))))
	assert.True(t, flagged(heard(t, "payout.updated", payout("paid", `,"reversed_by":"po_2"`))))
	assert.Empty(t, heard(t, "payout.paid", payout("paid", `,"automatic":true`)))

	receipts, err := deliver(offline(t), eventJSON("payout.paid", payout("paid", ""), `,"account":"acct_1"`))
	require.NoError(t, err)
	assert.Equal(t, "acct_1", receipts[0].Findings[0].Destination)
	for _, body := range []string{
		eventJSON("payout.paid", payout("paid", ""), `,"account":"acct_1","livemode":true`),
		eventJSON("payout.paid", `{"id":"po_1","object":"payout","status":"paid"}`, `,"account":"acct_1"`),
		eventJSON("transfer.created", strings.Replace(payout("", ""), `"payout"`, `"transfer"`, 1), `,"account":"acct_1"`),
	} {
		_, err := deliver(offline(t), body)
		assert.ErrorIs(t, err, providers.ErrNotOurs, body)
	}
}

func TestAReversalThatOthersHaveLeftNoRoomForNeverRan(t *testing.T) {
	a := start(t)
	transfer := a.Execute(moneyOut(events.KindTransfer, "acct_1", "", "")).Findings[0].Reference
	reversal := moneyOut(events.KindTransferReversal, "", transfer, "")
	assert.Empty(t, statusOf(t, a, reversal))
	_, err := a.Sandbox.ReverseOutside(string(transfer), 1)
	require.NoError(t, err)
	assert.Equal(t, events.StatusPrecluded, statusOf(t, a, reversal))
}

// restricted refuses the paths that a restricted key may not read, so many times.
type restricted struct {
	providers.Transport
	paths []string
	times *int
}

func (r restricted) Send(ctx context.Context, request providers.Outgoing) providers.Reply {
	for _, path := range r.paths {
		if strings.Contains(request.URL, path) && *r.times > 0 {
			*r.times--
			return providers.Reply{Status: http.StatusForbidden, Body: []byte(`{"error":{"type":"invalid_request_error"}}`)}
		}
	}
	return r.Transport.Send(ctx, request)
}

func TestTheListOfMoneyOutIsWholeOrFails(t *testing.T) {
	a := start(t)
	require.NoError(t, a.Sandbox.SetBehavior(sandbox.Behavior{StripePageSize: 1}))
	for _, account := range []string{"acct_1", "acct_2"} {
		a.Execute(moneyOut(events.KindTransfer, account, "", ""))
		a.Execute(moneyOut(events.KindPayout, account, "", ""))
	}
	a.Execute(moneyOut(events.KindPayout, "", "", ""))
	_, err := a.Sandbox.Payout(sandbox.Stripe)
	require.NoError(t, err)
	list := func(times int, denied ...string) (listed int, err error) {
		err = a.Provider.(providers.Lister).ListSince(t.Context(), restricted{a.Transport, denied, &times}, time.Now().Add(-time.Hour), func(events.Receipt) error {
			listed++
			return nil
		})
		return listed, err
	}
	for name, c := range map[string]struct {
		times  int
		denied []string
		listed int
	}{
		"all": {listed: 5}, "one refusal is not believed": {1, []string{"/transfers"}, 5},
		"a key with no right to Connect": {100, []string{"/transfers", "/accounts"}, 1},
	} {
		listed, err := list(c.times, c.denied...)
		require.NoError(t, err, name)
		assert.Equal(t, c.listed, listed, name)
	}
	for _, denied := range []string{"/accounts", "/balance_transactions"} {
		_, err := list(100, denied)
		assert.ErrorContains(t, err, "to read", denied)
	}
}
