// Package server joins NATS, the engine, the API and HTTP into a running ledger.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api"
	"github.com/opledger/opledger/internal/api/push"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/engine"
	"github.com/opledger/opledger/internal/health"
	"github.com/opledger/opledger/internal/ledger"
	"github.com/opledger/opledger/internal/reports"
	"github.com/opledger/opledger/internal/server/metrics"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/archive"
	"github.com/opledger/opledger/streams/embedded"
)

// closeTimeout bounds each step of a shutdown, other than waiting for attempts.
const closeTimeout = 10 * time.Second

// Options is what a ledger is started with. Clock is optional.
type Options struct {
	Config config.Config
	Logger *slog.Logger
	Clock  ledger.Clock
}

// Server is a running ledger.
type Server struct {
	options  Options
	accounts map[events.AccountName]config.OpenAccount
	pinned   map[events.AccountName]*pinnedAccount
	natsURL  string
	conn     *nats.Conn
	log      *streams.Log
	// archive is nil unless the settings name one.
	archive  *archive.Archive
	engine   *engine.Engine
	reports  *reports.Service
	api      *api.Service
	metrics  *metrics.Metrics
	health   *health.Monitor
	pushers  push.Pushers
	apiURL   string
	listener net.Listener
	http     *http.Server
	ready    atomic.Bool
	// connect makes another connection like conn. requests is the one on which the API is served.
	connect  func(...nats.Option) (*nats.Conn, error)
	requests *nats.Conn
	// embedded and storeFailed are nil unless NATS is embedded.
	embedded    *embedded.Server
	storeFailed <-chan error
	// closers run in reverse.
	closers []func(context.Context) error
}

func newServer(options Options) *Server {
	if options.Clock == nil {
		options.Clock = ledger.SystemClock{}
	}
	return &Server{options: options, health: health.NewMonitor(options.Logger, options.Clock.Now)}
}

// Start returns once the ledger is serving. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Server, error) {
	s := newServer(options)
	if err := s.start(ctx); err != nil {
		_ = s.Stop(context.WithoutCancel(ctx)) // The cause is what matters.
		return nil, err
	}
	s.ready.Store(true)
	return s, nil
}

func (s *Server) start(ctx context.Context) (err error) {
	settings := &s.options.Config
	if err := s.openSettings(); err != nil {
		return err
	}
	if err := s.dial(); err != nil {
		return err
	}
	// A refused start has changed nothing, so every check comes before the first write.
	if err := s.checkStart(ctx); err != nil {
		return err
	}
	if err := s.setUp(ctx); err != nil {
		return err
	}
	if err := s.moveIn(ctx); err != nil {
		return err
	}
	if err := s.dialForRequests(); err != nil {
		return err
	}
	if err := s.openSubscribers(); err != nil {
		return err
	}
	if err := s.serveHTTPAPI(ctx); err != nil {
		return err
	}
	s.metrics = s.newMetrics()
	s.engine = engine.New(engine.Options{
		Archive: s.archive, RollAt: settings.Archive.RollAt(),
		Keys: streams.NewDataKeys(s.conn), KeepPersonalData: settings.KeepPersonalData.Duration,
		Namespace: settings.Namespace, NewStore: events.NewStoreID(), Health: s.health, Accounts: s.engineAccounts(), Log: s.log, Observer: s.metrics,
		Logger: s.options.Logger, Clock: s.options.Clock, Exclusive: settings.NATS.Embedded(), StoreFailed: s.storeFailed,
	})
	s.reports = s.newReports()
	// Registered first, so that waiting callers are answered only after the attempts under way have ended.
	s.onStop(s.finishRequests)
	s.onStop(s.engine.Stop)
	if err := s.listen(ctx); err != nil {
		return err
	}
	if err := s.engine.Start(ctx); err != nil {
		return err
	}
	if err := s.log.UpgradeQueue(ctx); err != nil {
		return err
	}
	if err := s.pinAccounts(ctx); err != nil {
		return err
	}
	if err := s.tendDataKeys(ctx); err != nil {
		return err
	}
	s.pullOnSchedule(ctx)
	s.pushFeeds(ctx)
	recoverer := &reports.Recoverer{Engine: s.engine, Reports: s.reports}
	s.engine.Go(recoverer.Run)
	s.engine.Go((&reports.CheckoutSweeper{Engine: s.engine, Reports: s.reports}).Run)
	s.api, err = api.Start(api.Options{
		Conn: s.requests, Log: s.log, Engine: s.engine, Reports: s.reports, Recoverer: recoverer, Logger: s.options.Logger,
		Authenticated: s.conn.AuthRequired(), ActionUsers: settings.API.ActionUsers, Answered: s.metrics.Answered,
	})
	if err != nil {
		return fmt.Errorf("start the API: %w", err)
	}
	s.onStop(func(context.Context) error { return s.api.Unsubscribe() })
	return nil
}

func (s *Server) engineAccounts() map[events.AccountName]engine.Account {
	accounts := make(map[events.AccountName]engine.Account, len(s.accounts))
	for name, open := range s.accounts {
		accounts[name] = engine.Account{
			Account: ledger.Account{Provider: open.Provider, Policy: open.Policy, InitialBackoff: open.InitialBackoff, MaxBackoff: open.MaxBackoff},
			Rate:    open.Rate, Concurrency: open.Concurrency, Unverified: s.pinned[name].Unverified,
		}
	}
	return accounts
}

func (s *Server) finishRequests(ctx context.Context) error {
	if s.api == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	if err := s.api.Finish(ctx); err != nil || !s.requests.IsConnected() {
		return err
	}
	return s.requests.FlushWithContext(ctx)
}

func (s *Server) onStop(closer func(context.Context) error) { s.closers = append(s.closers, closer) }

// Stop drains the ledger: it takes nothing new and finishes what is under way.
// Ending the context abandons that, which is as safe as a kill.
func (s *Server) Stop(ctx context.Context) error {
	s.ready.Store(false)
	var err error
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer(ctx))
	}
	s.closers = nil
	return err
}

// Failed yields an error if the ledger cannot go on. It must then be stopped.
func (s *Server) Failed() <-chan error { return s.engine.Failed() }

// Identity returns the store's.
func (s *Server) Identity() events.Identity { return s.engine.Identity() }

// NATSURL returns where clients connect. It holds no credential.
func (s *Server) NATSURL() string { return s.natsURL }

// HTTPURL returns where webhooks, health checks and metrics are served.
func (s *Server) HTTPURL() string { return "http://" + s.listener.Addr().String() }
