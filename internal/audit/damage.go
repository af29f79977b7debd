package audit

import (
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// damage follows the lines that hold no record, and what the log later says became of them.
type damage struct {
	// open has those that nothing has mended. It is true for one that is missing, and false for one that is garbled.
	open   map[streams.Sequence]bool
	closed map[streams.Sequence]closure
	// recovering has the accounts whose recovery is under way, and loss the latest record of a loss.
	recovering map[events.AccountName]bool
	loss       streams.Sequence
}

// closure is the record that ended some damage: a note of a mend, or the end of the last recovery from a loss.
type closure struct {
	by        streams.Sequence
	recovered bool
}

func newDamage() damage {
	return damage{open: map[streams.Sequence]bool{}, closed: map[streams.Sequence]closure{}, recovering: map[events.AccountName]bool{}}
}

func (d *damage) note(at streams.Sequence, event events.Event) {
	switch event := event.(type) {
	case events.DamageMended:
		for _, mended := range event.Sequences {
			if _, open := d.open[streams.Sequence(mended)]; open {
				d.close(streams.Sequence(mended), closure{by: at})
			}
		}
	case events.LossRecorded:
		d.recovering[event.Account], d.loss = true, at
	case events.RecoveryEnded:
		if delete(d.recovering, event.Account); len(d.recovering) > 0 {
			return
		}
		for lost, missing := range d.open {
			if missing && lost < d.loss {
				d.close(lost, closure{by: at, recovered: true})
			}
		}
	default:
	}
}

func (d *damage) close(at streams.Sequence, by closure) {
	delete(d.open, at)
	d.closed[at] = by
}

// mend describes a line whose record is gone for good.
func (c closure) mend(at streams.Sequence) Mend {
	if c.recovered {
		return Mend{Kind: MendRecovered, Sequence: at, Message: fmt.Sprintf("it is gone for good; the recovery from its loss ended at record %d", c.by)}
	}
	return Mend{Kind: MendWrittenOff, Sequence: at, Message: fmt.Sprintf("it is gone for good; record %d says that no history needs it any more", c.by)}
}
