package engine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
)

const (
	keyBytes       = 15
	idBytes        = 17
	entryBytes     = keyBytes + idBytes
	entriesPerPart = 2048
)

// references finds a payment or a technical cancel by its provider reference. It is a fold of the
// log. Its entries hold no pointer, so the collector never reads them; as
// subjects of a stream they would be a quarter of its work.
type references struct {
	mu    sync.RWMutex
	byKey map[[keyBytes]byte][idBytes]byte
	savedReferences
	unsaved map[events.Hash][]byte
}

// savedReferences is the index within a checkpoint. Older entries are in parts,
// each of which begins with a line that names the one before it.
type savedReferences struct {
	LastPart events.Hash `json:"last_part"`
	Newest   []byte      `json:"newest"`
}

func newReferences() *references {
	return &references{byKey: map[[keyBytes]byte][idBytes]byte{}, unsaved: map[events.Hash][]byte{}}
}

func referenceKey(account events.AccountName, ref events.Reference) [keyBytes]byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(account), account, ref))
	return [keyBytes]byte(sum[:])
}

func (r *references) fold(record *events.Record) {
	for account, reference := range record.IndexedReferences() {
		// A record's entity is valid, and so is its shard and 32 more hexadecimal digits.
		id, _ := hex.DecodeString(record.Entity.Shard() + string(record.Entity[len(record.Entity)-32:]))
		r.add(referenceKey(account, reference), [idBytes]byte(id))
	}
}

func (r *references) add(key [keyBytes]byte, id [idBytes]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byKey[key], r.Newest = id, append(append(r.Newest, key[:]...), id[:]...)
	if len(r.Newest) >= entriesPerPart*entryBytes {
		part := slices.Concat([]byte(r.LastPart+"\n"), r.Newest)
		r.savedReferences = savedReferences{LastPart: events.Sum(part)}
		r.unsaved[r.LastPart] = part
	}
}

func (r *references) find(account events.AccountName, ref events.Reference) (events.OperationID, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	id, ok := r.byKey[referenceKey(account, ref)]
	if !ok {
		return "", false
	}
	return events.OperationID(fmt.Sprintf("%s_%x_%x", events.EntityOperation, id[:1], id[1:])), true
}

// save stores the parts that are new. The result may be ahead of its checkpoint,
// which does no harm: a replay only adds the same entries again.
func (r *references) save(ctx context.Context, log *streams.Log) (savedReferences, error) {
	r.mu.RLock()
	saved, parts := r.savedReferences, maps.Clone(r.unsaved)
	r.mu.RUnlock()
	for hash, part := range parts {
		if err := log.SaveCheckpointPart(ctx, part); err != nil {
			return saved, err
		}
		r.mu.Lock()
		delete(r.unsaved, hash)
		r.mu.Unlock()
	}
	return saved, nil
}

// load fills an empty index. It leaves it empty, and says so, if a part is missing.
func (r *references) load(ctx context.Context, log *streams.Log, saved savedReferences) (whole bool, err error) {
	parts := [][]byte{saved.Newest}
	// Each part's name is its digest, so the chain cannot loop.
	for hash := saved.LastPart; hash != ""; {
		part, found, err := log.LoadCheckpointPart(ctx, hash)
		if !found {
			return false, err
		}
		previous, entries, _ := bytes.Cut(part, []byte("\n"))
		hash, parts = events.Hash(previous), append(parts, entries)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.savedReferences = saved
	for _, entries := range slices.Backward(parts) {
		for ; len(entries) >= entryBytes; entries = entries[entryBytes:] {
			r.byKey[[keyBytes]byte(entries)] = [idBytes]byte(entries[keyBytes:])
		}
	}
	return true, nil
}

// index is what the follower has folded, as the ledger reads it.
type index struct {
	board      *board
	references *references
}

func (i index) Watches(entity events.EntityID) bool { return i.board.has(entity) }

func (i index) Lookup(account events.AccountName, ref events.Reference) (events.OperationID, bool) {
	return i.references.find(account, ref)
}
