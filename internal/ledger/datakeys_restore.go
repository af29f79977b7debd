package ledger

import (
	"context"
	"errors"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/personal"
	"github.com/opledger/opledger/streams"
)

// RestoreDataKeys puts back, from a backup's keys, those that the store has lost, and counts them.
// It brings back none that was destroyed for its age.
func (l *Ledger) RestoreDataKeys(ctx context.Context, backedUp map[events.DataKeyID][]byte) (added int, err error) {
	named, err := l.nameDataKeys(ctx, events.DataKeysChanged{})
	if err != nil {
		return 0, err
	}
	ring := personal.Ring{}.With(personal.DecodeKeys(backedUp)...).From(named.Oldest)
	if ring.Identity() != named.Permanent {
		return 0, errors.New("the backup does not have this store's data keys: it is another store's, or from before the upgrade")
	}
	for _, key := range ring.Keys() {
		if key.ID > named.Newest {
			break
		}
		if err := l.config.Keys.Put(ctx, key.ID, key.Encode()); err == nil {
			added++
		} else if !errors.Is(err, streams.ErrConflict) {
			return added, err
		}
	}
	return added, nil
}
