package scenarios

import (
	"fmt"
	"testing"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
)

func fulfilOnAuthorization(c *config.Config) { c.FulfilOn = "authorization" }

func TestNewCardIsALinkedOperationWithItsOwnKey(t *testing.T) {
	onBoth(t, func(s *shop) {
		declined := s.expect(s.paymentBy("pm_declined"), events.StateFailed)
		s.True(declined.MayPayAgain)
		s.Equal("Your payment didn't go through. You can try again", declined.CustomerMessage)
		s.refuses(s.paymentBy("pm_other_card"), client.ErrParametersChanged)

		next := s.successor(declined)
		next.Amount = 3900
		op := s.complete(next)
		s.Equal(declined.ID, op.Supersedes)
		s.NotEqual(declined.IdempotencyKey, op.IdempotencyKey)
		declined = s.is(declined, events.StateFailed)
		s.Equal(op.ID, declined.SupersededBy)
		s.False(declined.MayPayAgain)
		s.Equal(op.ID, s.SubmitAndWait(next).ID)
		s.Equal(declined.ID, s.SubmitAndWait(s.paymentBy("pm_declined")).ID)
		s.refuses(s.successor(op), client.ErrNotSupersedable)

		s.Equal("Your payment is complete", s.order().CustomerMessage)
		s.EqualValues(3900, s.order().Fulfilment.Amount)
		s.Equal(op.ID, s.complete(refund("return", 3900)).PaymentID)
		s.paidOnce(op)
	})
}

func TestFailoverToAnotherProviderNeedsTheFirstToHaveFailed(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.lose(s.paymentBy("pm_declined"), sandbox.DisconnectAfter)
		elsewhere := s.successor(op)
		elsewhere.Account = either(s, adyen, stripe)
		s.Equal("supersedes", s.refuses(elsewhere, client.ErrNotSupersedable).Field)
		s.deliver()
		s.paidOnce(s.expect(elsewhere, events.StateSucceeded))
	})
}

func TestDeclinedStripeIntentIsCancelledBeforeItsSuccessorStarts(t *testing.T) {
	s := open(t, stripe)
	declined := s.expect(s.paymentBy("pm_declined"), events.StateFailed)
	s.Script(sandbox.Fault{Call: sandbox.CallCancel, Kind: sandbox.HoldInFlight})
	_, err := s.Submit(t.Context(), s.successor(declined), 0)
	s.refusal(err, client.ErrUnavailable)
	s.awaitSends(1, sandbox.CallCancel)
	s.Len(s.sends(sandbox.CallCreate), 1)

	s.Sandbox.Release()
	op := s.expect(s.successor(declined), events.StateSucceeded)
	s.ErrorIs(s.Sandbox.ConfirmInBrowser(string(declined.ID), "pm_card"), sandbox.ErrState)
	s.paidOnce(op)
}

func TestChangedBasketCancelsThenSupersedes(t *testing.T) {
	s := open(t, stripe)
	first := s.expect(s.paymentBy(""), events.StateRequiresAction)
	s.complete(cancel())
	next := s.successor(first)
	next.Amount = 5000
	s.paidOnce(s.complete(next))
	s.EqualValues(5000, s.moved(sandbox.EffectCharge))
}

func TestRacingSuccessorsLeaveOne(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.secondLedger()
		declined := s.expect(s.paymentBy("pm_declined"), events.StateFailed)
		var rivals []events.Intent
		for i := range 8 {
			rival := s.successor(declined)
			rival.PaymentMethod, rival.Account = fmt.Sprint("pm_card_", i), []events.AccountName{stripe, adyen}[i%2]
			rivals = append(rivals, rival)
		}
		taken, refused := s.race(rivals...)
		s.Len(taken, 1)
		for _, err := range refused {
			s.refusal(err, client.ErrParametersChanged)
		}
		s.Len(s.order().Operations, 2)
		s.paidOnce(taken[0])
	}, externalNATS)
}

func TestLateSuccessOfASupersededPaymentIsNoSecondDecision(t *testing.T) {
	s := open(t, adyen)
	declined := s.expect(s.paymentBy("pm_declined"), events.StateFailed)
	op := s.complete(s.successor(declined))
	s.NoError(s.Sandbox.SucceedLate(string(declined.ID)))
	s.deliver()
	s.is(declined, events.StateSucceeded)
	s.Equal([]events.DiscrepancyKind{events.DiscrepancyDuplicateCharge}, s.discrepancies(declined))
	s.EqualValues(8400, s.order().Totals.Captured)
	s.charged(2)

	s.complete(refund("the-duplicate", 4200))
	s.EqualValues(4200, s.moved(sandbox.EffectRefund))
	s.fulfilledBy(op)
}

func TestLateSuccessHoldsBackASuccessorThatIsNotSentYet(t *testing.T) {
	s := open(t, adyen)
	declined := s.expect(s.paymentBy("pm_declined"), events.StateFailed)
	s.operate("pause")
	next := s.start(s.successor(declined))
	s.NoError(s.Sandbox.SucceedLate(string(declined.ID)))
	s.deliver()
	s.operate("resume")
	s.False(s.is(next, events.StateCanceled).MayPayAgain)
	s.Equal("Your payment is complete", s.order().CustomerMessage)
	s.paidOnce(declined)
}

func TestFulfilOnAuthorization(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.expect(s.hold(), events.StateAuthorized)
		decision := s.order().Fulfilment
		s.NotNil(decision)
		s.complete(capture("", 0))
		s.Equal(decision, s.order().Fulfilment)
		s.paidOnce(op)
	}, fulfilOnAuthorization)
}

func TestFulfilledOrderWhoseHoldExpiresNeedsAPerson(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.expect(s.hold(), events.StateAuthorized)
		s.NoError(s.Sandbox.ExpireHold(string(op.ID)))
		s.deliver()
		s.UntilState(op.ID, events.StateCanceled)
		s.Contains(s.discrepancies(op), events.DiscrepancyUnpaid)
		s.complete(s.successor(op))
		s.EqualValues(4200, s.moved(sandbox.EffectCharge))
		s.fulfilledBy(op)
	}, fulfilOnAuthorization)
}
