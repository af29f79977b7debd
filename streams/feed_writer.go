package streams

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	headerPosition = "Ledger-Position"
	// headerRepeat has the position of a notice that is announced again.
	headerRepeat = "Ledger-Repeat"
)

// feedEnd says which notice a feed holds at a sequence of its stream.
type feedEnd struct {
	Sequence uint64   `json:"sequence"`
	Position position `json:"position"`
	// Rewound means that the log lost the records after Position, whatever the feed says of them.
	Rewound bool `json:"rewound,omitempty"`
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

// write appends those of the notices that the feed lacks. The feed must have been located.
func (f *feedWriter) write(ctx context.Context, notices []Notice) error {
	for notices = f.unwritten(notices); len(notices) > 0; notices = f.unwritten(notices) {
		batch := f.batchOf(notices)
		messages := make([]*nats.Msg, len(batch))
		for i, notice := range batch {
			messages[i] = notice.message(notice.position())
		}
		if err := f.store(ctx, messages, batch[len(batch)-1].position()); err != nil {
			return err
		}
	}
	return nil
}

// repeat appends notices that the feed has had before, and leaves its position as it is.
func (f *feedWriter) repeat(ctx context.Context, notices []Notice) error {
	const maxConflicts = 100
	for conflicts := 0; len(notices) > 0; {
		if !f.located {
			if _, err := f.locate(ctx); err != nil {
				return err
			}
		}
		batch := f.batchOf(notices)
		messages := make([]*nats.Msg, len(batch))
		for i, notice := range batch {
			messages[i] = notice.message(f.end.Position)
			messages[i].Header.Set(headerRepeat, notice.position().String())
		}
		if err := f.store(ctx, messages, f.end.Position); err == nil {
			notices = notices[len(batch):]
		} else if conflicts++; conflicts > maxConflicts || !errors.Is(err, ErrConflict) && !errors.Is(err, errBatchDropped) {
			return err
		}
	}
	return nil
}

func (f *feedWriter) batchOf(notices []Notice) []Notice {
	count, limit := 0, min(len(notices), f.wire.limit.get())
	for bytes := 0; count < limit && bytes < maxBatchBytes; count++ {
		bytes += len(notices[count].Data)
	}
	if count < minBatch {
		return notices[:1]
	}
	return notices[:count]
}

func (f *feedWriter) store(ctx context.Context, messages []*nats.Msg, through position) error {
	messages[0].Header.Set(jetstream.ExpectedLastSeqHeader, decimal(f.end.Sequence))
	last, err := f.wire.store(ctx, messages...)
	if expected, ok := f.beforeCut(ctx, err); ok {
		first := messages[0]
		maps.DeleteFunc(first.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Nats-Batch-") })
		first.Header.Set(jetstream.ExpectedLastSeqHeader, decimal(expected))
		if _, err = f.wire.store(ctx, first); err == nil {
			err = ErrConflict // The caller locates the feed anew.
		}
	}
	if err != nil {
		f.located = false
		return err
	}
	f.end = feedEnd{Sequence: last, Position: through}
	return nil
}

// beforeCut returns the sequence that a server still expects, until its next write, after it has cut a feed's file while running.
func (f *feedWriter) beforeCut(ctx context.Context, err error) (uint64, bool) {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if !ok || refusal.ErrorCode != jetstream.JSErrCodeStreamWrongLastSequence || f.wire.replicated() {
		return 0, false
	}
	expected, err := strconv.ParseUint(strings.TrimPrefix(refusal.Description, "wrong last sequence: "), 10, 64)
	if err != nil {
		return 0, false
	}
	now, err := f.wire.extent(ctx, string(f.feed), "")
	return expected, err == nil && now.Last == f.end.Sequence && now.Last < expected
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

func (n Notice) message(at position) *nats.Msg {
	return &nats.Msg{Subject: n.Subject, Header: nats.Header{headerPosition: {at.String()}}, Data: n.Data}
}

// locate finds the feed's end: from its last readable notice or, if all have
// expired, by counting on from the last end that was marked. It returns that mark.
func (f *feedWriter) locate(ctx context.Context) (marked feedEnd, err error) {
	if marked, _, err = readMark[feedEnd](ctx, f.wire, string(f.feed)); err != nil {
		return marked, err
	}
	held, err := f.wire.extent(ctx, string(f.feed), "")
	if err != nil {
		return marked, err
	}
	emptied, err := f.emptied(ctx, held)
	if err != nil {
		return marked, err
	}
	end, expired := feedEnd{Sequence: held.Last}, uint64(0)
	if held.Messages > 0 {
		end, err = f.readEnd(ctx, held)
	} else if marked.Sequence <= held.Last && !emptied {
		end, expired = marked, held.Last-marked.Sequence
	}
	if err != nil {
		return marked, err
	}
	if marked.Rewound && marked.Sequence == end.Sequence && !emptied {
		end.Position = marked.Position
	}
	f.end, f.expired, f.located = feedEnd{Sequence: end.Sequence, Position: end.Position}, expired, true
	return marked, nil
}

// emptied reports whether a feed has no message left though no trim took them all. It is then owed all that it held.
func (f *feedWriter) emptied(ctx context.Context, held extent) (bool, error) {
	if held.Messages > 0 || held.Last == 0 {
		return false, nil
	}
	lost, err := lostAtFront(ctx, f.wire, f.feed, Gap{1, Sequence(held.Last)})
	return lost.First <= lost.Last, err
}

// readEnd takes the position from the feed's last notice, passing over what
// cannot be read, and what a stray publisher added on a server without users.
func (f *feedWriter) readEnd(ctx context.Context, held extent) (feedEnd, error) {
	// The stream's state may show a batch in part; this read waits for all of it.
	msg, _, err := f.wire.get(ctx, string(f.feed), query{LastOf: ">"})
	end := feedEnd{Sequence: max(msg.Sequence, held.Last)}
	if msg.Sequence < held.Last {
		msg = message{}
	}
	for at := end.Sequence; err == nil && msg.position == (position{}) && at >= max(held.First, 1); at-- {
		msg, _, err = f.wire.get(ctx, string(f.feed), query{Sequence: at})
	}
	end.Position = msg.position
	return end, err
}

// markEnd keeps a feed's end outside the feed.
func markEnd(ctx context.Context, w *wire, feed Feed, end feedEnd) error {
	_, err := updateMark(ctx, w, string(feed), func(marked feedEnd) (feedEnd, bool) { return end, end.Position.after(marked.Position) })
	return err
}

// rewind has a feed go on from the last record that the log has kept, since later sequences will be used again.
func rewind(ctx context.Context, w *wire, feed Feed, kept position) error {
	writer := feedWriter{wire: w, feed: feed}
	if _, err := writer.locate(ctx); err != nil {
		return err
	}
	end := writer.end
	if end.Rewound = true; end.Position.after(kept) {
		end.Position = kept
	}
	return putMark(ctx, w, string(feed), end)
}
