package streams

import "cmp"

// Feed is a stream of notices derived from the log. Its value is the stream's name.
type Feed string

// The feeds.
const (
	FeedOutcomes    Feed = "LEDGER_OUTCOMES"
	FeedFulfilments Feed = "LEDGER_FULFILMENTS"
)

var feedPrefixes = map[Feed]string{
	FeedOutcomes:    prefixOutcomes,
	FeedFulfilments: prefixFulfilments,
}

// Notice is a message for a feed. Every ledger must derive the same notices
// from the log, with Source and Index rising strictly within a feed.
type Notice struct {
	// Source is the record that the notice tells of, and Index tells apart that record's notices.
	Source  Sequence
	Index   int
	Subject string
	Data    []byte
}

// position is a notice's place in its feed.
type position struct {
	Source Sequence `json:"source"`
	Index  int      `json:"index"`
}

func (n Notice) position() position { return position{n.Source, n.Index} }

func (p position) after(other position) bool {
	return cmp.Or(cmp.Compare(p.Source, other.Source), cmp.Compare(p.Index, other.Index)) > 0
}
