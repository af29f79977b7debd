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

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Restore fills a store that has no messages from a backup, and leaves a mark
// that Restored reports. One that was interrupted can be run again, and until
// then Setup refuses the store. Replacing streams that exist, even empty ones,
// takes an administrator's rights.
func Restore(ctx context.Context, nc *nats.Conn, dir string, replicas int) error {
	index, err := readBackup(dir)
	if err != nil {
		return err
	}
	w := newWire(nc)
	existing, err := replaceable(ctx, w)
	if err != nil {
		return err
	}
	marks := streamNamed(streamMarks).config(replicas)
	if err := ensure(ctx, w, marks); err != nil {
		return err
	}
	for _, stream := range existing {
		if err := call(ctx, w, "STREAM.DELETE", stream, json.RawMessage("{}"), &response{}); err != nil {
			return fmt.Errorf("replace stream %s, which only an administrator may: %w", stream, err)
		}
	}
	if err := patiently(ctx, func() error { return writeRestoreStage(ctx, w, restoreBegun) }); err != nil {
		return err
	}
	for _, stream := range backedUp() {
		taken, ok := index.Streams[stream]
		if !ok {
			continue
		}
		taken.Config["num_replicas"], taken.Digest = json.RawMessage(strconv.Itoa(marks.Replicas)), ""
		if err := upload(ctx, w, stream, taken, snapshotPath(dir, stream)); err != nil {
			return fmt.Errorf("restore stream %s: %w", stream, err)
		}
	}
	if err := (DataKeys{w}).restore(ctx, dir, marks.Replicas); err != nil {
		return err
	}
	if err := writeRestoreStage(ctx, w, restoreFinished); err != nil {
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
	if index.Format != backupFormat {
		return index, fmt.Errorf("%s has backup format %d, and this release reads %d", dir, index.Format, backupFormat)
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
	for _, stream := range backedUp() {
		// A backup by an earlier release lacks the streams that were added since.
		if _, ok := index.Streams[stream]; !ok && stream != streamLog {
			continue
		}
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
	return index, nil
}

// replaceable returns the streams that exist, unless one holds something that would be lost.
func replaceable(ctx context.Context, w *wire) (existing []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, setupPatience)
	defer cancel()
	absent := func(err error) error {
		if codeOf(err) == jetstream.JSErrCodeStreamNotFound {
			return nil
		}
		return err
	}
	var stage restoreStage
	if err := patiently(ctx, func() (err error) { stage, err = readRestoreStage(ctx, w); return absent(err) }); err != nil {
		return nil, err
	}
	for _, stream := range backedUp() {
		var info jetstream.StreamInfo
		if err := patiently(ctx, func() (err error) { info, err = w.info(ctx, stream); return absent(err) }); err != nil {
			return nil, err
		}
		if info.State.Msgs > 0 && stage != restoreBegun {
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
	// The empty chunk at the file's end tells the server to finish.
	for chunk := make([]byte, snapshotChunkBytes); ; {
		n, err := file.Read(chunk)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		waiting, cancel := context.WithTimeout(ctx, snapshotPatience)
		answer, err := w.nc.RequestWithContext(waiting, reply.DeliverTo, chunk[:n])
		cancel()
		var result response
		if err == nil && len(answer.Data) > 0 {
			err = errors.Join(json.Unmarshal(answer.Data, &result), result.refusal())
		}
		if err != nil || n == 0 {
			return classify(err)
		}
	}
}
