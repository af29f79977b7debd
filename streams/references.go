package streams

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/opledger/opledger/events"
)

// ReferenceNotice lets Lookup find an operation by its provider's reference.
func ReferenceNotice(source Sequence, index int, account events.AccountName, ref events.Reference, op events.OperationID) Notice {
	return Notice{Source: source, Index: index, Subject: referenceSubject(account, ref), Data: []byte(op)}
}

// referenceSubject is a digest, so that any text is safe and the server's index stays small.
func referenceSubject(account events.AccountName, ref events.Reference) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(account), account, ref))
	return prefixReferences + base64.RawURLEncoding.EncodeToString(sum[:15])
}

// Lookup returns the operation that was last offered for a provider's reference.
func (l *Log) Lookup(ctx context.Context, account events.AccountName, ref events.Reference) (events.OperationID, bool, error) {
	subject := referenceSubject(account, ref)
	if notice, ok := l.relays[FeedReferences].find(subject); ok {
		return events.OperationID(notice.Data), true, nil
	}
	msg, found, err := l.wire.get(ctx, streamReferences, query{LastOf: subject})
	return events.OperationID(msg.Data), found, err
}
