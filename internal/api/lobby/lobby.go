// Package lobby bounds the memory that an HTTP server spends on peers whom it
// does not know yet: open connections, and bodies that are still arriving.
//
// A full lobby turns out whoever has waited longest. Refusing the newcomer
// instead would let a few stalled requests shut every honest one out.
package lobby

import (
	"container/list"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	maxHeaderBytes = 16 << 10
	// connectionBytes is a connection's stack and buffers, and the largest header.
	connectionBytes = 32<<10 + maxHeaderBytes
	firstReadBytes  = 4 << 10
	largeBytes      = connectionBytes + 64<<10
	// readTimeout bounds the arrival of a request, header and body.
	readTimeout = 10 * time.Second
	idleTimeout = 2 * time.Minute
)

// ErrTurnedOut ends a visit whose room was needed.
var ErrTurnedOut = errors.New("too many requests are arriving at once")

// Lobby is safe for concurrent use.
type Lobby struct {
	mu   sync.Mutex
	free int64
	// guests holds each *guest, oldest first.
	guests list.List
	idle   map[net.Conn]*guest
}

type guest struct {
	bytes int64
	// place is nil once the guest has left.
	place   *list.Element
	turnOut func()
}

// New returns a lobby with room for so many bytes.
func New(bytes int64) *Lobby { return &Lobby{free: bytes, idle: map[net.Conn]*guest{}} }

// Server returns a server whose connections wait in the lobby between requests.
func (l *Lobby) Server(handler http.Handler, logger *slog.Logger) *http.Server {
	// HTTP/2 buffers bodies before any handler sees them, and has many requests on one connection.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler: handler, ConnState: l.track, Protocols: &protocols, MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: readTimeout, IdleTimeout: idleTimeout, ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
}

func (l *Lobby) track(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if waiting := l.idle[conn]; waiting != nil {
		l.leave(waiting)
		delete(l.idle, conn)
	}
	if state == http.StateNew || state == http.StateIdle {
		// Closing a TLS connection can wait for its peer.
		l.idle[conn] = l.enter(func() { go conn.Close() })
	}
}

func (l *Lobby) enter(turnOut func()) *guest {
	g := &guest{turnOut: turnOut}
	g.place = l.guests.PushBack(g)
	l.charge(g, connectionBytes)
	return g
}

func (l *Lobby) charge(g *guest, bytes int64) {
	if g.place == nil {
		return
	}
	g.bytes, l.free = g.bytes+bytes, l.free-bytes
	for l.free < 0 {
		next := l.nextToGo()
		l.leave(next)
		next.turnOut()
	}
}

// nextToGo is the oldest of several large bodies, which would otherwise flush out every small one, or else the oldest guest.
func (l *Lobby) nextToGo() *guest {
	var large *guest
	for place := l.guests.Front(); place != nil; place = place.Next() {
		if g := place.Value.(*guest); g.bytes > largeBytes && large != nil {
			return large
		} else if g.bytes > largeBytes {
			large = g
		}
	}
	return l.guests.Front().Value.(*guest)
}

func (l *Lobby) leave(g *guest) {
	if g.place != nil {
		l.guests.Remove(g.place)
		g.place, l.free = nil, l.free+g.bytes
	}
}

// Visit is a request's stay in the lobby, which should last until its sender is known.
type Visit struct {
	lobby   *Lobby
	guest   *guest
	writer  http.ResponseWriter
	request *http.Request
	ctx     context.Context
	end     context.CancelCauseFunc
	// read means that the whole body has come.
	read bool
}

// Enter begins a visit. The handler must call Leave.
func (l *Lobby) Enter(w http.ResponseWriter, r *http.Request) *Visit {
	v := &Visit{lobby: l, writer: w, request: r, read: r.ContentLength == 0}
	v.ctx, v.end = context.WithCancelCause(r.Context())
	l.mu.Lock()
	defer l.mu.Unlock()
	v.guest = l.enter(func() {
		v.end(ErrTurnedOut)
		v.stopReading()
	})
	return v
}

// stopReading also keeps the server from waiting for the rest of a body before it answers.
func (v *Visit) stopReading() {
	_ = http.NewResponseController(v.writer).SetReadDeadline(time.Now()) // A test's recorder has no connection.
}

// Context ends with the visit.
func (v *Visit) Context() context.Context { return v.ctx }

// Body reads the request's body, taking room only as its bytes arrive.
// One that is longer than limit fails with an *http.MaxBytesError.
func (v *Visit) Body(limit int64) ([]byte, error) {
	source := http.MaxBytesReader(v.writer, v.request.Body, limit)
	var body []byte
	for {
		if len(body) == cap(body) {
			body = slices.Grow(body, min(max(len(body), firstReadBytes), int(limit)+1-len(body)))
			v.lobby.mu.Lock()
			v.lobby.charge(v.guest, int64(cap(body)-len(body)))
			v.lobby.mu.Unlock()
		}
		n, err := source.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case v.TurnedOut():
			return nil, ErrTurnedOut
		case errors.Is(err, io.EOF):
			v.read = true
			return body, nil
		case err != nil:
			return nil, err
		}
	}
}

// Leave ends the visit. It must come before the reply is written, and may be repeated.
func (v *Visit) Leave() {
	v.lobby.mu.Lock()
	v.lobby.leave(v.guest)
	v.lobby.mu.Unlock()
	if v.end(nil); !v.read || v.TurnedOut() {
		v.writer.Header().Set("Connection", "close")
		v.stopReading()
	}
}

// TurnedOut reports whether the visit's room was needed.
func (v *Visit) TurnedOut() bool { return errors.Is(context.Cause(v.ctx), ErrTurnedOut) }
