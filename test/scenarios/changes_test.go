package scenarios

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

func TestManualCapture(t *testing.T) {
	onBoth(t, func(s *shop) {
		payment := s.expect(s.hold(), events.StateAuthorized)
		s.Nil(s.order().Fulfilment)
		s.refuses(refund("early", 100), client.ErrInvalidState)
		s.Equal("amount", s.refuses(capture("", 4201), client.ErrAmountExceeded).Field)

		s.Script(sandbox.Fault{Call: sandbox.CallCapture, Kind: sandbox.DisconnectAfter})
		op := s.expect(capture("", 0), either(s, events.StateSucceeded, events.StateProcessing))
		s.deliver()
		s.Equal(op.ID, s.expect(capture("", 4200), events.StateSucceeded).ID)
		s.is(payment, events.StateSucceeded)
		s.refuses(capture("again", 1), client.ErrAmountExceeded)
		s.refuses(cancel(), client.ErrInvalidState)

		s.Equal(client.Totals{Currency: "EUR", Authorized: 4200, Captured: 4200, Net: 4200, Refundable: 4200}, s.order().Totals)
		s.Empty(s.discrepancies(payment))
		s.sameBytes(op, s.sends(sandbox.CallCapture))
		s.EqualValues(4200, s.moved(sandbox.EffectCapture))
		s.fulfilledBy(payment)
	})
}

func TestPartialCaptureLimitsRefunds(t *testing.T) {
	onBoth(t, func(s *shop) {
		payment := s.expect(s.hold(), events.StateAuthorized)
		s.complete(capture("parcel-1", 1500))
		s.EqualValues(1500, s.order().Fulfilment.Amount)
		s.refuses(refund("too-much", 1501), client.ErrAmountExceeded)

		// The provider has released the rest of the hold. Only Stripe says so before it is asked for more.
		if s.account == stripe {
			s.refuses(capture("parcel-2", 2700), client.ErrAmountExceeded)
		} else {
			rest := s.SubmitAndWait(capture("parcel-2", 2700))
			s.deliver()
			s.is(rest, events.StateFailed)
		}

		s.complete(refund("all", 1500))
		s.Equal(client.Totals{Currency: "EUR", Authorized: 4200, Released: 2700, Captured: 1500, Refunded: 1500}, s.order().Totals)
		s.Empty(s.discrepancies(payment))
		s.EqualValues(1500, s.moved(sandbox.EffectCapture))
		s.EqualValues(1500, s.moved(sandbox.EffectRefund))
	})
}

func TestAdyenCapturesNeverExceedTheHold(t *testing.T) {
	s := open(t, adyen)
	s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{AdyenMultipleCaptures: true}))
	payment := s.expect(s.hold(), events.StateAuthorized)
	taken, refused := s.race(capture("a", 2000), capture("b", 2000), capture("c", 2000))
	s.Len(taken, 2)
	s.refusal(refused[0], client.ErrAmountExceeded)
	s.deliver()
	s.EqualValues(4000, s.order().Totals.Captured)
	s.Len(s.sends(sandbox.CallCapture), 2)
	s.EqualValues(4000, s.moved(sandbox.EffectCapture))
	s.fulfilledBy(payment)
}

func TestCancelReleasesAHold(t *testing.T) {
	onBoth(t, func(s *shop) {
		payment := s.expect(s.hold(), events.StateAuthorized)
		s.Script(sandbox.Fault{Call: sandbox.CallCancel, Kind: sandbox.DisconnectAfter})
		op := s.complete(cancel())
		s.True(s.is(payment, events.StateCanceled).MayPayAgain)
		s.Equal(op.ID, s.SubmitAndWait(cancel()).ID)
		s.refuses(capture("", 0), client.ErrInvalidState)
		s.Nil(s.order().Fulfilment)
		s.Equal(1, s.Sandbox.Totals().Cancels)
		s.Zero(s.moved(sandbox.EffectAuthorisation))
	})
}

func TestChangesNeedAPaymentThatFits(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.Equal("order_id", s.refuses(refund("r", 100), client.ErrNotFound).Field)
		s.expect(s.payment(), events.StateSucceeded)
		s.refuses(capture("", 0), client.ErrInvalidState)
		dollars, elsewhere := refund("r", 100), refund("r", 100)
		dollars.Currency, elsewhere.Account = "USD", either(s, adyen, stripe)
		s.Equal("currency", s.refuses(dollars, client.ErrInvalidRequest).Field)
		s.Equal("account", s.refuses(elsewhere, client.ErrInvalidRequest).Field)
		s.Empty(s.sends(sandbox.CallRefund, sandbox.CallCapture))
	})
}

