package streams

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// FeedMessage is a notice as its feed holds it.
type FeedMessage struct {
	Sequence uint64
	// Time is when the server stored it.
	Time    time.Time
	Subject string
	Data    []byte
}

// Bookmark is how far a feed has been pushed to a subscriber. A JetStream consumer
// would not do: it redelivers out of order, and to any ledger that asks.
type Bookmark struct {
	// Through is the last message taken from the feed, and Time when that was stored.
	Through uint64    `json:"through"`
	Time    time.Time `json:"time"`
	// Open lists, in order, those that were taken and are not yet acknowledged.
	Open []uint64 `json:"open,omitempty"`
	// Holder is the process that is pushing, if any.
	Holder string `json:"holder,omitempty"`
	// Revision is zero for a bookmark that was never saved.
	Revision uint64 `json:"-"`
}

// Subscriber reads a feed for one receiver, and keeps its bookmark.
type Subscriber struct {
	wire    *wire
	feed    Feed
	subject string
}

// Subscriber does no I/O. A bad name is ErrInvalid.
func (l *Log) Subscriber(feed Feed, name string) (*Subscriber, error) {
	if !isName(name) {
		return nil, fmt.Errorf("%w: a subscriber's name is 1 to 64 letters, digits, hyphens or underscores", ErrInvalid)
	}
	return &Subscriber{wire: l.wire, feed: feed, subject: prefixBookmarks + feed.Name() + "." + name}, nil
}

// Bookmark returns the bookmark as it was last saved.
func (s *Subscriber) Bookmark(ctx context.Context) (Bookmark, error) {
	msg, found, err := s.wire.get(ctx, streamBookmarks, query{LastOf: s.subject})
	if err == nil && !found {
		msg, found, err = s.overlooked(ctx)
	}
	if !found {
		return Bookmark{}, err
	}
	bookmark := Bookmark{Revision: msg.Sequence}
	if err := json.Unmarshal(msg.Data, &bookmark); err != nil {
		return Bookmark{}, fmt.Errorf("%w: the bookmark %s: %w", ErrDamaged, s.subject, err)
	}
	return bookmark, nil
}

// overlooked tells a bookmark that was never saved from one that the server cannot read. That one fails
// every Save, which would pass for another ledger's turn.
func (s *Subscriber) overlooked(ctx context.Context) (message, bool, error) {
	held, err := s.wire.extent(ctx, streamBookmarks, s.subject)
	if err != nil || held.BySubject[s.subject] == 0 {
		return message{}, false, err
	}
	// Another ledger may have saved the first one meanwhile.
	msg, found, err := s.wire.get(ctx, streamBookmarks, query{LastOf: s.subject})
	if err == nil && !found {
		err = fmt.Errorf("%w: the bookmark %s cannot be read on %s. Check the disk. Restart the ledger if the server is embedded; "+
			"otherwise see \"Damage that stops the server\" in docs/damage.md", ErrDamaged, s.subject, held.Node)
	}
	return msg, found, err
}

// Save replaces the bookmark's revision and returns the new one, or fails with ErrConflict.
func (s *Subscriber) Save(ctx context.Context, bookmark Bookmark) (uint64, error) {
	data, err := json.Marshal(bookmark)
	if err != nil {
		return 0, err
	}
	header := nats.Header{jetstream.ExpectedLastSubjSeqHeader: {decimal(bookmark.Revision)}}
	return s.wire.store(ctx, &nats.Msg{Subject: s.subject, Header: header, Data: data})
}

// After returns the feed's first message after a sequence.
func (s *Subscriber) After(ctx context.Context, sequence uint64) (FeedMessage, bool, error) {
	return s.get(ctx, query{Sequence: sequence + 1, NextOf: ">"})
}

// Last returns the sequence of the feed's last message.
func (s *Subscriber) Last(ctx context.Context) (uint64, error) {
	info, err := s.wire.info(ctx, string(s.feed))
	return info.State.LastSeq, err
}

// Align checks a bookmark against the feed. After a loss the feed gives its sequences out
// again, so a bookmark whose message is not there goes by its time, as a new one does.
func (s *Subscriber) Align(ctx context.Context, bookmark Bookmark) (Bookmark, error) {
	if bookmark.Through > 0 {
		if last, found, err := s.get(ctx, query{Sequence: bookmark.Through}); err != nil || found && last.Time.Equal(bookmark.Time) {
			return bookmark, err
		}
	}
	// The end is read first, so that a message which arrives meanwhile is not passed over.
	through, err := s.Last(ctx)
	if err != nil {
		return bookmark, err
	}
	next, found, err := s.get(ctx, query{Since: time.Unix(0, 0).Add(max(bookmark.Time.Sub(time.Unix(0, 0)), 0) + 1), NextOf: ">"})
	if found {
		through = next.Sequence - 1
	}
	bookmark.Through = through
	for len(bookmark.Open) > 0 && bookmark.Open[len(bookmark.Open)-1] > through {
		bookmark.Open = bookmark.Open[:len(bookmark.Open)-1]
	}
	return bookmark, err
}

func (s *Subscriber) get(ctx context.Context, q query) (FeedMessage, bool, error) {
	msg, found, err := s.wire.get(ctx, string(s.feed), q)
	return FeedMessage{Sequence: msg.Sequence, Time: msg.Time, Subject: msg.Subject, Data: msg.Data}, found, err
}
