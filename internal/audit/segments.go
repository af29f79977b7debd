package audit

import (
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// closing is where a segment of the log ends.
type closing struct {
	segment  int
	sequence streams.Sequence
}

// checkSegments finds records between two segments, which no guard has checked against the later one.
func (r *replay) checkSegments(e entry) {
	if len(e.Events) == 0 {
		return
	}
	if next := (events.SegmentOpened{Segment: r.closing.segment + 1}); r.closing.segment > 0 && e.sequence == r.closing.sequence+1 {
		if opened, _ := e.Events[0].(events.SegmentOpened); opened != next {
			r.flag(KindChain, e, fmt.Sprintf("it follows the end of segment %d, and does not open the next", r.closing.segment))
		}
	}
	if closed, ok := e.Events[0].(events.SegmentClosed); ok {
		r.closing = closing{closed.Segment, e.sequence}
	}
}
