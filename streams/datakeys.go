package streams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/opledger/opledger/events"
)

// dataKeysFile has a backup's data keys. Without it the backup's personal data cannot be read.
const dataKeysFile = "data-keys.json"

// DataKeys stores the keys that protect personal data, one on each subject.
type DataKeys struct{ wire *wire }

// NewDataKeys returns the key store. Only the ledger's user may read it.
func NewDataKeys(nc *nats.Conn) DataKeys { return DataKeys{newWire(nc)} }

func dataKeySubject(id events.DataKeyID) string { return prefixKeys + strconv.Itoa(int(id)) }

// All returns every stored key.
func (k DataKeys) All(ctx context.Context) (map[events.DataKeyID][]byte, error) {
	keys := map[events.DataKeyID][]byte{}
	for next := uint64(1); ; {
		msg, found, err := k.wire.get(ctx, streamKeys, query{Sequence: next, NextOf: prefixKeys + ">"})
		if !found {
			return keys, err
		}
		if id, err := strconv.Atoi(strings.TrimPrefix(msg.Subject, prefixKeys)); err == nil {
			keys[events.DataKeyID(id)] = msg.Data
		}
		next = msg.Sequence + 1
	}
}

// Put returns once a key is synced. It fails with ErrConflict if the store has one of that id.
func (k DataKeys) Put(ctx context.Context, id events.DataKeyID, data []byte) error {
	header := nats.Header{jetstream.ExpectedLastSubjSeqHeader: {"0"}}
	_, err := k.wire.store(ctx, &nats.Msg{Subject: dataKeySubject(id), Header: header, Data: data})
	return err
}

// PutBack stores a key that the store has had. It has no guard, since the server still counts a message that it cannot read.
func (k DataKeys) PutBack(ctx context.Context, id events.DataKeyID, data []byte) error {
	_, err := k.wire.store(ctx, &nats.Msg{Subject: dataKeySubject(id), Data: data})
	return err
}

// Destroy has the server remove a key, however often it was put back, and overwrite its bytes.
func (k DataKeys) Destroy(ctx context.Context, id events.DataKeyID) error {
	for next := uint64(1); ; {
		msg, found, err := k.wire.get(ctx, streamKeys, query{Sequence: next, NextOf: dataKeySubject(id)})
		if !found {
			return err
		}
		if err := call(ctx, k.wire, "STREAM.MSG.DELETE", streamKeys, query{Sequence: msg.Sequence}, &response{}); err != nil {
			return err
		}
		next = msg.Sequence + 1
	}
}

// Existing is All for a store that may lack the keys' stream, as one of the first release does.
func (k DataKeys) Existing(ctx context.Context) (map[events.DataKeyID][]byte, error) {
	keys, err := k.All(ctx)
	if codeOf(err) == jetstream.JSErrCodeStreamNotFound {
		return keys, nil
	}
	return keys, err
}

// namedKeys returns the log's word on which keys should exist. A damaged record names none.
func (l *Log) namedKeys(ctx context.Context) (named events.DataKeysChanged, err error) {
	last, found, err := l.Latest(ctx, events.NewEntityID(events.EntityDataKeys))
	if errors.Is(err, ErrDamaged) {
		return named, nil
	}
	if found && len(last.Record.Events) > 0 {
		named, _ = last.Record.Events[0].(events.DataKeysChanged)
	}
	return named, err
}

// readKeys returns the keys of the leading copy, and names those that it should have and lacks.
func (l *Log) readKeys(ctx context.Context) (keys map[events.DataKeyID][]byte, lacks string, err error) {
	// A key is stored before the log names it, and destroyed only after the log has dropped it.
	before, err := l.namedKeys(ctx)
	if err != nil {
		return nil, "", err
	}
	if keys, err = (DataKeys{l.wire}).Existing(ctx); err != nil || before.Permanent == "" {
		return keys, "", err
	}
	after, err := l.namedKeys(ctx)
	var lost []string
	if keys[events.PermanentDataKey] == nil {
		lost = append(lost, "the permanent data key")
	}
	for id := max(before.Oldest, after.Oldest); id <= before.Newest; id++ {
		if keys[id] == nil {
			lost = append(lost, fmt.Sprint("data key ", id))
		}
	}
	const shown = 5
	if len(lost) > shown {
		lost = append(lost[:shown], fmt.Sprint(len(lost)-shown, " more"))
	}
	return keys, strings.Join(lost, ", "), err
}

// leadWithKeys has a copy that holds every key lead, if a cluster has one. Whoever needs a key that is still missing says so.
func (l *Log) leadWithKeys(ctx context.Context) error {
	if !l.wire.replicated() {
		return nil
	}
	_, what, err := l.bestCopy(ctx, streamKeys, func(ctx context.Context, _ extent) (string, error) {
		_, lacks, err := l.readKeys(ctx)
		if err != nil || lacks == "" {
			return "", err
		}
		return "it lacks " + lacks, nil
	})
	if what != "" || gone(err) {
		return nil
	}
	return err
}

// copyKeys must follow the log's copy, so that the backup has the key of every record in that.
func (index *backupIndex) copyKeys(ctx context.Context, l *Log, dir string) error {
	keys, lacks, err := l.readKeys(ctx)
	if err != nil {
		return err
	}
	if lacks != "" {
		index.Lacks = append(index.Lacks, lacks)
	}
	index.DataKeys, err = writeSynced(filepath.Join(dir, dataKeysFile), func(out io.Writer) error { return json.NewEncoder(out).Encode(keys) })
	return err
}

// BackedUpDataKeys reads a backup's keys. A backup of the first release has none.
func BackedUpDataKeys(dir string) (map[events.DataKeyID][]byte, error) {
	index, err := readIndex(dir)
	if err != nil || index.DataKeys == "" {
		return nil, err
	}
	path := filepath.Join(dir, dataKeysFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s is not a whole backup: %w", dir, err)
	}
	if events.Sum(data) != index.DataKeys {
		return nil, fmt.Errorf("%s is damaged: it does not match %s", path, backupIndexFile)
	}
	var keys map[events.DataKeyID][]byte
	return keys, json.Unmarshal(data, &keys)
}

// restore puts a backup's keys into a new store. One that an interrupted restore has put there stays.
func (k DataKeys) restore(ctx context.Context, dir string, replicas int) error {
	keys, err := BackedUpDataKeys(dir)
	if err != nil {
		return err
	}
	if err := ensure(ctx, k.wire, streamNamed(streamKeys), replicas); err != nil {
		return err
	}
	for id, key := range keys {
		if err := patiently(ctx, func() error { return k.Put(ctx, id, key) }); err != nil && !errors.Is(err, ErrConflict) {
			return fmt.Errorf("restore data key %d: %w", id, err)
		}
	}
	return nil
}
