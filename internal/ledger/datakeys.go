package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/personal"
	"github.com/opledger/opledger/streams"
)

const (
	// TendDataKeysEvery is how often TendDataKeys should run.
	TendDataKeysEvery = time.Minute
	// A key is replaced a little early, so that no payment waits for its successor.
	keyLead = 2 * TendDataKeysEvery
	// maxKeyRaces bounds how often another process may be first to make a key.
	maxKeyRaces = 5
)

// ErrPermanentKeyLost stops a ledger: under a new permanent key, no repeat would match its operation.
var ErrPermanentKeyLost = errors.New("the store's permanent data key is missing, or is another store's; " +
	"put it back from any backup of this store with `ledger restore --keys DIR`")

var dataKeysEntity = events.NewEntityID(events.EntityDataKeys)

// KeyStore keeps the data keys, apart from the log. streams.DataKeys is the real one.
type KeyStore interface {
	All(ctx context.Context) (map[events.DataKeyID][]byte, error)
	// Put fails with streams.ErrConflict if the store has a key of that id.
	Put(ctx context.Context, id events.DataKeyID, data []byte) error
	// PutBack stores a key that the store has had, whatever it has now.
	PutBack(ctx context.Context, id events.DataKeyID, data []byte) error
	Destroy(ctx context.Context, id events.DataKeyID) error
}

// DataKeys is how the data keys stood when they were last tended.
type DataKeys struct {
	// Missing are the keys that should exist, and that neither the store nor this process has.
	Missing []events.DataKeyID
	// Mended counts the keys that the store lost and this process put back.
	Mended int

	ring personal.Ring
	// newest is the key that encrypts.
	newest personal.Key
}

// DataKeys returns how the data keys stand.
func (l *Ledger) DataKeys() DataKeys {
	if keys := l.dataKeys.Load(); keys != nil {
		return *keys
	}
	return DataKeys{}
}

// TendDataKeys makes the key that is due, destroys those that have expired, and puts
// back any that the store has lost. It never makes anew a key that the log names.
func (l *Ledger) TendDataKeys(ctx context.Context) error {
	_, err := l.dataKeysThat(ctx, func(DataKeys) bool { return false })
	return err
}

// dataKeysThat returns the data keys, after tending them unless they suffice as they are.
func (l *Ledger) dataKeysThat(ctx context.Context, suffice func(DataKeys) bool) (DataKeys, error) {
	if keys := l.DataKeys(); suffice(keys) {
		return keys, nil
	}
	// The name differs from the entity's, whose own turn is taken while its record is written.
	unlock, err := l.turn(ctx, dataKeysEntity+"/tend")
	if err != nil {
		return DataKeys{}, err
	}
	defer unlock()
	for range maxKeyRaces {
		if keys := l.DataKeys(); suffice(keys) {
			return keys, nil
		}
		if err = l.tendDataKeys(ctx); !errors.Is(err, streams.ErrConflict) {
			return l.DataKeys(), err
		}
	}
	return DataKeys{}, errContended
}

func (l *Ledger) tendDataKeys(ctx context.Context) error {
	// A key is stored before the log names it, so the log is read first.
	named, err := l.nameDataKeys(ctx, events.DataKeysChanged{})
	if err != nil {
		return err
	}
	stored, err := l.config.Keys.All(ctx)
	if err != nil {
		return err
	}
	keys := DataKeys{Mended: l.DataKeys().Mended, ring: l.DataKeys().ring.With(personal.DecodeKeys(stored)...)}
	if keys.ring, err = l.makeDueKeys(ctx, keys.ring, named); err != nil {
		return err
	}
	keys.newest = keys.ring.Newest()
	wanted := events.DataKeysChanged{Permanent: keys.ring.Identity(), Oldest: keys.ring.ExpiredThrough(l.erasedUntil()) + 1, Newest: keys.newest.ID}
	if named, err = l.nameDataKeys(ctx, wanted); err != nil {
		return err
	}
	if named.Permanent != wanted.Permanent {
		return ErrPermanentKeyLost
	}
	// This process stalled for longer than its newest key is kept, so it needs another.
	if keys.newest.ID < named.Oldest {
		return streams.ErrConflict
	}
	keys.ring = keys.ring.From(named.Oldest)
	for id := named.Oldest; id < keys.newest.ID; id++ {
		if _, found := keys.ring.Key(id); !found {
			keys.Missing = append(keys.Missing, id)
		}
	}
	mended, err := l.alignKeyStore(ctx, stored, named.Oldest)
	keys.Mended += mended
	l.dataKeys.Store(&keys)
	return err
}

// erasedUntil is the end of the last period whose personal data may no longer be read.
func (l *Ledger) erasedUntil() time.Time {
	if l.config.KeepPersonalData == 0 {
		return time.Time{}
	}
	return l.now().Add(-l.config.KeepPersonalData)
}

func (l *Ledger) makeDueKeys(ctx context.Context, ring personal.Ring, named events.DataKeysChanged) (personal.Ring, error) {
	_, hasPermanent := ring.Key(events.PermanentDataKey)
	if named.Permanent != "" && (!hasPermanent || ring.Identity() != named.Permanent) {
		return ring, ErrPermanentKeyLost
	}
	var due []personal.Key
	if !hasPermanent {
		due = append(due, personal.NewKey(events.PermanentDataKey, time.Time{}, l.config.Entropy))
	}
	if newest := ring.Newest(); newest.ID < named.Newest || newest.Until.Before(l.now().Add(keyLead)) {
		until := l.now().Add(personal.Period(l.config.KeepPersonalData))
		due = append(due, personal.NewKey(max(newest.ID, named.Newest)+1, until, l.config.Entropy))
	}
	for _, key := range due {
		if err := l.config.Keys.Put(ctx, key.ID, key.Encode()); err != nil {
			return ring, fmt.Errorf("store data key %d: %w", key.ID, err)
		}
	}
	return ring.With(due...), nil
}

// nameDataKeys moves the log's range of keys forward to include wanted's, and returns it.
func (l *Ledger) nameDataKeys(ctx context.Context, wanted events.DataKeysChanged) (events.DataKeysChanged, error) {
	named := func(last events.Record) (keys events.DataKeysChanged) {
		if len(last.Events) > 0 {
			keys, _ = last.Events[0].(events.DataKeysChanged)
		}
		return keys
	}
	last, err := l.Update(ctx, dataKeysEntity, itself, func(last events.Record) []events.Event {
		had := named(last)
		next := events.DataKeysChanged{Permanent: wanted.Permanent, Oldest: max(had.Oldest, wanted.Oldest), Newest: max(had.Newest, wanted.Newest)}
		if next == had || (had.Permanent != "" && had.Permanent != wanted.Permanent) {
			return nil
		}
		return []events.Event{next}
	})
	return named(last), err
}

// alignKeyStore destroys the stored keys before oldest, and puts back those that the store has lost.
func (l *Ledger) alignKeyStore(ctx context.Context, stored map[events.DataKeyID][]byte, oldest events.DataKeyID) (mended int, err error) {
	for _, key := range l.DataKeys().ring.From(oldest).Keys() {
		if stored[key.ID] != nil {
			continue
		}
		if err := l.config.Keys.PutBack(ctx, key.ID, key.Encode()); err != nil {
			return mended, fmt.Errorf("put back data key %d: %w", key.ID, err)
		}
		mended++
	}
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		if id == events.PermanentDataKey || id >= oldest {
			continue
		}
		if err := l.config.Keys.Destroy(ctx, id); err != nil {
			return mended, fmt.Errorf("destroy data key %d: %w", id, err)
		}
	}
	return mended, nil
}
