package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/events"
)

// paymentTimeout is how long a caller waits for a final outcome before the round fails.
const paymentTimeout = time.Minute

// order numbers a contender's orders from zero, with no gaps.
type order int64

func (o order) id() events.OrderID { return events.OrderID(fmt.Sprintf("order-%09d", o)) }
func (o order) customer() string   { return fmt.Sprintf("cus_%09d", o) }

func (o order) intent(account events.AccountName) events.Intent {
	return events.Intent{
		OrderID: o.id(), Type: events.KindPayment, Account: account, Amount: 4200, Currency: "EUR",
		Customer: o.customer(), PaymentMethod: "pm_card_visa",
	}
}

// contender is a running system that takes payments.
type contender struct {
	name      string
	processes []*process
	// pay returns once the payment has succeeded.
	pay        func(context.Context, order) (approval, error)
	webhookURL string
	// catchUp returns once the work that follows payments is done.
	catchUp func(context.Context) error
	// tidy, if set, does upkeep between rounds that is charged to nobody.
	tidy func(context.Context) error
	// profileURL is set if the contender can be profiled.
	profileURL string
	orders     atomic.Int64
}

// next is the first order that has not been used.
func (c *contender) next() order { return order(c.orders.Load()) }

func (c *contender) takeOrder() order { return order(c.orders.Add(1) - 1) }

// sample is one payment: when it ended, from the start of the load, and how long it took.
type sample struct{ ended, took time.Duration }

// drive has each caller pay for one order after another while more says so.
// The callers' starts are spread evenly over stagger.
func (c *contender) drive(ctx context.Context, callers int, stagger time.Duration, more func(elapsed time.Duration) bool) ([]sample, error) {
	group, ctx := errgroup.WithContext(ctx)
	samples, began := make([][]sample, callers), time.Now()
	for i := range callers {
		group.Go(func() error {
			time.Sleep(stagger * time.Duration(i) / time.Duration(callers))
			for ctx.Err() == nil && more(time.Since(began)) {
				took, err := c.timePayment(ctx)
				if err != nil {
					return err
				}
				samples[i] = append(samples[i], sample{time.Since(began), took})
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	return slices.Concat(samples...), err
}

// timePayment sees a payment through an interrupt, so that a kept store has no gaps.
func (c *contender) timePayment(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), paymentTimeout)
	defer cancel()
	o, began := c.takeOrder(), time.Now()
	if _, err := c.pay(ctx, o); err != nil {
		return 0, fmt.Errorf("%s, %s: %w", c.name, o.id(), err)
	}
	return time.Since(began), nil
}

// within returns the latencies of the payments that ended in a window.
func within(samples []sample, from, to time.Duration) []time.Duration {
	var latencies []time.Duration
	for _, s := range samples {
		if s.ended >= from && s.ended < to {
			latencies = append(latencies, s.took)
		}
	}
	return latencies
}
