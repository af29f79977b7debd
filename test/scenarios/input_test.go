package scenarios

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/micro"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

const cardNumber = "4242424242424242"

// refusesRaw sends bytes as the stock nats command would, and returns the refusal.
func (s *shop) refusesRaw(verb, body string) client.Error {
	s.t.Helper()
	ctx, stop := context.WithTimeout(s.t.Context(), ledgertest.Patience)
	defer stop()
	reply, err := s.Conn.RequestWithContext(ctx, "ledger.api."+verb, []byte(body))
	s.NoError(err)
	var answer struct{ Error client.Error }
	s.NoError(json.Unmarshal(reply.Data, &answer))
	s.Equal(string(answer.Error.Code), reply.Header.Get(micro.ErrorCodeHeader))
	s.NotContains(string(reply.Data), cardNumber)
	return answer.Error
}

func (s *shop) paymentJSON(old, replacement string) string {
	good := `{"order_id":"A-1042","type":"payment","account":"` + string(s.account) + `","amount":4200,"currency":"EUR","customer":"cus_1","payment_method":"pm_card"}`
	s.Contains(good, old)
	return strings.Replace(good, old, replacement, 1)
}

func TestBadInputNamesItsFieldAndSendsNothing(t *testing.T) {
	onBoth(t, func(s *shop) {
		for _, bad := range []struct{ field, old, replacement string }{
			{"request", `}`, ``},
			{"request", `{`, `[`},
			{"request", `}`, `,"provider_params":{"description":"` + strings.Repeat("x", 70_000) + `"}}`},
			{"ammount", `"amount"`, `"ammount"`},
			{"amount", `4200`, `0`},
			{"amount", `4200`, `-4200`},
			{"amount", `4200`, `42.50`},
			{"amount", `4200`, `"4200"`},
			{"amount", `4200`, `99999999999999999999`},
			{"amount", `4200`, `4200,"amount":1`},
			{"currency", `EUR`, `EUX`},
			{"account", string(s.account), `nobody`},
			{"account", string(s.account), cardNumber},
			{"type", `"payment"`, `"loan"`},
			{"order_id", `A-1042`, ``},
			{"order_id", `A-1042`, strings.Repeat("x", 256)},
			{"payment_method", `pm_card`, cardNumber},
			{"payment_method", `pm_card`, `4242 4242 4242 4242`},
			{"customer", `cus_1`, cardNumber},
			{"provider_params.card.number", `}`, `,"provider_params":{"card":{"number":"` + cardNumber + `"}}}`},
			{"provider_params.amount", `}`, `,"provider_params":{"amount":1}}`},
			{"supersedes", `}`, `,"supersedes":"op_*"}`},
			{"wait", `}`, `,"wait":5}`},
		} {
			refusal := s.refusesRaw("submit", s.paymentJSON(bad.old, bad.replacement))
			s.Equal(client.ErrInvalidRequest, refusal.Code, bad.field)
			s.Equal(bad.field, refusal.Field)
			s.Contains(refusal.Message, bad.field)
		}
		s.Zero(s.Sandbox.Totals().Requests)
		s.Empty(logged[events.OperationRequested](s))
	})
}

func TestEveryVerbRefusesBadInput(t *testing.T) {
	s := open(t, adyen)
	absent := `"id":"op_00_00000000000000000000000000000000"`
	for verb, good := range map[string]string{
		"get": absent, "history": absent, "refresh": absent, "order": `"order_id":"none"`, "resend": absent + `,"reason":"why"`,
		"continue": absent + `,"details":{"redirectResult":"x"}`, "resolve": absent + `,"outcome":"reviewed","reason":"why"`,
	} {
		s.Equal(client.ErrNotFound, s.refusesRaw(verb, "{"+good+"}").Code, verb)
		s.Equal("colour", s.refusesRaw(verb, "{"+good+`,"colour":1}`).Field, verb)
		s.Equal("request", s.refusesRaw(verb, "").Field, verb)
		s.Equal(client.ErrInvalidRequest, s.refusesRaw(verb, "{}").Code, verb)
	}
	s.Equal("id", s.refusesRaw("get", `{"id":">"}`).Field)
	s.Equal("account", s.refusesRaw("pause", `{"account":"nobody","reason":"why"}`).Field)
	s.Equal("reason", s.refusesRaw("pause", `{"account":"adyen-main","reason":" "}`).Field)
	s.Equal(client.ErrInvalidRequest, s.refusesRaw("subscribe", `{"feed":"outcomes","name":"a.b"}`).Code)
	s.Zero(s.Sandbox.Totals().Requests)
}

func TestOddOrderIDsSimplyWork(t *testing.T) {
	ids := []events.OrderID{
		"a.b.c", "a b", " a b", "A B", "*", ">", "a.*.>", "注文-42", "طلب ٤٢", "🧾", "a\tb\r\nc", `"<a href='x'>&\`, "a/b?c=d&e#f", "%41",
		"caf\u00e9", "cafe\u0301", "14-08-2020-09:53:00", events.OrderID(strings.Repeat("é", 127)),
	}
	onBoth(t, func(s *shop) {
		for _, id := range ids {
			op := s.complete(s.paymentFor(id))
			back := refund(string(id), 100)
			back.OrderID = id
			s.Equal(string(id), s.complete(back).Reference)
			order, err := s.Order(s.t.Context(), id)
			s.NoError(err)
			s.Len(order.Operations, 2)
			s.Equal(id, order.Fulfilment.OrderID)
			s.Equal(1, s.Charges(op.ID))
		}
		s.charged(len(ids))
	})
}

func TestLogHoldsNoSecret(t *testing.T) {
	const apiKey = "sk_test_51VerySecretKey"
	onBoth(t, func(s *shop) {
		s.failCharge(sandbox.Unauthorized, sandbox.Unauthorized, sandbox.Unauthorized)
		rejected := s.expect(s.paymentBy("pm_3ds"), events.StateRejected)
		again := s.paymentBy("pm_3ds")
		again.Supersedes = rejected.ID
		op := s.expect(again, events.StateRequiresAction)
		s.Contains(op.NextAction, either(s, "_secret_", "redirect"))
		s.must(s.Refresh(s.t.Context(), op.ID))
		s.deliver()
		s.in(s.authenticate(op), events.StateSucceeded)
		s.deliver()
		for _, body := range []string{s.paymentJSON("pm_card", cardNumber), s.paymentJSON("customer", cardNumber), s.paymentJSON("cus_1", apiKey)} {
			s.publishRaw("shop", body)
		}
		s.await("the refusals", func() bool { return len(logged[events.IntentRefused](s)) == 3 })

		for _, stored := range s.records() {
			for _, secret := range []string{apiKey, "_secret_", cardNumber, sandbox.DefaultStripeWebhookSecret, sandbox.DefaultAdyenWebhookSecret} {
				s.NotContains(string(stored.Data), secret)
			}
		}
		s.paidOnce(op)
	}, eachAccount(func(a *config.Account) { a.APIKey = apiKey }))
}
