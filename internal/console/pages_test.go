package console_test

import (
	"encoding/csv"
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
		"/breaks?before=x&kind=amount": "No break matches", "/webhooks": "Every webhook has its operation",
		"/refusals": "No intent has been refused", "/damage": "Every record could be read",
	} {
		v.get(address).says(t, http.StatusOK, phrase)
	}
	for address, phrase := range map[string]string{
		"/nowhere": "no such page", "/operations/nonsense": "no such operation", "/breaks/nonsense": "no such break",
		"/search?q=op_00_" + strings.Repeat("0", 32): "no such operation",
	} {
		v.get(address).says(t, http.StatusNotFound, phrase)
	}
	v.get("/payouts?from=31.1.2026").says(t, http.StatusBadRequest, "Write it as 2026-01-31")
	require.Equal(t, http.StatusNotFound, v.get("/static/none.css").status)
}

func TestAnyIdLeadsToTheAnswer(t *testing.T) {
	s := openSite(t)
	paid := s.pay(ledgertest.Stripe, "A-1042")
	s.catchUp()
	order, err := s.Order(t.Context(), "A-1042")
	require.NoError(t, err)
	for _, text := range []string{" A-1042 ", string(paid.ID), string(paid.IdempotencyKey), string(paid.ProviderReference)} {
		found := s.visitor().get("/search?q=" + url.QueryEscape(text))
		require.Equal(t, path(paid), found.at)
		found.says(t, http.StatusOK, "Payment of 42.00 EUR Succeeded", "Yes, the payment was taken", "Your payment is complete",
			"They must not pay again", string(order.Fulfilment.ID), string(paid.IdempotencyKey), "Key expires", "attempt.classified by")
		require.NotContains(t, found.text(), "Resend")
	}
}

func TestAnOrdersOperationsAreLinked(t *testing.T) {
	s := openSite(t)
	declined := ledgertest.Payment(ledgertest.Adyen, "A-1")
	declined.PaymentMethod = "pm_declined"
	first := s.Settle(declined)
	s.visitor().get(path(first)).says(t, http.StatusOK, "No, nothing was taken", "They may pay again")

	again := ledgertest.Payment(ledgertest.Stripe, "A-1")
	again.Supersedes = first.ID
	second := s.UntilState(s.Settle(again).ID, events.StateSucceeded)
	refund := s.Settle(events.Intent{OrderID: "A-1", Type: events.KindRefund, Reference: "return-7", Amount: 1000, Currency: "EUR"})
	s.catchUp()

	shown := s.visitor().get(path(first))
	shown.says(t, http.StatusOK, "Superseded by", "They must not pay again", "Refunded 10.00 EUR", "Refund return-7 10.00 EUR Succeeded")
	require.Contains(t, shown.body, `href="`+path(second)+`"`)
	require.Contains(t, shown.body, `href="`+path(refund)+`"`)
	require.Equal(t, "/operations?q=A-1", s.visitor().get("/search?q=A-1").at)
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
		v.get("/?window="+window).says(t, http.StatusOK, "Unknown 1 Oldest", "53 operations created", "Succeeded 52 Unknown 1",
			"stripe-main 4 attempts Retries 2 Ambiguous 3", "Oldest unknowns See all lost 42.00 EUR")
	}
}

func TestACallersTextStaysText(t *testing.T) {
	s := openSite(t)
	const order = `<img src=x>&amp;"#?/..`
	paid := s.pay(ledgertest.Adyen, order)
	s.catchUp()
	v := s.visitor()
	for _, address := range []string{"/operations", path(paid), "/search?q=" + url.QueryEscape(order), v.get(path(paid)).find(t, `Order <a href="([^"]+)"`)} {
		shown := v.get(address)
		shown.says(t, http.StatusOK, order, "42.00 EUR")
		require.NotContains(t, shown.body, "<img src=x")
	}
}

func TestAChargeWithoutAnOrderIsFoundByItsReference(t *testing.T) {
	s := openSite(t)
	s.EnableWebhooks()
	reference, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, Amount: 1999, Currency: "EUR"})
	require.NoError(t, err)
	bad := ledgertest.Payment("nowhere", "A-9")
	require.NoError(t, s.Publish(t.Context(), "shop", bad))
	v := s.visitor()
	require.Eventually(t, func() bool {
		return strings.Contains(v.get("/webhooks").body, reference) && strings.Contains(v.get("/refusals").body, "A-9")
	}, ledgertest.Patience, poll)

	v.get("/search?q="+reference).says(t, http.StatusOK, "No operation matches", "AUTHORISATION 19.99 EUR")
	v.get("/search?q=A-9").says(t, http.StatusOK, "Refused intents", "A-9 shop invalid_request")
	rows := download(t, v, "/webhooks.csv")
	require.Equal(t, []string{"AUTHORISATION", reference, "19.99", "EUR"}, rows[1][2:6])
}

func download(t *testing.T, v *visitor, address string) [][]string {
	file := v.get(address)
	require.Equal(t, http.StatusOK, file.status)
	require.Contains(t, file.header.Get("Content-Disposition"), "attachment")
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(file.body, "\ufeff"))).ReadAll()
	require.NoError(t, err)
	return rows
}

func TestAPageNeitherFetchesNorShowsTheShoppersSecret(t *testing.T) {
	s := openSite(t)
	intent := ledgertest.Payment(ledgertest.Stripe, "A-1")
	intent.PaymentMethod = "pm_3ds"
	waiting := s.Settle(intent)
	require.Contains(t, waiting.NextAction, "_secret_")
	s.catchUp()
	before := s.Sandbox.Totals().Requests
	shown := s.visitor().get(path(waiting))
	shown.says(t, http.StatusOK, "The shopper has yet to complete it")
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
	v.get("/").says(t, http.StatusOK, "adyen-main is paused", "an incident", "The log has 1 damaged record")
	v.get("/damage").says(t, http.StatusOK, string(paid.ID))
	v.get(path(paid)).says(t, http.StatusOK, "Part of this operation's history is damaged", "adyen-main is paused")
}

func TestTheViewsAnswerWhileTheLedgerIsDown(t *testing.T) {
	s := openSite(t)
	paid := s.pay(ledgertest.Adyen, "A-1")
	s.catchUp()
	s.Stop()
	v := s.visitor()

	v.get("/search?q=A-1").says(t, http.StatusOK, "The log is not answering", "the views' last copy",
		"Yes, the payment was taken", "Captured 42.00 EUR", "Fulfilment Decided", string(paid.ProviderReference))
	v.act(path(paid), "refresh").says(t, http.StatusServiceUnavailable, "The ledger cannot be reached. Nothing was done.")
	v.get("/").says(t, http.StatusOK, "Projection lag — The log is not answering", "Succeeded 1")
	v.get("/operations/op_00_"+strings.Repeat("0", 32)).says(t, http.StatusServiceUnavailable, "cannot be shown")
}
