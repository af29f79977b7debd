package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const headerPosition = "Ledger-Position"

// feedEnd says which notice a feed holds at a sequence of its stream.
type feedEnd struct {
	Sequence uint64   `json:"sequence"`
	Position position `json:"position"`
}

// feedWriter appends to a feed only if the feed still ends where the writer
// believes. Each message carries its position, so a writer that loses the race
// or an acknowledgement learns from the last one what remains to be written.
type feedWriter struct {
	wire *wire
	feed Feed

	located bool
	end     feedEnd
	// expired counts the messages after end that have aged out. They were the
	// next notices, since every ledger derives the same ones.
	expired uint64
}

// write appends those of the notices that the feed lacks.
func (f *feedWriter) write(ctx context.Context, notices []Notice) error {
	for {
		if !f.located {
			if err := f.locate(ctx); err != nil {
				return err
			}
		}
		if notices = f.unwritten(notices); len(notices) == 0 {
			return nil
		}
		batch := notices
		if len(batch) < minBatch {
			batch = batch[:1]
		}
		messages := make([]*nats.Msg, len(batch))
		for i, notice := range batch {
			messages[i] = notice.message()
		}
		messages[0].Header.Set(jetstream.ExpectedLastSeqHeader, decimal(f.end.Sequence))
		last, err := f.wire.store(ctx, messages...)
		if err != nil {
			f.located = false
			return err
		}
		f.end = feedEnd{Sequence: last, Position: batch[len(batch)-1].position()}
	}
}

func (f *feedWriter) unwritten(notices []Notice) []Notice {
	for ; len(notices) > 0; notices = notices[1:] {
		if at := notices[0].position(); at.after(f.end.Position) {
			if f.expired == 0 {
				break
			}
			f.end, f.expired = feedEnd{Sequence: f.end.Sequence + 1, Position: at}, f.expired-1
		}
	}
	return notices
}

func (n Notice) message() *nats.Msg {
	header := nats.Header{headerPosition: {decimal(n.Source) + "." + strconv.Itoa(n.Index)}}
	return &nats.Msg{Subject: n.Subject, Header: header, Data: n.Data}
}

// locate finds the feed's end: from its last message or, if that is gone, by
// counting on from the last end that anyone remembers.
func (f *feedWriter) locate(ctx context.Context) error {
	info, err := f.wire.info(ctx, string(f.feed))
	if err != nil {
		return err
	}
	last := info.State.LastSeq
	if info.State.Msgs > 0 {
		return f.readEnd(ctx, info.State.FirstSeq)
	}
	marked, _, err := readMark[feedEnd](ctx, f.wire, string(f.feed))
	if err != nil {
		return err
	}
	if marked.Sequence > f.end.Sequence {
		f.end = marked
	}
	if f.end.Sequence > last {
		// An administrator has replaced the stream with an empty one.
		f.end.Sequence = last
	}
	f.expired, f.located = last-f.end.Sequence, true
	return nil
}

// readEnd takes the position from the feed's last notice, passing over what a
// stray publisher added on a server without users.
func (f *feedWriter) readEnd(ctx context.Context, first uint64) error {
	// The stream's state may show a batch in part; this read waits for all of it.
	msg, found, err := f.wire.get(ctx, string(f.feed), query{LastOf: ">"})
	end := feedEnd{Sequence: msg.Sequence, Position: f.end.Position}
	for found {
		var at position
		if _, err := fmt.Sscanf(msg.header(headerPosition), "%d.%d", &at.Source, &at.Index); err == nil {
			end.Position = at
			break
		}
		if msg.Sequence <= first {
			break
		}
		msg, found, err = f.wire.get(ctx, string(f.feed), query{Sequence: msg.Sequence - 1})
	}
	if !found {
		return cmp.Or(err, fmt.Errorf("%w: the last notice of %s cannot be read", ErrDamaged, f.feed))
	}
	f.end, f.expired, f.located = end, 0, true
	return nil
}

// remember keeps the end of the feed whose messages expire in a mark that does
// not. Unlike the writer's other methods it may be called from any goroutine.
func (f *feedWriter) remember(ctx context.Context, end feedEnd) error {
	if f.feed != FeedOutcomes {
		return nil
	}
	for {
		marked, revision, err := readMark[feedEnd](ctx, f.wire, string(f.feed))
		if err != nil || !end.Position.after(marked.Position) {
			return err
		}
		if err := writeMark(ctx, f.wire, string(f.feed), revision, end); !errors.Is(err, ErrConflict) {
			return err
		}
		if err := pause(ctx, minPoll); err != nil {
			return err
		}
	}
}
