package scenarios

import (
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
)

// agrees checks the order's totals against the provider's own, for its one payment.
func (s *shop) agrees(op client.Operation) client.Totals {
	s.t.Helper()
	t := s.order().Totals
	ours := sandbox.Position{
		Held: int64(t.Held), Released: int64(t.Released), Captured: int64(t.Captured), Refunded: int64(t.Refunded), Disputed: int64(t.Disputed),
	}
	s.Equal(s.Sandbox.Position(string(op.ID)), ours)
	return t
}

func (s *shop) dispute(op client.Operation, amount int64) string {
	s.t.Helper()
	id, err := s.Sandbox.DisputePart(string(op.ID), amount)
	s.NoError(err)
	return id
}

func (s *shop) refresh(op client.Operation) client.Operation {
	s.t.Helper()
	return s.must(s.Refresh(s.t.Context(), op.ID))
}

func TestTwoDisputesAreCountedApart(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.complete(s.payment())
		first, second := s.dispute(op, 1000), s.dispute(op, 1500)
		s.NoError(s.Sandbox.CloseDispute(first, true))
		s.accept(reversed(s.Sandbox.DueWebhooks())...)
		s.EqualValues(2700, s.agrees(op).Net)
		s.Len(s.order().Disputes, 2)
		for _, dispute := range s.order().Disputes {
			s.Equal(map[string]events.DisputeStatus{first: events.DisputeWon, second: events.DisputeOpen}[string(dispute.ID)], dispute.Status)
			s.NotEmpty(dispute.Reason)
			s.NotZero(dispute.Deadline)
		}
	})
}

func TestARefreshFindsADisputeAndItsLateWin(t *testing.T) {
	s := open(t, stripe)
	op := s.expect(s.payment(), events.StateSucceeded)
	s.NoError(s.Sandbox.CloseDispute(s.dispute(op, 0), false))
	s.in(s.refresh(op), events.StateReversed)
	s.NoError(s.Sandbox.CloseDispute(string(op.ID), true))
	s.in(s.refresh(op), events.StateSucceeded)
	s.deliver()
	s.EqualValues(4200, s.agrees(op).Refundable)
}

func TestASecondTryOnOneIntentBlocksASuccessor(t *testing.T) {
	s := open(t, stripe)
	op := s.expect(s.paymentBy(""), events.StateRequiresAction)
	s.NoError(s.Sandbox.ConfirmInBrowser(string(op.ID), "pm_declined"))
	s.deliver()
	s.True(s.is(op, events.StateFailed).MayPayAgain)

	s.NoError(s.Sandbox.ConfirmInBrowser(string(op.ID), "pm_slow"))
	s.refuses(s.successor(op), client.ErrNotSupersedable)
	s.False(s.is(op, events.StateProcessing).MayPayAgain)
	s.Advance(2 * time.Hour)
	s.deliver()
	s.paidOnce(op)
	s.Empty(s.discrepancies(op))
}

func TestAQueryEndsATryWhoseFailureWasNeverHeard(t *testing.T) {
	s := open(t, stripe)
	op := s.expect(s.paymentBy("pm_slow_declined"), events.StateProcessing)
	s.Sandbox.Advance(2 * time.Hour)
	s.NoError(s.Sandbox.ConfirmInBrowser(string(op.ID), "pm_declined"))
	s.in(s.refresh(op), events.StateFailed)
}

func TestAReviewHoldsFulfilment(t *testing.T) {
	for name, accepted := range map[string]bool{"accepted": true, "rejected": false} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(s *shop) {
				op := s.expect(s.paymentBy("pm_review"), either(s, events.StateSucceeded, events.StateProcessing))
				s.Equal(client.StepAwaitReview, op.NextStep.Code)
				s.deliver()
				s.Nil(s.order().Fulfilment)

				s.NoError(s.Sandbox.CloseReview(string(op.ID), accepted))
				if s.account == stripe {
					s.refresh(op)
				} else {
					s.accept(reversed(s.Sandbox.DueWebhooks())...)
				}
				s.Equal(accepted, s.order().Fulfilment != nil)
				if net := s.agrees(op).Net; !accepted {
					s.Zero(net)
					s.is(op, either(s, events.StateReversed, events.StateCanceled))
				}
			})
		})
	}
}

func TestAFraudCancelIsFinal(t *testing.T) {
	s := open(t, adyen)
	op := s.expect(s.paymentBy("pm_fraud"), events.StateCanceled)
	s.deliver()
	s.EqualValues("cancelled_22", s.is(op, events.StateCanceled).Reason)
}

func TestAMethodWithNoSeparateCaptureIsKnownToBeCaptured(t *testing.T) {
	s := open(t, adyen)
	intent := s.hold()
	intent.PaymentMethod = "stored_ideal"
	op := s.expect(intent, events.StateSucceeded)
	s.agrees(op)
	s.fulfilledBy(op)
}

