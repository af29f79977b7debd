package streams

import (
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// The feeds.
const (
	FeedOutcomes    Feed = "LEDGER_OUTCOMES"
	FeedFulfilments Feed = "LEDGER_FULFILMENTS"
	FeedOrders      Feed = "LEDGER_ORDERS"
)

// The streams' names.
const (
	streamLog         = "LEDGER"
	streamIntents     = "LEDGER_INTENTS"
	streamOutcomes    = string(FeedOutcomes)
	streamFulfilments = string(FeedFulfilments)
	streamOrders      = string(FeedOrders)
	streamCheckpoints = "LEDGER_CHECKPOINTS"
	streamMarks       = "LEDGER_MARKS"
	streamKeys        = "LEDGER_KEYS"
	streamBookmarks   = "LEDGER_BOOKMARKS"
)

// The prefixes of the streams' subjects.
const (
	prefixEvents      = "ledger.events."
	prefixIntents     = "ledger.intents."
	prefixOutcomes    = "ledger.outcomes."
	prefixFulfilments = "ledger.fulfilments."
	prefixOrders      = "ledger.orders."
	prefixCheckpoints = "ledger.checkpoints."
	prefixMarks       = "ledger.marks."
	prefixKeys        = "ledger.keys."
	prefixBookmarks   = "ledger.bookmarks."
)

// layout is every stream of a store. Each row is created, replicated, watched
// for loss and backed up as its role says; nats.conf gives it its rights.
//
// A backup copies the streams in this order. The log follows the queue and the
// feeds, so no feed is ahead of it and no intent is missing from both it and
// the queue.
var layout = []stream{
	{streamMarks, prefixMarks, roleNotes, "The ledger's notes about its store"},
	{streamCheckpoints, prefixCheckpoints, roleNotes, "A fold of the log that shortens start-up"},
	{streamBookmarks, prefixBookmarks, roleBookmarks, "How far each feed has been pushed to each subscriber"},
	{streamIntents, prefixIntents, roleQueue, "Published intents that the ledger has yet to record"},
	{streamOutcomes, prefixOutcomes, roleFeed, "Each operation's changes of state"},
	{streamFulfilments, prefixFulfilments, roleFeed, "Each order's fulfilment decision"},
	{streamOrders, prefixOrders, roleFeed, "Each order's totals and disputes, as they change"},
	{streamLog, prefixEvents, roleLog, "The ledger's history"},
	{streamKeys, prefixKeys, roleKeys, "The keys that protect personal data"},
}

// stream is a row of the layout.
type stream struct {
	name, prefix string
	role         role
	description  string
}

// role says what a stream holds, and so what its loss means.
type role string

const (
	// roleLog holds the records. A loss stops the ledger.
	roleLog role = "log"
	// roleFeed holds notices. What it loses is announced again from the log.
	roleFeed role = "feed"
	// roleQueue holds messages until they are recorded. What it loses must be published again.
	roleQueue role = "queue"
	// roleKeys holds the data keys, which are deleted as they expire. The log says which
	// should exist, and a backup has them in a file of their own.
	roleKeys role = "keys"
	// roleNotes holds one value for each subject, which the ledger can do without. It is not backed up.
	roleNotes role = "notes"
	// roleBookmarks holds one value for each subscriber. Without it, the subscriber is sent its feed again.
	roleBookmarks role = "bookmarks"
)

const (
	// duplicateWindow is short because every id in it costs memory, and the
	// guards, not the ids, keep records unique.
	duplicateWindow = 10 * time.Second
	// noticeRetention is how long a feed keeps what all its consumers have acknowledged. Fulfilments go only once they are archived.
	noticeRetention = 30 * 24 * time.Hour
	maxIntentBytes  = 256 << 10
	maxIntents      = 1_000_000
)

// streamNamed returns a row of the layout, or the zero row.
func streamNamed(name string) stream {
	if i := slices.IndexFunc(layout, func(s stream) bool { return s.name == name }); i >= 0 {
		return layout[i]
	}
	return stream{}
}

// backedUp names the streams that a backup has, in the order in which they are copied.
func backedUp() []string {
	var names []string
	for _, stream := range layout {
		if stream.role != roleNotes && stream.role != roleKeys {
			names = append(names, stream.name)
		}
	}
	return names
}

// config returns the settings with which the stream is created.
func (s stream) config(replicas int) jetstream.StreamConfig {
	c := jetstream.StreamConfig{
		Name: s.name, Description: s.description, Subjects: []string{s.prefix + ">"},
		Storage: jetstream.FileStorage, Replicas: max(replicas, 1), Compression: jetstream.NoCompression,
		Retention: jetstream.LimitsPolicy, Discard: jetstream.DiscardNew,
		MaxMsgs: -1, MaxBytes: -1, MaxMsgsPerSubject: -1, MaxMsgSize: -1,
		Duplicates: duplicateWindow, DenyDelete: true, DenyPurge: true,
	}
	switch s.role {
	case roleLog:
		c.AllowAtomicPublish, c.AllowDirect = true, true
	case roleFeed:
		c.AllowAtomicPublish, c.AllowDirect = true, true
		if s.name != streamFulfilments {
			c.Metadata = map[string]string{metaKeep: noticeRetention.String()}
		}
	case roleQueue:
		c.Retention, c.MaxMsgs, c.MaxMsgSize = jetstream.WorkQueuePolicy, maxIntents, maxIntentBytes
		keepEveryID(&c)
	case roleKeys:
		c.DenyDelete = false
	case roleNotes, roleBookmarks:
		c.MaxMsgsPerSubject = 1
	}
	return c
}
