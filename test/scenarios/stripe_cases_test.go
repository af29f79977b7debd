package scenarios

import (
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
)

// These are failures that Stripe's users have reported in public.

func TestStripeRetryAfterASlowSuccess(t *testing.T) {
	s := open(t, stripe)
	s.failCharge(sandbox.DisconnectAfter)
	op := s.start(s.payment())
	s.Equal(op.ID, s.SubmitAndWait(s.payment()).ID)
	s.restart()
	s.Equal(op.ID, s.SubmitAndWait(s.payment()).ID)
	s.Len(s.sends(sandbox.CallCreate), 1)
	s.sameBytes(op, s.sends())
	s.Equal([]events.State{events.StateSucceeded}, s.states(op))
	s.paidOnce(op)
}

// patientRetries outlasts a request that the provider is still working on.
func patientRetries(c *config.Config) {
	c.Retry.Timeout, c.Retry.MaxAttempts = config.For(time.Second), 100
	c.Retry.Initial, c.Retry.Max = config.For(20*time.Millisecond), config.For(time.Second)
}

func (s *shop) outlastsAKeyInUse(rule events.Rule) {
	s.t.Helper()
	s.failCharge(sandbox.HoldInFlight)
	op := s.start(s.payment())
	s.await("the key to be in use", func() bool { return slices.Contains(s.rules(op), rule) })
	s.Sandbox.Release()
	s.UntilState(op.ID, events.StateSucceeded)
	s.Equal([]events.State{events.StateSucceeded}, s.states(op))
	s.sameBytes(op, s.sends())
	s.paidOnce(op)
}

func TestStripe409IsNoFailure(t *testing.T) {
	open(t, stripe, patientRetries).outlastsAKeyInUse("stripe.key_in_use")
}

func TestKeyInUseUntilTheBudgetIsSpentIsUnknown(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.failCharge(sandbox.HoldInFlight)
		op := s.expect(s.payment(), events.StateUnknown)
		s.Sandbox.Release()
		s.deliver()
		s.paidOnce(op)
	}, func(c *config.Config) { c.Retry.Timeout = config.For(2 * time.Second) })
}

func TestStripeWorkersAndAWebhookChargeOnce(t *testing.T) {
	s := open(t, stripe, externalNATS)
	s.secondLedger()
	s.EnableWebhooks()
	s.Sandbox.SetLatency(30 * time.Millisecond)
	s.publish(s.payment())
	taken, refused := s.race(s.payment(), s.payment())
	s.Empty(refused)
	s.await("the webhooks", func() bool { return s.Sandbox.Totals().WebhooksWaiting == 0 })
	s.Len(s.sends(), 1)
	s.paidOnce(taken[0])
}

func TestStripeFreshTokenGetsNoFreshKey(t *testing.T) {
	s := open(t, stripe)
	op := s.lose(s.payment(), sandbox.DisconnectAfter)
	s.Equal("payment_method", s.refuses(s.paymentBy("pm_fresh"), client.ErrParametersChanged).Field)
	s.Equal(op, s.is(op, events.StateUnknown))
	s.Len(s.sends(), attempts)
	s.charged(1)
}

func TestStripeStoredRefusalTakesANewOperation(t *testing.T) {
	s := open(t, stripe)
	s.complete(s.payment())
	s.Script(sandbox.Fault{Call: sandbox.CallRefund, Kind: sandbox.StoredRejection})
	rejected := s.expect(refund("return", 1000), events.StateRejected)
	s.EqualValues("balance_insufficient", rejected.Reason)
	s.Equal(rejected, s.SubmitAndWait(refund("return", 1000)))
	s.Len(s.sends(sandbox.CallRefund), 1)

	again := refund("return", 1000)
	again.Supersedes = rejected.ID
	s.NotEqual(rejected.IdempotencyKey, s.complete(again).IdempotencyKey)
	s.EqualValues(1000, s.moved(sandbox.EffectRefund))
}

func TestStripeRefundResumedAfterMidnightOrAfterItsKey(t *testing.T) {
	t.Parallel()
	for outage, sends := range map[time.Duration]int{11 * time.Minute: 2, 25 * time.Hour: 1} {
		t.Run(outage.String(), func(t *testing.T) {
			s := open(t, stripe, slowRetries, func(c *config.Config) { c.Retry.Budget = config.For(30 * day) })
			s.Advance(time.Until(time.Now().Truncate(day).Add(2*day - time.Minute)))
			s.complete(s.payment())
			s.Script(sandbox.Fault{Call: sandbox.CallRefund, Kind: sandbox.DisconnectAfter})
			op := s.start(refund("return", 1000))
			s.await("the failure", func() bool { return len(s.rules(op)) == 1 })
			s.Stop()
			s.Advance(outage)
			s.Start()
			s.Until(op.ID, func(op client.Operation) bool { return op.State != events.StatePending })
			s.Advance(61 * time.Minute)
			s.UntilState(op.ID, events.StateSucceeded)
			s.Len(s.sends(sandbox.CallRefund), sends)
			s.sameBytes(op, s.sends(sandbox.CallRefund))
			s.Equal(1, s.Sandbox.Totals().Refunds)
		})
	}
}

func TestStripeLateFailureOfTheSameIntentUndoesNothing(t *testing.T) {
	s := open(t, stripe)
	op := s.expect(s.paymentBy(""), events.StateRequiresAction)
	s.NoError(s.Sandbox.ConfirmInBrowser(string(op.ID), "pm_declined"))
	stale := s.Sandbox.DueWebhooks()
	s.NoError(s.Sandbox.ConfirmInBrowser(string(op.ID), "pm_card"))
	s.deliver()
	s.accept(slices.Repeat(stale, 2)...)
	s.Empty(s.discrepancies(op))
	s.paidOnce(op)
}

