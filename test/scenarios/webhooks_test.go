package scenarios

import (
	"bytes"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
)

func TestLateWebhookSettlesAnUnknown(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.EnableWebhooks()
		s.NoError(s.Sandbox.ScriptWebhooks(sandbox.WebhookFault{Kind: sandbox.WebhookDelay, Delay: 30 * time.Minute, Times: sandbox.Always}))
		op := s.lose(s.payment(), sandbox.DisconnectAfter)
		s.Nil(s.order().Fulfilment)
		s.Advance(31 * time.Minute)
		s.UntilState(op.ID, events.StateSucceeded)
		s.EqualValues("webhook:"+s.account, s.eventsOf(op, "webhook.received")[0].Actor)
		s.Len(s.sends(), attempts)
		s.paidOnce(op)
	})
}

func TestEarlyWebhookOutrunsTheReply(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.EnableWebhooks()
		s.failCharge(sandbox.HangAfter)
		op := s.expect(s.payment(), events.StateSucceeded)
		s.Equal(1, s.Sandbox.Release())
		s.await("the reply", func() bool { return len(s.rules(op)) == op.Attempts })
		s.Equal([]events.State{events.StateSucceeded}, s.states(op))
		s.paidOnce(op)
	})
}

func TestRepeatedWebhookIsRecordedOnceForGood(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.lose(s.payment(), sandbox.DisconnectAfter)
		_, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: s.provider(), Amount: 100, Currency: "EUR"})
		s.NoError(err)
		webhooks := s.deliver()
		s.Len(logged[events.WebhookReceived](s), len(webhooks))
		s.accept(webhooks...)
		s.Advance(60 * day)
		s.restart()
		s.accept(reversed(webhooks)...)
		s.Len(logged[events.WebhookReceived](s), len(webhooks))
		s.Equal(1, s.Charges(op.ID))
		s.fulfilledBy(op)
	})
}

func TestReorderedWebhooksReachTheSameState(t *testing.T) {
	t.Parallel()
	for _, order := range []sandbox.Order{sandbox.InOrder, sandbox.Reversed, sandbox.Shuffled} {
		t.Run(string(order), func(t *testing.T) {
			onBoth(t, func(s *shop) {
				s.Sandbox.HoldWebhooks()
				op := s.lose(s.hold(), sandbox.DisconnectAfter)
				_, err := s.Sandbox.CaptureOutside(string(op.ID), 4200)
				s.NoError(err)
				bounced, err := s.Sandbox.RefundOutside(string(op.ID), 700)
				s.NoError(err)
				_, err = s.Sandbox.RefundOutside(string(op.ID), 1000)
				s.NoError(err)
				s.NoError(s.Sandbox.FailRefund(bounced))
				s.Sandbox.ReleaseWebhooks(order)
				count := len(s.deliver())

				s.await("every webhook to be matched", func() bool { return len(s.eventsOf(op, "webhook.received")) == count })
				totals := s.order().Totals
				s.Equal([]events.Amount{4200, 1000, 3200}, []events.Amount{totals.Captured, totals.Refunded, totals.Refundable})
				s.paidOnce(op)
			})
		})
	}
}

func TestWebhookSecretsRotate(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.lose(s.payment(), sandbox.DisconnectAfter)
		s.deliver()
		s.paidOnce(op)
	}, eachAccount(func(a *config.Account) { a.WebhookSecrets = append([]string{otherSecret(a)}, a.WebhookSecrets...) }))
}

func otherSecret(a *config.Account) string {
	return map[string]string{"stripe": "whsec_other", "adyen": strings.Repeat("AB", 32)}[a.Provider]
}

// ignores checks that an unknown payment's webhooks get a status and change nothing.
func (s *shop) ignores(status int, alter func(body []byte) []byte) {
	s.t.Helper()
	op := s.lose(s.payment(), sandbox.DisconnectAfter)
	before := len(s.records())
	webhooks := s.Sandbox.DueWebhooks()
	s.NotEmpty(webhooks)
	for _, webhook := range webhooks {
		webhook.Body = alter(webhook.Body)
		s.Equal(status, s.post(webhook))
	}
	s.Len(s.records(), before)
	s.is(op, events.StateUnknown)
	s.charged(1)
}

func TestWebhookUnderAnotherSecretChangesNothing(t *testing.T) {
	onBoth(t, func(s *shop) { s.ignores(http.StatusBadRequest, bytes.Clone) },
		eachAccount(func(a *config.Account) { a.WebhookSecrets = []string{otherSecret(a)} }))
}

func TestAlteredWebhookChangesNothing(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.ignores(http.StatusBadRequest, func(body []byte) []byte { return bytes.ReplaceAll(body, []byte("4200"), []byte("4300")) })
	})
}

// A loopback address may be a proxy for a live account, whose chargebacks must not be dropped.
func TestLiveWebhookCountsWhereTheModeIsOnlyGuessed(t *testing.T) {
	s := open(t, adyen)
	s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{Live: true}))
	op := s.complete(s.payment())
	s.NoError(s.Sandbox.OpenDispute(string(op.ID)))
	s.deliver()
	order, err := s.Order(t.Context(), op.OrderID)
	s.NoError(err)
	s.Equal(op.Amount, order.Totals.Disputed)
}

func TestWebhookOfOneAccountNeverSettlesAnothers(t *testing.T) {
	s := open(t, stripe)
	op := s.lose(s.payment(), sandbox.DisconnectBefore)
	s.deliver()
	_, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, OperationID: string(op.ID), Amount: 4200, Currency: "EUR"})
	s.NoError(err)
	s.account = adyen
	s.NotEmpty(s.deliver())
	s.is(op, events.StateUnknown)
	s.Empty(logged[events.FulfilmentDecided](s))
}

// After a restore, a webhook may be all that tells of a payment which the log has lost.
func TestUnmatchedWebhookIsAppliedWhenItsOperationTurnsUp(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.Stop()
		earlier := s.t.TempDir()
		s.NoError(os.CopyFS(earlier, os.DirFS(s.Config.NATS.DataDir)))
		s.Start()
		op := s.expect(s.payment(), events.StateSucceeded)
		s.Stop()
		s.Config.NATS.DataDir = earlier
		s.Advance(10 * day)
		s.Start()
		s.NotEmpty(s.deliver())
		s.Advance(time.Hour)
		s.restart()

		s.Equal(op.ProviderReference, s.expect(s.payment(), events.StateSucceeded).ProviderReference)
		s.Len(s.sends(), 1, "the provider has forgotten the key, so a send would charge again")
		s.paidOnce(op)
	})
}

func TestSecondChargeAtTheProviderRaisesADiscrepancy(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.complete(s.payment())
		_, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: s.provider(), OperationID: string(op.ID), Amount: 4200, Currency: "EUR"})
		s.NoError(err)
		s.deliver()
		s.Equal([]events.DiscrepancyKind{events.DiscrepancyDuplicateCharge}, s.discrepancies(op))
		s.Equal(op.ProviderReference, s.is(op, events.StateSucceeded).ProviderReference)
		s.fulfilledBy(op)
		s.charged(2)
	})
}
