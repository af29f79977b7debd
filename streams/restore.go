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
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/events"
)

// restoreStage is how far a store has come since a restore.
type restoreStage string

const (
	restoreMark = "restore"

	restoreBegun    restoreStage = "begun"
	restoreFinished restoreStage = "finished"
	restoreCleared  restoreStage = "cleared"
)

// restoreState carries what a backup's index knows to the first ledger that starts.
type restoreState struct {
	Stage   restoreStage      `json:"stage"`
	Backup  string            `json:"backup,omitempty"`
	Reached anchor            `json:"reached,omitzero"`
	Gaps    []Gap             `json:"gaps,omitempty"`
	Damaged []events.EntityID `json:"damaged,omitempty"`
}

func readRestoreState(ctx context.Context, w *wire) (state restoreState, err error) {
	data, revision, err := readMark[json.RawMessage](ctx, w, restoreMark)
	// Version 1 kept the stage alone.
	if revision == 0 || json.Unmarshal(data, &state.Stage) == nil {
		return state, err
	}
	err = json.Unmarshal(data, &state)
	return state, err
}

// Restore fills a store that has no messages from a backup, and leaves a mark
// by which Guard finds the loss. One that was interrupted can be run again, and until
// then Setup refuses the store. Replacing streams that exist, even empty ones,
// takes an administrator's rights.
func Restore(ctx context.Context, nc *nats.Conn, dir string, replicas int, options ...Option) error {
	index, err := readBackup(dir)
	if err != nil {
		return err
	}
	l := openWith(Open(nc), options)
	defer l.Close()
	w := l.wire
	existing, err := replaceable(ctx, l.segments)
	if err != nil {
		return err
	}
	if err := checkVersion(w.node(), nc.ConnectedServerVersion()); err != nil {
		return err
	}
	if err := index.restoreArchive(ctx, l, dir); err != nil {
		return fmt.Errorf("restore the archive: %w", err)
	}
	if err := ensure(ctx, w, streamNamed(streamMarks), replicas); err != nil {
		return err
	}
	for _, stream := range existing {
		if err := call(ctx, w, "STREAM.DELETE", stream, json.RawMessage("{}"), &response{}); err != nil {
			return fmt.Errorf("replace stream %s, which only an administrator may: %w", stream, err)
		}
	}
	if err := patiently(ctx, func() error { return putMark(ctx, w, restoreMark, restoreState{Stage: restoreBegun}) }); err != nil {
		return err
	}
	for _, stream := range index.streams() {
		taken := index.Streams[stream]
		taken.Config["num_replicas"], taken.Digest = json.RawMessage(strconv.Itoa(w.copies(replicas))), ""
		if err := upload(ctx, w, stream, taken, snapshotPath(dir, stream)); err != nil {
			return fmt.Errorf("restore stream %s: %w; to begin again, wait a minute and run the restore as an administrator (--user admin)", stream, err)
		}
	}
	if err := (DataKeys{w}).restore(ctx, dir, replicas); err != nil {
		return err
	}
	for feed, trimmed := range index.Trimmed {
		if trimmed == (trimming{}) {
			continue
		}
		if err := putMark(ctx, w, trimMark(feed), trimmed); err != nil {
			return err
		}
	}
	finished := restoreState{
		Stage: restoreFinished, Backup: "the backup of " + index.Time.Format(time.RFC3339), Reached: index.Reached, Gaps: index.Gaps, Damaged: index.Damaged,
	}
	if err := putMark(ctx, w, restoreMark, finished); err != nil {
		return err
	}
	return Setup(ctx, nc, replicas)
}

func readIndex(dir string) (backupIndex, error) {
	var index backupIndex
	data, err := os.ReadFile(filepath.Join(dir, backupIndexFile))
	if err == nil {
		err = json.Unmarshal(data, &index)
	}
	if err != nil {
		return index, fmt.Errorf("%s is not a whole backup: %w", dir, err)
	}
	if index.Format != backupFormat && index.Format != rolledBackupFormat {
		return index, fmt.Errorf("%s has backup format %d, and this release reads up to %d", dir, index.Format, rolledBackupFormat)
	}
	return index, nil
}

