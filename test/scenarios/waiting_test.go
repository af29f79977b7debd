package scenarios

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/providers/sandbox"
)

func (s *shop) waits(intent events.Intent) {
	s.t.Helper()
	s.Until(s.idOf(intent), func(op client.Operation) bool { return op.Waiting })
}

func onOrder(order events.OrderID, intent events.Intent) events.Intent {
	intent.OrderID = order
	return intent
}

func twentyOrders() (orders []events.OrderID) {
	for i := range 20 {
		orders = append(orders, events.OrderID(fmt.Sprint("order-", i)))
	}
	return orders
}

func TestACancelPublishedAfterAResumeDoesNotOvertakeACapture(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.EnableWebhooks()
		s.operate("pause")
		for _, order := range twentyOrders() {
			s.publish(onOrder(order, s.hold()), onOrder(order, capture("", 0)))
		}
		s.operate("resume")
		for _, order := range twentyOrders() {
			s.publish(onOrder(order, cancel()))
		}
		for _, order := range twentyOrders() {
			s.UntilState(s.idOf(onOrder(order, capture("", 0))), events.StateSucceeded)
		}
		s.EqualValues(20*4200, s.moved(sandbox.EffectCapture))
	})
}

func TestTwoLedgersRecordAnOrdersIntentsInTheOrderPublished(t *testing.T) {
	s := open(t, stripe, externalNATS)
	second, err := server.Start(t.Context(), server.Options{Config: s.Config, Logger: slog.New(slog.DiscardHandler)})
	s.NoError(err)
	defer func() { s.NoError(second.Stop(t.Context())) }()
	s.operate("pause")
	references := []string{"a", "b", "c", "d", "e"}
	for _, order := range twentyOrders() {
		s.publish(onOrder(order, s.payment()))
		for _, reference := range references {
			s.publish(onOrder(order, refund(reference, 1000)))
		}
	}
	for _, order := range twentyOrders() {
		s.waits(onOrder(order, refund("e", 1000)))
		recorded, err := s.Order(t.Context(), order)
		s.NoError(err)
		s.Len(recorded.Operations, 1+len(references))
		for i, reference := range references {
			s.Equal(reference, recorded.Operations[i+1].Reference)
		}
	}
	s.operate("resume")
	for _, order := range twentyOrders() {
		s.EqualValues(client.ErrAmountExceeded, s.UntilState(s.idOf(onOrder(order, refund("e", 1000))), events.StateRejected).Reason)
	}
	s.Empty(logged[events.IntentRefused](s))
}

func TestAWaitingCaptureHoldsUpNoCancel(t *testing.T) {
	t.Parallel()
	t.Run("of an unsent payment", func(t *testing.T) {
		s := open(t, stripe)
		s.operate("pause")
		s.publish(s.hold(), capture("", 0), cancel())
		s.UntilState(s.idOf(s.hold()), events.StateCanceled)
		s.UntilState(s.idOf(capture("", 0)), events.StateRejected)
		s.Empty(s.sends(sandbox.CallPayment))
	})
	t.Run("of an unknown payment", func(t *testing.T) {
		s := open(t, adyen)
		s.lose(s.hold(), sandbox.DisconnectAfter)
		s.publish(capture("", 0), cancel())
		s.UntilState(s.idOf(cancel()), events.StateProcessing)
		s.waits(capture("", 0))
	})
}
