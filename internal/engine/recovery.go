package engine

import (
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// recovered reports whether an operation's doubt is ready to be lifted.
func (e *Engine) recovered(watch *events.Watch) bool {
	return watch.Doubted && !watch.InFlight && !e.Recovery(watch.Account).UnderWay()
}

// followRecovery wakes the operations in doubt when a recovery ends.
func (e *Engine) followRecovery(stored *streams.Stored, live bool) {
	e.FollowRecovery(stored.Record, stored.Sequence)
	if !live || stored.Record.Watch != nil {
		return
	}
	doubted := map[events.EntityID]job{}
	e.board.mu.RLock()
	for entity, watched := range e.board.Watches {
		if e.recovered(&watched.Watch) {
			doubted[entity] = job{entity: entity, account: watched.Account, sequence: watched.Sequence, background: true}
		}
	}
	e.board.mu.RUnlock()
	for _, j := range inLogOrder(doubted) {
		e.enqueue(j)
	}
}