// readBackup checks every file before anything is changed.
func readBackup(dir string) (backupIndex, error) {
	index, err := readIndex(dir)
	if err != nil {
		return index, err
	}
	if _, err := BackedUpDataKeys(dir); err != nil {
		return index, err
	}
	for _, stream := range index.streams() {
		file, err := os.Open(snapshotPath(dir, stream))
		if err != nil {
			return index, fmt.Errorf("%s is not a whole backup: %w", dir, err)
		}
		digest := sha256.New()
		_, err = io.Copy(digest, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return index, err
		}
		if taken := index.Streams[stream]; taken.Config == nil || hex.EncodeToString(digest.Sum(nil)) != string(taken.Digest) {
			return index, fmt.Errorf("%s is damaged: it does not match %s", file.Name(), backupIndexFile)
		}
	}
	return index, index.checkArchive(context.Background(), dir)
}

// replaceable returns the streams that exist, unless one holds something that would be lost.
func replaceable(ctx context.Context, log *segments) (existing []string, err error) {
	w := log.wire
	ctx, cancel := context.WithTimeout(ctx, setupPatience)
	defer cancel()
	absent := func(err error) error {
		if codeOf(err) == jetstream.JSErrCodeStreamNotFound {
			return nil
		}
		return err
	}
	var restored restoreState
	if err := patiently(ctx, func() (err error) { restored, err = readRestoreState(ctx, w); return absent(err) }); err != nil {
		return nil, err
	}
	var numbers []int
	if err := patiently(ctx, func() (err error) { numbers, err = log.list(ctx); return err }); err != nil {
		return nil, err
	}
	names := backedUp()
	for _, number := range numbers {
		if number > firstSegment.number {
			names = append(names, segment{number: number}.stream())
		}
	}
	for _, stream := range names {
		var info jetstream.StreamInfo
		if err := patiently(ctx, func() (err error) { info, err = w.info(ctx, stream); return absent(err) }); err != nil {
			return nil, err
		}
		if info.State.Msgs > 0 && restored.Stage != restoreBegun {
			return nil, fmt.Errorf("stream %s already has records; restore into an empty store", stream)
		}
		if info.Config.Name != "" {
			existing = append(existing, stream)
		}
	}
	return existing, nil
}

func upload(ctx context.Context, w *wire, stream string, taken snapshot, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var reply struct {
		response
		DeliverTo string `json:"deliver_subject"`
	}
	if err := call(ctx, w, "STREAM.RESTORE", stream, taken, &reply); err != nil {
		return err
	}
	return sendChunks(ctx, w.nc, reply.DeliverTo, file)
}

func sendChunks(ctx context.Context, nc *nats.Conn, subject string, file io.Reader) error {
	// The empty chunk at the file's end tells the server to finish.
	for chunk := make([]byte, snapshotChunkBytes); ; {
		n, err := file.Read(chunk)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		answer, err := sendChunk(ctx, nc, subject, chunk[:n])
		var result response
		if err == nil && len(answer.Data) > 0 {
			err = errors.Join(json.Unmarshal(answer.Data, &result), result.refusal())
		}
		if err != nil || n == 0 {
			return classify(err)
		}
	}
}

// sendChunk repeats a chunk that reached nobody. In a cluster, a node can name
// its subject before the node that we are connected to has heard of it.
func sendChunk(ctx context.Context, nc *nats.Conn, subject string, chunk []byte) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, snapshotPatience)
	defer cancel()
	for deadline := time.Now().Add(requestTimeout); ; {
		answer, err := nc.RequestWithContext(ctx, subject, chunk)
		if !errors.Is(err, nats.ErrNoResponders) || time.Now().After(deadline) || pause(ctx, retryPause) != nil {
			return answer, err
		}
	}
}
