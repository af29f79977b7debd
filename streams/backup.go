package streams

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/events"
)

const (
	backupFormat       = 1
	backupIndexFile    = "backup.json"
	snapshotChunkBytes = 128 << 10
	// snapshotPatience bounds the wait for a chunk, and for the server to finish a restore.
	snapshotPatience = 2 * time.Minute
	maxSnapshotTries = 20
)

var errInsideDecision = errors.New("the log ends inside a decision")

// backupIndex is written last, so only a whole backup has one.
type backupIndex struct {
	Format  int                 `json:"format"`
	Time    time.Time           `json:"time"`
	Streams map[string]snapshot `json:"streams"`
	// DataKeys is the digest of the keys' file.
	DataKeys events.Hash `json:"data_keys_sha256,omitempty"`
}

// snapshot describes one stream's file. Config and State are the server's own.
type snapshot struct {
	Config map[string]json.RawMessage `json:"config"`
	State  json.RawMessage            `json:"state"`
	Digest events.Hash                `json:"sha256,omitempty"`
}

func snapshotPath(dir, stream string) string { return filepath.Join(dir, stream+".snapshot") }

// Backup copies the store, while it serves, into a directory that is new or empty.
func Backup(ctx context.Context, nc *nats.Conn, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); err != nil {
		return err
	} else if len(entries) > 0 {
		return fmt.Errorf("%s is not empty; back up into a new directory", dir)
	}
	w := newWire(nc)
	index := backupIndex{Format: backupFormat, Time: time.Now().UTC(), Streams: map[string]snapshot{}}
	for _, stream := range backedUp() {
		var taken snapshot
		digest, err := writeSynced(snapshotPath(dir, stream), func(out io.Writer) (err error) {
			for range maxSnapshotTries {
				if taken, err = download(ctx, w, stream, out); !errors.Is(err, errInsideDecision) {
					break
				}
				_ = pause(ctx, retryPause) // The next try reports an ended context.
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("back up stream %s: %w", stream, err)
		}
		taken.Digest = digest
		index.Streams[stream] = taken
	}
	var err error
	if index.DataKeys, err = (DataKeys{w}).backUp(ctx, dir); err != nil {
		return fmt.Errorf("back up the data keys: %w", err)
	}
	_, err = writeSynced(filepath.Join(dir, backupIndexFile), func(out io.Writer) error {
		return json.NewEncoder(out).Encode(index)
	})
	return errors.Join(err, syncDirectory(dir))
}

func writeSynced(path string, fill func(io.Writer) error) (events.Hash, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	err = errors.Join(fill(io.MultiWriter(file, digest)), file.Sync(), file.Close())
	return events.Hash(hex.EncodeToString(digest.Sum(nil))), err
}

// download receives a snapshot of a stream and its consumers.
func download(ctx context.Context, w *wire, stream string, out io.Writer) (snapshot, error) {
	chunks, err := w.nc.SubscribeSync(w.nc.NewInbox())
	if err != nil {
		return snapshot{}, classify(err)
	}
	defer chunks.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	request := struct {
		DeliverTo  string `json:"deliver_subject"`
		ChunkBytes int    `json:"chunk_size"`
	}{chunks.Subject, snapshotChunkBytes}
	var reply struct {
		response
		snapshot
	}
	if err := call(ctx, w, "STREAM.SNAPSHOT", stream, request, &reply); err != nil {
		return snapshot{}, err
	}
	if stream == streamLog {
		if err := endsWhole(ctx, w, reply.State); err != nil {
			return snapshot{}, err
		}
	}
	for {
		waiting, cancel := context.WithTimeout(ctx, snapshotPatience)
		chunk, err := chunks.NextMsgWithContext(waiting)
		cancel()
		if err != nil {
			return snapshot{}, classify(err)
		}
		if len(chunk.Data) == 0 {
			if status := chunk.Header.Get("Status"); status != "" && status != "204" {
				return snapshot{}, fmt.Errorf("the server stopped with %s %s", status, chunk.Header.Get("Description"))
			}
			return reply.snapshot, nil
		}
		if _, err := out.Write(chunk.Data); err != nil {
			return snapshot{}, err
		}
		if chunk.Reply != "" {
			if err := chunk.Respond(nil); err != nil {
				return snapshot{}, classify(err)
			}
		}
	}
}

// endsWhole checks a snapshot of the log, which the server may take halfway through a batch.
func endsWhole(ctx context.Context, w *wire, encoded json.RawMessage) error {
	var state jetstream.StreamState
	if err := json.Unmarshal(encoded, &state); err != nil || state.LastSeq == 0 {
		return err
	}
	last, _, err := w.get(ctx, streamLog, query{Sequence: state.LastSeq})
	if last.decode().Record.Continued {
		return errInsideDecision
	}
	return err
}

func syncDirectory(dir string) error {
	// Windows cannot sync a directory.
	if runtime.GOOS == "windows" {
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
