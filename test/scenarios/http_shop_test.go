package scenarios

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/apitest"
	"github.com/opledger/opledger/test/ledgertest"
)

// warehouse returns the setting of a subscriber to the fulfilments, and those that reach it signed.
func warehouse(t *testing.T) (setting, <-chan client.Fulfilment) {
	t.Helper()
	const secret = "whsec_YSBzZWNyZXQgb2YgYSB0ZXN0LCBsb25nIGVub3VnaA=="
	received := make(chan client.Fulfilment, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		verifier, _ := standardwebhooks.NewWebhook(secret)
		var fulfilment client.Fulfilment
		if assert.NoError(t, verifier.Verify(body, r.Header)) && assert.NoError(t, json.Unmarshal(body, &fulfilment)) {
			received <- fulfilment
		}
	}))
	t.Cleanup(server.Close)
	return func(c *config.Config) {
		c.Subscribers = map[string]config.Subscriber{"warehouse": {Feed: "fulfilments", URL: server.URL, Secrets: []string{secret}}}
	}, received
}

func TestAShopThatSpeaksOnlyHTTPTakesOverItsBusiness(t *testing.T) {
	subscriber, pushed := warehouse(t)
	s := open(t, stripe, withRoles, subscriber, func(c *config.Config) { c.API.Listen = demo.AnyPort })
	shop := apitest.New(t, s.Server.APIURL()).As("service", "test-service")
	submit := func(body string) client.Operation {
		return apitest.OK[client.Operation](shop, "POST /v1/operations", body)
	}
	order := func(id string) client.Order { return apitest.OK[client.Order](shop, "GET /v1/orders?order_id="+id, "") }
	next := func() (fulfilment client.Fulfilment) {
		select {
		case fulfilment = <-pushed:
		case <-time.After(ledgertest.Patience):
			s.FailNow("no fulfilment was pushed")
		}
		return fulfilment
	}

	// It adopts its old payments, twice over, as a script that is run again would.
	old := map[string]sandbox.OutsideCharge{
		"old-intent": {Provider: sandbox.Stripe}, "old-charge": {Provider: sandbox.Stripe, WithoutIntent: true}, "old-adyen": {Provider: sandbox.Adyen},
	}
	for id, charge := range old {
		charge.Amount, charge.Currency = 5000, "EUR"
		reference, err := s.Sandbox.ChargeOutside(charge)
		s.NoError(err)
		body := fmt.Sprintf(`{"order_id":%q,"account":"%s-main","provider_reference":%q,"amount":5000,"currency":"EUR"}`, id, charge.Provider, reference)
		for _, repeat := range []bool{false, true} {
			adopted := apitest.OK[client.Adopted](shop, "POST /v1/adoptions", body)
			s.Equal(events.StateSucceeded, adopted.State)
			s.Equal(repeat, adopted.Repeat)
		}
	}
	s.charged(len(old))

	// It refunds one. The provider's reply is lost, and the shop asks again.
	s.Script(sandbox.Fault{Call: sandbox.CallRefund, Kind: sandbox.DisconnectAfter})
	const giveBack = `{"order_id":"old-charge","type":"refund","reference":"return-1","amount":1200,"wait":"45s"}`
	refunded := s.in(submit(giveBack), events.StateSucceeded)
	s.Equal(2, refunded.Attempts)
	s.Equal(refunded.ID, submit(giveBack).ID)
	s.EqualValues(1200, s.moved(sandbox.EffectRefund))
	s.EqualValues(3800, order("old-charge").Totals.Refundable)

	// It takes a deposit at one provider and the balance at the other.
	const part = `{"order_id":"new","type":"payment","reference":%q,"account":%q,"amount":%d,"order_amount":10000,"currency":"EUR",
		"customer":"cus_1","payment_method":"pm_card","wait":"45s"}`
	s.in(submit(fmt.Sprintf(part, "deposit", stripe, 3000)), events.StateSucceeded)
	s.Nil(order("new").Fulfilment)
	s.Equal(http.StatusConflict, shop.Call("POST /v1/operations", fmt.Sprintf(part, "balance", adyen, 7001)).Status)
	s.in(submit(fmt.Sprintf(part, "balance", adyen, 7000)), events.StateSucceeded)
	s.charged(len(old) + 2)

	fulfilment := next()
	s.Equal(*order("new").Fulfilment, fulfilment)
	s.EqualValues(10000, fulfilment.Amount)
	timeline := apitest.OK[client.History](shop, "GET /v1/orders/history?order_id=new", "").Events
	then := apitest.OK[client.Order](shop, "GET /v1/orders?order_id=new&as_of="+timeline[0].Time.UTC().Format(time.RFC3339Nano), "")
	s.Len(then.Operations, 1)

	// The providers' webhooks and a restart push nothing more: what comes next is the next order's.
	s.EnableWebhooks()
	s.restart()
	s.expect(s.paymentFor("later"), events.StateSucceeded)
	s.EqualValues("later", next().OrderID)
	s.Len(logged[events.FulfilmentDecided](s.as("auditor")), 2)
}
