package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/internal/api/httpapi"
	"github.com/opledger/opledger/providers"
	"github.com/opledger/opledger/streams"
)

// serveHTTPAPI listens if the settings give an address. Until the verbs are served, it answers unavailable.
func (s *Server) serveHTTPAPI(ctx context.Context) error {
	settings := s.options.Config.API
	if err := s.options.Config.Need("api."); err != nil || settings.Listen == "" {
		return err
	}
	if !s.conn.AuthRequired() && !providers.IsLoopback(settings.Listen) {
		return errors.New("api.listen: NATS has no users, so anyone who reached this address could move money; use a loopback address, or see nats.conf")
	}
	var secure *tls.Config
	if settings.CertFile+settings.KeyFile != "" {
		if _, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile); err != nil {
			return fmt.Errorf("api.cert_file and api.key_file: %w", err)
		}
		// The files are read for each connection, so a renewed certificate needs no restart.
		secure = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			certificate, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile)
			return &certificate, err
		}}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.Listen)
	if err != nil {
		return fmt.Errorf("api.listen: %w", err)
	}
	s.apiURL = "http://" + listener.Addr().String()
	if secure != nil {
		listener, s.apiURL = tls.NewListener(listener, secure), "https://"+listener.Addr().String()
	}
	api := httpapi.New(httpapi.Options{SignIn: s.signIn, Authenticated: s.conn.AuthRequired(), Logger: s.options.Logger})
	go func() { _ = api.Server.Serve(listener) }() // It returns only once it is shut down.
	s.onStop(func(ctx context.Context) error {
		defer api.Close()
		return shutDown(ctx, api.Server)
	})
	return nil
}

// signIn reaches NATS as the ledger does, but as another user. Its list of servers has none of nats.url's credentials.
func (s *Server) signIn(user, password string, options ...nats.Option) (*nats.Conn, error) {
	if inProcess := s.conn.Opts.InProcessServer; inProcess != nil {
		return streams.Connect(streams.Connection{User: user, Password: password}, append(options, nats.InProcessServer(buffered{inProcess}))...)
	}
	own := s.options.Config.NATS
	return streams.Connect(streams.Connection{
		URL: strings.Join(s.conn.Servers(), ","), User: user, Password: password, CAFile: own.CAFile, CertFile: own.CertFile, KeyFile: own.KeyFile,
	}, options...)
}

// buffered puts a buffer in each direction of an in-process connection. Without one, a server
// that refuses a password waits to say so while the client waits to finish its greeting.
type buffered struct{ server nats.InProcessConnProvider }

func (b buffered) InProcessConn() (net.Conn, error) {
	server, err := b.server.InProcessConn()
	if err != nil {
		return nil, err
	}
	client, relay := net.Pipe()
	pass := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, from) // It ends when either side closes.
	}
	go pass(relay, server)
	go pass(server, relay)
	return client, nil
}

// APIURL returns where the HTTP API is served, or nothing if it is not.
func (s *Server) APIURL() string { return s.apiURL }
