// Package projector is the running service: it follows the log into the views
// and serves the console, /metrics and health checks.
package projector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/opledger/opledger/internal/console"
	"github.com/opledger/opledger/internal/health"
	"github.com/opledger/opledger/projections"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/streams/archive"
)

const (
	// shutdownGrace lets pages that are being drawn finish.
	shutdownGrace     = 2 * time.Second
	connectPause      = 250 * time.Millisecond
	triesPerComplaint = 120
)

// Options configures a projector.
type Options struct {
	// NATS needs a URL even beside an embedded server, as people sign in through it.
	NATS streams.Connection
	// Archive is where the log's older records are, or nil.
	Archive *archive.Archive
	// Database is a SQLite file or a postgres:// URL.
	Database string
	// Listen is host:port, where port 0 is any free one.
	Listen string
	Logger *slog.Logger
	// CheckStore, if not nil, refuses another ledger's store. The projector waits while it returns streams.ErrNoStore.
	CheckStore func(context.Context, *nats.Conn) error
}

// Projector is a running projector.
type Projector struct {
	url      string
	conn     *nats.Conn
	log      *streams.Log
	views    *projections.Store
	health   *health.Monitor
	stop     context.CancelFunc
	finished chan struct{}
	err      error
}

// Start waits for NATS, and returns once the projector is listening. It runs until ctx ends or it is closed.
func Start(ctx context.Context, options Options) (*Projector, error) {
	logger := cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	conn, err := awaitStore(ctx, options, logger)
	if err != nil {
		return nil, err
	}
	listener, err := listen(ctx, options.Listen, conn.AuthRequired())
	if err != nil {
		conn.Close()
		return nil, err
	}
	views, err := projections.Open(ctx, options.Database)
	if err != nil {
		conn.Close()
		return nil, errors.Join(err, listener.Close())
	}
	p := &Projector{url: "http://" + listener.Addr().String(), conn: conn, log: streams.Open(conn), views: views, finished: make(chan struct{})}
	p.log.UseArchive(options.Archive)
	p.health = health.NewMonitor(logger, time.Now)
	views.Logger, views.Report = logger, p.health.Loop("views").Report
	p.log.Report(func(loop string, err error) { p.health.Loop(loop).Report(err) })
	pages := console.Options{Views: views, Log: p.log, Logger: logger, Shared: conn}
	if conn.AuthRequired() {
		pages.SignIn = signIn(options.NATS, conn)
	}
	ctx, p.stop = context.WithCancel(ctx)
	go func() {
		defer close(p.finished)
		p.err = p.run(ctx, listener, console.New(pages), logger)
	}()
	return p, nil
}

// awaitStore connects once a server answers: the ledger that embeds it may start later.
func awaitStore(ctx context.Context, options Options, logger *slog.Logger) (*nats.Conn, error) {
	for tries := 0; ; tries++ {
		conn, err := streams.Connect(options.NATS, nats.Name("opledger projector"))
		if err == nil && options.CheckStore != nil {
			if err = options.CheckStore(ctx, conn); err != nil {
				conn.Close()
			}
		}
		if _, unreachable := errors.AsType[*net.OpError](err); !unreachable && !errors.Is(err, nats.ErrNoServers) &&
			!errors.Is(err, streams.ErrNoStore) && !errors.Is(err, streams.ErrUnavailable) {
			return conn, err
		}
		if tries%triesPerComplaint == 0 {
			logger.Info("waiting for the ledger", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(connectPause):
		}
	}
}

func listen(ctx context.Context, address string, hasLogin bool) (net.Listener, error) {
	allowed, err := allowedAddress(address, hasLogin)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", allowed)
	if err != nil {
		return nil, fmt.Errorf("serve the console: %w", err)
	}
	return listener, nil
}

// allowedAddress resolves a name once, so that what is checked is what is opened.
func allowedAddress(address string, hasLogin bool) (string, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return "", fmt.Errorf("the console's address %q is not host:port: %w", address, err)
	}
	if !hasLogin && !resolved.IP.IsLoopback() {
		return "", fmt.Errorf("refusing to serve the console on %q without a login: use a loopback address, or give NATS users", address)
	}
	return resolved.String(), nil
}

func (p *Projector) run(ctx context.Context, listener net.Listener, pages *console.Console, logger *slog.Logger) error {
	mux := http.NewServeMux()
	mux.Handle("/", pages)
	mux.Handle("GET /metrics", metricsHandler(gauges{p.views, p.log, logger}, p.health.Collector("ledger_projection")))
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { p.health.WriteReadiness(w) })
	mux.HandleFunc("GET /healthz", p.healthz)
	server := &http.Server{
		Handler: mux, ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn), MaxHeaderBytes: 64 << 10,
		ReadTimeout: 15 * time.Second, WriteTimeout: 10 * time.Minute, IdleTimeout: time.Minute,
	}
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return p.views.Follow(running, p.log) })
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	<-running.Done()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close() // Only a listener's error is returned, and Shutdown closed that.
	}
	err := group.Wait()
	if ctx.Err() != nil {
		err = nil
	}
	pages.Close()
	p.log.Close()
	p.conn.Close()
	return errors.Join(err, p.views.Close())
}

// healthz leaves the log out: restarting the projector would not bring it back.
func (p *Projector) healthz(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
	defer cancel()
	if _, err := p.views.Position(ctx); err != nil {
		http.Error(w, "the views cannot be read", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// URL returns the console's address.
func (p *Projector) URL() string { return p.url }

// CatchUp returns once the views hold all that the log holds now.
func (p *Projector) CatchUp(ctx context.Context) error { return p.views.CatchUp(ctx, p.log, nil) }

// Wait returns when the projector has stopped, with the cause unless it was told to.
func (p *Projector) Wait() error {
	<-p.finished
	return p.err
}

// Close stops the projector and waits for it.
func (p *Projector) Close() error {
	p.stop()
	return p.Wait()
}
