// Package httpapi serves the verbs over HTTP. It signs in to NATS as each caller
// and passes the request on, so users, rights and actors are NATS's own: whatever
// is changed in nats.conf holds here too.
package httpapi

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/internal/api"
	"github.com/opledger/opledger/internal/api/lobby"
	"github.com/opledger/opledger/internal/api/request"
	"github.com/opledger/opledger/internal/memory"
	"github.com/opledger/opledger/providers"
)

const (
	// maxBodyBytes is the most that NATS carries. The verbs' own limits are lower.
	maxBodyBytes = 1 << 20
	// requestBytes is what a request holds beyond its body: a connection, its goroutines and the reply.
	requestBytes = 64 << 10
	urgentBytes  = 16 * requestBytes
	// replyTimeout outlasts the longest wait, and a query to the provider before it.
	replyTimeout = request.MaxWait + 40*time.Second
	writeTimeout = 30 * time.Second
)

// OpenAPI describes the routes. The command make openapi writes it from the table of verbs.
//
//go:embed openapi.json
var OpenAPI []byte

// Options configures the API.
type Options struct {
	SignIn SignIn
	// Authenticated means that NATS has users. Without them every caller is anonymous, and must be on this machine.
	Authenticated bool
	Logger        *slog.Logger
}

// API is the HTTP side of a ledger.
type API struct {
	// Server is the caller's to start and to shut down.
	Server       *http.Server
	sessions     *sessions
	lobby        *lobby.Lobby
	room, urgent *semaphore.Weighted
	routes       *http.ServeMux
	origins      http.CrossOriginProtection
}

// New returns the API, which does not listen yet.
func New(options Options) *API {
	a := &API{
		sessions: newSessions(options), lobby: lobby.New(memory.Share(16, 64<<20)), routes: http.NewServeMux(),
		room: semaphore.NewWeighted(memory.Share(8, 512<<20)), urgent: semaphore.NewWeighted(urgentBytes),
	}
	for _, verb := range api.Table() {
		for _, route := range verb.Routes {
			a.routes.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) { write(w, a.serve(w, r, &verb)) })
		}
	}
	a.routes.HandleFunc("GET /v1/openapi.json", func(w http.ResponseWriter, _ *http.Request) { write(w, reply{http.StatusOK, OpenAPI}) })
	a.Server = a.lobby.Server(http.HandlerFunc(a.route), options.Logger)
	return a
}

// Close signs every caller out of NATS.
func (a *API) Close() { a.sessions.close() }

func (a *API) route(w http.ResponseWriter, r *http.Request) {
	_, pattern := a.routes.Handler(r)
	switch {
	case a.origins.Check(r) != nil:
		write(w, refuse(client.ErrForbidden, "a page of another site may not call the ledger"))
	case !a.sessions.Authenticated && !fromThisMachine(r):
		write(w, refuse(client.ErrForbidden, "NATS has no users, so the ledger answers only at a loopback address and not through a proxy"))
	case !isPrivate(r):
		write(w, refuse(client.ErrForbidden, "the ledger takes no password in the clear: set api.cert_file, or use a proxy with TLS that sets X-Forwarded-Proto"))
	case pattern == "":
		write(w, a.noRoute(w, r))
	default:
		a.routes.ServeHTTP(w, r)
	}
}

// fromThisMachine keeps out a proxy, and a page whose own name has been pointed at loopback.
func fromThisMachine(r *http.Request) bool {
	proxied := slices.ContainsFunc([]string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"},
		func(name string) bool { return r.Header.Get(name) != "" })
	return providers.IsLoopback(r.Host) && providers.IsLoopback(r.RemoteAddr) && !proxied
}

// isPrivate believes a proxy: whoever claims TLS falsely exposes only their own password.
func isPrivate(r *http.Request) bool {
	if scheme := r.Header.Get("X-Forwarded-Proto"); scheme != "" {
		return strings.HasPrefix(strings.ToLower(scheme), "https")
	}
	return r.TLS != nil || providers.IsLoopback(r.RemoteAddr)
}

func (a *API) noRoute(w http.ResponseWriter, r *http.Request) reply {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		if _, pattern := a.routes.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return refuse(client.ErrNotFound, "there is no such route; GET /v1/openapi.json lists them")
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return refuse(client.ErrInvalidRequest, "this route takes "+strings.Join(allowed, " or ")).withStatus(http.StatusMethodNotAllowed)
}

func (a *API) serve(w http.ResponseWriter, r *http.Request, verb *api.Verb) reply {
	body, caller, err := a.admit(w, r)
	if err != nil {
		return refusalFor(err)
	}
	defer a.sessions.release(caller)
	room, weight := a.room, int64(requestBytes+3*len(body)) // The body is copied into a request, and again into NATS.
	if verb.Urgent {
		room = a.urgent
	}
	if !room.TryAcquire(weight) {
		return refuse(client.ErrOverloaded, "too many requests are being served")
	}
	defer room.Release(weight)
	data, err := assemble(r, verb, body)
	if err != nil {
		return refusalFor(err)
	}
	ctx, cancel := context.WithTimeout(r.Context(), cmp.Or(verb.Takes, replyTimeout))
	defer cancel()
	answer, err := caller.call(ctx, verb, request.Trace(r.Header.Get("Traceparent")), data)
	if err != nil {
		return refusalFor(err)
	}
	return answer
}

// admit reads a request and signs its caller in. Until then it may be turned out to make room.
func (a *API) admit(w http.ResponseWriter, r *http.Request) ([]byte, *session, error) {
	visit := a.lobby.Enter(w, r)
	defer visit.Leave()
	body, err := visit.Body(maxBodyBytes)
	if err != nil {
		return nil, nil, err
	}
	caller, err := a.sessions.acquire(visit.Context(), r)
	return body, caller, err
}

// reply is a status and its JSON.
type reply struct {
	status int
	body   []byte
}

func (r reply) withStatus(status int) reply { return reply{status, r.body} }

// statusOf gives a code its HTTP status.
func statusOf(code client.Code) int {
	return cmp.Or(map[client.Code]int{
		"":                       http.StatusOK,
		client.ErrInvalidRequest: http.StatusBadRequest,
		client.ErrForbidden:      http.StatusForbidden,
		client.ErrNotFound:       http.StatusNotFound,
		client.ErrOverloaded:     http.StatusTooManyRequests,
		client.ErrUnavailable:    http.StatusServiceUnavailable,
	}[code], http.StatusConflict) // Every other code says that the request conflicts with what is recorded.
}

func refuse(code client.Code, message string) reply {
	return refusalFor(&client.Error{Code: code, Message: message})
}

func refusalFor(err error) reply {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	refusal, known := errors.AsType[*client.Error](err)
	switch {
	case errors.Is(err, errNotSignedIn):
		return refuse(client.ErrForbidden, err.Error()).withStatus(http.StatusUnauthorized)
	case errors.Is(err, lobby.ErrTurnedOut):
		return refuse(client.ErrOverloaded, err.Error())
	case tooLarge:
		return refuse(client.ErrInvalidRequest, "the request is larger than 1 MiB").withStatus(http.StatusRequestEntityTooLarge)
	case !known:
		return refuse(client.ErrInvalidRequest, "the request's body did not arrive whole")
	}
	body, _ := json.Marshal(map[string]*client.Error{"error": refusal}) // Strings always encode.
	return reply{statusOf(refusal.Code), body}
}

func write(w http.ResponseWriter, answer reply) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	switch answer.status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", `Basic realm="opledger", charset="UTF-8"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout)) // It fails only on a closed connection.
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body) // The caller asks again.
}
