package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

const poll = 50 * time.Millisecond

func TestEmptyAndMissingPagesExplainThemselves(t *testing.T) {
	v := openSite(t).visitor()
	for address, phrase := range map[string]string{
		"/": "No operations yet", "/?window=nonsense": "the last hour", "/operations": "No operations yet", "/search?q=A-1": "No operation matches",
		"/operations?state=nonsense&before=x": "No operation matches these filters", "/breaks": "No open breaks", "/payouts": "No payouts yet",
		"/sellers": "No money out yet", "/sellers?q=acct_none&before=x": "No seller matches",
		"/breaks?before=x&kind=amount": "No break matches", "/webhooks": "No unmatched webhook is open",
		"/todo": "Nothing needs a person", "/todo?kind=nonsense&before=x": "Nothing matches", "/health": "Ledger Running",
		"/refusals": "No intent has been refused", "/damage": "Every record could be read",
	} {
		v.get(address).says(t, http.StatusOK, phrase)
	}
	for address, phrase := range map[string]string{
		"/nowhere": "no such page", "/operations/nonsense": "no such operation", "/breaks/nonsense": "no such break",
		"/order?id=A-1": "no such order", "/order": "no such order", "/payout?id=x": "no such payout",
		"/search?q=op_00_" + strings.Repeat("0", 32): "no such operation",
	} {
		v.get(address).says(t, http.StatusNotFound, phrase)
	}
	v.get("/payouts?from=31.1.2026").says(t, http.StatusBadRequest, "Write it as 2026-01-31")
	require.Equal(t, http.StatusNotFound, v.get("/static/none.css").status)
}

func TestWhateverIsQuotedLeadsToTheOrder(t *testing.T) {
	s := openSite(t)
	s.EnableWebhooks()
	s.pay(ledgertest.Adyen, "other")
	intent := ledgertest.Payment(ledgertest.Stripe, "A-1042")
	intent.Customer, intent.Amount = "cus_Quoted", 123456
	paid := s.UntilState(s.SubmitAndWait(intent).ID, events.StateSucceeded)
	refund := s.change("A-1042", events.KindRefund, "RMA-7", 1000)
	v := s.visitor()
	charge := v.until(path(paid), "Webhook charge.succeeded").find(t, `(ch_\w+)`)
	s.catchUp()

	for _, text := range []string{
		" A-1042 ", "#A-1042", "a-1042", string(paid.ID), string(paid.IdempotencyKey), string(paid.ProviderReference), charge, "“" + charge + "”",
		"https://dashboard.example/payments/" + string(paid.ProviderReference), string(refund.ProviderReference), "RMA-7", "cus_Quoted",
	} {
		v.get("/search?q="+url.QueryEscape(text)).says(t, http.StatusOK, "Order A-1042", "Customer cus_Quoted", "Taken 1,234.56 EUR")
	}
	found := v.get("/search?q=" + url.QueryEscape("€1.234,56 on "+time.Now().UTC().Format("2 January")))
	found.says(t, http.StatusOK, "Read as an amount in EUR on", "A-1042")
	require.NotContains(t, found.text(), "other")
}

func TestASearchThatFindsNothingPointsToTheUnknowns(t *testing.T) {
	s := openSite(t)
	s.lose(ledgertest.Adyen, "A-1", sandbox.DisconnectAfter)
	require.NoError(t, s.Publish(t.Context(), "shop", ledgertest.Payment("nowhere", "A-9")))
	v := s.visitor()
	v.until("/search?q=A-9", "Refused intents").says(t, http.StatusOK, "A-9 shop None given Invalid request")
	s.catchUp()
	v.get("/search?q="+s.Sandbox.Effects()[0].Reference).says(t, http.StatusOK, "No operation matches", "It may be one of these", "A-1 Unknown 42.00 EUR")
}

