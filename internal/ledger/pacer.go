package ledger

import "github.com/opledger/opledger/events"

// Pacer holds one request or job to its account's limits.
type Pacer interface {
	// Room may refuse a new operation. A repeat adds no work, so it is not asked about.
	Room(account events.AccountName) error
	// MayStart says whether an attempt may start now, and counts it if so.
	MayStart(account events.AccountName) bool
}

// askedOnce keeps a pacer's answer, however often a decision is made anew.
type askedOnce struct {
	Pacer
	asked, answer bool
}

func once(pacer Pacer) Pacer { return &askedOnce{Pacer: pacer} }

func (p *askedOnce) MayStart(account events.AccountName) bool {
	if !p.asked {
		p.asked, p.answer = true, p.Pacer.MayStart(account)
	}
	return p.answer
}
