package streams

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/opledger/opledger/events"
)

// segment is a run of the log's sequences that one stream holds. Its number is part of its
// subjects, so an append can land only in the segment for which its guard was worked out.
type segment struct {
	number int
	first  Sequence
	// last is that of the closing record, or zero while there is none. A cluster seals
	// a stream on each node in its own time, so messages may follow it. They are void.
	last Sequence
}

var firstSegment = segment{number: 1, first: 1}

func (s segment) closed() bool { return s.last > 0 }

func (s segment) void(at Sequence) bool { return s.closed() && at > s.last }

func (s segment) stream() string {
	if s.number == 1 {
		return streamLog
	}
	return streamLog + "_" + strconv.Itoa(s.number)
}

// segmentNumber returns the number of the segment that a stream holds, or zero.
func segmentNumber(stream string) int {
	if stream == streamLog {
		return 1
	}
	number, _ := strconv.Atoi(strings.TrimPrefix(stream, streamLog+"_"))
	if number < 2 || (segment{number: number}).stream() != stream {
		return 0
	}
	return number
}

func (s segment) prefix() string {
	if s.number == 1 {
		return prefixEvents
	}
	return prefixEvents + strconv.Itoa(s.number) + "."
}

// subjects is the filter of a segment in a log that has rolled. It overlaps the one with which the
// first release would create its log, and matches nothing that it publishes but in the sealed first segment.
func (s segment) subjects() string { return s.prefix() + "*.*" }

func (s segment) subject(entity events.EntityID) string {
	return s.prefix() + entity.Shard() + "." + string(entity)
}

// subjectOf reports whether a subject is an entity's, in any segment.
func subjectOf(subject string, entity events.EntityID) bool {
	rest, ok := strings.CutSuffix(subject, "."+entity.Shard()+"."+string(entity))
	return ok && strings.TrimRight(rest, ".0123456789")+"." == prefixEvents
}

// headerFollows names the record, in an earlier segment, that an entity's first one in a segment follows.
const headerFollows = "Ledger-Follows"

// The steps in a segment's life. Each has an entity of its own, with one record.
const (
	stepOpened   = "opened"
	stepClosed   = "closed"
	stepArchived = "archived"
)

func (s segment) entity(step string) events.EntityID {
	return events.NewEntityID(events.EntitySegment, strconv.Itoa(s.number), step)
}

func (s segment) closingSubject() string { return s.subject(s.entity(stepClosed)) }

// The keys of a segment's metadata.
const (
	// metaHeading has the stream's own heading. The first segment has none.
	metaHeading = "ledger.heading"
	// metaNext is set when the stream is sealed, and has its successor's heading.
	metaNext = "ledger.next"
)

// heading says where a segment stands in the log, so that the newest stream leads to all the rest.
type heading struct {
	First         Sequence `json:"first"`
	PreviousFirst Sequence `json:"previous_first"`
	// Archived is the archive of all that precedes the previous segment.
	Archived events.SegmentArchived `json:"archived,omitzero"`
	// Origin spares those who only ask whose store it is the need of the archive.
	Origin events.LedgerInitialized `json:"origin"`
}

func encodeHeading(h heading) (string, error) {
	text, err := json.Marshal(h)
	return string(text), err
}

func parseHeading(stream, text string) (h heading, err error) {
	if err := json.Unmarshal([]byte(text), &h); err != nil || Sequence(h.Archived.Last)+1 != h.PreviousFirst || h.First <= h.PreviousFirst {
		return h, fmt.Errorf("%w: the metadata of stream %s no longer says where it stands in the log", ErrUnavailable, stream)
	}
	return h, nil
}
