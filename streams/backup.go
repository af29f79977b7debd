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
	"github.com/opledger/opledger/streams/archive"
)

const (
	backupFormat       = 1
	rolledBackupFormat = 2
	backupIndexFile    = "backup.json"
	snapshotChunkBytes = 128 << 10
	// snapshotPatience bounds the wait for a chunk, and for the server to finish a restore.
	snapshotPatience = 2 * time.Minute
	maxSnapshotTries = 20
)

var (
	errInsideDecision  = errors.New("the log ends inside a decision")
	errSnapshotStopped = errors.New("the server stopped")
)

// backupIndex is written last, so only a whole backup has one.
type backupIndex struct {
	Format  int                 `json:"format"`
	Time    time.Time           `json:"time"`
	Streams map[string]snapshot `json:"streams"`
	// Segments are those of a log that has rolled, and Archive is what the backup has of the archive.
	Segments []savedSegment  `json:"segments,omitempty"`
	Archive  archive.Segment `json:"archive,omitzero"`
	// DataKeys is the digest of the keys' file.
	DataKeys events.Hash `json:"data_keys_sha256,omitempty"`
	// Gaps are those of losses that the log has recorded.
	Gaps []Gap `json:"gaps,omitempty"`
	// Trimmed tells a feed's trimmed beginning from a lost one.
	Trimmed map[Feed]trimming `json:"trimmed,omitempty"`
	// Reached is how far the log was known to reach before it was copied.
	Reached anchor `json:"reached,omitzero"`
	// Lacks and Damaged are those of BackupInfo, as far as only the store could tell.
	Lacks   []string          `json:"lacks,omitempty"`
	Damaged []events.EntityID `json:"damaged,omitempty"`
}

// snapshot describes one stream's file. Config and State are the server's own.
type snapshot struct {
	Config map[string]json.RawMessage `json:"config"`
	State  json.RawMessage            `json:"state"`
	Digest events.Hash                `json:"sha256,omitempty"`
}

func (s snapshot) counts() (state counts, err error) {
	err = json.Unmarshal(s.State, &state)
	return state, err
}

func snapshotPath(dir, stream string) string { return filepath.Join(dir, stream+".snapshot") }

// Backup copies the store, while it serves, into a directory that is new or empty.
// CheckBackup then says whether the copy is whole.
func Backup(ctx context.Context, nc *nats.Conn, dir string, options ...Option) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); err != nil {
		return err
	} else if len(entries) > 0 {
		return fmt.Errorf("%s is not empty; back up into a new directory", dir)
	}
	l := openWith(Open(nc), options)
	defer l.Close()
	l.readsMarks = true
	known, err := l.witness.recall(ctx)
	if err != nil {
		return err
	}
	if l.wire.replicated() {
		// Where no whole copy can be had, the backup takes the one that leads, and says what it lacks.
		_, _, _ = l.judgeSegments(ctx, known)
		_ = l.leadWithKeys(ctx)
	}
	index := backupIndex{Format: backupFormat, Time: time.Now().UTC(), Streams: map[string]snapshot{}}
	for _, stream := range backedUp() {
		if stream == streamLog {
			if err := index.copyLog(ctx, l, dir); err != nil {
				return fmt.Errorf("back up the log: %w", err)
			}
			continue
		}
		// A store of an earlier release lacks the streams that were added since.
		if _, err := l.wire.info(ctx, stream); gone(err) {
			continue
		}
		if index.Streams[stream], err = copyStream(ctx, l.wire, stream, snapshotPath(dir, stream)); err != nil {
			return fmt.Errorf("back up stream %s: %w", stream, err)
		}
	}
	index.Trimmed = map[Feed]trimming{}
	for _, feed := range Feeds() {
		if index.Trimmed[feed], _, err = readMark[trimming](ctx, l.wire, trimMark(feed)); err != nil {
			return err
		}
	}
	if err := index.appraise(ctx, l, dir, known); err != nil {
		return err
	}
	if err := index.copyKeys(ctx, l, dir); err != nil {
		return fmt.Errorf("back up the data keys: %w", err)
	}
	// After the copy, since the server finds damage only as it reads.
	if err := index.appraiseQueue(ctx, l, dir); err != nil && !gone(err) {
		return fmt.Errorf("check the queue of intents: %w", err)
	}
	_, err = writeSynced(filepath.Join(dir, backupIndexFile), func(out io.Writer) error {
		return json.NewEncoder(out).Encode(index)
	})
	return errors.Join(err, syncDirectory(dir))
}

// copyStream tries again while the server cannot give a snapshot, as during an election.
func copyStream(ctx context.Context, w *wire, stream, path string) (taken snapshot, err error) {
	for try := 1; ; try++ {
		digest, err := writeSynced(path, func(out io.Writer) (err error) {
			taken, err = download(ctx, w, stream, out)
			return err
		})
		taken.Digest = digest
		if try == maxSnapshotTries || !errors.Is(err, errInsideDecision) && !errors.Is(err, errSnapshotStopped) {
			return taken, err
		}
		if err := errors.Join(os.Remove(path), pause(ctx, retryPause)); err != nil {
			return taken, err
		}
	}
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
	if segmentNumber(stream) > 0 {
		if err := endsWhole(ctx, w, stream, reply.State); err != nil {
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
				return snapshot{}, fmt.Errorf("%w with %s %s", errSnapshotStopped, status, chunk.Header.Get("Description"))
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
func endsWhole(ctx context.Context, w *wire, stream string, encoded json.RawMessage) error {
	var state jetstream.StreamState
	if err := json.Unmarshal(encoded, &state); err != nil || state.LastSeq == 0 {
		return err
	}
	last, _, err := w.get(ctx, stream, query{Sequence: state.LastSeq})
	if last.decode().continued() {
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
