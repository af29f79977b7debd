package providers

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	headerBytesMax = 64 << 10
	connectTimeout = 10 * time.Second
	// idleTimeout is short, because a send on a connection that the other side
	// has just given up is ambiguous.
	idleTimeout = 20 * time.Second
)

// HTTPTransport is a Transport over a pool of keep-alive connections.
type HTTPTransport struct {
	pool *http.Transport
	// large counts the bytes of the large replies being read.
	large *semaphore.Weighted
}

// NewHTTPTransport keeps at most maxConnections to each host. Further sends
// wait for one of them.
func NewHTTPTransport(maxConnections int) *HTTPTransport {
	maxConnections = max(maxConnections, 1)
	// HTTP/2 has resends of its own, and one lost connection would leave every
	// request on it in doubt.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &HTTPTransport{large: semaphore.NewWeighted(replyBytesMax), pool: &http.Transport{
		Protocols:              &protocols,
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:    connectTimeout,
		MaxConnsPerHost:        maxConnections,
		MaxIdleConnsPerHost:    maxConnections,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: headerBytesMax,
		DisableCompression:     true,
	}}
}

// Send writes the request at most once and reads the whole reply, for as long
// as ctx allows. A reply over its limit counts as a lost connection.
func (t *HTTPTransport) Send(ctx context.Context, outgoing Outgoing) Reply {
	var handshaking, connected atomic.Bool
	trace := &httptrace.ClientTrace{
		TLSHandshakeStart: func() { handshaking.Store(true) },
		GotConn:           func(httptrace.GotConnInfo) { connected.Store(true) },
	}
	request, err := unrepeatable(httptrace.WithClientTrace(ctx, trace), outgoing)
	if err != nil || ctx.Err() != nil {
		return Reply{Failure: FailureNotSent}
	}
	// Redirects are http.Client's doing, so the pool is used without one.
	response, err := t.pool.RoundTrip(request)
	if err != nil && !connected.Load() {
		return Reply{Failure: FailureNotSent, Unconnected: unconnected(err, handshaking.Load())}
	}
	if err != nil {
		return lost(ctx)
	}
	defer response.Body.Close()
	body, ok := t.readBody(ctx, request.Method, response)
	if !ok {
		return lost(ctx)
	}
	return Reply{Status: response.StatusCode, Header: response.Header, Body: body}
}

// Close closes the idle connections, and those in use as their sends end.
func (t *HTTPTransport) Close() { t.pool.CloseIdleConnections() }

// unrepeatable builds a request that net/http cannot replay. It replays a GET,
// or anything with an Idempotency-Key, unless the request has a body that it
// cannot rewind; so every request gets such a body, even an empty one.
func unrepeatable(ctx context.Context, outgoing Outgoing) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, outgoing.Method, outgoing.URL, nil)
	if err != nil {
		return nil, err
	}
	if outgoing.Header != nil {
		request.Header = outgoing.Header
	}
	request.Body = io.NopCloser(strings.NewReader(outgoing.Body))
	request.ContentLength = int64(len(outgoing.Body))
	if outgoing.Body == "" && request.Method == http.MethodGet {
		request.TransferEncoding = []string{"identity"} // Nothing is written for the body.
	}
	return request, nil
}

func lost(ctx context.Context) Reply {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return Reply{Failure: FailureTimeout}
	}
	return Reply{Failure: FailureConnection}
}
