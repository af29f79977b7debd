package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/opledger/opledger/events"
)

// Write archives the messages that follow a segment, up to the sequence last. They must ascend, and
// may have gaps. It returns once every file is durable and has been read back. The manifest is written
// last, so a Write that is cut short leaves no segment, and the same Write again makes the same files.
func (a *Archive) Write(ctx context.Context, previous Segment, last uint64, messages iter.Seq2[Message, error]) (Segment, error) {
	return a.write(ctx, previous, last, "", messages)
}

// Mend writes a segment's files again. It fails unless the messages make the very same ones.
func (a *Archive) Mend(ctx context.Context, previous, segment Segment, messages iter.Seq2[Message, error]) error {
	// With no earlier segment to find, only its own manifest tells the archive from an empty mount point.
	if previous == (Segment{}) {
		if _, err := a.readManifest(ctx, segment); errors.Is(err, ErrMissing) {
			return err
		}
	}
	_, err := a.write(ctx, previous, segment.Last, segment.Digest, messages)
	return err
}

func (a *Archive) write(ctx context.Context, previous Segment, last uint64, want events.Hash, messages iter.Seq2[Message, error]) (Segment, error) {
	if last <= previous.Last || last > maxPlace {
		return Segment{}, fmt.Errorf("a segment after record %d cannot end at %d", previous.Last, last)
	}
	w := writer{Archive: a, manifest: manifest{Format: format, First: previous.Last + 1, Last: last, Previous: previous}, written: previous.Last, want: want}
	var err error
	if w.manifest.Totals, err = w.findPrevious(ctx); err != nil {
		return Segment{}, err
	}
	at := previous.Last
	for m, err := range messages {
		if err != nil {
			return Segment{}, err
		}
		if m.Sequence <= at || m.Sequence > last {
			return Segment{}, fmt.Errorf("record %d cannot follow %d in a segment that ends at %d", m.Sequence, at, last)
		}
		at, w.pending, w.pendingBytes = m.Sequence, append(w.pending, m), w.pendingBytes+m.size()
		if w.pendingBytes >= partBytes {
			if err := w.flush(ctx); err != nil {
				return Segment{}, err
			}
		}
	}
	if err := w.flush(ctx); err != nil {
		return Segment{}, err
	}
	return w.finish(ctx)
}

type writer struct {
	*Archive
	manifest manifest
	entries  []entry
	// want is the digest of the segment that is being mended, if any.
	want events.Hash
	// written is the last sequence of the last part.
	written      uint64
	pending      []Message
	pendingBytes int
}

// flush makes the pending messages a part.
func (w *writer) flush(ctx context.Context) error {
	if len(w.pending) == 0 {
		return nil
	}
	p, file, entries, err := packPart(w.written+1, w.pending[len(w.pending)-1].Sequence, w.pending)
	if err != nil {
		return err
	}
	read, err := w.unpackPart(p, file)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(read, w.pending, Message.equal) {
		return fmt.Errorf("%w: records %d to %d do not unpack as they were packed", ErrDamaged, p.First, p.Last)
	}
	if err := w.store(ctx, p.name(), p.Digest, file); err != nil {
		return err
	}
	w.manifest.Parts, w.entries = append(w.manifest.Parts, p), append(w.entries, entries...)
	w.manifest.Totals.Records += uint64(len(read))
	w.manifest.Totals.Bytes += int64(len(file))
	w.written, w.pending, w.pendingBytes = p.Last, w.pending[:0], 0
	return nil
}

// store spares a segment that is being mended the files that are whole, of which a bucket would keep every version.
func (w *writer) store(ctx context.Context, name string, digest events.Hash, data []byte) error {
	if w.want != "" {
		if _, err := w.get(ctx, name, digest); !NotWhole(err) {
			return err
		}
	}
	return w.put(ctx, name, data)
}

func (w *writer) finish(ctx context.Context) (Segment, error) {
	m := &w.manifest
	keys := packKeys(m.First, w.entries)
	m.Keys = events.Sum(keys)
	m.Totals.Segments++
	m.Totals.Bytes += int64(len(keys))
	if err := w.store(ctx, m.keysName(), m.Keys, keys); err != nil {
		return Segment{}, err
	}
	if _, err := w.get(ctx, m.keysName(), m.Keys); err != nil {
		return Segment{}, err
	}
	// The parts are read back only now, in case a mount came or went meanwhile.
	for _, p := range m.Parts {
		if _, err := w.get(ctx, p.name(), p.Digest); err != nil {
			return Segment{}, err
		}
	}
	data, err := json.Marshal(m)
	if err != nil {
		return Segment{}, err
	}
	segment := Segment{First: m.First, Last: m.Last, Digest: events.Sum(data)}
	if w.want != "" && segment.Digest != w.want {
		return Segment{}, fmt.Errorf("records %d to %d no longer make the files that were archived", m.First, m.Last)
	}
	if err := w.putChecked(ctx, segment.name(), segment.Digest, data); err != nil {
		return Segment{}, err
	}
	if _, err := w.findPrevious(ctx); err != nil {
		return Segment{}, err
	}
	return segment, nil
}

// findPrevious keeps an empty mount point or another bucket from getting the next segment.
func (w *writer) findPrevious(ctx context.Context) (Totals, error) {
	if w.manifest.Previous == (Segment{}) {
		return Totals{}, nil
	}
	before, err := w.readManifest(ctx, w.manifest.Previous)
	if err != nil {
		return Totals{}, err
	}
	return before.Totals, nil
}

func (m Message) equal(other Message) bool {
	return m.Sequence == other.Sequence && m.Subject == other.Subject && m.Time.Equal(other.Time) && m.Previous == other.Previous &&
		bytes.Equal(m.Headers, other.Headers) && bytes.Equal(m.Data, other.Data)
}
