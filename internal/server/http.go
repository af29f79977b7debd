package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/lobby"
	"github.com/opledger/opledger/internal/api/webhooks"
	"github.com/opledger/opledger/internal/memory"
	"github.com/opledger/opledger/providers"
)

const readyTimeout = 2 * time.Second

// listen answers health checks at once, while the engine may still be reading the log.
func (s *Server) listen(ctx context.Context) (err error) {
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", s.options.Config.HTTP.Listen); err != nil {
		return fmt.Errorf("http.listen: %w", err)
	}
	adapters := map[events.AccountName]providers.Provider{}
	for name, account := range s.accounts {
		adapters[name] = account.Provider
	}
	mux, waiting := http.NewServeMux(), lobby.New(memory.Share(8, 64<<20))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("GET /readyz", s.whenReady(http.HandlerFunc(s.readyz)))
	mux.Handle("GET /metrics", s.metricsHandler())
	mux.Handle("POST /webhooks/{account}", s.whenReady(webhooks.Handler(webhooks.Options{
		Providers: adapters, Ledger: s.engine, Lobby: waiting, Logger: s.options.Logger, Delivered: s.metrics.Delivered,
	})))
	if s.options.Config.HTTP.Pprof {
		if err := serveProfiles(mux, s.listener.Addr()); err != nil {
			return errors.Join(err, s.listener.Close())
		}
	}
	s.http = waiting.Server(mux, s.options.Logger)
	s.http.WriteTimeout = 30 * time.Second
	go func() { _ = s.http.Serve(s.listener) }() // It returns only once it is shut down.
	s.onStop(func(ctx context.Context) error { return shutDown(ctx, s.http) })
	return nil
}

func shutDown(ctx context.Context, server *http.Server) error {
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	defer server.Close()
	return server.Shutdown(ctx)
}

func (s *Server) whenReady(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.ready.Load() {
			http.Error(w, "the ledger is starting or stopping", http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) readyz(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	if err := s.log.Whole(ctx); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	if !s.requests.IsConnected() {
		http.Error(w, "the connection for requests is not back at NATS yet", http.StatusServiceUnavailable)
		return
	}
	s.health.WriteReadiness(w)
}
