package scenarios

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

// inbox is a service that consumes a feed.
type inbox[Notice any] struct {
	s       *shop
	notices chan Notice
	ended   chan error
	stop    func()
}

func consume[Notice any](s *shop, run func(context.Context, *client.Client, func(context.Context, Notice) error) error) *inbox[Notice] {
	ctx, stop := context.WithCancel(s.t.Context())
	i := &inbox[Notice]{s: s, notices: make(chan Notice, 1000), ended: make(chan error, 1)}
	var running sync.WaitGroup
	c := s.Client
	running.Go(func() {
		i.ended <- run(ctx, c, func(_ context.Context, notice Notice) error { i.notices <- notice; return nil })
	})
	i.stop = func() { stop(); running.Wait() }
	s.t.Cleanup(i.stop)
	return i
}

func (i *inbox[Notice]) next() (notice Notice) {
	i.s.t.Helper()
	select {
	case notice = <-i.notices:
	case err := <-i.ended:
		i.s.FailNow("the consumer ended", "%v", err)
	case <-time.After(ledgertest.Patience):
		i.s.FailNow("no notice came")
	}
	return notice
}

func (s *shop) consumeFulfilments() *inbox[client.Fulfilment] {
	return consume(s, func(ctx context.Context, c *client.Client, handle func(context.Context, client.Fulfilment) error) error {
		return c.ConsumeFulfilments(ctx, "warehouse", handle)
	})
}

func (s *shop) consumeOutcomes(name string) *inbox[client.Outcome] {
	return consume(s, func(ctx context.Context, c *client.Client, handle func(context.Context, client.Outcome) error) error {
		return c.ConsumeOutcomes(ctx, name, handle, nil)
	})
}

func (s *shop) consumeRefusals() *inbox[client.Refusal] {
	return consume(s, func(ctx context.Context, c *client.Client, handle func(context.Context, client.Refusal) error) error {
		return c.ConsumeOutcomes(ctx, "audit", nil, handle)
	})
}

// awaitAcknowledged waits until the server has the fulfilment consumer's acknowledgements.
func (s *shop) awaitAcknowledged() {
	s.t.Helper()
	var at struct{ Stream, Consumer string }
	s.NoError(s.Call(s.t.Context(), "subscribe", map[string]string{"feed": "fulfilments", "name": "warehouse"}, &at))
	js, err := jetstream.New(s.Conn)
	s.NoError(err)
	s.await("the acknowledgements", func() bool {
		consumer, err := js.Consumer(s.t.Context(), at.Stream, at.Consumer)
		return err == nil && consumer.CachedInfo().NumAckPending == 0
	})
}

func TestOutcomesTellEachChangeOfStateInOrder(t *testing.T) {
	onBoth(t, func(s *shop) {
		op := s.lose(s.payment(), sandbox.DisconnectAfter)
		s.restart()
		s.deliver()
		s.restart()
		outcomes := s.consumeOutcomes("late-comer")
		unknown, succeeded := outcomes.next(), outcomes.next()
		s.Equal([]events.State{events.StatePending, events.StateUnknown}, []events.State{unknown.PreviousState, unknown.State})
		s.Equal([]events.State{events.StateUnknown, events.StateSucceeded}, []events.State{succeeded.PreviousState, succeeded.State})
		s.Equal("We're confirming your payment", unknown.CustomerMessage)
		s.Less(unknown.Version, succeeded.Version)

		s.expect(s.paymentFor("last"), events.StateSucceeded)
		s.EqualValues("last", outcomes.next().OrderID)
		s.Equal(1, s.Charges(op.ID))
	})
}

func TestConsumerThatWasDownMissesNothing(t *testing.T) {
	onBoth(t, func(s *shop) {
		warehouse := s.consumeFulfilments()
		s.complete(s.payment())
		s.Equal(*s.order().Fulfilment, warehouse.next())
		s.awaitAcknowledged()
		warehouse.stop()

		s.complete(s.paymentFor("B"))
		s.restart()
		s.complete(s.paymentFor("C"))
		warehouse = s.consumeFulfilments()
		s.ElementsMatch([]events.OrderID{"B", "C"}, []events.OrderID{warehouse.next().OrderID, warehouse.next().OrderID})
		s.charged(3)
	})
}

func TestDecisionComesAgainIfItsHandlerFails(t *testing.T) {
	s := open(t, stripe)
	var calls atomic.Int32
	warehouse := consume(s, func(ctx context.Context, c *client.Client, handle func(context.Context, client.Fulfilment) error) error {
		return c.ConsumeFulfilments(ctx, "warehouse", func(ctx context.Context, f client.Fulfilment) error {
			if calls.Add(1) == 1 {
				return errors.New("the warehouse is busy")
			}
			return handle(ctx, f)
		})
	})
	op := s.complete(s.payment())
	s.Equal(op.ID, warehouse.next().OperationID)
	s.paidOnce(op)
}

func TestConsumerMayStartBeforeTheLedger(t *testing.T) {
	s := open(t, stripe, externalNATS)
	s.stopBesideNATS()
	asked, err := s.Conn.SubscribeSync("ledger.api.subscribe")
	s.NoError(err)
	warehouse := s.consumeFulfilments()
	request, err := asked.NextMsg(ledgertest.Patience)
	s.NoError(err)
	s.NoError(asked.Unsubscribe())
	s.NoError(request.RespondMsg(&nats.Msg{
		Header: nats.Header{micro.ErrorCodeHeader: {"unavailable"}}, Data: []byte(`{"error":{"code":"unavailable","message":"starting"}}`),
	}))

	s.Start()
	op := s.complete(s.payment())
	s.Equal(op.ID, warehouse.next().OperationID)
	s.paidOnce(op)
}

func TestKillsNeitherDropNorDoubleADecision(t *testing.T) {
	const kills, perLife = 3, 20
	s := open(t, stripe)
	var ops []client.Operation
	for life := range kills {
		running := s.serve()
		for i := range perLife {
			ops = append(ops, s.start(ledgertest.Payment([]events.AccountName{stripe, adyen}[i%2], events.OrderID(fmt.Sprint(life, "-", i)))))
		}
		s.kill(running)
	}
	s.Start()
	for _, op := range ops {
		s.UntilState(op.ID, events.StateSucceeded)
	}
	// Its notices come last, so anything doubled shows before them.
	ops = append(ops, s.expect(s.payment(), events.StateSucceeded))

	fulfilments, outcomes := s.consumeFulfilments(), s.consumeOutcomes("shop")
	var ids, fulfilled, announced []events.OperationID
	for _, op := range ops {
		ids, fulfilled, announced = append(ids, op.ID), append(fulfilled, fulfilments.next().OperationID), append(announced, outcomes.next().ID)
		s.Equal(1, s.Charges(op.ID))
	}
	s.ElementsMatch(ids, fulfilled)
	s.ElementsMatch(ids, announced)
}

func TestRunningConsumerOutlivesARestart(t *testing.T) {
	s := open(t, stripe, withRoles)
	s.Config.NATS.Listen = strings.TrimPrefix(s.Server.NATSURL(), "nats://")
	warehouse := s.as("service").consumeFulfilments()
	s.complete(s.payment())
	s.Equal(orderID, warehouse.next().OrderID)
	s.awaitAcknowledged()
	s.restart()
	s.complete(s.paymentFor("B"))
	s.EqualValues("B", warehouse.next().OrderID)
	s.charged(2)
}
