package simulation

import (
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// decision is an atomic append, as the log stored it.
type decision struct {
	writes []streams.Write
	// after is the sequence before its first record.
	after    streams.Sequence
	storedAt time.Time
}

// told is the start of a loss's window, and where the log ended once it had recorded that loss.
type told struct {
	from    time.Time
	through streams.Sequence
}

// drawLoss restores an old backup, or cuts a file at the log's end or in its middle. It returns the decisions that remain.
func (w *world) drawLoss() (events.Loss, []decision) {
	all := w.log.decisions
	loss, from, to := events.Loss{Cause: events.LossDamage, From: epoch.Add(-maxSkew), To: w.time()}, len(all), len(all)
	switch w.IntN(3) {
	case 0:
		taken := w.time().Add(-w.between(time.Hour, longestFreeze))
		for loss.Cause = events.LossRestore; from > 0 && all[from-1].storedAt.After(taken); {
			from--
		}
	case 1:
		to = w.IntN(len(all) + 1)
		fallthrough
	default:
		from = max(0, to-1-w.IntN(300))
	}
	if from > 0 {
		loss.From = all[from-1].writes[0].Record.Time
	}
	if from < len(all) {
		// Like streams.Log, the run knows outside the log where each earlier loss was recorded.
		for _, earlier := range w.losses.told {
			if earlier.through > all[from].after && earlier.from.Before(loss.From) {
				loss.From = earlier.from
			}
		}
	}
	w.note(&order{id: w.traced}, "the log loses records (%s) from %s on", loss.Cause, loss.From.Sub(epoch))
	return loss, without(all, from, to)
}

// without drops a stretch of decisions, but for those of a history that goes on after it. Such a gap
// is seen and quarantined, so the run takes it as reinstated. What is dropped leaves no trace.
func without(all []decision, from, to int) []decision {
	var kept []decision
	goesOn := map[events.EntityID]bool{}
	for i, d := range slices.Backward(all) {
		if guarded := d.writes[len(d.writes)-1].Record.Entity; i < from || i >= to || goesOn[guarded] {
			kept, goesOn[guarded] = append(kept, d), true
		}
	}
	slices.Reverse(kept)
	return kept
}

// rewind gives the world a log that has only some of its decisions, and a checker that has seen no others.
func (w *world) rewind(old *memoryLog, kept []decision) {
	tally := w.tally
	w.log, w.operations, w.keys = newMemoryLog(w), map[events.OperationID]*operation{}, map[events.Key]*key{}
	for _, o := range w.orders {
		*o = order{id: o.id, amount: o.amount, currency: o.currency, inParts: o.inParts}
	}
	w.log.decodes, w.losses.replaying = old.decodes, true
	for i, d := range kept {
		w.log.last = d.after
		_, err := w.log.store(d.writes)
		must(err)
		w.log.decisions[i].storedAt = d.storedAt
		for _, write := range d.writes {
			w.log.histories[write.Record.Entity].last().StoredAt = d.storedAt
		}
	}
	w.tally, w.losses.replaying = tally, false
}
