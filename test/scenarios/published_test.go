package scenarios

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/aggregate"
	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

func (s *shop) publishRaw(source, body string) *jetstream.PubAck {
	s.t.Helper()
	js, err := jetstream.New(s.Conn)
	s.NoError(err)
	ack, err := js.Publish(s.t.Context(), "ledger.intents."+source, []byte(body))
	s.NoError(err)
	return ack
}

func (s *shop) publish(intents ...events.Intent) {
	s.t.Helper()
	for _, intent := range intents {
		s.NoError(s.Publish(s.t.Context(), "shop", intent))
	}
}

// stopBesideNATS stops the ledger, and leaves the shop connected to the external server.
func (s *shop) stopBesideNATS() {
	s.t.Helper()
	s.Stop()
	var err error
	s.Conn, err = streams.Connect(s.Config.NATS.Connection())
	s.NoError(err)
	s.t.Cleanup(s.Conn.Close)
	s.Client = client.New(s.Conn)
}

func (s *shop) idOf(intent events.Intent) events.OperationID {
	return events.NewOperationID(s.Space, intent.OrderID, intent.Type, intent.Reference, 0)
}

func TestIntentsPublishedWhileTheLedgerIsDown(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.stopBesideNATS()
		_, err := s.Submit(s.t.Context(), s.payment(), 0)
		s.refusal(err, client.ErrUnavailable)
		s.publish(s.payment(), s.payment(), s.paymentFor("B"), refund("return", 200))
		s.charged(0)

		s.Start()
		s.EnableWebhooks()
		op := s.UntilState(aggregate.RootID(s.Space, orderID), events.StateSucceeded)
		s.UntilState(s.idOf(s.paymentFor("B")), events.StateSucceeded)
		s.UntilState(s.idOf(refund("return", 200)), events.StateSucceeded)
		s.EqualValues("intents:shop", s.history(op)[0].Actor)
		s.Empty(logged[events.IntentRefused](s))
		s.charged(2)
		s.EqualValues(200, s.moved(sandbox.EffectRefund))
	}, externalNATS)
}

func TestBadPublishedIntentIsRefusedAndBlocksNothing(t *testing.T) {
	onBoth(t, func(s *shop) {
		answers, err := s.Conn.SubscribeSync("ledger.outcomes.refused.billing")
		s.NoError(err)
		refusals := s.consumeRefusals()
		fields := map[uint64]string{
			s.publishRaw("billing", "not JSON").Sequence:                                 "request",
			s.publishRaw("billing", s.paymentJSON("4200", "-1")).Sequence:                "amount",
			s.publishRaw("billing", s.paymentJSON(string(s.account), "nobody")).Sequence: "account",
		}
		s.publish(s.payment())
		fields[s.publishRaw("billing", s.paymentJSON("cus_1", "cus_2")).Sequence] = "customer"
		for range fields {
			refusal := refusals.next()
			s.Equal("billing", refusal.Source)
			s.Equal(fields[refusal.Sequence], refusal.Error.Field)
			_, err = answers.NextMsg(ledgertest.Patience)
			s.NoError(err)
		}
		s.paidOnce(s.UntilState(s.idOf(s.payment()), events.StateSucceeded))
	})
}

// A service may publish an order's whole life at once, as after an outage of its own.
func TestChangesPublishedRightBehindTheirPayment(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.EnableWebhooks()
		s.Sandbox.SetLatency(50 * time.Millisecond)
		s.publish(s.hold(), capture("", 0), refund("return", 200))
		s.UntilState(s.idOf(refund("return", 200)), events.StateSucceeded)
		s.Empty(logged[events.IntentRefused](s))
		s.charged(1)
		s.EqualValues(4200, s.moved(sandbox.EffectCapture))
		s.EqualValues(200, s.moved(sandbox.EffectRefund))
	})
}

