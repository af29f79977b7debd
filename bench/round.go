package main

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"
)

const (
	// A contender is quiet once it uses at most a twentieth of a core for quietSpan.
	quietSpan  = 200 * time.Millisecond
	quietLimit = 5 * time.Second
)

// shape is the load of a round. Callers start during the first half of leadIn, which is not measured.
type shape struct {
	callers        int
	leadIn, window time.Duration
}

// round is one measurement, or the medians of several.
type round struct {
	rate     float64
	p50, p99 time.Duration
	// tail is how long background work went on after the last outcome.
	tail time.Duration
	// cpu is the time per operation of each process, tail included.
	cpu []cost
	// idle is the share of the machine that waiting contenders used, and foreign that of all else.
	idle, foreign float64
}

type cost struct {
	process string
	time    time.Duration
}

func (b *bench) round(ctx context.Context, c *contender, load shape) (round, error) {
	first, end := c.next(), load.leadIn+load.window
	before, err := readCPU()
	if err != nil {
		return round{}, err
	}
	samples, err := c.drive(ctx, load.callers, load.leadIn/2, func(elapsed time.Duration) bool { return elapsed < end })
	if err != nil {
		return round{}, err
	}
	latencies, answered := within(samples, load.leadIn, end), time.Now()
	if err := c.catchUp(ctx); err != nil {
		return round{}, err
	}
	r := round{rate: float64(len(latencies)) / load.window.Seconds(), tail: time.Since(answered)}
	after, err := c.quiet(ctx)
	if err != nil {
		return round{}, err
	}
	if len(latencies) > 0 {
		r.p50, r.p99 = percentile(latencies, 50), percentile(latencies, 99)
	}
	r = r.withUsage(append([]*process{b.provider.process}, c.processes...), before, after, max(1, len(samples)))
	if c.tidy != nil {
		if err := c.tidy(ctx); err != nil {
			return round{}, err
		}
	}
	return r, b.provider.check(ctx, first, c.next())
}

// quiet waits for work that catchUp cannot see, such as garbage collection. What
// outlasts the limit shows as idle contenders' use in the next round.
func (c *contender) quiet(ctx context.Context) (cpuTimes, error) {
	last, err := readCPU()
	for began := time.Now(); err == nil && ctx.Err() == nil && time.Since(began) < quietLimit; {
		time.Sleep(quietSpan)
		earlier := last
		if last, err = readCPU(); last.of(c.processes...)-earlier.of(c.processes...) <= quietSpan/20 {
			break
		}
	}
	return last, err
}

func (r round) withUsage(working []*process, before, after cpuTimes, operations int) round {
	load := after.load - before.load
	r.cpu = []cost{{"load", load / time.Duration(operations)}}
	for _, p := range working {
		r.cpu = append(r.cpu, cost{p.name, (after.of(p) - before.of(p)) / time.Duration(operations)})
	}
	capacity := float64(after.at.Sub(before.at)) * float64(runtime.NumCPU())
	children := after.ofAllChildren() - before.ofAllChildren()
	r.idle = float64(children-(after.of(working...)-before.of(working...))) / capacity
	r.foreign = max(0, float64(after.machine-before.machine-children-load)/capacity)
	return r
}

func medians(rounds []round) round {
	m := round{
		rate: medianOf(rounds, func(r round) float64 { return r.rate }),
		p50:  medianOf(rounds, func(r round) time.Duration { return r.p50 }),
		p99:  medianOf(rounds, func(r round) time.Duration { return r.p99 }),
		tail: medianOf(rounds, func(r round) time.Duration { return r.tail }),
	}
	for i, c := range rounds[0].cpu {
		m.cpu = append(m.cpu, cost{c.process, medianOf(rounds, func(r round) time.Duration { return r.cpu[i].time })})
	}
	return m
}

func (r round) String() string {
	return fmt.Sprintf("%6.0f op/s, p50 %s, p99 %s, tail %.2f s", r.rate, millis(r.p50), millis(r.p99), r.tail.Seconds())
}

func (r round) costs() string {
	var parts []string
	for _, c := range r.cpu {
		parts = append(parts, fmt.Sprintf("%s %d", c.process, c.time.Microseconds()))
	}
	return "CPU µs/op: " + strings.Join(parts, ", ")
}

// race warms the contenders up and has them take turns, a different one first
// in each round. It returns the medians of each.
func (b *bench) race(ctx context.Context, title string, load shape, contenders ...*contender) ([]round, error) {
	for _, c := range contenders {
		if _, err := b.round(ctx, c, shape{load.callers, load.leadIn, min(load.window, warmUp)}); err != nil {
			return nil, err
		}
	}
	rounds := make([][]round, len(contenders))
	for n := range b.rounds {
		for turn := range contenders {
			i := (n + turn) % len(contenders)
			r, err := b.round(ctx, contenders[i], load)
			if err != nil {
				return nil, err
			}
			if r.rate == 0 {
				return nil, fmt.Errorf("%s finished no payment in %s", contenders[i].name, load.window)
			}
			fmt.Printf("  round %d %-8s %s (idle contenders %.1f%%, rest of the machine %.0f%%)\n", n+1, contenders[i].name, r, 100*r.idle, 100*r.foreign)
			rounds[i] = append(rounds[i], r)
		}
	}
	results := make([]round, len(contenders))
	for i, c := range contenders {
		results[i] = medians(rounds[i])
		b.note("%s: %-8s %s; %s", title, c.name, results[i], results[i].costs())
		if err := b.profile(ctx, c, load); err != nil {
			return nil, err
		}
	}
	return results, nil
}
