package archive

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/opledger/opledger/events"
)

const (
	// partBytes and frameBytes count messages before they are packed. A reader
	// by position holds one part in memory, and a reader by subject one frame.
	partBytes  = 8 << 20
	frameBytes = 256 << 10

	frameEntryBytes = 4 + sha256.Size
)

// part is a file with the messages of a range of sequences. They are grouped by subject and cut into
// frames, so that an order is in one frame however many others were written between its records.
type part struct {
	First  uint64      `json:"first"`
	Last   uint64      `json:"last"`
	Digest events.Hash `json:"digest"`
	// Frames has each frame's length and digest, so that one can be read and checked alone.
	Frames []byte `json:"frames"`
}

// place names a frame: its part's first sequence plus its number in the part.
// A part has no more frames than sequences, so places are unique and ascend with the log.
type place uint64

func (p part) name() string { return fileName("parts", p.Digest) }

func (m Message) size() int { return len(m.Subject) + len(m.Headers) + len(m.Data) + 64 }

// packPart returns a part, its file, and the keys that lead to its frames.
func packPart(first, last uint64, messages []Message) (part, []byte, []entry, error) {
	p := part{First: first, Last: last}
	var file []byte
	var entries []entry
	for i, frame := range cutFrames(messages) {
		packed := packFrame(frame)
		digest := sha256.Sum256(packed)
		p.Frames = append(binary.BigEndian.AppendUint32(p.Frames, uint32(len(packed))), digest[:]...)
		file = append(file, packed...)
		keys, err := keysOf(frame)
		if err != nil {
			return part{}, nil, nil, err
		}
		for _, k := range keys {
			entries = append(entries, entry{k, place(first) + place(i)})
		}
	}
	p.Digest = events.Sum(file)
	return p, file, entries, nil
}

func cutFrames(messages []Message) [][]Message {
	var groups [][]Message
	numbers := map[string]int{}
	for _, m := range messages {
		n, seen := numbers[m.Subject]
		if !seen {
			n, numbers[m.Subject], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[n] = append(groups[n], m)
	}
	var frames [][]Message
	var filled int
	for _, group := range groups {
		for i, m := range group {
			// Only a very long history is cut in two.
			if frames == nil || filled >= frameBytes && i == 0 || filled >= 2*frameBytes {
				frames, filled = append(frames, nil), 0
			}
			frames[len(frames)-1] = append(frames[len(frames)-1], m)
			filled += m.size()
		}
	}
	return frames
}

// unpackPart returns the messages of a part's file, in the order of the log.
func (a *Archive) unpackPart(p part, file []byte) ([]Message, error) {
	var messages []Message
	for frame := range slices.Chunk(p.Frames, frameEntryBytes) {
		length := min(int(binary.BigEndian.Uint32(frame)), len(file))
		more, ok := unpackFrame(file[:length])
		if !ok {
			return nil, a.damaged(p.name())
		}
		messages, file = append(messages, more...), file[length:]
	}
	slices.SortFunc(messages, func(a, b Message) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return messages, nil
}

func (a *Archive) readPart(ctx context.Context, p part) ([]Message, error) {
	if messages, cached := a.parts.Get(p.Digest); cached {
		return messages, nil
	}
	file, err := a.get(ctx, p.name(), p.Digest)
	if err != nil {
		return nil, err
	}
	messages, err := a.unpackPart(p, file)
	if err == nil {
		a.parts.Add(p.Digest, messages)
	}
	return messages, err
}

// readFrame returns the messages at a place in a segment.
func (a *Archive) readFrame(ctx context.Context, segment Segment, at place) ([]Message, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	m, err := a.manifest(ctx, segment)
	if err != nil {
		return nil, err
	}
	i, _ := slices.BinarySearchFunc(m.Parts, uint64(at), func(p part, at uint64) int { return cmp.Compare(p.Last, at) })
	if i == len(m.Parts) || (uint64(at)-m.Parts[i].First) >= uint64(len(m.Parts[i].Frames)/frameEntryBytes) {
		return nil, a.damaged(m.keysName())
	}
	p := m.Parts[i]
	var offset, length int64
	var digest []byte
	for frame := range slices.Chunk(p.Frames[:(uint64(at)-p.First+1)*frameEntryBytes], frameEntryBytes) {
		offset, length, digest = offset+length, int64(binary.BigEndian.Uint32(frame)), frame[4:]
	}
	packed, err := request(ctx, a, p.name(), lookupTimeout, func(ctx context.Context) ([]byte, error) {
		return a.files.GetRange(ctx, p.name(), offset, length)
	})
	if err != nil {
		return nil, err
	}
	if sum := sha256.Sum256(packed); bytes.Equal(sum[:], digest) {
		if messages, ok := unpackFrame(packed); ok {
			return messages, nil
		}
	}
	return nil, a.damaged(p.name())
}
