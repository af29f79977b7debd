package scenarios

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

// details returns what the shopper's browser brings back from an action.
func (s *shop) details(brought map[string]string, err error) events.JSON {
	s.t.Helper()
	s.NoError(err)
	data, err := json.Marshal(brought)
	s.NoError(err)
	return events.JSON(data)
}

// proceed continues an operation, and returns it once it has left pending.
func (s *shop) proceed(op client.Operation, details events.JSON) client.Operation {
	s.t.Helper()
	s.must(s.Continue(s.t.Context(), op.ID, details))
	return s.Until(op.ID, func(op client.Operation) bool { return op.State != events.StatePending })
}

func (s *shop) authenticate(op client.Operation) client.Operation {
	s.t.Helper()
	return s.proceed(op, s.details(s.Sandbox.CompleteAction(string(op.ID))))
}

func TestStripeIntentConfirmedInTheBrowser(t *testing.T) {
	s := open(t, stripe)
	op := s.expect(s.paymentBy(""), events.StateRequiresAction)
	s.Contains(op.NextAction, string(op.ProviderReference)+"_secret_")
	s.False(op.MayPayAgain)
	s.restart()
	s.JSONEq(string(op.NextAction), string(s.is(op, events.StateRequiresAction).NextAction))

	s.NoError(s.Sandbox.ConfirmInBrowser(string(op.ID), "pm_card"))
	s.deliver()
	s.Empty(s.is(op, events.StateSucceeded).NextAction)
	s.Empty(s.sends())
	s.paidOnce(op)
}

// Stripe's own checkout form lets the shopper try another card on the same intent.
func TestSecondCardInTheBrowserPaysOnce(t *testing.T) {
	s := open(t, stripe)
	op := s.expect(s.paymentBy(""), events.StateRequiresAction)
	s.NoError(s.Sandbox.ConfirmInBrowser(string(op.ID), "pm_declined"))
	s.deliver()
	s.True(s.is(op, events.StateFailed).MayPayAgain)
	s.NoError(s.Sandbox.ConfirmInBrowser(string(op.ID), "pm_card"))

	// The ledger has not heard of it, and finds out when it tries to cancel the intent.
	_, refused := s.race(s.successor(op))
	s.Len(refused, 1)
	s.refusal(refused[0], client.ErrNotSupersedable)
	s.paidOnce(op)
}

func TestThreeDSecure(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.expect(s.paymentBy("pm_3ds"), events.StateRequiresAction)
		s.Contains(op.NextAction, `"type"`)
		s.Equal("Please complete your payment", op.CustomerMessage)
		s.refuses(s.successor(op), client.ErrNotSupersedable)
		s.charged(0)
		s.in(s.authenticate(op), events.StateSucceeded)
		s.accept(reversed(s.Sandbox.DueWebhooks())...)
		s.Empty(s.discrepancies(op))
		s.paidOnce(op)
	})
}

func TestFailedThreeDSecure(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.expect(s.paymentBy("pm_3ds"), events.StateRequiresAction)
		failed := s.in(s.proceed(op, s.details(s.Sandbox.FailAction(string(op.ID)))), events.StateFailed)
		s.Equal("Your payment didn't go through. You can try again", failed.CustomerMessage)
		s.charged(0)
	})
}

func TestAdyenDetailsHaveTheirOwnKeyAndAreSentOnce(t *testing.T) {
	s := open(t, adyen)
	op := s.expect(s.paymentBy("pm_3ds"), events.StateRequiresAction)
	_, err := s.Continue(t.Context(), op.ID, "")
	s.Equal("details", s.refusal(err, client.ErrInvalidRequest).Field)

	details := s.details(s.Sandbox.CompleteAction(string(op.ID)))
	s.Script(sandbox.Fault{Call: sandbox.CallDetails, Kind: sandbox.DisconnectAfter})
	s.in(s.proceed(op, details), events.StateSucceeded)
	s.in(s.proceed(op, details), events.StateSucceeded)
	sent := s.sends(sandbox.CallDetails)
	s.Len(sent, 2)
	s.Equal(sent[0].IdempotencyKey, sent[1].IdempotencyKey)
	s.NotEqual(string(op.IdempotencyKey), sent[0].IdempotencyKey)
	s.paidOnce(op)
}

func TestAdyenDetailsThatAreLostEndByWebhook(t *testing.T) {
	s := open(t, adyen)
	op := s.expect(s.paymentBy("pm_3ds"), events.StateRequiresAction)
	s.Script(sandbox.Fault{Call: sandbox.CallDetails, Kind: sandbox.DisconnectAfter, Times: attempts})
	s.in(s.authenticate(op), events.StateUnknown)
	s.deliver()
	s.paidOnce(op)
}

func TestSlowMethod(t *testing.T) {
	onBoth(t, func(s *shop) {
		declined := s.paymentBy("pm_slow_declined")
		declined.OrderID = "B"
		op, other := s.expect(s.paymentBy("pm_slow"), events.StateProcessing), s.expect(declined, events.StateProcessing)
		s.deliver()
		s.False(s.is(op, events.StateProcessing).MayPayAgain)
		s.Nil(s.order().Fulfilment)
		s.Advance(61 * time.Minute)
		s.deliver()
		s.True(s.is(other, events.StateFailed).MayPayAgain)
		s.paidOnce(op)
	})
}

