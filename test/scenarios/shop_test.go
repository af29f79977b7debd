// Package scenarios tests the whole ledger as its users meet it: over NATS and
// HTTP, on a real store, and judged by the simulated providers' own counts.
package scenarios

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/embedded"
	"github.com/opledger/opledger/test/ledgertest"
)

const (
	stripe = ledgertest.Stripe
	adyen  = ledgertest.Adyen

	orderID events.OrderID = "A-1042"
	// attempts is the rig's budget for one call.
	attempts = 3
	day      = 24 * time.Hour
)

type setting = func(*config.Config)

// shop is a ledger of its own, with one order on one account.
type shop struct {
	*ledgertest.Rig
	*require.Assertions
	t       *testing.T
	account events.AccountName
}

// open also makes the test parallel.
func open(t *testing.T, account events.AccountName, settings ...setting) *shop {
	t.Helper()
	t.Parallel()
	startNATS := func(c *config.Config) {
		if !c.NATS.Embedded() {
			nats, err := embedded.Start(embedded.Options{Listen: demo.AnyPort, DataDir: t.TempDir()})
			require.NoError(t, err)
			t.Cleanup(nats.Close)
			c.NATS.URL = nats.URL()
		}
	}
	return &shop{Rig: ledgertest.New(t, append(slices.Clip(settings), noPulls, startNATS)...), Assertions: require.New(t), t: t, account: account}
}

// noPulls leaves each test to choose its own evidence.
var noPulls = eachAccount(func(a *config.Account) { a.Pull = new(false) })

// externalNATS has open start a server that outlives the ledger.
func externalNATS(c *config.Config) { c.NATS.URL = demo.AnyPort }

func onBoth(t *testing.T, play func(*shop), settings ...setting) {
	t.Helper()
	t.Parallel()
	for _, account := range []events.AccountName{stripe, adyen} {
		t.Run(string(account), func(t *testing.T) { play(open(t, account, settings...)) })
	}
}

func eachAccount(change func(*config.Account)) setting {
	return func(c *config.Config) {
		for name, account := range c.Accounts {
			change(&account)
			c.Accounts[name] = account
		}
	}
}

// either picks the value for the shop's provider.
func either[T any](s *shop, atStripe, atAdyen T) T {
	if s.account == stripe {
		return atStripe
	}
	return atAdyen
}

func (s *shop) provider() sandbox.Provider { return either(s, sandbox.Stripe, sandbox.Adyen) }

func (s *shop) payment() events.Intent { return ledgertest.Payment(s.account, orderID) }

func (s *shop) paymentBy(method string) events.Intent {
	intent := s.payment()
	intent.PaymentMethod = method
	return intent
}

func (s *shop) paymentFor(order events.OrderID) events.Intent {
	return ledgertest.Payment(s.account, order)
}

func (s *shop) hold() events.Intent {
	intent := s.payment()
	intent.Capture = events.CaptureManual
	return intent
}

func (s *shop) successor(of client.Operation) events.Intent {
	intent := s.paymentBy("pm_other_card")
	intent.Supersedes = of.ID
	return intent
}

func refund(reference string, amount events.Amount) events.Intent {
	return events.Intent{OrderID: orderID, Type: events.KindRefund, Reference: reference, Amount: amount}
}

func capture(reference string, amount events.Amount) events.Intent {
	return events.Intent{OrderID: orderID, Type: events.KindCapture, Reference: reference, Amount: amount}
}

func cancel() events.Intent { return events.Intent{OrderID: orderID, Type: events.KindCancel} }

// expect submits an intent, which must leave pending for a state with no webhook's help.
func (s *shop) expect(intent events.Intent, state events.State) client.Operation {
	s.t.Helper()
	return s.in(s.SubmitAndWait(intent), state)
}

