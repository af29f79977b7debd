package personal

import (
	"encoding/json"
	"time"

	"github.com/opledger/opledger/events"
)

const secretBytes = 32

// Key is a data key.
type Key struct {
	ID events.DataKeyID
	// Until ends the period in which the key encrypts. The permanent key has none.
	Until  time.Time
	Secret [secretBytes]byte
}

// Period returns how long one key encrypts, which is how much longer than keep a value may
// stay readable. A keep of zero means for ever.
func Period(keep time.Duration) time.Duration {
	const day = 24 * time.Hour
	if keep == 0 {
		return day
	}
	return min(day, keep/30)
}

// NewKey returns a key whose secret comes from fill, which outside a simulation is crypto/rand.Read.
func NewKey(id events.DataKeyID, until time.Time, fill func([]byte) (int, error)) Key {
	key := Key{ID: id, Until: until}
	_, _ = fill(key.Secret[:]) // It never fails.
	return key
}

type storedKey struct {
	Until  time.Time `json:"until,omitzero"`
	Secret []byte    `json:"secret"`
}

// Encode returns the bytes to store.
func (k Key) Encode() []byte {
	data, _ := json.Marshal(storedKey{k.Until, k.Secret[:]}) // Only a year beyond 9999 fails.
	return data
}

// DecodeKeys reads stored keys. One that cannot be read is left out, and so counts as lost.
func DecodeKeys(stored map[events.DataKeyID][]byte) []Key {
	var keys []Key
	for id, data := range stored {
		var key storedKey
		if json.Unmarshal(data, &key) == nil && len(key.Secret) == secretBytes {
			keys = append(keys, Key{ID: id, Until: key.Until, Secret: [secretBytes]byte(key.Secret)})
		}
	}
	return keys
}
