package simulation

import (
	"errors"
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

var (
	errRolled      = errors.New("the segment is closed")
	errIndexBehind = fmt.Errorf("the archive's index is behind: %w", streams.ErrUnavailable)
)

// segments divides the log as streams.Log does. The server guards only the newest one, and streams.Place the others.
type segments struct {
	// rate is how often the log rolls before a read or a write.
	rate float64
	// first is where the newest segment begins, less one. seen has the same as each process last found it.
	first streams.Sequence
	seen  map[*process]streams.Sequence
	// unasked takes the lookup in closed segments away.
	unasked bool
}

func (w *world) drawSegments() segments {
	return segments{rate: pick(w.dice, 0, 0.001, 0.03, 0.5), seen: map[*process]streams.Sequence{}}
}

func (l *memoryLog) maybeRoll() {
	if l.w.chance(l.segments.rate) && l.last > l.segments.first {
		l.segments.first = l.last
		l.w.tally.Rolls++
	}
}

// appendPlaced offers writes to the segment that the process takes for the newest, until it is right.
func (l *memoryLog) appendPlaced(writes []streams.Write) ([]streams.Sequence, error) {
	for p := l.w.task.process; ; l.segments.seen[p] = l.segments.first {
		first := l.segments.seen[p] + 1
		if err := streams.Place(writes, first, l.movedOn(first)); err != nil {
			return nil, err
		}
		if sequences, err := l.offer(writes, first); !errors.Is(err, errRolled) {
			return sequences, err
		}
	}
}

func (l *memoryLog) movedOn(first streams.Sequence) streams.MovedOn {
	return func(entity events.EntityID, after streams.Sequence) (bool, error) {
		if l.w.chance(l.w.weather.readFault) {
			l.w.tally.Faults.Reads++
			return false, errIndexBehind
		}
		if h := l.histories[entity]; h != nil && !l.segments.unasked {
			for i := range h.records {
				if at := h.records[i].Sequence; after < at && at < first {
					return true, nil
				}
			}
		}
		return false, nil
	}
}

// storeIn is store for a write that was placed in the segment which begins at a sequence.
func (l *memoryLog) storeIn(writes []streams.Write, first streams.Sequence) ([]streams.Sequence, error) {
	if l.maybeRoll(); l == l.w.log && first != l.segments.first+1 {
		return nil, errRolled
	}
	return l.storeGuarded(writes, first)
}

// lastIn returns an entity's last sequence from a segment's first on, or zero.
func (l *memoryLog) lastIn(entity events.EntityID, first streams.Sequence) streams.Sequence {
	if h := l.histories[entity]; h != nil && h.last().Sequence >= first {
		return h.last().Sequence
	}
	return 0
}
