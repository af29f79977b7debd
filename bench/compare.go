package main

import (
	"context"
	"fmt"
	"time"
)

const (
	leadIn    = 500 * time.Millisecond
	warmUp    = time.Second
	slowReply = 300 * time.Millisecond
)

var poolSizes = []int{16, 32, 64, 128}

func (b *bench) fullLoad() shape { return shape{b.callers, leadIn, b.duration} }

// choosePools gives each peer the pool with which it is fastest on this machine.
func (b *bench) choosePools(ctx context.Context) (err error) {
	if b.tablePool, err = b.bestPool(ctx, "table"); err != nil {
		return err
	}
	b.dbosPool, err = b.bestPool(ctx, "dbos")
	return err
}

func (b *bench) bestPool(ctx context.Context, role string) (best int, err error) {
	var fastest float64
	var tried string
	for _, size := range poolSizes {
		peer, err := b.startPeer(ctx, role, size)
		if err != nil {
			return size, err
		}
		// The long lead-in lets the pool open its connections.
		r, err := b.round(ctx, peer, shape{b.callers, 3 * leadIn, b.duration / 2})
		if err != nil {
			return size, err
		}
		b.stopScenario()
		fmt.Printf("  %-5s pool %3d %s\n", role, size, r)
		if tried += fmt.Sprintf(" %d: %.0f", size, r.rate); r.rate > fastest {
			best, fastest = size, r.rate
		}
	}
	b.note("pool of %s: %d (op/s by size,%s)", role, best, tried)
	return best, nil
}

func (b *bench) ledgerAndTable(ctx context.Context) ([]*contender, error) {
	l, err := b.startLedger(ctx, deployment{})
	if err != nil {
		return nil, err
	}
	table, err := b.startPeer(ctx, "table", b.tablePool)
	return []*contender{&l.contender, table}, err
}

func (b *bench) throughput(ctx context.Context) error {
	contenders, err := b.ledgerAndTable(ctx)
	if err != nil {
		return err
	}
	workflows, err := b.startPeer(ctx, "dbos", b.dbosPool)
	if err != nil {
		return err
	}
	results, err := b.race(ctx, fmt.Sprintf("%d callers", b.callers), b.fullLoad(), append(contenders, workflows)...)
	if err != nil {
		return err
	}
	table, dbos := results[0].rate/results[1].rate, results[0].rate/results[2].rate
	b.judge(table >= 1.6, "at least 1.6x the table", "%.2fx, with a pool of %d", table, b.tablePool)
	b.judge(dbos >= 6, "at least 6x DBOS", "%.2fx, with a pool of %d", dbos, b.dbosPool)
	b.ratios = []string{fmt.Sprintf("ratio vs table: %.2f", table), fmt.Sprintf("ratio vs dbos: %.2f", dbos)}
	return nil
}

func (b *bench) latency(ctx context.Context) error {
	contenders, err := b.ledgerAndTable(ctx)
	if err != nil {
		return err
	}
	results, err := b.race(ctx, "one caller", shape{1, leadIn / 5, b.duration / 2}, contenders...)
	if err != nil {
		return err
	}
	ratio := float64(results[0].p50) / float64(results[1].p50)
	b.judge(ratio <= 1.3, "one caller at most 1.3x the table's p50", "%.2fx", ratio)
	return nil
}

func (b *bench) slowProvider(ctx context.Context) error {
	contenders, err := b.ledgerAndTable(ctx)
	if err != nil {
		return err
	}
	if err := b.provider.setDelay(ctx, slowReply); err != nil {
		return err
	}
	title := fmt.Sprintf("%s provider, %d in flight", slowReply, b.inFlight)
	results, err := b.race(ctx, title, shape{b.inFlight, 4 * slowReply, b.duration}, contenders...)
	if err != nil {
		return err
	}
	const allowed = 25 * time.Millisecond
	added := results[0].p50 - slowReply
	b.judge(added < allowed, "under 25 ms added at p50", "%s (the table adds %s; the target takes about %.0f op/s)",
		millis(added), millis(results[1].p50-slowReply), float64(b.inFlight)/(slowReply+allowed).Seconds())
	return nil
}

func (b *bench) stripe(ctx context.Context) error {
	l, err := b.startLedger(ctx, deployment{account: stripeAccount})
	if err != nil {
		return err
	}
	_, err = b.race(ctx, "Stripe, two calls", b.fullLoad(), &l.contender)
	return err
}

func (b *bench) withProjector(ctx context.Context) error {
	l, err := b.startLedger(ctx, deployment{})
	if err != nil {
		return err
	}
	if err := b.startProjector(ctx, l); err != nil {
		return err
	}
	_, err = b.race(ctx, "with a projector", b.fullLoad(), &l.contender)
	return err
}

func (b *bench) replicas(ctx context.Context) error {
	nodes, err := b.startCluster(ctx, 3)
	if err != nil {
		return err
	}
	l, err := b.startLedger(ctx, deployment{cluster: nodes})
	if err != nil {
		return err
	}
	_, err = b.race(ctx, "three replicas", b.fullLoad(), &l.contender)
	return err
}