func TestListsArePagedAndFiltered(t *testing.T) {
	s := openSite(t)
	for i := range 52 {
		s.pay(ledgertest.Adyen, events.OrderID(fmt.Sprintf("order-%02d", i)))
	}
	s.lose(ledgertest.Stripe, "lost", sandbox.BadGateway)
	s.catchUp()
	v := s.visitor()

	first := v.get("/operations?account=" + string(ledgertest.Adyen))
	require.Equal(t, 50, strings.Count(first.text(), "order-"))
	second := v.get(first.find(t, `rel="next" href="([^"]+)"`))
	second.says(t, http.StatusOK, "order-01", "order-00", "First page")
	require.Equal(t, 2, strings.Count(second.text(), "42.00 EUR"))
	require.Equal(t, 1, strings.Count(v.get("/operations?state=unknown").text(), "42.00 EUR"))
	for _, window := range []string{"1h", "24h", "7d", "30d"} {
		v.get("/?window="+window).says(t, http.StatusOK, "53 operations created", "Succeeded 52 Unknown 1",
			"52 attempts answered", "3 of 4 attempts failed", "Oldest unknowns See all 1 lost stripe-main 42.00 EUR")
	}
}

func TestACallersTextStaysText(t *testing.T) {
	s := openSite(t)
	const order = `<img src=x>&amp;"#?/..`
	paid := s.pay(ledgertest.Adyen, order)
	s.catchUp()
	v := s.visitor()
	for _, address := range []string{"/operations", path(paid), "/search?q=" + url.QueryEscape(order), "/order?id=" + url.QueryEscape(order)} {
		shown := v.get(address)
		shown.says(t, http.StatusOK, order, "42.00 EUR")
		require.NotContains(t, shown.body, "<img src=x")
	}
}

func TestAPageNeitherFetchesNorShowsTheShoppersSecret(t *testing.T) {
	s := openSite(t)
	intent := ledgertest.Payment(ledgertest.Stripe, "A-1")
	intent.PaymentMethod = "pm_3ds"
	waiting := s.SubmitAndWait(intent)
	require.Contains(t, waiting.NextAction, "_secret_")
	s.catchUp()
	before := s.Sandbox.Totals().Requests
	shown := s.visitor().get(path(waiting))
	shown.says(t, http.StatusOK, "The shopper has yet to complete the payment")
	require.NotContains(t, shown.body, "_secret_")
	require.Equal(t, before, s.Sandbox.Totals().Requests)
}

func TestPausesAndDamageAreAnnounced(t *testing.T) {
	s := openSite(t)
	paid := s.pay(ledgertest.Adyen, "A-1")
	require.NoError(t, s.Call(t.Context(), "pause", map[string]string{"account": string(ledgertest.Adyen), "reason": "an incident"}, &struct{}{}))
	_, err := s.Conn.Request("ledger.events."+paid.ID.Entity().Shard()+"."+string(paid.ID), []byte("not a record"), ledgertest.Patience)
	require.NoError(t, err)
	s.catchUp()
	v := s.visitor()
	v.get("/").says(t, http.StatusOK, "adyen-main Paused", "An incident", "Not all sending", "The log has 1 damaged record")
	v.get("/damage").says(t, http.StatusOK, string(paid.ID))
	v.get(path(paid)).says(t, http.StatusOK, "Part of the history of the payment of 42.00 EUR is damaged")
	v.get("/todo").says(t, http.StatusOK, "Damaged history on order A-1", "adyen-main is paused", "an incident")
}

func TestTheViewsAnswerWhileTheLedgerIsDown(t *testing.T) {
	s := openSite(t)
	paid := s.pay(ledgertest.Adyen, "A-1")
	s.catchUp()
	v := s.visitor()
	token := v.token(path(paid))
	s.Stop()

	v.get("/search?q=A-1").says(t, http.StatusOK, "The log is not answering", "the views' last copy",
		"Yes, the order is paid", "Taken 42.00 EUR", "Fulfilled Yes", "Actions need the ledger", string(paid.ProviderReference))
	v.send(http.MethodPost, path(paid)+"/refresh", url.Values{"token": {token}}).says(t, http.StatusServiceUnavailable, "The ledger cannot be reached. Nothing was done.")
	v.get("/").says(t, http.StatusOK, "Ledger down", "Succeeded 1")
	v.get("/operations/op_00_"+strings.Repeat("0", 32)).says(t, http.StatusServiceUnavailable, "cannot be shown")
}
