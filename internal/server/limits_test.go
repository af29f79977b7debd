package server_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

func nested(depth int) string {
	return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth)
}

func TestRequestsPastALimitAreRefused(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	intent := func(params string) []byte {
		return []byte(`{"order_id":"A","type":"payment","account":"stripe-main","amount":1,"currency":"EUR","provider_params":` + params + `}`)
	}
	refusals := map[string][]byte{
		"the limit is 65536":      intent(`{"a":"` + strings.Repeat("x", 200_000) + `"}`),
		"nested more than 8 deep": intent(nested(9000)),
		"JSON":                    intent(strings.Repeat("[", 60_000)),
	}
	for cause, body := range refusals {
		reply, err := r.Conn.Request("ledger.api.submit", body, ledgertest.Patience)
		require.NoError(t, err)
		assert.Equal(t, string(client.ErrInvalidRequest), reply.Header.Get(micro.ErrorCodeHeader))
		assert.Contains(t, reply.Header.Get(micro.ErrorHeader), cause)
		_, err = r.Conn.Request("ledger.intents.shop", body, ledgertest.Patience)
		require.NoError(t, err)
	}
	reply, err := r.Conn.Request("ledger.intents.shop", make([]byte, 300<<10), ledgertest.Patience)
	require.NoError(t, err)
	assert.Contains(t, string(reply.Data), "message size exceeds maximum")

	ctx, done := context.WithTimeout(t.Context(), ledgertest.Patience)
	defer done()
	answered := 0
	require.ErrorIs(t, r.ConsumeOutcomes(ctx, "shop", nil, func(_ context.Context, refusal client.Refusal) error {
		assert.Equal(t, client.ErrInvalidRequest, refusal.Error.Code)
		if answered++; answered == len(refusals) {
			done()
		}
		return nil
	}), context.Canceled)
	assert.Zero(t, r.Sandbox.Totals().Requests)
}

func TestWebhooksPastALimitAreRefused(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	before := stream(t, r, "LEDGER").CachedInfo().State.Msgs
	for _, account := range bothAccounts {
		path := "/webhooks/" + string(account)
		assert.Equal(t, http.StatusRequestEntityTooLarge, request(t, r, http.MethodPost, path, strings.Repeat(" ", 1<<20+1), nil))
		assert.Equal(t, http.StatusBadRequest, request(t, r, http.MethodPost, path, nested(150_000), nil))
		assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, request(t, r, http.MethodPost, path, "{}", http.Header{"A": {strings.Repeat("x", 64<<10)}}))
	}
	assert.Equal(t, before, stream(t, r, "LEDGER").CachedInfo().State.Msgs)
}

func TestSignedWebhooksGetPastPostsWhoseBodiesNeverCome(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	r.Script(sandbox.Fault{Call: sandbox.CallCharge, Kind: sandbox.DisconnectAfter, Times: 3})
	op := r.SubmitAndWait(ledgertest.Payment(stripe, "A"))
	require.Equal(t, events.StateUnknown, op.State)
	for range 300 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(r.Server.HTTPURL(), "http://"))
		require.NoError(t, err)
		defer conn.Close()
		_, err = fmt.Fprintf(conn, "POST /webhooks/%s HTTP/1.1\r\nHost: ledger\r\nContent-Length: 100\r\n\r\n", stripe)
		require.NoError(t, err)
	}
	for _, webhook := range r.Sandbox.DueWebhooks() {
		assert.Equal(t, http.StatusOK, request(t, r, http.MethodPost, "/webhooks/"+string(stripe), string(webhook.Body), webhook.Header))
	}
	r.UntilState(op.ID, events.StateSucceeded)
}

func TestAnOverloadedAccountSaysSoAndRecovers(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t, withAccount(adyen, func(a *config.Account) { a.Rate, a.Concurrency, a.Timeout = 1, 1, config.For(time.Minute) }))
	r.Script(sandbox.Fault{Provider: sandbox.Adyen, Kind: sandbox.HangAfter})
	var intent events.Intent
	var err error
	accepted := 0
	for ; err == nil; accepted++ {
		require.Less(t, accepted, 1000)
		intent = ledgertest.Payment(adyen, events.OrderID(fmt.Sprint(accepted)))
		_, err = r.Submit(t.Context(), intent, 0)
	}
	require.ErrorIs(t, err, client.ErrOverloaded)
	assert.Greater(t, accepted, 60, "a minute's work may wait")
	_, err = r.Order(t.Context(), intent.OrderID)
	require.ErrorIs(t, err, client.ErrNotFound)
	succeed(t, r, ledgertest.Payment(stripe, "another account"))
	assert.Equal(t, events.OrderID("0"), submit(t, r, ledgertest.Payment(adyen, "0")).OrderID, "a repeat adds no work, so it is answered")

	r.Sandbox.Release()
	eventually(t, "it does not recover", func() bool { _, err := r.Submit(t.Context(), intent, 0); return err == nil })
}

func TestRefundsCountTowardsAnAccountsOverload(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t, withAccount(adyen, func(a *config.Account) { a.Rate, a.Concurrency, a.Timeout = 1, 1, config.For(time.Minute) }))
	succeed(t, r, ledgertest.Payment(adyen, "A"))
	r.Script(sandbox.Fault{Kind: sandbox.HangAfter})
	var err error
	for n := 0; err == nil; n++ {
		_, err = r.Submit(t.Context(), refund("A", fmt.Sprint(n)), 0)
	}
	require.ErrorIs(t, err, client.ErrOverloaded)
}

