package scenarios

import (
	"net/http"
	"testing"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
)

// flags checks that an unknown payment's webhooks are recorded once, ask for a person, and end nothing.
func (s *shop) flags(op client.Operation, mismatch events.Mismatch, webhooks []sandbox.Webhook) {
	s.t.Helper()
	s.NotEmpty(webhooks)
	s.accept(webhooks...)
	s.accept(webhooks...)
	foreign := logged[events.ForeignWebhook](s)
	s.Len(foreign, len(webhooks))
	s.Equal(mismatch, foreign[0].Mismatch)
	s.Len(s.eventsOf(op, "webhook.foreign"), len(webhooks))
	s.Equal([]events.DiscrepancyKind{events.DiscrepancyForeignWebhook}, s.discrepancies(op))
	s.Empty(logged[events.WebhookReceived](s))
	s.is(op, events.StateUnknown)
}

func TestWebhookOfTheOtherModeIsRecordedAndNotBelieved(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{Live: true}))
		op := s.lose(s.payment(), sandbox.DisconnectAfter)
		s.flags(op, events.MismatchMode, s.Sandbox.DueWebhooks())
	}, eachAccount(func(a *config.Account) { a.Live = new(false) }))
}

func chargeOfAnotherMerchant(s *shop, id events.OperationID) []sandbox.Webhook {
	other := sandbox.New(sandbox.Options{AdyenMerchantAccount: "OtherECOM", Seed: 2})
	_, err := other.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, OperationID: string(id), Amount: 4200, Currency: "EUR"})
	s.NoError(err)
	return other.DueWebhooks()
}

func TestWebhookOfAnotherMerchantIsRecordedAndNotBelieved(t *testing.T) {
	s := open(t, adyen)
	op := s.lose(s.payment(), sandbox.DisconnectAfter)
	s.flags(op, events.MismatchMerchant, chargeOfAnotherMerchant(s, op.ID))
}

func TestForeignWebhookThatNamesNothingOfOursIsDropped(t *testing.T) {
	s := open(t, adyen)
	for _, id := range []events.OperationID{"", "op_5f_0123456789abcdef0123456789abcdef"} {
		s.accept(chargeOfAnotherMerchant(s, id)...)
	}
	s.Empty(logged[events.ForeignWebhook](s))
	s.Empty(logged[events.WebhookReceived](s))
}

// Adyen's webhooks are usually set up once, for all of a company's merchant accounts.
func TestOneEndpointServesEveryAccountThatSharesItsSecret(t *testing.T) {
	s := open(t, adyen, func(c *config.Config) {
		other := c.Accounts[adyen]
		other.MerchantAccount = "OtherECOM"
		c.Accounts["adyen-other"] = other
	})
	op := s.lose(s.payment(), sandbox.DisconnectAfter)
	s.account = "adyen-other"
	s.deliver()
	s.paidOnce(op)
	s.Empty(s.discrepancies(op))
}

func TestThinEventsAreFetched(t *testing.T) {
	s := open(t, stripe)
	s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{StripeThinEvents: true}))
	op := s.lose(s.payment(), sandbox.DisconnectAfter)
	s.NotContains(string(s.deliver()[0].Body), "4200")
	s.paidOnce(op)

	_, err := s.Sandbox.RefundOutside(string(op.ID), 700)
	s.NoError(err)
	s.NoError(s.Sandbox.OpenDispute(string(op.ID)))
	s.deliver()
	totals := s.order().Totals
	s.Equal([]events.Amount{700, 3500}, []events.Amount{totals.Refunded, totals.Disputed})
	s.Len(s.sends(), attempts, "looking never charges")
}

func TestThinEventWhoseObjectCannotBeReadComesAgain(t *testing.T) {
	s := open(t, stripe)
	s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{StripeThinEvents: true}))
	op := s.complete(s.payment())
	s.NoError(s.Sandbox.OpenDispute(string(op.ID)))
	created, heard := s.Sandbox.DueWebhooks()[0], len(logged[events.WebhookReceived](s))
	s.Contains(string(created.Body), "v1.charge.dispute.created")

	s.Script(sandbox.Fault{Call: sandbox.CallQuery, Kind: sandbox.Unavailable})
	s.Equal(http.StatusServiceUnavailable, s.post(created))
	s.Len(logged[events.WebhookReceived](s), heard)
	s.accept(created)
	s.Equal(op.Amount, s.order().Totals.Disputed)
}
