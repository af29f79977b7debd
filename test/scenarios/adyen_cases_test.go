package scenarios

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

// These are failures that Adyen's users have reported in public.

func TestAdyenStorageConflictRepeatsNoCharge(t *testing.T) {
	s := open(t, adyen, externalNATS)
	s.failCharge(sandbox.HangAfter)
	op := s.start(s.payment())
	s.await("the charge", func() bool { return s.Charges(op.ID) == 1 })
	// Another ledger stores the webhook, so the sender's append of its result loses.
	s.NoError(s.Sandbox.SendWebhooksTo(s.secondLedger().HTTPURL()))
	s.await("the webhook", func() bool { return len(logged[events.WebhookReceived](s)) > 0 })
	s.Sandbox.Release()
	_, refused := s.race(s.payment(), s.payment())
	s.Empty(refused)
	s.await("the result", func() bool { return slices.Contains(s.rules(op), "adyen.authorized") })
	s.Len(s.sends(), 1)
	s.paidOnce(op)
}

func TestAdyenVolatileFieldGetsNoSecondKey(t *testing.T) {
	s := open(t, adyen)
	intent := s.paymentBy("")
	intent.ProviderParams = `{"paymentMethod":{"type":"scheme","storedPaymentMethodId":"card1","checkoutAttemptId":"first"}}`
	op := s.lose(intent, sandbox.DisconnectAfter)
	intent.ProviderParams = `{"paymentMethod":{"type":"scheme","storedPaymentMethodId":"card1","checkoutAttemptId":"second"}}`
	s.Equal("provider_params", s.refuses(intent, client.ErrParametersChanged).Field)
	s.sameBytes(op, s.sends())
	s.charged(1)
}

func TestAdyenTwoRefundsNeverBecomeThree(t *testing.T) {
	s := open(t, adyen)
	s.complete(s.payment())
	a := s.lose(refund("A", 1000), sandbox.DisconnectAfter)
	b := s.expect(refund("B", 1000), events.StateProcessing)
	s.NotEqual(a.IdempotencyKey, b.IdempotencyKey)
	s.Equal(a.ID, s.SubmitAndWait(refund("A", 1000)).ID)
	s.must(s.Resend(t.Context(), a.ID, "retry"))
	s.UntilState(a.ID, events.StateProcessing)
	s.deliver()
	s.sameBytes(a, s.Sandbox.Requests(string(a.ID)))
	s.EqualValues(2000, s.order().Totals.Refunded)
	s.Equal(2, s.Sandbox.Totals().Refunds)
}

func TestAdyen704IsNoFailure(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusUnprocessableEntity, http.StatusConflict} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			s := open(t, adyen, patientRetries)
			s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{AdyenInProgressStatus: status}))
			s.outlastsAKeyInUse("adyen.key_in_use")
		})
	}
}

func TestAdyenFailureAndSuccessOfOneReference(t *testing.T) {
	t.Parallel()
	for _, order := range []sandbox.Order{sandbox.InOrder, sandbox.Reversed} {
		t.Run(string(order), func(t *testing.T) {
			s := open(t, adyen)
			s.Sandbox.HoldWebhooks()
			op := s.lose(s.paymentBy("pm_declined"), sandbox.DisconnectAfter)
			s.NoError(s.Sandbox.SucceedLate(string(op.ID)))
			s.Sandbox.ReleaseWebhooks(order)
			s.accept(s.deliver()...)
			s.Equal(order == sandbox.InOrder, slices.Contains(s.discrepancies(op), events.DiscrepancyLateSuccess))
			s.paidOnce(op)
		})
	}
}

func TestAdyenReferenceWithAColonOrBackslashVerifies(t *testing.T) {
	s := open(t, adyen)
	for _, reference := range []string{"14-08-2020-09:53:00", `shop\42`} {
		_, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, OperationID: reference, Amount: 100, Currency: "EUR"})
		s.NoError(err)
	}
	webhooks := s.deliver()
	s.Len(logged[events.WebhookReceived](s), len(webhooks))
	altered := webhooks[0]
	altered.Body = bytes.Replace(altered.Body, []byte("09:53:00"), []byte("09:53:01"), 1)
	s.Equal(http.StatusBadRequest, s.post(altered))
	s.Zero(s.Sandbox.Totals().Requests)
}

func TestAdyenEarlyWebhooksAreNotLost(t *testing.T) {
	s := open(t, adyen)
	s.failCharge(sandbox.HangAfter)
	op := s.start(s.payment())
	s.await("the charge", func() bool { return s.Charges(op.ID) == 1 })
	authorisation := s.Sandbox.DueWebhooks()
	s.NoError(s.Sandbox.SetBehavior(sandbox.Behavior{AdyenMerchantReference: "none"}))
	_, err := s.Sandbox.RefundOutside(string(op.ID), 1000)
	s.NoError(err)
	s.deliver()
	s.Zero(s.order().Totals.Refunded)

	s.accept(authorisation...)
	s.await("the refund to be matched", func() bool { return s.order().Totals.Refunded == 1000 })
	s.Sandbox.Release()
	s.await("the reply", func() bool { return len(s.rules(op)) == 1 })
	s.Equal([]events.State{events.StateSucceeded}, s.states(op))
	s.paidOnce(op)
}