func TestConcurrentRefundsNeverExceedTheCapture(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.secondLedger()
		s.expect(s.payment(), events.StateSucceeded)
		var intents []events.Intent
		for i := range 12 {
			intents = append(intents, refund(fmt.Sprint("return-", i), 1000))
		}
		taken, refused := s.race(intents...)
		s.Len(taken, 4)
		for _, err := range refused {
			s.refusal(err, client.ErrAmountExceeded)
		}
		s.complete(refund("the-rest", 200))
		s.Equal(client.Totals{Currency: "EUR", Authorized: 4200, Captured: 4200, Refunded: 4200}, s.order().Totals)
		s.Len(s.sends(sandbox.CallRefund), 5)
		s.EqualValues(4200, s.moved(sandbox.EffectRefund))
	}, externalNATS)
}

func TestUnknownRefundCountsAsSpent(t *testing.T) {
	onBoth(t, func(s *shop) {
		payment := s.complete(s.payment())
		op := s.lose(refund("first", 3000), sandbox.DisconnectAfter)
		s.Equal("We're confirming your refund", op.CustomerMessage)
		s.refuses(refund("second", 1201), client.ErrAmountExceeded)
		s.Equal("amount", s.refuses(refund("first", 2999), client.ErrParametersChanged).Field)
		s.deliver()
		s.is(op, events.StateSucceeded)
		s.EqualValues(1200, s.order().Totals.Refundable)
		s.Empty(s.discrepancies(payment))
		s.Equal(1, s.Sandbox.Totals().Refunds)
	})
}

func TestDestinationCharge(t *testing.T) {
	s := open(t, stripe)
	intent := s.payment()
	intent.Destination = "acct_seller"
	elsewhere := intent
	elsewhere.Account = adyen
	s.Equal("destination", s.refuses(elsewhere, client.ErrInvalidRequest).Field)

	op := s.expect(intent, events.StateSucceeded)
	form, err := url.ParseQuery(s.sends(sandbox.CallCreate)[0].Body)
	s.NoError(err)
	s.Equal("acct_seller", form.Get("transfer_data[destination]"))
	s.paidOnce(op)
}

func TestUnknownCaptureOrCancelEndsOnEvidence(t *testing.T) {
	t.Parallel()
	for state, change := range map[events.State]events.Intent{events.StateSucceeded: capture("", 0), events.StateCanceled: cancel()} {
		t.Run(string(change.Type), func(t *testing.T) {
			onBoth(t, func(s *shop) {
				payment := s.expect(s.hold(), events.StateAuthorized)
				op := s.lose(change, sandbox.DisconnectAfter)
				s.refuses(capture("other", 4200), map[events.Kind]client.Code{events.KindCapture: client.ErrAmountExceeded, events.KindCancel: client.ErrInvalidState}[change.Type])
				s.refuses(s.successor(payment), client.ErrNotSupersedable)
				if s.account == stripe {
					s.must(s.Refresh(s.t.Context(), op.ID))
				} else {
					s.deliver()
				}
				s.is(op, events.StateSucceeded)
				s.is(payment, state)
				s.Empty(s.discrepancies(payment))
				s.Equal(1, s.Sandbox.Totals().Captures+s.Sandbox.Totals().Cancels)
			})
		})
	}
}

func TestCaptureAndCancelRacingLeaveOne(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.secondLedger()
		s.expect(s.hold(), events.StateAuthorized)
		taken, refused := s.race(capture("", 0), cancel())
		s.Len(taken, 1)
		s.refusal(refused[0], client.ErrInvalidState)
		s.Len(s.sends(sandbox.CallCapture, sandbox.CallCancel), 1)
	}, externalNATS)
}

func TestCaptureOfAHoldThatEndedUnheard(t *testing.T) {
	onBoth(t, func(s *shop) {
		payment := s.expect(s.hold(), events.StateAuthorized)
		s.NoError(s.Sandbox.CancelOutside(string(payment.ID)))
		op := s.SubmitAndWait(capture("", 0))
		s.deliver()
		s.Advance(61 * time.Minute)
		s.Until(op.ID, func(op client.Operation) bool { return op.State.Void() })
		s.True(s.UntilState(payment.ID, events.StateCanceled).MayPayAgain)
		s.Nil(s.order().Fulfilment)
		s.Zero(s.Sandbox.Totals().Captures)
	})
}

func TestFailedRefundFreesItsAmountForASuccessor(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.complete(s.payment())
		s.Script(sandbox.Fault{Call: sandbox.CallRefund, Kind: sandbox.Decline})
		failed := s.SubmitAndWait(refund("return", 4200))
		s.deliver()
		s.is(failed, events.StateFailed)
		again := refund("return", 4200)
		again.Supersedes = failed.ID
		s.complete(again)
		s.EqualValues(4200, s.moved(sandbox.EffectRefund))
	})
}

func TestCancelOfAPaymentThatWasNeverSent(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.operate("pause")
		payment := s.start(s.payment())
		s.expect(cancel(), events.StateSucceeded)
		s.operate("resume")
		s.True(s.is(payment, events.StateCanceled).MayPayAgain)
		s.paidOnce(s.expect(s.successor(payment), events.StateSucceeded))
		s.Empty(s.Sandbox.Requests(string(payment.ID)))
	})
}
