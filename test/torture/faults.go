//go:build linux

package torture

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"
)

// An outage may end before an election, which takes 4 to 9 s, or outlast one.
const (
	minOutage = 500 * time.Millisecond
	maxOutage = 11 * time.Second
	// calm is the time under load between two outages.
	calm = 2 * time.Second
	// maxBacklog is how many of the callers' requests may still wait when a round begins.
	maxBacklog = 1000
)

// victim is what a fault strikes.
type victim string

const (
	victimLeader    victim = "the log's leader"
	victimFollower  victim = "a follower"
	victimEveryNode victim = "every node"
	victimLedger    victim = "a ledger"
	victimProjector victim = "the projector"
	victimArchive   victim = "the archive"
)

// harm is what a fault does.
type harm string

const (
	harmKill    harm = "kill"
	harmFreeze  harm = "freeze"
	harmRestart harm = "restart"
	harmStall   harm = "stall the links of"
	harmReset   harm = "reset the links of"
	harmSpoil   harm = "spoil the index of"
	harmUnmount harm = "unmount"
	harmCutOff  harm = "cut the providers off from"
)

type fault struct {
	harm   harm
	victim victim
}

func (f fault) String() string { return string(f.harm) + " " + string(f.victim) }

// deck is dealt out before it is shuffled again, so that a long run has every fault.
var deck = []fault{
	{harmKill, victimLeader}, {harmFreeze, victimLeader}, {harmStall, victimLeader}, {harmReset, victimLeader}, {harmRestart, victimLeader},
	{harmKill, victimFollower}, {harmFreeze, victimFollower}, {harmStall, victimFollower}, {harmKill, victimEveryNode},
	{harmKill, victimLedger}, {harmFreeze, victimLedger}, {harmStall, victimLedger}, {harmReset, victimLedger}, {harmRestart, victimLedger},
	{harmCutOff, victimLedger}, {harmKill, victimLedger}, {harmKill, victimProjector}, {harmFreeze, victimProjector},
	{harmSpoil, victimLedger}, {harmUnmount, victimArchive},
}

// round is faults that strike together.
type round struct {
	faults []fault
	// pick chooses the ledger and the follower.
	pick   int
	outage time.Duration
	// rolled is how far, from 0 to 1, a roll has come when the faults strike. Above 1, none is asked for.
	rolled float64
}

func planRounds(random *rand.Rand, faults int) []round {
	var dealt []fault
	for len(dealt) < faults {
		for _, i := range random.Perm(len(deck)) {
			dealt = append(dealt, deck[i])
		}
	}
	var rounds []round
	for dealt = dealt[:faults]; len(dealt) > 0; {
		count := 1
		if random.IntN(3) > 0 && len(dealt) > 1 && dealt[0].victim != dealt[1].victim {
			count = 2
		}
		outage := minOutage + time.Duration(random.Int64N(int64(maxOutage-minOutage)))
		rounds, dealt = append(rounds, round{dealt[:count], random.IntN(size * (size - 1)), outage.Round(100 * time.Millisecond), 1.5 * random.Float64()}), dealt[count:]
	}
	return rounds
}

// endure plays a round while orders come in.
func (t *trial) endure(ctx context.Context, r round, orders int) error {
	// On a slow machine the run takes longer, instead of leaving its load for after the faults.
	if err := until(ctx, "the ledgers to catch up", func(context.Context) error {
		if waiting := int(t.shop.waiting.Load()) + t.courier.undelivered(); waiting > maxBacklog {
			return fmt.Errorf("%d errands and webhooks wait", waiting)
		}
		return nil
	}); err != nil {
		return err
	}
	released := make(chan struct{})
	defer func() { <-released }()
	go func() {
		defer close(released)
		t.shop.release(ctx, orders, calm+r.outage)
	}()
	if err := sleep(ctx, calm); err != nil {
		return err
	}
	leader, err := t.leader(ctx)
	if err != nil {
		return err
	}
	t.say("%q for %s, with nats%d leading and %d orders fulfilled", r.faults, r.outage, leader, t.shop.fulfilments())
	if r.rolled < 1 {
		if err := t.beginRoll(ctx, r.rolled); err != nil {
			return err
		}
	}
	for _, f := range r.faults {
		if err := t.strike(f, leader, r.pick); err != nil {
			return err
		}
		t.report.Faults[f.String()]++
	}
	if err := sleep(ctx, r.outage); err != nil {
		return err
	}
	return t.heal(ctx)
}

func (t *trial) strike(f fault, leader, pick int) error {
	var processes []*process
	var links []*link
	switch c, node := t.cluster, leader; f.victim {
	case victimFollower:
		node = (leader + 1 + pick%(size-1)) % size
		fallthrough
	case victimLeader:
		// Its clients stay with it, and so hear from a node that has lost the others.
		processes, links = c.nodes[node:node+1], c.routesOf(node)
	case victimEveryNode:
		processes = c.nodes[:]
	case victimLedger:
		processes, links = []*process{c.ledgers[pick%size]}, c.clients[pick%size][:]
	case victimProjector:
		processes = []*process{c.projector}
	case victimArchive:
		return c.mountArchive(false)
	}
	for _, p := range processes {
		switch f.harm {
		case harmKill:
			p.kill()
		case harmFreeze:
			p.signal(syscall.SIGSTOP)
		case harmRestart:
			// Whether it can stop cleanly depends on the round's other fault.
			t.stopping.Go(func() { _ = p.stop() })
		case harmStall:
			setAll(links, linkStalled)
		case harmReset:
			setAll(links, linkReset)
		case harmCutOff:
			t.providers.cut(pick%size, true)
		case harmSpoil:
			t.cluster.spoilIndex(p.name)
		}
	}
	return nil
}

func setAll(links []*link, state linkState) {
	for _, l := range links {
		l.set(state)
	}
}

func (c *cluster) routesOf(node int) (links []*link) {
	for other := range size {
		if other != node {
			links = append(links, c.routes[node][other], c.routes[other][node])
		}
	}
	return links
}

// heal ends every fault, and returns once every process is ready.
func (t *trial) heal(ctx context.Context) error {
	if err := t.cluster.mountArchive(true); err != nil {
		return err
	}
	setAll(t.cluster.links, linkUp)
	for i := range size {
		t.providers.cut(i, false)
	}
	for _, p := range t.cluster.processes() {
		p.signal(syscall.SIGCONT)
	}
	t.stopping.Wait()
	for _, p := range t.cluster.processes() {
		if err := p.start(); err != nil {
			return err
		}
	}
	for _, p := range t.cluster.processes() {
		if err := p.ensure(ctx); err != nil {
			return err
		}
	}
	return nil
}

// leader returns the node that leads the log.
func (t *trial) leader(ctx context.Context) (node int, err error) {
	err = until(ctx, "the log to have a leader", func(ctx context.Context) error {
		current, err := t.currentSegment(ctx)
		if err != nil {
			return err
		}
		stream, err := t.admin.Stream(ctx, current)
		if err != nil {
			return err
		}
		name := stream.CachedInfo().Cluster.Leader
		if node = slices.IndexFunc(t.cluster.nodes[:], func(p *process) bool { return p.name == name }); node < 0 {
			return fmt.Errorf("its leader is %q", name)
		}
		return nil
	})
	return node, err
}
