package scenarios

import (
	"slices"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

func within(intent events.Intent, d time.Duration) events.Intent {
	intent.SendWithin = events.Duration(d)
	return intent
}

func (s *shop) setPaused(verb string) {
	s.t.Helper()
	s.NoError(s.Call(s.t.Context(), verb, map[string]string{"account": string(s.account), "reason": "test"}, &struct{}{}))
}

func (s *shop) closedAtDeadline(op client.Operation) {
	s.t.Helper()
	op = s.UntilState(op.ID, events.StateCanceled)
	s.Equal(events.ReasonDeadlinePassed, op.Reason)
	s.True(op.MayPayAgain)
}

// inDoubt returns a payment whose every charge meets a fault, once its quick attempts are spent.
func (s *shop) inDoubt(intent events.Intent, kind sandbox.FaultKind) client.Operation {
	s.t.Helper()
	s.Script(sandbox.Fault{Call: sandbox.CallCharge, Kind: kind, Times: sandbox.Always})
	op := s.expect(intent, events.StateUnknown)
	s.Equal("We're confirming your payment", op.CustomerMessage)
	return op
}

// passDeadline ends the faults of a payment in doubt only once nothing more may be sent for it.
func (s *shop) passDeadline(op client.Operation, d time.Duration) {
	s.t.Helper()
	s.Advance(d)
	s.await("the deadline", func() bool { return len(s.eventsOf(op, "deadline.passed")) == 1 })
	s.Sandbox.ClearFaults()
}

func TestSlowResendsGoOnUnderTheSameKey(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.inDoubt(s.payment(), sandbox.DisconnectBefore)
		s.awaitSends(8)
		s.restart()
		s.Sandbox.ClearFaults()
		s.paidOnce(s.UntilState(op.ID, events.StateSucceeded))
		s.sameBytes(op, s.sends())
		s.Equal(s.account == stripe, len(s.sends(sandbox.CallQuery)) > 0, "where it can, the ledger looks first")
	}, waitsOut)
}

func TestAnUnsentPaymentIsClosedAtItsDeadlineEvenWhilePaused(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.setPaused("pause")
		op, patient := s.start(within(s.payment(), time.Minute)), s.start(s.paymentFor("no deadline of its own"))
		s.Equal(op.CreatedAt.Add(time.Minute), op.SendBy)
		s.Equal(op.SendBy, s.start(within(s.payment(), time.Hour)).SendBy, "a repeat keeps the first deadline")
		s.Advance(3 * time.Hour)
		s.closedAtDeadline(op)
		s.setPaused("resume")
		s.paidOnce(s.UntilState(patient.ID, events.StateSucceeded))
	}, waitsOut)
}

func TestAnHourOfOutageClosesAPaymentButNotARefund(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.expect(s.payment(), events.StateSucceeded)
		s.takeDown(sandbox.Unauthorized)
		late, wanted := s.start(s.paymentFor("late")), s.start(refund("r", 500))
		s.Advance(61 * time.Minute)
		s.closedAtDeadline(late)
		s.Sandbox.ClearFaults()
		s.await("the refund", func() bool {
			s.Advance(time.Second)
			return s.moved(sandbox.EffectRefund) == wanted.Amount
		})
		s.Zero(s.Charges(late.ID))
	}, waitsOut, rareProbes)
}

func TestSendWithinCountsFromPublishing(t *testing.T) {
	s := open(t, stripe, externalNATS)
	s.Advance(time.Hour)
	s.NoError(s.Publish(t.Context(), "shop", within(s.payment(), 30*time.Minute)))
	s.closedAtDeadline(client.Operation{ID: s.OperationID(orderID, events.KindPayment, "", 0)})
	s.Zero(s.Sandbox.Totals().Requests)
}

func TestSendWithinIsOnlyForPayments(t *testing.T) {
	s := open(t, stripe)
	s.Equal("send_within", s.refuses(within(refund("r", 1), time.Hour), client.ErrInvalidRequest).Field)
	s.Equal("send_within", s.refuses(within(s.payment(), -time.Hour), client.ErrInvalidRequest).Field)
}

func TestADeadlineNeverEndsWhatTheProviderAccepted(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.expect(within(s.paymentBy("pm_3ds"), time.Minute), events.StateRequiresAction)
		s.Advance(30 * time.Minute)
		details, err := s.Sandbox.CompleteAction(string(op.ID))
		s.NoError(err)
		s.paidOnce(s.must(s.Continue(s.t.Context(), op.ID, either(s, "", events.JSON(`{"redirectResult":"`+details["redirectResult"]+`"}`)))))
	}, waitsOut)
}

func TestStripePaymentInDoubtIsCancelledAtItsDeadline(t *testing.T) {
	s := open(t, stripe, waitsOut)
	op := s.inDoubt(within(s.payment(), 10*time.Minute), sandbox.DisconnectBefore)
	s.passDeadline(op, 11*time.Minute)
	s.closedAtDeadline(op)
	s.Len(s.sends(sandbox.CallCancel), 1)
	s.paidOnce(s.complete(s.successor(op)))
}

