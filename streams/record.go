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
	// Forgotten marks a missing record for which a recorded loss stands. Only a ledger is told.
	Forgotten bool
	// Reinstated marks a record of a history that took the place of a damaged one. It is no news.
	Reinstated bool

	messages tally
}

// Tip is where an entity's history ends. The zero Tip is an empty history.
type Tip struct {
	Sequence Sequence
	Hash     events.Hash
	// Version counts the entity's events.
	Version int

	messages tally
}

// tally counts an entity's messages up to one of them. It is zero where that is not known.
type tally uint64

// Tip returns the end of a history whose last record this is.
func (s Stored) Tip() Tip {
	return Tip{Sequence: s.Sequence, Hash: s.Hash, Version: s.Record.LastVersion(), messages: s.messages}
}

// Write is a record that may be stored only if its entity's history still ends at After.
type Write struct {
	After  Sequence
	Record events.Record
	Data   []byte
	Hash   events.Hash

	messages tally
}

// Next numbers a record, chains it to the history and encodes it.
func (t Tip) Next(record events.Record) (Write, error) {
	record.Version, record.Previous = t.Version+1, t.Hash
	record.Revision = cmp.Or(record.Revision, events.Revision)
	data, err := events.Encode(record)
	write := Write{After: t.Sequence, Record: record, Data: data, Hash: events.Sum(data)}
	if t.counted() {
		write.messages = t.messages + 1
	}
	return write, err
}

// Tip returns the end of the history once the write is stored at a sequence.
func (w Write) Tip(at Sequence) Tip {
	return Tip{Sequence: at, Hash: w.Hash, Version: w.Record.LastVersion(), messages: w.messages}
}

func (t Tip) counted() bool { return t.Sequence == 0 || t.messages > 0 }

// continued reports whether the log's next record belongs to the same decision. A reinstated one only says that it once did.
func (s Stored) continued() bool { return s.Record.Continued && !s.Reinstated }