// Adyen confirms a capture only by webhook, which may take minutes.
func TestRefundPublishedBehindACaptureWaitsForItsWebhook(t *testing.T) {
	s := open(t, adyen)
	s.expect(s.hold(), events.StateAuthorized)
	s.expect(capture("", 0), events.StateProcessing)
	s.Advance(time.Minute)
	// One order's intents are judged in turn, so this refusal shows that the refund has been.
	changed := s.hold()
	changed.Amount++
	refusals := s.consumeRefusals()
	s.publish(refund("return", 200), changed)
	s.Equal(client.ErrParametersChanged, refusals.next().Error.Code)

	s.EnableWebhooks()
	s.UntilState(s.idOf(refund("return", 200)), events.StateSucceeded)
	s.EqualValues(200, s.moved(sandbox.EffectRefund))
}

func TestCapturePublishedBehindADeclineIsRejected(t *testing.T) {
	onBoth(t, func(s *shop) {
		declined := s.hold()
		declined.PaymentMethod = "pm_declined"
		s.operate("pause")
		s.publish(declined, capture("", 0))
		s.waits(capture("", 0))
		s.operate("resume")
		rejected := s.UntilState(s.idOf(capture("", 0)), events.StateRejected)
		s.EqualValues(client.ErrInvalidState, rejected.Reason)
		s.Contains(rejected.Refusal, "only an authorized payment can be captured")
		s.Empty(s.sends(sandbox.CallCapture))
		s.charged(0)
	})
}

func TestPublishedSuccessorWaitsForItsPredecessorToClose(t *testing.T) {
	s := open(t, stripe)
	declined := s.expect(s.paymentBy("pm_declined"), events.StateFailed)
	s.publish(s.successor(declined))
	successor := s.Until(declined.ID, func(op client.Operation) bool { return op.SupersededBy != "" }).SupersededBy
	s.paidOnce(s.UntilState(successor, events.StateSucceeded))
}

func TestSuccessorPublishedBehindACancel(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.EnableWebhooks()
		s.Sandbox.SetLatency(50 * time.Millisecond)
		held := s.expect(s.hold(), events.StateAuthorized)
		s.publish(cancel(), s.successor(held))
		successor := s.Until(held.ID, func(op client.Operation) bool { return op.SupersededBy != "" }).SupersededBy
		s.fulfilledBy(s.UntilState(successor, events.StateSucceeded))
		s.Zero(s.moved(sandbox.EffectAuthorisation))
		s.EqualValues(4200, s.moved(sandbox.EffectCharge))
	})
}

// Two services may publish at the same moment.
func TestCaptureThatOvertakesItsPaymentWaitsForIt(t *testing.T) {
	s := open(t, stripe)
	s.publish(capture("", 0), s.hold())
	s.UntilState(s.idOf(capture("", 0)), events.StateSucceeded)
	s.EqualValues(4200, s.moved(sandbox.EffectCapture))
}

func TestOnlyAChangeWaitsForAnUnknownPayment(t *testing.T) {
	s := open(t, adyen)
	refusals := s.consumeRefusals()
	s.lose(s.hold(), sandbox.DisconnectAfter)
	orphan, successor := refund("return", 100), s.paymentFor("none")
	orphan.OrderID, successor.Supersedes = "none", s.idOf(s.hold())
	s.publish(capture("", 0), orphan, successor)
	s.ElementsMatch([]client.Code{client.ErrNotFound, client.ErrNotSupersedable}, []client.Code{refusals.next().Error.Code, refusals.next().Error.Code})
	s.waits(capture("", 0))
	s.Len(s.sends(sandbox.CallPayment, sandbox.CallCapture, sandbox.CallRefund), attempts)
}

func TestPublishUnderABadSourceIsNoPassingError(t *testing.T) {
	s := open(t, stripe)
	for _, source := range []string{"", "a b", "a.b", "*", ">"} {
		s.Equal("source", s.refusal(s.Publish(t.Context(), source, s.payment()), client.ErrInvalidRequest).Field)
	}
	s.Zero(s.Sandbox.Totals().Requests)
}