func TestStripeLateFailureOfAnEarlierIntentUndoesNothing(t *testing.T) {
	s := open(t, stripe)
	declined := s.expect(s.paymentBy("pm_declined"), events.StateFailed)
	stale := s.Sandbox.DueWebhooks()
	op := s.complete(s.successor(declined))
	s.accept(slices.Repeat(stale, 2)...)
	s.Equal("Your payment is complete", s.order().CustomerMessage)
	s.paidOnce(op)
}

func TestStripeWebhookBeforeAReplyThatIsLost(t *testing.T) {
	s := open(t, stripe)
	s.Script(sandbox.Fault{Call: sandbox.CallCreate, Kind: sandbox.HangAfter})
	s.failCharge(sandbox.HangAfter)
	op := s.start(s.hold())
	s.await("the intent", func() bool { return s.Sandbox.Totals().WebhooksWaiting > 0 })
	s.deliver()
	s.NotEmpty(s.is(op, events.StatePending).ProviderReference)

	s.Sandbox.Release()
	s.await("the hold", func() bool { return s.Charges(op.ID) == 1 })
	s.deliver()
	s.is(op, events.StateAuthorized)
	s.charged(1)
}

func TestStripeAlreadyRefundedByUsIsAdopted(t *testing.T) {
	s := open(t, stripe)
	s.complete(s.payment())
	s.Script(sandbox.Fault{Call: sandbox.CallRefund, Kind: sandbox.DisconnectAfter, Times: attempts})
	op := s.expect(refund("all", 4200), events.StateUnknown)
	// Only Stripe's clock moves, so it forgets the key earlier than it promised.
	s.Sandbox.Advance(25 * time.Hour)
	s.must(s.Resend(t.Context(), op.ID, "the outage is over"))
	s.await("Stripe's refusal", func() bool { return slices.Contains(s.rules(op), "stripe.state_conflict") })
	s.Advance(61 * time.Minute)
	s.NotEmpty(s.UntilState(op.ID, events.StateSucceeded).ProviderReference)
	s.Len(s.sends(sandbox.CallRefund), attempts+1)
	s.Equal(1, s.Sandbox.Totals().Refunds)
}

func TestStripeAlreadyRefundedElsewhereIsRejected(t *testing.T) {
	s := open(t, stripe)
	payment := s.complete(s.payment())
	_, err := s.Sandbox.RefundOutside(string(payment.ID), 0)
	s.NoError(err)
	op := s.SubmitAndWait(refund("all", 4200))
	s.Advance(61 * time.Minute)
	s.UntilState(op.ID, events.StateRejected)
	s.Equal([]events.DiscrepancyKind{events.DiscrepancyOutside}, s.discrepancies(payment))
	s.Len(s.sends(sandbox.CallRefund), 1)
	s.Equal(1, s.Sandbox.Totals().Refunds)
}

func TestStripeRefundSucceedsByItsReplyAndMayFailLater(t *testing.T) {
	s := open(t, stripe)
	s.complete(s.payment())
	s.Sandbox.HoldWebhooks()
	op := s.expect(refund("return", 1000), events.StateSucceeded)
	s.Advance(2 * day)
	s.NoError(s.Sandbox.FailRefund(string(op.ID)))
	s.Sandbox.ReleaseWebhooks(sandbox.Reversed)
	s.deliver()
	s.EqualValues("expired_or_canceled_card", s.is(op, events.StateReversed).Reason)
	s.Equal([]events.DiscrepancyKind{events.DiscrepancyReversal}, s.discrepancies(op))
	s.EqualValues(4200, s.order().Totals.Refundable)
	s.Len(s.sends(sandbox.CallRefund), 1)
	s.Zero(s.moved(sandbox.EffectRefund))
}

func TestStripeAmountsAreNotOffByAHundred(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		events.Money
		wire string
	}{{events.Money{Amount: 5000, Currency: "UGX"}, "500000"}, {events.Money{Amount: 5000, Currency: "ISK"}, "500000"}, {events.Money{Amount: 80, Currency: "JPY"}, "80"}} {
		t.Run(string(c.Currency), func(t *testing.T) {
			s := open(t, stripe)
			s.keepsItsValue(c.Money)
			form, err := url.ParseQuery(s.sends(sandbox.CallCreate)[0].Body)
			s.NoError(err)
			s.Equal(c.wire, form.Get("amount"))
		})
	}
}

// keepsItsValue checks that replies and webhooks convert back to what was asked for.
func (s *shop) keepsItsValue(money events.Money) {
	s.t.Helper()
	intent := s.payment()
	intent.Amount, intent.Currency = money.Amount, money.Currency
	op := s.complete(intent)
	s.complete(refund("return", 30))
	s.Empty(s.discrepancies(op))
	s.Equal(client.Totals{Currency: money.Currency, Authorized: money.Amount, Captured: money.Amount, Refunded: 30, Net: money.Amount - 30, Refundable: money.Amount - 30}, s.order().Totals)
	s.Equal(money.Amount, s.moved(sandbox.EffectCharge))
	s.EqualValues(30, s.moved(sandbox.EffectRefund))
}

func TestStripeWebhooksOfAnotherAPIVersion(t *testing.T) {
	t.Parallel()
	for _, request := range []string{"object", "string", "null"} {
		t.Run(request, func(t *testing.T) {
			s := open(t, stripe)
			s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{StripeAPIVersion: "2023-10-16", StripeEventRequest: request}))
			op := s.lose(s.payment(), sandbox.DisconnectAfter)
			webhooks := s.deliver()
			s.Len(s.eventsOf(op, "webhook.received"), len(webhooks))
			s.paidOnce(op)
		})
	}
}
