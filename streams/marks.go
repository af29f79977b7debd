package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// readMark returns a small durable value and its revision, both zero if it was never written.
func readMark[Value any](ctx context.Context, w *wire, name string) (value Value, revision uint64, err error) {
	msg, found, err := w.get(ctx, streamMarks, query{LastOf: prefixMarks + name})
	if !found {
		return value, 0, err
	}
	if err := json.Unmarshal(msg.Data, &value); err != nil {
		return value, 0, fmt.Errorf("%w: the mark %s: %w", ErrDamaged, name, err)
	}
	return value, msg.Sequence, nil
}

// writeMark replaces a revision of a mark, or fails with ErrConflict.
func writeMark[Value any](ctx context.Context, w *wire, name string, revision uint64, value Value) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	header := nats.Header{jetstream.ExpectedLastSubjSeqHeader: {decimal(revision)}}
	_, err = w.store(ctx, &nats.Msg{Subject: prefixMarks + name, Header: header, Data: data})
	return err
}

// settleMark gives a mark a value, which ledgers that start together may all be giving it.
func settleMark[Value comparable](ctx context.Context, w *wire, name string, value Value) error {
	for try := 1; ; try++ {
		had, revision, err := readMark[Value](ctx, w, name)
		if err != nil || had == value {
			return err
		}
		if err = writeMark(ctx, w, name, revision, value); !errors.Is(err, ErrConflict) || try == 5 || pause(ctx, retryPause) != nil {
			return err
		}
	}
}

// restoreStage is how far a store has come since a restore.
type restoreStage string

const (
	restoreMark = "restore"

	restoreBegun    restoreStage = "begun"
	restoreFinished restoreStage = "finished"
	restoreCleared  restoreStage = "cleared"
)

func readRestoreStage(ctx context.Context, w *wire) (restoreStage, error) {
	stage, _, err := readMark[restoreStage](ctx, w, restoreMark)
	return stage, err
}

func writeRestoreStage(ctx context.Context, w *wire, stage restoreStage) error {
	return settleMark(ctx, w, restoreMark, stage)
}

// Restored reports whether the store came from a backup and ClearRestored has not been called since.
func (l *Log) Restored(ctx context.Context) (bool, error) {
	stage, err := readRestoreStage(ctx, l.wire)
	return stage == restoreBegun || stage == restoreFinished, err
}

// ClearRestored removes the mark that Restore left.
func (l *Log) ClearRestored(ctx context.Context) error {
	return writeRestoreStage(ctx, l.wire, restoreCleared)
}
