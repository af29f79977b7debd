package server

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/internal/memory"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/embedded"
)

// privateListen is where a command runs the embedded server so that no client finds it.
const privateListen = "127.0.0.1:0"

// setUp opens the log, and creates its streams if they are missing.
func (s *Server) setUp(ctx context.Context) error {
	if err := streams.Setup(ctx, s.conn, s.options.Config.NATS.Replicas); err != nil {
		return fmt.Errorf("set up the streams: %w", err)
	}
	s.log = s.openLog()
	s.onStop(func(context.Context) error { s.log.Close(); return nil })
	return nil
}

// Restore fills the settings' store, which must be empty, from a backup. An
// embedded server is run only for that, where no client will find it.
func Restore(ctx context.Context, options Options, dir string) error {
	options.Config.NATS.Listen = privateListen
	s := newServer(options)
	err := s.dial()
	if err == nil {
		err = streams.Restore(ctx, s.conn, dir, options.Config.NATS.Replicas, streams.WithArchive(s.archive))
	}
	return errors.Join(err, s.Stop(context.WithoutCancel(ctx)))
}

// dial opens the archive and connects to NATS, having started the embedded server unless there is a URL.
func (s *Server) dial() error {
	if err := s.openArchive(); err != nil {
		return err
	}
	return s.dialNATS()
}

func (s *Server) dialNATS() (err error) {
	settings, logger := s.options.Config.NATS, s.options.Logger
	connection := settings.Connection()
	options := []nats.Option{
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { logger.Warn("NATS error", "error", err) }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				logger.Warn("NATS connection lost", "error", err)
			}
		}),
	}
	if settings.Embedded() {
		if err := s.options.Config.Need("nats.url", "nats.listen", "nats.data_dir", "nats.config_file"); err != nil {
			return err
		}
		local, err := embedded.Start(embedded.Options{
			Listen: settings.Listen, DataDir: settings.DataDir, ConfigFile: settings.ConfigFile, MaxPending: memory.Share(8, 64<<20), Logger: logger,
		})
		if err != nil {
			return err
		}
		s.onStop(func(context.Context) error { local.Close(); return nil })
		s.embedded, s.storeFailed = local, local.Failed()
		s.natsURL, connection, options = local.URL(), streams.Connection{}, append(options, local.ConnectOption())
	} else if err := s.options.Config.NeedConnection(); err != nil {
		return err
	}
	s.connect = func(more ...nats.Option) (*nats.Conn, error) {
		return streams.Connect(connection, slices.Concat(options, more)...)
	}
	if s.conn, err = s.connect(); err != nil {
		return err
	}
	s.onStop(func(context.Context) error { s.conn.Close(); return nil })
	if !settings.Embedded() {
		s.natsURL = "nats://" + s.conn.ConnectedAddr()
		if !s.conn.AuthRequired() && !providers.IsLoopback(s.conn.ConnectedAddr()) {
			return errors.New("nats.url: the server is not on loopback and has no authentication, so anyone could move money; see nats.conf")
		}
	}
	return nil
}

// dialForRequests gives the API a connection of its own, so that a flood of requests holds up no append, nor an append a refusal.
func (s *Server) dialForRequests() (err error) {
	if s.requests, err = s.connect(nats.Name("opledger api"), streams.WithBackpressure); err == nil {
		s.onStop(func(context.Context) error { s.requests.Close(); return nil })
	}
	return err
}