func TestAbandonedPaymentEnds(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.expect(s.paymentBy("pm_3ds"), events.StateRequiresAction)
		s.Advance(13 * time.Hour)
		s.deliver()
		s.True(s.UntilState(op.ID, events.StateCanceled).MayPayAgain)
		if s.account == stripe {
			_, err := s.Sandbox.CompleteAction(string(op.ID))
			s.ErrorIs(err, sandbox.ErrState)
		}
		s.paidOnce(s.expect(s.successor(op), events.StateSucceeded))
	})
}

func TestHoldThatExpires(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.expect(s.hold(), events.StateAuthorized)
		s.Advance(29 * day)
		// Stripe can be asked, so it needs no webhook.
		if s.account == adyen {
			s.deliver()
		}
		expired := s.UntilState(op.ID, events.StateCanceled)
		s.Equal(events.ReasonExpired, expired.Reason)
		s.True(expired.MayPayAgain)
		s.refuses(capture("", 0), client.ErrInvalidState)
		s.Zero(s.moved(sandbox.EffectAuthorisation))
	})
}

func TestDispute(t *testing.T) {
	t.Parallel()
	for name, won := range map[string]bool{"won": true, "lost": false} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(s *shop) {
				op := s.complete(s.payment())
				s.NoError(s.Sandbox.OpenDispute(string(op.ID)))
				s.deliver()
				s.False(s.UntilState(op.ID, events.StateReversed).MayPayAgain)
				s.Contains(s.discrepancies(op), events.DiscrepancyDispute)
				s.refuses(refund("r", 100), client.ErrInvalidState)
				s.refuses(s.successor(op), client.ErrNotSupersedable)

				s.NoError(s.Sandbox.CloseDispute(string(op.ID), won))
				s.deliver()
				s.is(op, map[bool]events.State{true: events.StateSucceeded, false: events.StateReversed}[won])
				s.Equal(s.moved(sandbox.EffectDispute), s.order().Totals.Disputed)
				s.fulfilledBy(op)
			})
		})
	}
}

func TestOutsideRefundReducesWhatIsRefundable(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.complete(s.payment())
		_, err := s.Sandbox.RefundOutside(string(op.ID), 4000)
		s.NoError(err)
		s.deliver()
		s.await("the refund", func() bool { return s.order().Totals.Refundable == 200 })
		s.Equal([]events.DiscrepancyKind{events.DiscrepancyOutside}, s.discrepancies(op))
		s.refuses(refund("r", 201), client.ErrAmountExceeded)
		s.complete(refund("r", 200))
		s.EqualValues(4200, s.moved(sandbox.EffectRefund))
	})
}

func TestAdyenAutomaticCaptureThatFailsLater(t *testing.T) {
	s := open(t, adyen)
	op := s.complete(s.payment())
	s.Advance(3 * day)
	s.NoError(s.Sandbox.FailCapture(string(op.ID)))
	s.deliver()
	s.False(s.UntilState(op.ID, events.StateReversed).MayPayAgain)
	s.Contains(s.discrepancies(op), events.DiscrepancyReversal)
	s.Equal(s.moved(sandbox.EffectCharge), s.order().Totals.Captured)

	s.True(s.must(s.Resolve(t.Context(), op.ID, events.Resolution{Verdict: events.VerdictReviewed, Reason: "the issuer refused"}, false)).MayPayAgain)
	s.complete(s.successor(op))
	s.EqualValues(4200, s.moved(sandbox.EffectCharge))
	s.fulfilledBy(op)
}

func TestCancelWhileTheShopperIsAway(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.expect(s.paymentBy("pm_3ds"), events.StateRequiresAction)
		s.complete(cancel())
		s.True(s.is(op, events.StateCanceled).MayPayAgain)
		s.paidOnce(s.complete(s.successor(op)))
	})
}

func TestThreeDSecureThenCapture(t *testing.T) {
	onBoth(t, func(s *shop) {
		intent := s.hold()
		intent.PaymentMethod = "pm_3ds"
		op := s.in(s.authenticate(s.expect(intent, events.StateRequiresAction)), events.StateAuthorized)
		s.Empty(op.NextAction)
		s.complete(capture("", 0))
		s.paidOnce(op)
	})
}

func TestAdyenDetailsOfAnotherOrderPayOnlyThatOrder(t *testing.T) {
	s := open(t, adyen)
	cheap := s.paymentBy("pm_3ds")
	cheap.OrderID, cheap.Amount = "B", 1
	op, other := s.expect(s.paymentBy("pm_3ds"), events.StateRequiresAction), s.expect(cheap, events.StateRequiresAction)
	s.in(s.proceed(op, s.details(s.Sandbox.CompleteAction(string(other.ID)))), events.StateRequiresAction)
	s.deliver()
	s.Nil(s.order().Fulfilment)
	s.paidOnce(other)
	s.in(s.authenticate(op), events.StateSucceeded)
}
