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

// updateMark changes a mark that other ledgers may be changing too, unless change declines. It returns the value that then stands.
func updateMark[Value any](ctx context.Context, w *wire, name string, change func(Value) (Value, bool)) (Value, error) {
	const maxTries = 20
	for try := 1; ; try++ {
		had, revision, err := readMark[Value](ctx, w, name)
		if err != nil {
			return had, err
		}
		value, changed := change(had)
		if !changed {
			return had, nil
		}
		if err = writeMark(ctx, w, name, revision, value); !errors.Is(err, ErrConflict) || try == maxTries || pause(ctx, minPoll) != nil {
			return value, err
		}
		// A mark that cannot be read fails every guard.
		if revision == 0 && try == maxTries/2 {
			return value, putMark(ctx, w, name, value)
		}
	}
}

// putMark gives a mark a value, whatever it had.
func putMark[Value any](ctx context.Context, w *wire, name string, value Value) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = w.store(ctx, &nats.Msg{Subject: prefixMarks + name, Data: data})
	return err
}
