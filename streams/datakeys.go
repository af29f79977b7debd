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

// Destroy has the server remove a key, and overwrite its bytes.
func (k DataKeys) Destroy(ctx context.Context, id events.DataKeyID) error {
	msg, found, err := k.wire.get(ctx, streamKeys, query{LastOf: dataKeySubject(id)})
	if !found {
		return err
	}
	return call(ctx, k.wire, "STREAM.MSG.DELETE", streamKeys, query{Sequence: msg.Sequence}, &response{})
}

// Existing is All for a store that may lack the keys' stream, as one of the first release does.
func (k DataKeys) Existing(ctx context.Context) (map[events.DataKeyID][]byte, error) {
	keys, err := k.All(ctx)
	if codeOf(err) == jetstream.JSErrCodeStreamNotFound {
		return keys, nil
	}
	return keys, err
}

// backUp must follow the log's copy, so that it has the key of every record in that.
func (k DataKeys) backUp(ctx context.Context, dir string) (events.Hash, error) {
	keys, err := k.Existing(ctx)
	if err != nil {
		return "", err
	}
	return writeSynced(filepath.Join(dir, dataKeysFile), func(out io.Writer) error { return json.NewEncoder(out).Encode(keys) })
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