// underEachReferenceStyle plays a case in each way that Adyen may label a modification's webhook.
func underEachReferenceStyle(t *testing.T, play func(*shop)) {
	t.Helper()
	t.Parallel()
	for name, behavior := range map[string]sandbox.Behavior{
		"own reference": {}, "new psp references": {AdyenNewReferences: true},
		"the payment's reference": {AdyenMerchantReference: "payment"}, "no reference": {AdyenMerchantReference: "none"},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, adyen)
			s.NoError(s.Sandbox.SetBehavior(behavior))
			s.EnableWebhooks()
			play(s)
		})
	}
}

func TestAdyenFailedRefundIsNoticed(t *testing.T) {
	underEachReferenceStyle(t, func(s *shop) {
		s.expect(s.payment(), events.StateSucceeded)
		op := s.UntilState(s.start(refund("return", 1000)).ID, events.StateSucceeded)
		s.Advance(3 * day)
		s.NoError(s.Sandbox.FailRefund(string(op.ID)))
		s.UntilState(op.ID, events.StateReversed)
		s.Equal([]events.DiscrepancyKind{events.DiscrepancyReversal}, s.discrepancies(op))
		s.Zero(s.order().Totals.Refunded)
		s.Len(s.sends(sandbox.CallRefund), 1)
		s.Zero(s.moved(sandbox.EffectRefund))
	})
}

func TestAdyenCaptureFailsAndIsRecovered(t *testing.T) {
	underEachReferenceStyle(t, func(s *shop) {
		payment := s.expect(s.hold(), events.StateAuthorized)
		op := s.UntilState(s.start(capture("", 0)).ID, events.StateSucceeded)
		s.Advance(time.Hour)
		s.NoError(s.Sandbox.FailCapture(string(op.ID)))
		s.UntilState(op.ID, events.StateReversed)
		s.Zero(s.order().Totals.Captured)
		s.Advance(time.Hour)
		s.NoError(s.Sandbox.RecoverCapture(string(op.ID)))
		s.UntilState(op.ID, events.StateSucceeded)
		s.EqualValues(4200, s.order().Totals.Captured)
		s.EqualValues(4200, s.moved(sandbox.EffectCapture))
		s.paidOnce(payment)
	})
}

func TestAdyenReceivedIsNoSuccess(t *testing.T) {
	s := open(t, adyen)
	s.complete(s.payment())
	s.Script(sandbox.Fault{Call: sandbox.CallRefund, Kind: sandbox.Decline})
	op := s.expect(refund("return", 1000), events.StateProcessing)
	s.Equal("We're processing your refund", op.CustomerMessage)
	s.Equal(client.Totals{Currency: "EUR", Authorized: 4200, Captured: 4200, Net: 4200, Refunding: 1000, Refundable: 3200}, s.order().Totals)
	s.deliver()
	s.is(op, events.StateFailed)
	s.Equal(client.Totals{Currency: "EUR", Authorized: 4200, Captured: 4200, Net: 4200, Refundable: 4200}, s.order().Totals)
	s.Zero(s.moved(sandbox.EffectRefund))
}

func TestAdyenEventsWithoutOurReferenceBlockNothing(t *testing.T) {
	s := open(t, adyen)
	held := s.expect(s.hold(), events.StateAuthorized)
	_, err := s.Sandbox.ChargeOutside(sandbox.OutsideCharge{Provider: sandbox.Adyen, Amount: 100, Currency: "EUR"})
	s.NoError(err)
	_, err = s.Sandbox.Payout(sandbox.Adyen)
	s.NoError(err)
	_, err = s.Sandbox.CaptureOutside(string(held.ID), 0)
	s.NoError(err)
	ordinary := s.lose(s.paymentFor("B"), sandbox.DisconnectAfter)

	s.True(slices.ContainsFunc(s.deliver(), func(w sandbox.Webhook) bool { return w.Event == "REPORT_AVAILABLE" }))
	s.is(ordinary, events.StateSucceeded)
	s.UntilState(held.ID, events.StateSucceeded)
	s.Equal([]events.DiscrepancyKind{events.DiscrepancyOutside}, s.discrepancies(held))
	s.Empty(s.sends(sandbox.CallCapture))
}

func TestAdyenISKIsNotOffByAHundred(t *testing.T) {
	s := open(t, adyen)
	s.keepsItsValue(events.Money{Amount: 2790, Currency: "ISK"})
	s.Contains(s.sends()[0].Body, `"value":279000`)
}
