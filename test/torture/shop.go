//go:build linux

package torture

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers/sandbox"
)

const (
	shoppers = 128
	// requestTimeout is a NATS client's usual.
	requestTimeout = 5 * time.Second
)

// way is how an intent reaches the ledger.
type way int

const (
	bySubmit way = iota
	bySubmitAndWait
	byPublish
	ways
)

// errand is an intent that a shop repeats until the ledger acknowledges it.
type errand struct {
	intent events.Intent
	way    way
	// rival marks one of two refunds that do not both fit.
	rival bool
}

// shop is the ledger's caller: it takes payments, and refunds some of what it is told to fulfil.
type shop struct {
	client *client.Client
	faults *findings
	queue  chan errand
	// orders holds each order's errands that have not been released.
	orders  [][]errand
	waiting atomic.Int64

	mu sync.Mutex
	// refunds wait for their order's fulfilment.
	refunds map[events.OrderID][]errand
	// acknowledged holds the state in which each operation was last shown, or none if it was published.
	acknowledged map[events.OperationID]events.State
	// published holds the intents that the queue acknowledged.
	published map[events.OperationID]events.Intent
	fulfilled map[events.OrderID]events.FulfilmentID
}

func payment(order events.OrderID, provider sandbox.Provider, amount events.Amount) events.Intent {
	return events.Intent{
		OrderID: order, Type: events.KindPayment, Account: accounts[provider], Amount: amount, Currency: "EUR", Customer: "cus_1", PaymentMethod: "pm_card",
	}
}

func refund(order events.OrderID, reference string, amount events.Amount) events.Intent {
	return events.Intent{OrderID: order, Type: events.KindRefund, Reference: reference, Amount: amount, Currency: "EUR"}
}

// space is where ids derive in the store of the run, of which a process has one. join sets it.
var space = namespace

func idOf(intent events.Intent) events.OperationID {
	return events.NewOperationID(space, intent.OrderID, intent.Type, intent.Reference, 0)
}

func newShop(c *client.Client, faults *findings, random *rand.Rand, orders int) *shop {
	s := &shop{
		client: c, faults: faults, refunds: map[events.OrderID][]errand{},
		acknowledged: map[events.OperationID]events.State{}, fulfilled: map[events.OrderID]events.FulfilmentID{},
	}
	// One intent in four is sent twice at once, as after a double click.
	errands := func(intent events.Intent) []errand {
		both := []errand{{intent: intent, way: way(random.IntN(int(ways)))}, {intent: intent, way: way(random.IntN(int(ways)))}}
		return both[:1+random.IntN(4)/3]
	}
	planned := 0
	for n := range orders {
		order, amount := events.OrderID(fmt.Sprintf("order-%d", n)), events.Amount(1000+random.IntN(9000))
		intent := payment(order, []sandbox.Provider{sandbox.Stripe, sandbox.Adyen}[random.IntN(2)], amount)
		switch draw := random.IntN(20); {
		case draw == 0:
			intent.PaymentMethod = "pm_card_declined"
		case draw == 1:
			s.refunds[order] = []errand{{intent: refund(order, "a", amount*2/3), rival: true}, {intent: refund(order, "b", amount*2/3), rival: true}}
		case draw < 6:
			s.refunds[order] = errands(refund(order, "a", amount/3))
		}
		s.orders = append(s.orders, errands(intent))
		planned += len(s.orders[n]) + len(s.refunds[order])
	}
	s.queue, s.published = make(chan errand, planned), map[events.OperationID]events.Intent{}
	return s
}

func (s *shop) run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for range shoppers {
		workers.Go(func() {
			for {
				select {
				case e := <-s.queue:
					s.insist(ctx, e)
					s.waiting.Add(-1)
				case <-ctx.Done():
					return
				}
			}
		})
	}
	for sleep(ctx, 200*time.Millisecond) == nil {
		_ = s.client.ConsumeFulfilments(ctx, "warehouse", s.fulfil) // It is started again after an outage.
	}
}

// release lets orders come in evenly over a time.
func (s *shop) release(ctx context.Context, count int, over time.Duration) {
	began := time.Now()
	for n := range count {
		if sleep(ctx, time.Until(began.Add(over*time.Duration(n)/time.Duration(count)))) != nil {
			return
		}
		s.enqueue(s.orders[0])
		s.orders = s.orders[1:]
	}
}

func (s *shop) enqueue(errands []errand) {
	s.waiting.Add(int64(len(errands)))
	for _, e := range errands {
		s.queue <- e
	}
}

func (s *shop) fulfil(_ context.Context, decision client.Fulfilment) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier, ok := s.fulfilled[decision.OrderID]; ok && earlier != decision.ID {
		s.faults.add("second fulfilment", "%s was given %s and %s", decision.OrderID, earlier, decision.ID)
	}
	s.enqueue(s.refunds[decision.OrderID])
	delete(s.refunds, decision.OrderID)
	s.fulfilled[decision.OrderID] = decision.ID
	return nil
}

func (s *shop) insist(ctx context.Context, e errand) {
	for {
		err := s.send(ctx, e)
		if err == nil || ctx.Err() != nil || (e.rival && errors.Is(err, client.ErrAmountExceeded)) {
			return
		}
		if refusal, ok := errors.AsType[*client.Error](err); !ok || !refusal.Temporary() {
			s.faults.add("refused intent", "%s: %v", idOf(e.intent), err)
			return
		}
		_ = sleep(ctx, 300*time.Millisecond) // The next try reports an ended context.
	}
}

// send makes one try, and remembers an acknowledgement.
func (s *shop) send(ctx context.Context, e errand) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var op client.Operation
	switch e.way {
	case byPublish:
		err = s.client.Publish(ctx, "shop", e.intent)
	case bySubmitAndWait:
		op, err = s.client.Submit(ctx, e.intent, time.Second)
	default:
		op, err = s.client.Submit(ctx, e.intent, 0)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if id := idOf(e.intent); err == nil && s.acknowledged[id] != events.StateSucceeded {
		s.acknowledged[id] = op.State
	}
	if err == nil && e.way == byPublish {
		s.published[idOf(e.intent)] = e.intent
	}
	return err
}

func (s *shop) fulfilments() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.fulfilled)
}
