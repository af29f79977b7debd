package engine

import (
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/memory"
)

// requestPacer paces a submission, which holds no slot until it starts an attempt.
type requestPacer struct {
	engine     *Engine
	background bool
	// held is the lane whose slot the attempt has taken.
	held *lane
}

func (p *requestPacer) Room(account events.AccountName) error {
	if memory.Short() {
		return fmt.Errorf("%w: %w", errShortOfMemory, ErrOverloaded)
	}
	if lane, configured := p.engine.lanes[account]; configured {
		return lane.checkRoom(p.background)
	}
	return nil
}

func (p *requestPacer) MayStart(account events.AccountName) bool {
	if lane := p.engine.lanes[account]; p.engine.taking.Err() == nil && lane.tryStart() {
		p.held = lane
	}
	return p.held != nil
}

// jobPacer lets a job that holds a slot start attempts while the account's rate allows.
type jobPacer struct {
	engine *Engine
	lane   *lane
	// prepaid means that the lane has already granted the next attempt's share of the rate.
	prepaid bool
	refused bool
}

func (p *jobPacer) Room(events.AccountName) error { return nil }

func (p *jobPacer) MayStart(events.AccountName) bool {
	p.refused = p.engine.taking.Err() != nil || p.lane.isPaused() || (!p.prepaid && !p.lane.limiter.Allow())
	p.prepaid = false
	return !p.refused
}