func TestAdyenPaymentInDoubtGetsATechnicalCancelAtItsDeadline(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cancelOfNothing, merchantReference string
		fault                              sandbox.FaultKind
		closed                             bool
	}{
		"a hold":                               {"fails", "", sandbox.DisconnectAfter, true},
		"a hold, and the webhook lacks our id": {"fails", "none", sandbox.DisconnectAfter, true},
		"nothing, confirmed without our id":    {"succeeds", "none", sandbox.DisconnectBefore, true},
		"nothing, and Adyen confirms that":     {"succeeds", "", sandbox.DisconnectBefore, true},
		"nothing, and Adyen refuses":           {"fails", "", sandbox.DisconnectBefore, false},
		"nothing, and Adyen sends no webhook":  {"silent", "", sandbox.DisconnectBefore, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, adyen, waitsOut)
			s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{AdyenCancelOfNothing: c.cancelOfNothing, AdyenMerchantReference: c.merchantReference}))
			op := s.inDoubt(s.hold(), c.fault)
			s.Sandbox.DueWebhooks()
			s.passDeadline(op, 61*time.Minute)
			sent := len(s.sends())
			_, err := s.Resend(t.Context(), op.ID, "too late")
			s.Contains(s.refusal(err, client.ErrInvalidState).Message, "deadline")

			s.Advance(10 * time.Minute)
			s.await("the cancel's reply", func() bool { return slices.Contains(s.rules(op), "adyen.received") })
			s.Equal("/v72/cancels", s.sends(sandbox.CallCancel)[0].Path)
			s.False(s.is(op, events.StateUnknown).MayPayAgain, "a 201 proves nothing")
			s.deliver()
			// A webhook that lacks our id waits for the index of references.
			s.await("the webhook's match", func() bool {
				s.Advance(time.Second)
				return !c.closed || s.must(s.Get(t.Context(), op.ID)).State != events.StateUnknown
			})
			s.Len(s.sends(), sent)
			s.Zero(s.moved(sandbox.EffectAuthorisation))
			if c.closed {
				s.closedAtDeadline(op)
			} else {
				s.Contains(s.is(op, events.StateUnknown).NextStep.What, "has not confirmed")
			}
		})
	}
}

func TestAWebhookWithoutOurIDWaitsForTheReplyToItsTechnicalCancel(t *testing.T) {
	s := open(t, adyen, waitsOut)
	s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{AdyenMerchantReference: "none"}))
	op := s.inDoubt(s.hold(), sandbox.DisconnectAfter)
	s.Sandbox.DueWebhooks()
	s.Script(sandbox.Fault{Call: sandbox.CallCancel, Kind: sandbox.DisconnectAfter, Times: sandbox.Always})
	s.Advance(time.Hour)
	s.await("the cancel to take effect", func() bool {
		s.Advance(time.Minute)
		return s.Sandbox.Position(string(op.ID)).Released > 0
	})
	s.deliver()
	s.Advance(time.Hour)
	s.is(op, events.StateUnknown)

	s.Sandbox.ClearFaults()
	s.await("the webhook's match", func() bool {
		s.Advance(time.Minute)
		return s.must(s.Get(t.Context(), op.ID)).State != events.StateUnknown
	})
	s.closedAtDeadline(op)
}

func TestAdyenPaymentThatRanIsFulfilledOnceItsCancelHasFailed(t *testing.T) {
	s := open(t, adyen, waitsOut)
	op := s.inDoubt(s.payment(), sandbox.DisconnectAfter)
	authorisation := s.Sandbox.DueWebhooks()
	s.passDeadline(op, 61*time.Minute)
	s.Advance(10 * time.Minute)
	s.awaitSends(1, sandbox.CallCancel)
	s.accept(authorisation...)
	s.is(op, events.StateProcessing)
	s.Nil(s.order().Fulfilment, "the cancel may still undo it")
	s.deliver()
	s.paidOnce(op)
}

func TestATechnicalCancelThatAnAttemptCouldOvertakeFreesNoOrder(t *testing.T) {
	s := open(t, adyen)
	s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{AdyenCancelOfNothing: "succeeds"}))
	op := s.lose(s.payment(), sandbox.DisconnectBefore)
	canceling := s.expect(cancel(), events.StateProcessing)
	s.deliver()
	s.False(s.is(op, events.StateUnknown).MayPayAgain)

	s.Advance(6 * time.Minute)
	s.await("a second cancel's reply", func() bool { return slices.Contains(s.rules(op), "adyen.received") })
	s.deliver()
	s.True(s.is(op, events.StateCanceled).MayPayAgain)
	s.is(canceling, events.StateSucceeded)
}