func TestTooManyRequestsAtOnceAreAnsweredOverloaded(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	turn(t, r, "pause", stripe)
	id := submit(t, r, ledgertest.Payment(stripe, "A")).ID
	body := []byte(`{"order_id":"A","type":"payment","account":"stripe-main","amount":4200,"currency":"EUR","customer":"cus_1","payment_method":"pm_card","wait":"1m"}`)
	// Padding makes one count as many requests. The plain ones take up what room is left.
	padded := append([]byte(strings.Repeat(" ", 64<<10-len(body))), body...)
	replies, err := r.Conn.SubscribeSync(nats.NewInbox())
	require.NoError(t, err)
	eventually(t, "nothing is refused", func() bool {
		for range 32 {
			require.NoError(t, r.Conn.PublishRequest("ledger.api.submit", replies.Subject, padded))
			require.NoError(t, r.Conn.PublishRequest("ledger.api.submit", replies.Subject, body))
		}
		_, err := r.Get(t.Context(), id)
		return errors.Is(err, client.ErrOverloaded)
	})
	turn(t, r, "resume", stripe) // An operator gets through.
	r.UntilState(id, events.StateSucceeded)
	assert.Equal(t, 1, r.Charges(id))
}

func TestRefreshesAreHeldToAShareOfTheRate(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t, withAccount(stripe, func(a *config.Account) { a.Rate = 10 }))
	const count = 20
	var ids []events.OperationID
	turn(t, r, "pause", stripe)
	for n := range count {
		ids = append(ids, submit(t, r, ledgertest.Payment(stripe, events.OrderID(fmt.Sprint(n)))).ID)
	}
	results := make(chan error)
	for _, id := range ids {
		go func() { _, err := r.Refresh(t.Context(), id); results <- err }()
	}
	refused := 0
	for range count {
		if err := <-results; err != nil {
			assert.ErrorIs(t, err, client.ErrOverloaded) //nolint:testifylint // Every result must be received.
			refused++
		}
	}
	assert.Positive(t, refused)
	eventually(t, "it does not recover", func() bool { _, err := r.Refresh(t.Context(), ids[0]); return err == nil })
}

func TestAnOrderHasALimitedHistory(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	paid := succeed(t, r, ledgertest.Payment(stripe, "A"))
	turn(t, r, "pause", stripe)
	for n := range 249 {
		submit(t, r, refund("A", fmt.Sprint(n)))
	}
	_, err := r.Submit(t.Context(), refund("A", "one too many"), 0)
	require.ErrorIs(t, err, client.ErrInvalidState)
	require.ErrorContains(t, err, "limit of 250 operations")
	r.Stop()
	r.Start()
	var order client.Order
	eventually(t, "the order cannot be loaded", func() bool { order, err = r.Order(t.Context(), "A"); return err == nil })
	assert.Len(t, order.Operations, 250)
	assert.Equal(t, paid.ID, submit(t, r, ledgertest.Payment(stripe, "A")).ID)
}

func TestAHistoryAtItsLimitRefusesNewWorkAndStillTakesNews(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	paid := succeed(t, r, ledgertest.Payment(stripe, "A"))
	log := streams.Open(r.Conn)
	defer log.Close()
	last, _, err := log.Latest(t.Context(), paid.ID.Entity())
	require.NoError(t, err)
	for tip := last.Tip(); tip.Version < 20_000; {
		record := events.Record{ID: fmt.Sprint(tip.Version), Entity: paid.ID.Entity(), Time: time.Now().UTC(), Actor: "support"}
		record.Events = slices.Repeat([]events.Event{events.StatusQueried{Result: events.QueryFailed}}, 2000)
		write, err := tip.Next(record)
		require.NoError(t, err)
		at, err := log.Append(t.Context(), write)
		require.NoError(t, err)
		tip = write.Tip(at[0])
	}
	r.UntilState(paid.ID, events.StateSucceeded)
	_, err = r.Submit(t.Context(), refund("A", "a"), 0)
	require.ErrorContains(t, err, "limit of 20000 events")
	_, err = r.Refresh(t.Context(), paid.ID)
	require.ErrorIs(t, err, client.ErrInvalidState)
	r.EnableWebhooks()
	_, err = r.Sandbox.RefundOutside(string(paid.ID), 1000)
	require.NoError(t, err)
	eventually(t, "a refund at the provider is not recorded", func() bool {
		order, err := r.Order(t.Context(), "A")
		return err == nil && order.Totals.Refunded == 1000
	})
}

func TestABacklogDrainsAtTheRateWhileNewPaymentsPass(t *testing.T) {
	t.Parallel()
	const rate, backlog = 25, 200
	r := ledgertest.New(t, withAccount(adyen, func(a *config.Account) { a.Rate = rate }))
	turn(t, r, "pause", adyen)
	for n := range backlog {
		require.NoError(t, r.Publish(t.Context(), "shop", ledgertest.Payment(adyen, events.OrderID(fmt.Sprint(n)))))
	}
	untilWaiting(t, r, adyen, backlog)
	r.Stop()
	r.Start()
	untilWaiting(t, r, adyen, backlog)
	began := time.Now()
	turn(t, r, "resume", adyen)
	fresh := succeed(t, r, ledgertest.Payment(adyen, "new"))
	eventually(t, "the backlog does not drain", func() bool { return r.Sandbox.Totals().Charges == backlog+1 })

	requests := r.Sandbox.Requests("")
	require.Len(t, requests, backlog+1)
	for n, request := range requests {
		// The lane may start a tenth of a second's work at once.
		require.LessOrEqual(t, float64(n), (request.Time.Sub(began).Seconds()+0.1)*rate)
		if request.OperationID == string(fresh.ID) {
			assert.Less(t, n, backlog*3/4, "the new payment waited for the backlog")
		}
	}
}
