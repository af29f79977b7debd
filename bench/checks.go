package main

import (
	"context"
	"slices"
	"time"
)

// uncheckedLedger is the ledger as `make bench` links it a second time, without its checks for loss.
const uncheckedLedger = "ledger-unchecked"

// checks measures what it costs to notice that the store has lost records.
func (b *bench) checks(ctx context.Context) error {
	with, err := b.startLedger(ctx, deployment{})
	if err != nil {
		return err
	}
	without, err := b.startLedger(ctx, deployment{program: uncheckedLedger})
	if err != nil {
		return err
	}
	with.name, without.name = "with", "without"
	results, err := b.race(ctx, "checks for loss", b.fullLoad(), &with.contender, &without.contender)
	if err != nil {
		return err
	}
	share := 1 - results[0].rate/results[1].rate
	b.judge(share < 0.05, "the checks for loss cost under 5% of throughput", "%.1f%%, and %d µs of the ledger's CPU per operation",
		100*share, (results[0].cpuOf(with.server) - results[1].cpuOf(without.server)).Microseconds())
	return nil
}

func (r round) cpuOf(p *process) time.Duration {
	return r.cpu[slices.IndexFunc(r.cpu, func(c cost) bool { return c.process == p.name })].time
}