func TestAReleaseThatLooksLikeARefundIsNone(t *testing.T) {
	s := open(t, stripe)
	s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{StripeReleasesByRefund: true}))
	op := s.expect(s.hold(), events.StateAuthorized)
	_, err := s.Sandbox.CaptureOutside(string(op.ID), 2100)
	s.NoError(err)
	s.accept(reversed(s.Sandbox.DueWebhooks())...)
	s.Zero(s.agrees(op).Refunded)

	_, err = s.Sandbox.RefundOutside(string(op.ID), 2100)
	s.NoError(err)
	s.refresh(op)
	s.EqualValues(2100, s.agrees(op).Refunded)
}

func TestTheRestOfAHoldIsShownAndCanBeReleased(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{AdyenMultipleCaptures: true}))
		op := s.expect(s.hold(), events.StateAuthorized)
		first := capture("first", 3000)
		first.ProviderParams = either[events.JSON](s, `{"final_capture":false}`, "")
		s.complete(first)
		s.EqualValues(1200, s.agrees(op).Held)
		s.Equal(op.HoldExpiresAt, s.is(op, events.StateSucceeded).HoldExpiresAt)

		s.complete(cancel())
		s.EqualValues(1200, s.agrees(op).Released)
		s.Nil(s.is(op, events.StateSucceeded).NextStep)
	}, severalCaptures)
}

var severalCaptures = eachAccount(func(a *config.Account) { a.MultipleCaptures = a.Provider == "adyen" })

func TestASecondCaptureAfterAFinalOneIsRefusedAtOnce(t *testing.T) {
	s := open(t, stripe)
	op := s.expect(s.hold(), events.StateAuthorized)
	s.expect(capture("first", 1200), events.StateSucceeded)
	s.refuses(capture("second", 3000), client.ErrAmountExceeded)
	s.Len(s.sends(sandbox.CallCapture), 1)
	s.agrees(op)
}

func TestAVoucherOutlivesAbandonAfter(t *testing.T) {
	s := open(t, stripe)
	op := s.expect(s.paymentBy("pm_voucher"), events.StateRequiresAction)
	s.Advance(3 * day)
	s.restart()
	s.await("the ledger to look", func() bool { return len(s.eventsOf(op, "status.queried")) > 0 })
	_, err := s.Sandbox.CompleteAction(string(op.ID))
	s.NoError(err)
	s.deliver()
	s.paidOnce(op)
	s.Empty(s.eventsOf(op, "closing.requested"))
}

func TestTheLedgerConfirmsWithAConfirmationToken(t *testing.T) {
	s := open(t, stripe)
	intent := s.paymentBy("")
	intent.ProviderParams = `{"confirmation_token":"ctoken_1","payment_method_options":{"card":{"moto":true}}}`
	s.paidOnce(s.expect(intent, events.StateSucceeded))
}

func TestARefundThatAdyenPaysAfterAllIsNotMadeTwice(t *testing.T) {
	s := open(t, adyen)
	op := s.complete(s.payment())
	first := s.complete(refund("return", 1000))
	for _, step := range []func(string) error{s.Sandbox.FailRefund, s.Sandbox.RecoverRefund} {
		s.Advance(day)
		s.NoError(step(string(first.ID)))
		s.deliver()
	}
	again := refund("return", 1000)
	again.Supersedes = first.ID
	s.refuses(again, client.ErrNotSupersedable)
	s.NotEmpty(s.discrepancies(first))
	s.agrees(op)
}

func TestWhenTheWebhookOutrunsTheReply(t *testing.T) {
	s := open(t, adyen)
	for order, method := range map[events.OrderID]string{"paid": "pm_card", "declined": "pm_declined"} {
		intent := s.paymentFor(order)
		intent.PaymentMethod = method
		sent := len(s.sends())
		s.failCharge(sandbox.HangAfter)
		op := s.start(intent)
		s.awaitSends(sent + 1)
		s.await("the webhook", func() bool { return len(s.deliver()) > 0 })
		if order == "paid" {
			s.Nil(s.is(op, events.StateSucceeded).NextStep, "the attempt that is under way no longer matters")
		}
		s.Sandbox.Release()
		if order == "declined" {
			s.EqualValues("refused_2", s.UntilState(op.ID, events.StateFailed).Reason)
		}
	}
}

func TestAVerdictCannotTakeAnotherOrdersReference(t *testing.T) {
	s := open(t, adyen)
	other := s.expect(s.paymentFor("other"), events.StateSucceeded)
	op := s.lose(s.payment(), sandbox.DisconnectBefore)
	verdict := events.Resolution{Verdict: events.VerdictCharged, Reason: "seen", Evidence: "the portal", ProviderReference: other.ProviderReference}
	_, err := s.Resolve(t.Context(), op.ID, verdict, false)
	s.Equal("provider_reference", s.refusal(err, client.ErrInvalidRequest).Field)
}
