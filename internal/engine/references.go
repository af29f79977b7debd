package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/archive"
)

const (
	keyBytes       = 15
	idBytes        = 17
	entryBytes     = keyBytes + idBytes
	entriesPerPart = 2048
)

// references finds a payment or a technical cancel by its provider reference. It is a fold of the
// records that are not archived yet, and asks the archive about the rest. Its entries hold no
// pointer, so the collector never reads them; as subjects of a stream they would be a quarter of its work.
type references struct {
	archive *archive.Archive

	mu    sync.RWMutex
	byKey map[[keyBytes]byte]owner
	savedReferences
	unsaved map[events.Hash][]byte
	// dropped names the parts that the next checkpoint no longer needs.
	dropped []events.Hash
}

// owner is an operation's id, and a sequence no earlier than the record that named it.
type owner struct {
	id [idBytes]byte
	by streams.Sequence
}

// savedReferences is the fold within a checkpoint. All but the newest entries are in parts, which checkpoints share.
type savedReferences struct {
	// Archived is the segment up to which the archive answers instead.
	Archived archive.Segment `json:"archived,omitzero"`
	Parts    []referencePart `json:"parts"`
	Newest   []byte          `json:"newest"`
	// Through is the record of the last entry.
	Through streams.Sequence `json:"through"`
}

type referencePart struct {
	Sum     events.Hash      `json:"sum"`
	Through streams.Sequence `json:"through"`
}

func newReferences(a *archive.Archive) *references {
	return &references{archive: a, byKey: map[[keyBytes]byte]owner{}, unsaved: map[events.Hash][]byte{}}
}

func referenceKey(account events.AccountName, ref events.Reference) [keyBytes]byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(account), account, ref))
	return [keyBytes]byte(sum[:])
}

func (r *references) fold(stored *streams.Stored) {
	record := &stored.Record
	for account, reference := range record.IndexedReferences() {
		// A record's entity is valid, and so is its shard and 32 more hexadecimal digits.
		id, _ := hex.DecodeString(record.Entity.Shard() + string(record.Entity[len(record.Entity)-32:]))
		r.add(referenceKey(account, reference), owner{[idBytes]byte(id), stored.Sequence})
	}
}

func (r *references) add(key [keyBytes]byte, o owner) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A checkpoint's references may be ahead of the rest of it, so a start folds some records again.
	if o.by < r.Through || uint64(o.by) <= r.Archived.Last {
		return
	}
	r.byKey[key], r.Newest, r.Through = o, append(append(r.Newest, key[:]...), o.id[:]...), o.by
	if len(r.Newest) >= entriesPerPart*entryBytes {
		sum := events.Sum(r.Newest)
		r.Parts, r.unsaved[sum], r.Newest = append(r.Parts, referencePart{sum, o.by}), r.Newest, nil
	}
}

// trim forgets what the archive has up to a segment.
func (r *references) trim(archived archive.Segment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if archived.Last <= r.Archived.Last {
		return
	}
	r.Archived = archived
	end := streams.Sequence(archived.Last)
	// A map never gives memory back, so it is made anew.
	kept := map[[keyBytes]byte]owner{}
	for key, o := range r.byKey {
		if o.by > end {
			kept[key] = o
		}
	}
	if r.byKey = kept; r.Through <= end {
		r.Newest = nil
	}
	for len(r.Parts) > 0 && r.Parts[0].Through <= end {
		delete(r.unsaved, r.Parts[0].Sum)
		r.dropped, r.Parts = append(r.dropped, r.Parts[0].Sum), r.Parts[1:]
	}
}

// find returns "" if no operation has a provider reference.
func (r *references) find(ctx context.Context, account events.AccountName, ref events.Reference) (events.OperationID, error) {
	r.mu.RLock()
	o, found := r.byKey[referenceKey(account, ref)]
	archived := r.Archived
	r.mu.RUnlock()
	switch {
	case found:
		return events.OperationID(fmt.Sprintf("%s_%x_%x", events.EntityOperation, o.id[:1], o.id[1:])), nil
	case archived.Last == 0 || ref == "":
		return "", nil
	case r.archive == nil:
		return "", fmt.Errorf("%w: older records are archived, and the settings have no [archive]", streams.ErrUnavailable)
	}
	entity, _, err := r.archive.Owner(ctx, archived, account, ref)
	if err != nil {
		return "", fmt.Errorf("%w: %w", streams.ErrUnavailable, err)
	}
	return events.OperationID(entity), nil
}

// save stores the parts that are new, and then a checkpoint. Once that has replaced the last one, it empties the parts that only that needed.
func (r *references) save(ctx context.Context, log *streams.Log, checkpoint func(savedReferences) error) error {
	r.mu.RLock()
	saved, parts, dropped := r.savedReferences, maps.Clone(r.unsaved), slices.Clone(r.dropped)
	r.mu.RUnlock()
	for sum, part := range parts {
		if err := log.SaveCheckpointPart(ctx, part); err != nil {
			return err
		}
		r.mu.Lock()
		delete(r.unsaved, sum)
		r.mu.Unlock()
	}
	if err := checkpoint(saved); err != nil {
		return err
	}
	for _, sum := range dropped {
		if err := log.DropCheckpointPart(ctx, sum); err != nil {
			return err
		}
		r.mu.Lock()
		r.dropped = slices.DeleteFunc(r.dropped, func(other events.Hash) bool { return other == sum })
		r.mu.Unlock()
	}
	return nil
}

// load takes over a checkpoint's fold, less what has been archived since. It changes nothing, and says so, if a part is missing.
func (r *references) load(ctx context.Context, log *streams.Log, saved savedReferences, archived archive.Segment) (whole bool, err error) {
	loaded := newReferences(nil)
	loaded.savedReferences = saved
	loaded.trim(archived)
	put := func(entries []byte, by streams.Sequence) {
		for ; len(entries) >= entryBytes; entries = entries[entryBytes:] {
			loaded.byKey[[keyBytes]byte(entries)] = owner{[idBytes]byte(entries[keyBytes:]), by}
		}
	}
	for _, part := range loaded.Parts {
		entries, found, err := log.LoadCheckpointPart(ctx, part.Sum)
		if !found {
			return false, err
		}
		put(entries, part.Through)
	}
	put(loaded.Newest, loaded.Through)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.savedReferences, r.byKey, r.dropped = loaded.savedReferences, loaded.byKey, loaded.dropped
	return true, nil
}

// index is what the follower has folded, as the ledger reads it.
type index struct {
	board      *board
	references *references
}

func (i index) Watches(entity events.EntityID) bool { return i.board.has(entity) }

func (i index) Forgotten(tag events.OrderTag) []events.OperationID { return i.board.forgottenWith(tag) }

func (i index) Lookup(ctx context.Context, account events.AccountName, ref events.Reference) (events.OperationID, error) {
	return i.references.find(ctx, account, ref)
}