// complete submits an intent and delivers its webhooks, after which it must have succeeded.
func (s *shop) complete(intent events.Intent) client.Operation {
	s.t.Helper()
	op := s.SubmitAndWait(intent)
	s.deliver()
	return s.is(op, events.StateSucceeded)
}

// lose makes every attempt of an intent's money-moving call fail, so that it ends unknown.
func (s *shop) lose(intent events.Intent, kind sandbox.FaultKind) client.Operation {
	s.t.Helper()
	call := sandbox.Call(intent.Type)
	if intent.Type == events.KindPayment {
		call = sandbox.CallCharge
	}
	s.Script(sandbox.Fault{Call: call, Kind: kind, Times: attempts})
	return s.expect(intent, events.StateUnknown)
}

func (s *shop) failCharge(kinds ...sandbox.FaultKind) {
	s.t.Helper()
	for _, kind := range kinds {
		s.Script(sandbox.Fault{Call: sandbox.CallCharge, Kind: kind})
	}
}

func (s *shop) start(intent events.Intent) client.Operation {
	s.t.Helper()
	return s.must(s.Submit(s.t.Context(), intent, 0))
}

func (s *shop) must(op client.Operation, err error) client.Operation {
	s.t.Helper()
	s.NoError(err)
	return op
}

// is returns an operation as it stands now, which must be in a state.
func (s *shop) is(op client.Operation, state events.State) client.Operation {
	s.t.Helper()
	return s.in(s.must(s.Get(s.t.Context(), op.ID)), state)
}

func (s *shop) in(op client.Operation, state events.State) client.Operation {
	s.t.Helper()
	if op.State != state {
		for _, event := range s.history(op) {
			s.t.Log(event.Summary)
		}
	}
	s.Equal(state, op.State)
	return op
}

func (s *shop) refuses(intent events.Intent, code client.Code) client.Error {
	s.t.Helper()
	_, err := s.Submit(s.t.Context(), intent, ledgertest.Patience)
	return s.refusal(err, code)
}

func (s *shop) refusal(err error, code client.Code) client.Error {
	s.t.Helper()
	var refusal *client.Error
	s.ErrorAs(err, &refusal)
	s.Equal(code, refusal.Code, refusal.Message)
	return *refusal
}

func (s *shop) restart() {
	s.t.Helper()
	s.Stop()
	s.Start()
}

func (s *shop) await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(ledgertest.Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		s.True(time.Now().Before(deadline), "still waiting for "+what)
	}
}

func (s *shop) order() client.Order {
	s.t.Helper()
	order, err := s.Order(s.t.Context(), orderID)
	s.NoError(err)
	return order
}

func (s *shop) history(op client.Operation) []client.Event {
	s.t.Helper()
	history, err := s.History(s.t.Context(), op.ID, "")
	s.NoError(err)
	return history.Events
}

func (s *shop) eventsOf(op client.Operation, kind events.Type) []client.Event {
	s.t.Helper()
	return slices.DeleteFunc(s.history(op), func(event client.Event) bool { return event.Type != kind })
}

// states lists the states that an operation has entered.
func (s *shop) states(op client.Operation) (states []events.State) {
	s.t.Helper()
	for _, event := range s.eventsOf(op, "state.changed") {
		states = append(states, event.State)
	}
	return states
}

// rules lists the rules that classified an operation's attempts.
func (s *shop) rules(op client.Operation) (rules []events.Rule) {
	s.t.Helper()
	for _, event := range s.eventsOf(op, "attempt.classified") {
		var classified events.AttemptClassified
		s.NoError(json.Unmarshal([]byte(event.Data), &classified))
		rules = append(rules, classified.Rule)
	}
	return rules
}

func (s *shop) discrepancies(op client.Operation) (kinds []events.DiscrepancyKind) {
	s.t.Helper()
	for _, discrepancy := range s.must(s.Get(s.t.Context(), op.ID)).Discrepancies {
		kinds = append(kinds, discrepancy.Kind)
	}
	return kinds
}

