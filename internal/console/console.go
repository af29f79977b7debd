// Package console is the support console: pages drawn from the views, and
// actions that go through the ledger's API as the person who is signed in.
package console

import (
	"crypto/rand"
	"log/slog"
	"net/http"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/opledger/opledger/projections"
)

// Options is what a console is made of.
type Options struct {
	Views  *projections.Store
	Log    projections.Log
	Logger *slog.Logger
	// SignIn connects to NATS as a person. Without it there is no login: the
	// console answers only to loopback names, and everybody acts over Shared.
	SignIn func(user, password string) (*nats.Conn, error)
	Shared *nats.Conn
}

// Console is an http.Handler.
type Console struct {
	http.Handler
	views     *projections.Store
	log       projections.Log
	logger    *slog.Logger
	signIn    func(user, password string) (*nats.Conn, error)
	sessions  *sessions
	logins    *loginLimits
	downloads *semaphore.Weighted
	// anybody is the one session of a console without a login.
	anybody *session
}

// New returns a console. Close it to end its sessions.
func New(options Options) *Console {
	c := &Console{
		views: options.Views, log: options.Log, logger: options.Logger, signIn: options.SignIn,
		sessions: &sessions{}, logins: newLoginLimits(), downloads: semaphore.NewWeighted(maxDownloads),
	}
	if c.signIn == nil {
		c.anybody = &session{conn: options.Shared, token: rand.Text()}
	}
	c.Handler = c.guard(c.routes())
	return c
}

// Close signs everybody out.
func (c *Console) Close() { c.sessions.endAll() }

func (c *Console) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /static/{name}", serveStatic)
	mux.HandleFunc("GET /login", c.loginForm)
	mux.HandleFunc("POST /login", c.login)
	for pattern, handle := range map[string]func(*visit) error{
		"GET /{$}":                       c.overview,
		"GET /search":                    c.search,
		"GET /operations":                c.operations,
		"GET /operations/{id}":           c.operation,
		"POST /operations/{id}/{action}": c.act,
		"GET /breaks":                    c.breaks,
		"GET /breaks.csv":                c.breaksCSV,
		"GET /breaks/{id}":               c.oneBreak,
		"POST /breaks/{id}/explain":      c.explain,
		"GET /payouts":                   c.payouts,
		"GET /payouts.csv":               c.payoutsCSV,
		"GET /webhooks":                  c.webhooks,
		"GET /webhooks.csv":              c.webhooksCSV,
		"GET /refusals":                  c.refusals,
		"GET /damage":                    c.damage,
		"POST /logout":                   c.logout,
		"/":                              func(*visit) error { return errNoPage },
	} {
		mux.Handle(pattern, c.signedIn(handle))
	}
	return mux
}
