package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/personal"
)

// CheckDataKeys fails if a key that the log names is not among those that stored returns. It writes nothing.
func (l *Ledger) CheckDataKeys(ctx context.Context, stored func(context.Context) (map[events.DataKeyID][]byte, error)) error {
	// A key is stored before the log names it, so the log is read first.
	named, err := l.nameDataKeys(ctx, events.DataKeysChanged{})
	if err != nil || named.Permanent == "" {
		return err
	}
	keys, err := stored(ctx)
	if err != nil {
		return err
	}
	ring := personal.Ring{}.With(personal.DecodeKeys(keys)...)
	if ring.Identity() != named.Permanent {
		return ErrPermanentKeyLost
	}
	// A running ledger may have destroyed an expired key meanwhile.
	later, err := l.nameDataKeys(ctx, events.DataKeysChanged{})
	if err != nil {
		return err
	}
	for id := later.Oldest; id <= named.Newest; id++ {
		if _, found := ring.Key(id); !found {
			return fmt.Errorf("data key %d is lost, so the personal data of its day can be neither shown nor sent; "+
				"put it back with `ledger restore --keys DIR`", id)
		}
	}
	return nil
}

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
	stored, err := l.config.Keys.All(ctx)
	if err != nil {
		return 0, err
	}
	for _, key := range ring.Keys() {
		if key.ID > named.Newest || stored[key.ID] != nil {
			continue
		}
		if err := l.config.Keys.PutBack(ctx, key.ID, key.Encode()); err != nil {
			return added, err
		}
		added++
	}
	return added, nil
}