// records returns the whole log, as an auditor reads it.
func (s *shop) records() (all []streams.Stored) {
	s.t.Helper()
	log, closeLog, err := s.Config.OpenLog(s.Conn)
	s.NoError(err)
	defer closeLog()
	last, err := log.Last(s.t.Context())
	s.NoError(err)
	s.NoError(log.Read(s.t.Context(), 0, last, func(batch []streams.Stored) error {
		all = append(all, batch...)
		return nil
	}))
	return all
}

func logged[Event events.Event](s *shop) (found []Event) {
	s.t.Helper()
	for _, stored := range s.records() {
		for _, event := range stored.Record.Events {
			if event, ok := event.(Event); ok {
				found = append(found, event)
			}
		}
	}
	return found
}

// charged checks the provider's count of all the payments that took or held money.
func (s *shop) charged(times int) {
	s.t.Helper()
	s.Equal(times, s.Sandbox.Totals().Charges, "charges at the provider")
}

// paidOnce checks for one charge at the provider, and one fulfilment decision in the log.
func (s *shop) paidOnce(op client.Operation) {
	s.t.Helper()
	s.is(op, events.StateSucceeded)
	s.charged(1)
	s.Equal(1, s.Charges(op.ID))
	s.fulfilledBy(op)
}

func (s *shop) fulfilledBy(op client.Operation) {
	s.t.Helper()
	decisions := logged[events.FulfilmentDecided](s)
	s.Len(decisions, 1)
	s.Equal(op.ID, decisions[0].Operation)
}

// moved sums the provider's effects of a kind that still stand.
func (s *shop) moved(kind sandbox.EffectKind) (sum events.Amount) {
	for _, effect := range s.Sandbox.Effects() {
		if effect.Kind == kind && effect.Stands {
			sum += events.Amount(effect.Amount)
		}
	}
	return sum
}

// sends returns the requests of some calls that reached the provider; by default, of those that charge.
func (s *shop) sends(calls ...sandbox.Call) []sandbox.Request {
	if len(calls) == 0 {
		calls = []sandbox.Call{sandbox.CallConfirm, sandbox.CallPayment}
	}
	return slices.DeleteFunc(s.Sandbox.Requests(""), func(r sandbox.Request) bool { return !slices.Contains(calls, r.Call) })
}

func (s *shop) awaitSends(count int, calls ...sandbox.Call) {
	s.t.Helper()
	s.await("the provider to be called", func() bool { return len(s.sends(calls...)) >= count })
}

// sameBytes checks that every send was the same request, under the operation's key.
func (s *shop) sameBytes(op client.Operation, sends []sandbox.Request) {
	s.t.Helper()
	s.NotEmpty(sends)
	for _, send := range sends {
		s.Equal([]string{string(op.IdempotencyKey), sends[0].Path, sends[0].Body}, []string{send.IdempotencyKey, send.Path, send.Body})
	}
}

// deliver posts the webhooks that are due, and returns them.
func (s *shop) deliver() []sandbox.Webhook {
	s.t.Helper()
	due := s.Sandbox.DueWebhooks()
	s.accept(due...)
	return due
}

func (s *shop) accept(webhooks ...sandbox.Webhook) {
	s.t.Helper()
	for _, webhook := range webhooks {
		s.Equal(http.StatusOK, s.post(webhook), webhook.Event)
	}
}

func (s *shop) post(webhook sandbox.Webhook) int {
	s.t.Helper()
	address := s.Server.HTTPURL() + "/webhooks/" + string(s.account)
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, address, bytes.NewReader(webhook.Body))
	s.NoError(err)
	request.Header, request.Close = webhook.Header.Clone(), true
	reply, err := http.DefaultClient.Do(request)
	s.NoError(err)
	s.NoError(reply.Body.Close())
	return reply.StatusCode
}

func reversed[T any](items []T) []T {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}
