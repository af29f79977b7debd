package streams

import (
	"context"
	"fmt"
	"iter"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/archive"
)

// keepWhole checks a segment's files, and writes them again from its stream if they are not whole and that is still
// there. No backup may have them yet, and the log cannot roll on without them.
func (l *Log) keepWhole(ctx context.Context, archived events.SegmentArchived) error {
	if archived.Last == 0 {
		return nil
	}
	seg := segment{archived.Segment, Sequence(archived.First), Sequence(archived.Last)}
	return l.segments.fromArchive(func(a *archive.Archive) error {
		fault := a.Verify(ctx, filesOf(archived))
		if !archive.NotWhole(fault) {
			return fault
		}
		_, closed, err := l.segments.closingOf(ctx, seg)
		if err != nil || a.Mend(ctx, filesOf(closed.Earlier), filesOf(archived), l.streamed(ctx, seg)) != nil {
			return fault
		}
		l.faults.raise(Fault{FaultMended, seg.stream(), "the archive", fmt.Sprintf(
			"segment %d was written to the archive again from its stream. Check that storage, and run ledger archive --verify: %v", seg.number, fault)}, lingering)
		return nil
	})
}

// streamed yields what a segment's stream can still read, whether or not the archive has taken its place.
func (l *Log) streamed(ctx context.Context, seg segment) iter.Seq2[archive.Message, error] {
	return func(yield func(archive.Message, error) bool) {
		p, before := pager{wire: l.wire, stream: seg.stream()}, message{}
		defer p.close()
		for at := seg.first - 1; at < seg.last; at = Sequence(before.Sequence) {
			page, err := p.readable(ctx, at, seg.last)
			if err != nil {
				yield(archive.Message{}, err)
			}
			if err != nil || len(page) == 0 {
				return
			}
			for _, msg := range page {
				if !yield(msg.archived(before), nil) {
					return
				}
				before = msg
			}
		}
	}
}
