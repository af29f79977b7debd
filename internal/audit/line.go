package audit

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

// A line is put together and taken apart by hand, as a JSON library would
// rewrite the record's bytes. It is one of:
//
//	{"sequence":7,"hash":"…","record":{…}}
//	{"sequence":8,"hash":"…","damaged":"<base64>"}
const (
	beforeSequence = `{"sequence":`
	beforeHash     = `,"hash":"`
	beforeRecord   = `","record":`
	beforeDamaged  = `","damaged":"`

	hashDigits = 64
	// maxLine is above the base64 of the largest message that NATS advises.
	maxLine = 16 << 20
)

var (
	errLayout  = errors.New("is not laid out as an export's lines are: it was cut, edited or reformatted")
	errMissing = errors.New("was missing from the log when it was exported")
)

// intact reports whether a record can be shown as it is. The ledger writes no line break.
func intact(stored streams.Stored) bool {
	return stored.Damage == nil && !bytes.ContainsAny(stored.Data, "\r\n")
}

func appendLine(line []byte, stored streams.Stored) []byte {
	line = strconv.AppendUint(append(line, beforeSequence...), uint64(stored.Sequence), 10)
	line = append(line, beforeHash...)
	if intact(stored) {
		line = append(append(line, stored.Hash...), beforeRecord...)
		return append(append(line, stored.Data...), "}\n"...)
	}
	line = append(append(line, events.Sum(stored.Data)...), beforeDamaged...)
	return append(base64.StdEncoding.AppendEncode(line, stored.Data), "\"}\n"...)
}

// entry is a line, taken apart. Without a readable record its Entity is empty.
type entry struct {
	events.Record
	sequence streams.Sequence
	// hash is that of the bytes on the line, whatever the line claims.
	hash events.Hash
	// fault says what is wrong with the line, and kind names the sort of fault.
	fault error
	kind  Kind
	place
}

// place is where a line is in its file, without its line break.
type place struct {
	offset int64
	length uint32
}

func parseLine(line []byte) entry {
	rest, hasSequence := bytes.CutPrefix(line, []byte(beforeSequence))
	digits, rest, hasHash := bytes.Cut(rest, []byte(beforeHash))
	sequence, err := strconv.ParseUint(string(digits), 10, 64)
	rest, closed := bytes.CutSuffix(rest, []byte("}"))
	if !hasSequence || !hasHash || err != nil || !closed || len(rest) < hashDigits {
		return entry{kind: KindUnreadable, fault: errLayout}
	}
	e := entry{sequence: streams.Sequence(sequence)}
	claimed, rest := events.Hash(rest[:hashDigits]), rest[hashDigits:]
	data, hasRecord := bytes.CutPrefix(rest, []byte(beforeRecord))
	switch {
	case string(rest) == beforeDamaged+`"`:
		e.kind, e.fault = KindDamaged, errMissing
	case bytes.HasPrefix(rest, []byte(beforeDamaged)):
		e.kind, e.fault = KindDamaged, errors.New("was damaged in the log when it was exported")
	case !hasRecord:
		e.kind, e.fault = KindUnreadable, errLayout
	default:
		e.decode(data, claimed)
	}
	return e
}

// recordIn returns the stored bytes on a line that has a record.
func recordIn(line []byte) []byte {
	_, data, _ := bytes.Cut(line[:len(line)-1], []byte(beforeRecord))
	return data
}

func (e *entry) decode(data []byte, claimed events.Hash) {
	e.hash = events.Sum(data)
	var err error
	switch e.Record, err = events.Decode(data); {
	case e.hash != claimed && !utf8.Valid(data):
		e.kind, e.fault = KindEdited, errors.New("does not match its hash, and is not UTF-8: the file was saved in another encoding")
	case e.hash != claimed:
		e.kind, e.fault = KindEdited, errors.New("does not match its hash")
	case err != nil:
		e.kind, e.fault = KindUnreadable, fmt.Errorf("cannot be read: %w", err)
	}
}
