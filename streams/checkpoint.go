package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/events"
)

const (
	maxCheckpointBytes   = 256 << 20
	checkpointChunkBytes = 512 << 10
	subjectManifest      = prefixCheckpoints + "manifest"
	prefixParts          = prefixCheckpoints + "part."
)

// manifest makes one of two slots of chunks the current checkpoint. A new one
// goes into the other slot, so a save that stops halfway harms nothing.
type manifest struct {
	Through Sequence `json:"through"`
	// Record is the hash of the log's record at Through, which ties the checkpoint to this history.
	Record events.Hash `json:"record"`
	// Losses is that of the log's reach. A fold from before a loss knows records that the log does not.
	Losses int `json:"losses,omitempty"`
	// Feeds has the ends that the feeds had reached. A ledger that starts from here offers no earlier notice.
	Feeds  map[Feed]feedEnd `json:"feeds"`
	Slot   int              `json:"slot"`
	Chunks int              `json:"chunks"`
	Digest events.Hash      `json:"digest"`
}

func (m manifest) chunkSubject(i int) string {
	return fmt.Sprintf("%s%d.%d", prefixCheckpoints, m.Slot, i)
}

// SaveCheckpoint replaces the checkpoint with a fold of the log through a
// sequence. Of ledgers that save at once, one succeeds for them all.
func (l *Log) SaveCheckpoint(ctx context.Context, through Sequence, data []byte) error {
	if len(data) > maxCheckpointBytes {
		return fmt.Errorf("%w: a checkpoint of %d bytes is over the limit of %d", ErrInvalid, len(data), maxCheckpointBytes)
	}
	standing, err := l.witness.admit(ctx)
	if err != nil {
		return err
	}
	record, _, err := l.At(ctx, through)
	if err != nil {
		return err
	}
	// Every write expects the one before it, starting from before the manifest
	// is read, so a saver that is overtaken stops before it touches a slot in use.
	info, err := l.wire.info(ctx, streamCheckpoints)
	if err != nil {
		return err
	}
	current, _, err := l.manifest(ctx)
	if err != nil {
		return err
	}
	next := manifest{Through: through, Record: record.Hash, Slot: 1 - current.Slot, Digest: events.Sum(data)}
	next.Losses, next.Feeds = standing.known.Losses, map[Feed]feedEnd{}
	for feed, relay := range l.relays {
		next.Feeds[feed] = relay.end()
	}
	var messages []*nats.Msg
	for chunk := range slices.Chunk(data, checkpointChunkBytes) {
		messages = append(messages, &nats.Msg{Subject: next.chunkSubject(next.Chunks), Data: chunk})
		next.Chunks++
	}
	encoded, err := json.Marshal(next)
	if err != nil {
		return err
	}
	last := info.State.LastSeq
	for _, msg := range append(messages, &nats.Msg{Subject: subjectManifest, Data: encoded}) {
		msg.Header = nats.Header{jetstream.ExpectedLastSeqHeader: {decimal(last)}}
		if last, err = l.wire.store(ctx, msg); errors.Is(err, ErrConflict) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// LoadCheckpoint returns the checkpoint, or zero and nil if there is none that
// is whole and belongs to this log.
func (l *Log) LoadCheckpoint(ctx context.Context) (Sequence, []byte, error) {
	// Another ledger may replace the checkpoint while it is being read.
	for range 3 {
		current, found, err := l.manifest(ctx)
		if !found || current.Losses != l.witness.standing().known.Losses || len(current.Feeds) != len(l.relays) {
			return 0, nil, err
		}
		record, found, err := l.At(ctx, current.Through)
		if !found || record.Hash != current.Record {
			return 0, nil, err
		}
		var data []byte
		for i := range min(current.Chunks, maxCheckpointBytes/checkpointChunkBytes) {
			chunk, _, err := l.wire.get(ctx, streamCheckpoints, query{LastOf: current.chunkSubject(i)})
			if err != nil {
				return 0, nil, err
			}
			data = append(data, chunk.Data...)
		}
		if events.Sum(data) == current.Digest {
			for feed, relay := range l.relays {
				relay.resume(current.Feeds[feed])
			}
			return current.Through, data, nil
		}
	}
	return 0, nil, nil
}

// SaveCheckpointPart stores, under their Sum, bytes that many checkpoints have in common.
func (l *Log) SaveCheckpointPart(ctx context.Context, data []byte) error {
	_, err := l.wire.store(ctx, &nats.Msg{Subject: prefixParts + string(events.Sum(data)), Data: data})
	return err
}

// DropCheckpointPart frees the room of a part that no checkpoint needs any more.
func (l *Log) DropCheckpointPart(ctx context.Context, sum events.Hash) error {
	_, err := l.wire.store(ctx, &nats.Msg{Subject: prefixParts + string(sum)})
	return err
}

// LoadCheckpointPart returns the part that has a Sum, if it is there and whole.
func (l *Log) LoadCheckpointPart(ctx context.Context, sum events.Hash) ([]byte, bool, error) {
	msg, found, err := l.wire.get(ctx, streamCheckpoints, query{LastOf: prefixParts + string(sum)})
	return msg.Data, found && events.Sum(msg.Data) == sum, err
}

func (l *Log) manifest(ctx context.Context) (current manifest, found bool, err error) {
	msg, found, err := l.wire.get(ctx, streamCheckpoints, query{LastOf: subjectManifest})
	found = found && json.Unmarshal(msg.Data, &current) == nil
	return current, found, err
}
