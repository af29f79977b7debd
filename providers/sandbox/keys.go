package sandbox

import (
	"crypto/sha256"
	"time"
)

// keyStore remembers the reply to each idempotency key for the provider's shortest promised time.
type keyStore struct {
	lifetime time.Duration
	entries  map[string]*keyEntry
	byAge    []*keyEntry
}

type keyEntry struct {
	key       string
	expires   time.Time
	digest    [sha256.Size]byte
	requestID string
	status    int // zero while the request is in flight
	body      []byte
}

func (k *keyStore) find(key string, now time.Time) *keyEntry {
	for len(k.byAge) > 0 && !k.byAge[0].expires.After(now) {
		k.forget(k.byAge[0])
		k.byAge[0] = nil
		k.byAge = k.byAge[1:]
	}
	return k.entries[key]
}

// begin marks the call's key as in use. A call without a key gets an entry that nobody can find.
func (k *keyStore) begin(c *call, now time.Time) *keyEntry {
	entry := &keyEntry{key: c.scopedKey(), expires: now.Add(k.lifetime), digest: c.digest, requestID: c.requestID}
	if entry.key != "" {
		k.entries[entry.key] = entry
		k.byAge = append(k.byAge, entry)
	}
	return entry
}

func (k *keyStore) finish(entry *keyEntry, r reply) {
	if r.unstored {
		k.forget(entry)
		return
	}
	entry.status, entry.body = r.status, r.body
}

func (k *keyStore) forget(entry *keyEntry) {
	if k.entries[entry.key] == entry {
		delete(k.entries, entry.key)
	}
}
