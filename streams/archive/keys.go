package archive

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/opledger/opledger/events"
)

// key stands for a subject or a provider reference. Two may share one, so the frame has the last word.
type key uint64

// entry says that a frame has a key.
type entry struct {
	key   key
	place place
}

func (e entry) compare(other entry) int {
	return cmp.Or(cmp.Compare(e.key, other.key), cmp.Compare(e.place, other.place))
}

func subjectKey(subject string) key {
	sum := sha256.Sum256([]byte(subject))
	return key(binary.BigEndian.Uint64(sum[:]))
}

// referenceKey begins with a space, which no subject has.
func referenceKey(account events.AccountName, reference events.Reference) key {
	return subjectKey(fmt.Sprintf(" %d:%s%s", len(account), account, reference))
}

// keysOf returns the keys of a frame, each once. A damaged record has only its subject's.
func keysOf(frame []Message) ([]key, error) {
	var keys []key
	for i, m := range frame {
		if i == 0 || m.Subject != frame[i-1].Subject {
			keys = append(keys, subjectKey(m.Subject))
		}
		record, err := events.Decode(m.Data)
		if errors.Is(err, events.ErrNewerFormat) {
			return nil, fmt.Errorf("record %d: %w", m.Sequence, err)
		}
		for account, reference := range record.IndexedReferences() {
			keys = append(keys, referenceKey(account, reference))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

// packKeys returns a segment's file of keys, from which the index is built without reading a record.
func packKeys(first uint64, entries []entry) []byte {
	slices.SortFunc(entries, entry.compare)
	file := binary.AppendUvarint(nil, uint64(len(entries)))
	var last key
	for _, e := range entries {
		file = binary.AppendUvarint(binary.AppendUvarint(file, uint64(e.key-last)), uint64(e.place)-first)
		last = e.key
	}
	return file
}

// unpackKeys returns the number of entries in a file whose digest is right, and the entries in order.
func unpackKeys(first uint64, file []byte) (uint64, iter.Seq2[entry, error]) {
	next := func() uint64 {
		value, n := binary.Uvarint(file)
		file = file[max(n, 0):]
		return value
	}
	count := min(next(), uint64(len(file)))
	return count, func(yield func(entry, error) bool) {
		var e entry
		for range count {
			e.key += key(next())
			if e.place = place(first + next()); !yield(e, nil) {
				return
			}
		}
	}
}
