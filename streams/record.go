// Package streams keeps the log and its feeds on NATS JetStream.
package streams

import (
	"cmp"
	"time"

	"github.com/opledger/opledger/events"
)

// Sequence is a record's position in the log, counted from one.
type Sequence uint64

// Stored is a record as the log holds it.
type Stored struct {
	Sequence Sequence
	Record   events.Record
	// Data is the stored bytes, and Hash their digest.
	Data     []byte
	Hash     events.Hash
	StoredAt time.Time
	// Damage says why Record cannot be trusted. Only its Entity is then set.
	Damage error
}

// Tip is where an entity's history ends. The zero Tip is an empty history.
type Tip struct {
	Sequence Sequence
	Hash     events.Hash
	// Version counts the entity's events.
	Version int
}

// Tip returns the end of a history whose last record this is.
func (s Stored) Tip() Tip {
	return Tip{Sequence: s.Sequence, Hash: s.Hash, Version: s.Record.LastVersion()}
}

// Write is a record that may be stored only if its entity's history still ends at After.
type Write struct {
	After  Sequence
	Record events.Record
	Data   []byte
	Hash   events.Hash
}

// Next numbers a record, chains it to the history and encodes it.
func (t Tip) Next(record events.Record) (Write, error) {
	record.Version, record.Previous = t.Version+1, t.Hash
	record.Revision = cmp.Or(record.Revision, events.Revision)
	data, err := events.Encode(record)
	return Write{After: t.Sequence, Record: record, Data: data, Hash: events.Sum(data)}, err
}

// Tip returns the end of the history once the write is stored at a sequence.
func (w Write) Tip(at Sequence) Tip {
	return Tip{Sequence: at, Hash: w.Hash, Version: w.Record.LastVersion()}
}
