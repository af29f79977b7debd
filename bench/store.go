package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/opledger/opledger/events"
)

const (
	fillStep = 50_000
	coldGets = 300
)

// store measures one ledger without an archive at each size as it grows.
func (b *bench) store(ctx context.Context) error {
	l, err := b.startLedger(ctx, deployment{dir: b.dir})
	if err != nil {
		return err
	}
	kept := int(l.next())
	var first string
	var firstRate float64
	for i, size := range b.sizes {
		if kept > size && i < len(b.sizes)-1 {
			b.note("%d stored: skipped, as the store already holds %d", size, kept)
			continue
		}
		if err := b.fill(ctx, l, size); err != nil {
			return err
		}
		title := fmt.Sprintf("%d stored", l.next())
		results, err := b.race(ctx, title, b.fullLoad(), &l.contender)
		if err != nil {
			return err
		}
		if b.writeRate = results[0].rate; first == "" {
			first, firstRate = title, b.writeRate
		} else {
			b.judge(b.writeRate >= 0.8*firstRate, "throughput within 20% of that at "+first, "%+.0f%% at %s", 100*(b.writeRate/firstRate-1), title)
		}
		if err := b.crashAndRead(ctx, l); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) fill(ctx context.Context, l *ledger, size int) error {
	for int(l.next()) < size {
		first, began := l.next(), time.Now()
		end := min(first+fillStep, order(size))
		if _, err := l.drive(ctx, b.callers, 0, func(time.Duration) bool { return l.next() < end }); err != nil {
			return err
		}
		rate := float64(l.next()-first) / time.Since(began).Seconds()
		if err := b.provider.check(ctx, first, l.next()); err != nil {
			return err
		}
		used, err := l.server.memory()
		if err != nil {
			return err
		}
		fmt.Printf("  filled to %d at %.0f op/s, %s resident\n", l.next(), rate, used.resident)
	}
	return l.catchUp(ctx)
}

// judgeRestart kills the ledger, and times its way back to a first payment.
func (b *bench) judgeRestart(ctx context.Context, l *ledger, target time.Duration, size string) error {
	killed := time.Now()
	l.server.kill()
	if err := b.serve(ctx, l); err != nil {
		return err
	}
	ready := time.Since(killed)
	if _, err := l.timePayment(ctx); err != nil {
		return err
	}
	paid := time.Since(killed)
	b.judge(paid < target, fmt.Sprintf("ready within %.0f s of kill -9", target.Seconds()),
		"/readyz in %.1f s, first payment in %.1f s, %s", ready.Seconds(), paid.Seconds(), size)
	// This also shows that the restart charged no earlier order again.
	return b.provider.check(ctx, l.next()-1, l.next())
}

func (b *bench) crashAndRead(ctx context.Context, l *ledger) error {
	at := fmt.Sprintf("at %d stored", l.next())
	disk := diskUsed(filepath.Join(l.dir, "data"))
	b.note("store %s: %s, %d bytes an operation", at, disk, disk/bytesUsed(l.next()))
	writing, err := l.server.memory()
	if err != nil {
		return err
	}
	b.judge(writing.peak < gibibyte, "under 1 GiB resident, writing", "%s, peak %s, %s", writing.resident, writing.peak, at)

	if err := b.judgeRestart(ctx, l, 15*time.Second, at); err != nil {
		return err
	}

	gets, err := l.getOld(ctx)
	if err != nil {
		return err
	}
	p99 := percentile(gets, 99)
	b.judge(p99 < 100*time.Millisecond, "uncached get under 100 ms at p99", "p50 %s, p99 %s, %s", millis(percentile(gets, 50)), millis(p99), at)
	reading, err := l.server.memory()
	if err != nil {
		return err
	}
	b.judge(reading.peak < gibibyte, "under 1 GiB resident, restarting and reading", "%s, peak %s, %s", reading.resident, reading.peak, at)
	return l.catchUp(ctx)
}

// getOld times distinct random operations, none of which this process of the ledger has been asked for.
func (l *ledger) getOld(ctx context.Context) ([]time.Duration, error) {
	old := rand.Perm(int(l.next() - 1))
	var times []time.Duration
	for _, n := range old[:min(coldGets, len(old))] {
		began := time.Now()
		if err := l.get(ctx, order(n)); err != nil {
			return nil, fmt.Errorf("get the payment of %s: %w", order(n).id(), err)
		}
		times = append(times, time.Since(began))
	}
	return times, nil
}

func (l *ledger) get(ctx context.Context, o order) error {
	op, err := l.client.Get(ctx, o.operation(l.space))
	if err != nil {
		return err
	}
	return wantSuccess(op.State)
}

func (o order) operation(space events.Namespace) events.OperationID {
	return events.NewOperationID(space, o.id(), events.KindPayment, "", 0)
}
