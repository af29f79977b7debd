package simulation

import (
	"context"
	"maps"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/personal"
	"github.com/opledger/opledger/streams"
)

// memoryKeys keeps the contract of streams.DataKeys.
type memoryKeys struct {
	w    *world
	keys map[events.DataKeyID][]byte
	// ever has every key that was stored, so that the checker can read what the ledger no longer can.
	ever personal.Ring
	// keep is the run's keep_personal_data.
	keep time.Duration
}

func newMemoryKeys(w *world) memoryKeys {
	return memoryKeys{w: w, keys: map[events.DataKeyID][]byte{}, keep: pick(w.dice, 0, 0, 7*day, 30*day)}
}

func (k *memoryKeys) All(context.Context) (map[events.DataKeyID][]byte, error) {
	if err := k.w.log.reach(); err != nil {
		return nil, err
	}
	return maps.Clone(k.keys), nil
}

func (k *memoryKeys) Put(_ context.Context, id events.DataKeyID, data []byte) error {
	if err := k.w.log.reach(); err != nil {
		return err
	}
	if k.keys[id] != nil {
		return streams.ErrConflict
	}
	k.keys[id], k.ever = data, k.ever.With(personal.DecodeKeys(map[events.DataKeyID][]byte{id: data})...)
	// The answer may be lost, or the process may crash, with the key stored.
	return k.w.log.reach()
}

func (k *memoryKeys) PutBack(_ context.Context, id events.DataKeyID, data []byte) error {
	err := k.w.log.reach()
	if err == nil {
		k.keys[id] = data
	}
	return err
}

func (k *memoryKeys) Destroy(_ context.Context, id events.DataKeyID) error {
	err := k.w.log.reach()
	if err == nil {
		delete(k.keys, id)
	}
	return err
}

// inClear returns a stored intent as it was submitted.
func (k *memoryKeys) inClear(intent events.Intent) events.Intent {
	for _, field := range intent.PersonalFields() {
		if *field.Encrypted != (events.Encrypted{}) {
			text, err := k.ever.Decrypt(*field.Encrypted)
			must(err)
			*field.Clear, *field.Encrypted = text, events.Encrypted{}
		}
	}
	return intent
}

// fill gives secrets that a replay of the seed gives again.
func (w *world) fill(secret []byte) (int, error) {
	for i := range secret {
		secret[i] = byte(w.Uint64())
	}
	return len(secret), nil
}
