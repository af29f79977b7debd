package streams

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/events"
)

// message is a stream's message. One without a subject stands for a missing one.
type message struct {
	Subject  string    `json:"subject"`
	Sequence uint64    `json:"seq"`
	Headers  []byte    `json:"hdrs"`
	Data     []byte    `json:"data"`
	Time     time.Time `json:"time"`

	// batch is the id of the atomic batch that stored the message.
	batch string
	// tears marks an archived message that was stored where the decision before it should have gone on.
	tears bool
	// A record is linked if it names its entity's previous record, or says that there is none. It begins its subject if it is the first in its segment.
	linked, begins, reinstated bool
	previous                   Sequence
	// replaces counts the earlier messages of an entity whose history begins anew.
	replaces uint64
	// position is a notice's place in its feed. A repeat has that of the last notice before it.
	position position
	repeat   bool
}

// parsed fills in what a message's raw headers say.
func (m message) parsed() message {
	headers, _ := nats.DecodeHeadersMsg(m.Headers) // Unreadable ones say nothing.
	return m.with(headers)
}

func (m message) with(headers nats.Header) message {
	number := func(name string) (uint64, bool) {
		text := headers.Get(name)
		if text == "" {
			return 0, false
		}
		n, err := strconv.ParseUint(text, 10, 64)
		return n, err == nil
	}
	m.batch = headers.Get(headerBatchID)
	if guard, ok := number(jetstream.ExpectedLastSubjSeqHeader); ok {
		m.linked, m.begins, m.previous = guard < m.Sequence, guard == 0, Sequence(guard)
		if follows, ok := number(headerFollows); ok {
			m.linked, m.previous = m.begins && follows < m.Sequence, Sequence(follows)
		}
	} else if back, ok := number(headerBack); ok {
		m.linked, m.reinstated, m.previous = 0 < back && back < m.Sequence, true, Sequence(m.Sequence-back)
	} else if m.replaces, ok = number(headerReplaces); ok {
		m.linked, m.reinstated = true, true
	} else {
		m.position, m.repeat = parsePosition(headers.Get(headerPosition)), headers.Get(headerRepeat) != ""
	}
	return m
}

// inBatch reports whether a message goes on with an atomic batch.
func (m message) inBatch(batch string) bool {
	if batch == archivedBatch || m.batch == archivedBatch {
		return m.Subject != "" && !m.tears
	}
	return m.batch == batch
}

// decode reads a message of the log.
func (m message) decode() Stored {
	stored := Stored{Sequence: Sequence(m.Sequence), Data: m.Data, StoredAt: m.Time, Reinstated: m.reinstated}
	if m.Subject == "" {
		stored.Damage = fmt.Errorf("%w: record %d is missing", ErrDamaged, m.Sequence)
		return stored
	}
	stored.Hash = events.Sum(m.Data)
	if m.placeholder() {
		stored.Record.Entity = subjectEntity(m.Subject)
		stored.Damage = fmt.Errorf("%w: the backup from which the store was restored lacked a record of %s", ErrDamaged, stored.Record.Entity)
		return stored
	}
	record, err := events.Decode(m.Data)
	if errors.Is(err, events.ErrNewerFormat) {
		stored.Record.Entity = subjectEntity(m.Subject)
		stored.Damage = fmt.Errorf("record %d of %s: %w", m.Sequence, stored.Record.Entity, err)
		return stored
	}
	if err == nil && !subjectOf(m.Subject, record.Entity) {
		err = fmt.Errorf("it belongs to %s", record.Entity)
	}
	if err != nil {
		record = events.Record{Entity: subjectEntity(m.Subject)}
		stored.Damage = fmt.Errorf("%w: record %d of %s: %w", ErrDamaged, m.Sequence, record.Entity, err)
	}
	stored.Record = record
	return stored
}
