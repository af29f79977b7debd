package server

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/streams/embedded"
)

// OpenStopped runs the embedded server of a ledger that is not running, where no client will find it, until stop is called.
// It returns no connection if the settings have no such store.
func OpenStopped(options Options) (conn *nats.Conn, stop func() error, err error) {
	settings := &options.Config.NATS
	if _, err := os.Stat(filepath.Join(settings.DataDir, "jetstream")); !settings.Embedded() || errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	settings.Listen = privateListen
	s := newServer(options)
	stop = func() error { return s.Stop(context.Background()) }
	if err := s.dialNATS(); errors.Is(err, embedded.ErrInUse) {
		return nil, nil, stop()
	} else if err != nil {
		return nil, nil, errors.Join(err, stop())
	}
	return s.conn, stop, nil
}
