package scenarios

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestSlowConsumersThatShareANameHandleEachFulfilmentOnce(t *testing.T) {
	t.Parallel()
	const orders, ackWait = 4, 3 * time.Second
	r := ledgertest.New(t)
	js, err := jetstream.New(r.Conn)
	require.NoError(t, err)
	_, err = js.CreateConsumer(t.Context(), "LEDGER_FULFILMENTS", jetstream.ConsumerConfig{Durable: "slow", AckWait: ackWait})
	require.NoError(t, err)
	for n := range orders {
		r.SubmitAndWait(ledgertest.Payment(ledgertest.Stripe, events.OrderID(fmt.Sprint(n))))
	}

	ctx, done := context.WithTimeout(t.Context(), ledgertest.Patience)
	defer done()
	var mu sync.Mutex
	calls, finished := map[events.OrderID]int{}, 0
	var processes sync.WaitGroup
	for range 3 {
		processes.Go(func() {
			err := r.ConsumeFulfilments(ctx, "slow", func(_ context.Context, f client.Fulfilment) error {
				mu.Lock()
				calls[f.OrderID]++
				mu.Unlock()
				time.Sleep(ackWait + time.Second)
				mu.Lock()
				defer mu.Unlock()
				if finished++; finished == orders {
					done()
				}
				return nil
			})
			assert.ErrorIs(t, err, context.Canceled)
		})
	}
	processes.Wait()
	assert.Equal(t, map[events.OrderID]int{"0": 1, "1": 1, "2": 1, "3": 1}, calls)
}
