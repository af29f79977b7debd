package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	publishers = 64
	// livePause is the time between new payments while the backlog drains.
	livePause     = 50 * time.Millisecond
	progressEvery = 10 * time.Second
	// stallLimit outlasts the time for which the ledger puts an intent off when it is overloaded.
	stallLimit = 90 * time.Second
)

// backlog needs NATS in a process of its own: an embedded server would share the ledger's outage.
func (b *bench) backlog(ctx context.Context) error {
	node, err := b.startCluster(ctx, 1)
	if err != nil {
		return err
	}
	l, err := b.startLedger(ctx, deployment{cluster: node, rate: b.accountRate})
	if err != nil {
		return err
	}
	l.server.stop()
	if err := b.publish(ctx, l); err != nil {
		return err
	}
	if err := b.serve(ctx, l); err != nil {
		return err
	}
	began := time.Now()
	live, err := b.drain(ctx, l)
	if err != nil {
		return err
	}
	seconds := time.Since(began).Seconds()
	if err := l.catchUp(ctx); err != nil {
		return err
	}
	if err := b.provider.check(ctx, 0, l.next()); err != nil {
		return err
	}
	rate, limit := float64(l.next())/seconds, float64(b.accountRate)
	b.judge(rate >= 0.9*limit && rate <= 1.1*limit, "backlog drains at the account's rate, within 10%",
		"%d intents and %d new payments in %.1f s, %.0f op/s against %d", b.intents, len(live), seconds, rate, b.accountRate)
	p99 := percentile(live, 99)
	b.judge(p99 < time.Second, "new payments get through, under 1 s at p99", "p50 %s, p99 %s, slowest %s", millis(median(live)), millis(p99), millis(slices.Max(live)))
	own, ownErr := l.server.memory()
	nats, natsErr := node.nodes[0].memory()
	if err := errors.Join(ownErr, natsErr); err != nil {
		return err
	}
	b.judge(own.peak+nats.peak < gibibyte, "backlog in bounded memory, under 1 GiB", "peak %s in the ledger and %s in NATS", own.peak, nats.peak)
	return nil
}

func (b *bench) publish(ctx context.Context, l *ledger) error {
	fmt.Printf("  publishing %d intents while the ledger is down\n", b.intents)
	began := time.Now()
	group, publishing := errgroup.WithContext(ctx)
	group.SetLimit(publishers)
	for int(l.next()) < b.intents && publishing.Err() == nil {
		o := l.takeOrder()
		group.Go(func() error { return l.client.Publish(publishing, "bench", o.intent(l.account)) })
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	fmt.Printf("  published in %.1f s\n", time.Since(began).Seconds())
	return nil
}

// drain makes one new payment after another until the provider has charged every order, and returns their latencies.
func (b *bench) drain(ctx context.Context, l *ledger) (live []time.Duration, err error) {
	left, moved, told := b.intents, time.Now(), time.Now()
	for left > 0 {
		time.Sleep(livePause)
		took, err := l.timePayment(ctx)
		if err != nil {
			return nil, err
		}
		live = append(live, took)
		charged, err := b.provider.charged(ctx)
		if err != nil {
			return nil, err
		}
		if now := int(l.next()) - charged; now < left {
			left, moved = now, time.Now()
		} else if time.Since(moved) > stallLimit {
			return nil, fmt.Errorf("the backlog has stalled with %d intents left", left)
		}
		if time.Since(told) > progressEvery {
			told = time.Now()
			fmt.Printf("  %d intents left\n", left)
		}
	}
	return live, nil
}
