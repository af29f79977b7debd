package scenarios

import (
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

// lostInDispute returns a payment that may be paid again, since its dispute was lost and reviewed.
func (s *shop) lostInDispute() client.Operation {
	s.t.Helper()
	op := s.complete(s.payment())
	s.NoError(s.Sandbox.CloseDispute(s.dispute(op, 0), false))
	s.deliver()
	s.True(s.must(s.Resolve(s.t.Context(), op.ID, events.Resolution{Verdict: events.VerdictReviewed, Reason: "lost"}, false)).MayPayAgain)
	return op
}

func TestALateWinThatWasNotHeardBlocksASuccessor(t *testing.T) {
	s := open(t, stripe)
	op := s.lostInDispute()
	s.NoError(s.Sandbox.CloseDispute(string(op.ID), true))
	s.refuses(s.successor(op), client.ErrNotSupersedable)
	s.is(op, events.StateSucceeded)
	s.charged(1)
}

func TestALostDisputeIsPaidAgainOnlyOnceTheProviderConfirmsIt(t *testing.T) {
	s := open(t, stripe)
	op := s.lostInDispute()
	s.NoError(s.Sandbox.Script(sandbox.Fault{Call: sandbox.CallQuery, Kind: sandbox.BadGateway, Times: -1}))
	s.refuses(s.successor(op), client.ErrUnavailable)
	s.charged(1)

	s.Sandbox.ClearFaults()
	s.Advance(time.Minute)
	s.complete(s.successor(op))
	s.EqualValues(4200, s.order().Totals.Net)
}

func TestARefundThatRecoversAtOnceIsCounted(t *testing.T) {
	s := open(t, adyen)
	op := s.complete(s.payment())
	first := s.complete(refund("return", 1000))
	s.NoError(s.Sandbox.FailRefund(string(first.ID)))
	s.NoError(s.Sandbox.RecoverRefund(string(first.ID)))
	s.deliver()
	s.EqualValues(1000, s.agrees(op).Refunded)
}

func TestTheCaptureOfAMethodWithNoHoldCanFail(t *testing.T) {
	s := open(t, adyen)
	intent := s.hold()
	intent.PaymentMethod = "pm_ideal"
	op := s.expect(intent, events.StateSucceeded)
	s.NoError(s.Sandbox.FailCapture(string(op.ID)))
	s.deliver()
	s.Equal(events.ReasonCaptureFailed, s.is(op, events.StateReversed).Reason)
	s.Zero(s.agrees(op).Captured)
}

func TestAnotherClientsCaptureIsNotTakenForOurs(t *testing.T) {
	s := open(t, stripe)
	op := s.expect(s.hold(), events.StateAuthorized)
	part := capture("first", 1000)
	part.ProviderParams = `{"final_capture":false}`
	ours := s.complete(part)
	_, err := s.Sandbox.CaptureOutside(string(op.ID), 1500)
	s.NoError(err)
	s.deliver()
	s.EqualValues(2500, s.agrees(op).Captured)
	s.Empty(s.discrepancies(ours))
	s.Equal([]events.DiscrepancyKind{events.DiscrepancyOutside}, s.discrepancies(op))
}

func TestAnAutomaticPaymentThatIsCapturedInPartIsNotFulfilled(t *testing.T) {
	s := open(t, adyen)
	op := s.expect(s.paymentBy("pm_review"), events.StateProcessing)
	_, err := s.Sandbox.CaptureOutside(string(op.ID), 1000)
	s.NoError(err)
	s.NoError(s.Sandbox.CloseReview(string(op.ID), true))
	s.deliver()
	s.EqualValues(1000, s.agrees(op).Captured)
	s.Equal([]events.DiscrepancyKind{events.DiscrepancyAmount}, s.discrepancies(op))
	s.Nil(s.order().Fulfilment)
}
