package streams

import (
	"context"

	"github.com/nats-io/nats.go"
)

// homeSubject is among the bookmarks, so that a backup carries it.
const homeSubject = prefixBookmarks + "home"

// Home returns the note of where the store last served a live account, if it has one.
func (l *Log) Home(ctx context.Context) ([]byte, error) {
	msg, _, err := l.wire.get(ctx, streamBookmarks, query{LastOf: homeSubject})
	return msg.Data, err
}

// SetHome replaces that note.
func (l *Log) SetHome(ctx context.Context, note []byte) error {
	_, err := l.wire.store(ctx, &nats.Msg{Subject: homeSubject, Data: note})
	return err
}
