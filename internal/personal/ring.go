// Package personal encrypts the fields that can hold personal data, so that
// destroying one small key erases them from the log and from all its copies.
package personal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/opledger/opledger/events"
)

// ErrUnreadable marks a value whose data key is destroyed or lost.
var ErrUnreadable = errors.New("its data key is destroyed or lost")

const digestBytes = 16

// Ring is a set of data keys. It never changes, so it is safe for concurrent use.
type Ring struct {
	keys map[events.DataKeyID]readyKey
}

type readyKey struct {
	Key
	cipher cipher.AEAD
}

// With returns a ring that also has some keys.
func (r Ring) With(keys ...Key) Ring {
	ring := Ring{keys: make(map[events.DataKeyID]readyKey, len(r.keys)+len(keys))}
	maps.Copy(ring.keys, r.keys)
	for _, key := range keys {
		// Neither fails for a key of this length.
		block, _ := aes.NewCipher(key.Secret[:])
		aead, _ := cipher.NewGCM(block)
		ring.keys[key.ID] = readyKey{key, aead}
	}
	return ring
}

// From returns a ring without the keys before oldest. The permanent key stays.
func (r Ring) From(oldest events.DataKeyID) Ring {
	ring := r.With()
	maps.DeleteFunc(ring.keys, func(id events.DataKeyID, _ readyKey) bool { return id != events.PermanentDataKey && id < oldest })
	return ring
}

// Key returns one of the ring's keys.
func (r Ring) Key(id events.DataKeyID) (Key, bool) {
	key, ok := r.keys[id]
	return key.Key, ok
}

// Keys returns the ring's keys, in order.
func (r Ring) Keys() []Key {
	keys := make([]Key, 0, len(r.keys))
	for _, id := range slices.Sorted(maps.Keys(r.keys)) {
		keys = append(keys, r.keys[id].Key)
	}
	return keys
}

// Newest returns the ring's last key, or the zero one if it has none.
func (r Ring) Newest() Key {
	if keys := r.Keys(); len(keys) > 0 {
		return keys[len(keys)-1]
	}
	return Key{}
}

// ExpiredThrough returns the last key whose period ended by a time, or the permanent
// key if none did. Periods follow each other, so every key before it has expired too.
func (r Ring) ExpiredThrough(cutoff time.Time) events.DataKeyID {
	last := events.PermanentDataKey
	for _, key := range r.Keys() {
		if key.Until.After(cutoff) {
			break
		}
		last = key.ID
	}
	return last
}

// Identity tells the ring's permanent key from any other, and reveals nothing of it.
func (r Ring) Identity() string { return base64.RawStdEncoding.EncodeToString(r.digest("", "", "")) }

// Encrypt encrypts a field of an order. The ring must have that key and the permanent one.
func (r Ring) Encrypt(id events.DataKeyID, order events.OrderID, field, value string) events.Encrypted {
	aead, digest := r.keys[id].cipher, r.digest(order, field, value)
	// The nonce comes from the digest, so it repeats only with the same value.
	data := aead.Seal(nil, digest[:aead.NonceSize()], []byte(value), digest)
	return events.Encrypted{DataKey: id, Digest: base64.RawStdEncoding.EncodeToString(digest), Data: base64.RawStdEncoding.EncodeToString(data)}
}

// Decrypt fails with ErrUnreadable unless the ring has the very key that encrypted the value.
func (r Ring) Decrypt(value events.Encrypted) (string, error) {
	key, found := r.keys[value.DataKey]
	digest, digestErr := base64.RawStdEncoding.DecodeString(value.Digest)
	data, dataErr := base64.RawStdEncoding.DecodeString(value.Data)
	if !found || digestErr != nil || dataErr != nil || len(digest) != digestBytes {
		return "", ErrUnreadable
	}
	text, err := key.cipher.Open(data[:0], digest[:key.cipher.NonceSize()], data, digest)
	if err != nil {
		return "", ErrUnreadable
	}
	return string(text), nil
}

// digest includes the order, so that nobody can see that two orders share a bank account.
func (r Ring) digest(order events.OrderID, field, value string) []byte {
	permanent := r.keys[events.PermanentDataKey]
	mac := hmac.New(sha256.New, permanent.Secret[:])
	fmt.Fprintf(mac, "%d:%s%d:%s%s", len(order), order, len(field), field, value)
	return mac.Sum(nil)[:digestBytes]
}
