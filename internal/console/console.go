// Package console is the support console: pages drawn from the views, and
// actions that go through the ledger's API as the person who is signed in.
package console

import (
	"crypto/rand"
	"log/slog"
	"net/http"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/projections"
)

// Options is what a console is made of.
type Options struct {
	Views  *projections.Store
	Log    projections.Log
	Logger *slog.Logger
	// SignIn connects to NATS as a person. Without it there is no login: the
	// console answers only on its own machine, and everybody acts over Shared.
	SignIn func(user, password string) (*nats.Conn, error)
	// Shared is the projector's own connection.
	Shared *nats.Conn
}

// Console is an http.Handler.
type Console struct {
	http.Handler
	views     *projections.Store
	log       projections.Log
	logger    *slog.Logger
	signIn    func(user, password string) (*nats.Conn, error)
	shared    *nats.Conn
	sessions  *sessions
	logins    *loginLimits
	downloads *semaphore.Weighted
	// performing and performed keep a form that is sent twice from acting twice.
	performing singleflight.Group
	performed  *lru.Cache[events.Hash, performed]
	lastLedger atomic.Pointer[client.Ledger]
	// anybody is the one session of a console without a login.
	anybody *session
}

// New returns a console. Close it to end its sessions.
func New(options Options) *Console {
	c := &Console{
		views: options.Views, log: options.Log, logger: options.Logger, signIn: options.SignIn, shared: options.Shared,
		sessions: &sessions{}, logins: newLoginLimits(), downloads: semaphore.NewWeighted(maxDownloads),
	}
	c.performed, _ = lru.New[events.Hash, performed](maxSessions) // It refuses only a size below one.
	if c.signIn == nil {
		c.anybody = &session{conn: options.Shared, token: rand.Text(), rights: rightsWithoutLogin}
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
		"GET /todo":                      c.todo,
		"GET /todo.csv":                  c.todoCSV,
		"POST /todo":                     c.closeTasks,
		"GET /order":                     c.order,
		"GET /operations":                c.operations,
		"GET /operations.csv":            c.operationsCSV,
		"GET /operations/{id}":           c.operation,
		"GET /operations/{id}/{action}":  backToPage,
		"POST /operations/{id}/{action}": c.operate,
		"GET /breaks":                    c.breaks,
		"GET /breaks.csv":                c.breaksCSV,
		"GET /breaks/{id}":               c.oneBreak,
		"GET /breaks/{id}/explain":       backToPage,
		"POST /breaks/{id}/explain":      c.explain,
		"GET /payouts":                   c.payouts,
		"GET /payouts.csv":               c.payoutsCSV,
		"GET /payout":                    c.onePayout,
		"GET /payout.csv":                c.payoutCSV,
		"GET /sellers":                   c.sellers,
		"GET /sellers.csv":               c.sellersCSV,
		"GET /webhooks":                  c.webhooks,
		"GET /webhooks.csv":              c.webhooksCSV,
		"GET /refusals":                  c.refusals,
		"GET /refusals.csv":              c.refusalsCSV,
		"GET /damage":                    c.damage,
		"GET /damage.csv":                c.damageCSV,
		"GET /health":                    c.healthPage,
		"POST /logout":                   c.logout,
		"/":                              func(*visit) error { return errNoPage },
	} {
		mux.Handle(pattern, c.signedIn(handle))
	}
	return mux
}
