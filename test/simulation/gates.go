package simulation

import (
	"context"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/engine/gate"
)

// This file does with the engine's own gates what the engine's goroutines do.

// hold leaves a job that is still due with its account's gate, or reports that the account is up.
func (p *process) hold(entity events.EntityID, next timer) bool {
	watch := p.w.log.histories[entity].last().Record.Watch
	if entity.Kind() != events.EntityOperation || watch == nil || next.at.IsZero() || next.at.After(p.Now()) {
		return false
	}
	untried := watch.State == events.StatePending && watch.SendBefore.IsZero()
	if !p.gates[watch.Account].Hold(gate.Job{Operation: events.OperationID(entity), Sequence: next.sequence, Untried: untried}) {
		return false
	}
	if watch.Deadline.After(p.Now()) {
		p.replace(entity, timer{watch.Deadline, next.sequence})
	}
	return true
}

// keepGates runs after every task, since any of them may have changed a gate.
func (p *process) keepGates() {
	for _, account := range accountNames {
		if p.dead {
			return
		}
		g := p.gates[account]
		for _, job := range g.Released() {
			p.hasten(job.Operation.Entity(), timer{p.Now(), job.Sequence})
		}
		if job, due := g.Probe(); due {
			p.probe(account, job)
		}
		if at := g.ProbeAt(); !at.IsZero() && !at.Equal(p.probeAlarms[account]) {
			p.probeAlarms[account] = at
			p.w.after(at.Sub(p.Now())+time.Millisecond, func() {
				if p.probeAlarms[account].Equal(at) {
					p.probeAlarms[account] = time.Time{}
					p.keepGates()
				}
			})
		}
	}
}

func (p *process) probe(account events.AccountName, job gate.Job) {
	g, began := p.gates[account], p.Now()
	p.w.tally.Probes++
	if job.Operation != gate.Ping {
		p.advance(job.Operation.Entity(), job.Sequence, func() { g.Probed(job.Operation, began) })
		return
	}
	p.start(nil, func(ctx context.Context) error {
		g.Observe(gate.Ping, began, p.Ping(ctx, account))
		return nil
	}, func(error) { g.Probed(gate.Ping, began) })
}
