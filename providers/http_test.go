package providers_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/providers"
)

// peer is a server that counts what reaches it over a pool of one connection.
// The path chooses its behaviour.
type peer struct {
	*httptest.Server
	transport             *providers.HTTPTransport
	requests, connections atomic.Int64
	arrived               chan struct{}
}

func newPeer(tb testing.TB) *peer {
	p := &peer{transport: providers.NewHTTPTransport(1), arrived: make(chan struct{}, 1)}
	p.Server = httptest.NewUnstartedServer(p)
	p.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			p.connections.Add(1)
		}
	}
	tb.Cleanup(p.Close)
	tb.Cleanup(p.transport.Close)
	return p
}

func startPeer(tb testing.TB) *peer {
	p := newPeer(tb)
	p.Start()
	return p
}

func (p *peer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	p.requests.Add(1)
	switch r.URL.Path {
	case "/cut":
		panic(http.ErrAbortHandler)
	case "/hang":
		p.arrived <- struct{}{}
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case "/redirect":
		http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
	case "/short":
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "{")
	case "/announced":
		w.Header().Set("Content-Length", "9000000000")
	case "/endless":
		for chunk, err := make([]byte, 64<<10), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	default:
		w.Header()["Framing"] = r.TransferEncoding
		w.Header()["Key"] = r.Header["Idempotency-Key"]
		_, _ = w.Write(body)
	}
}

func (p *peer) request(method, path, body string) providers.Outgoing {
	return providers.Outgoing{Method: method, URL: p.URL + path, Header: http.Header{"Idempotency-Key": {"k"}}, Body: body}
}

func (p *peer) post(ctx context.Context, path string) providers.Reply {
	return p.transport.Send(ctx, p.request(http.MethodPost, path, "a=1"))
}

func TestSendsWhatItIsGivenOverOneConnection(t *testing.T) {
	t.Parallel()
	p := startPeer(t)
	for _, sent := range [][2]string{
		{http.MethodPost, "a=1"}, {http.MethodGet, ""}, {http.MethodPost, strings.Repeat("x", 100_000)}, {http.MethodGet, ""},
	} {
		reply := p.transport.Send(t.Context(), p.request(sent[0], "/", sent[1]))
		require.Equal(t, http.StatusOK, reply.Status)
		require.Equal(t, sent[1], string(reply.Body))
		require.Equal(t, "k", reply.Header.Get("Key"))
		require.Empty(t, reply.Header.Get("Framing"), "nothing is sent in chunks")
	}
	require.EqualValues(t, 1, p.connections.Load())
}

func TestNeverReplaysOnAReusedConnection(t *testing.T) {
	t.Parallel()
	for _, sent := range [][2]string{{http.MethodPost, "a=1"}, {http.MethodPost, ""}, {http.MethodGet, ""}} {
		p := startPeer(t)
		require.Empty(t, p.post(t.Context(), "/").Failure)
		reply := p.transport.Send(t.Context(), p.request(sent[0], "/cut", sent[1]))
		require.Equal(t, providers.FailureConnection, reply.Failure)
		require.EqualValues(t, 2, p.requests.Load(), sent)
		require.EqualValues(t, 1, p.connections.Load(), sent)
	}
}

// The test above would prove nothing if this set-up did not provoke a replay.
func TestPlainNetHTTPDoesReplay(t *testing.T) {
	t.Parallel()
	p := startPeer(t)
	pool := &http.Transport{MaxConnsPerHost: 1}
	defer pool.CloseIdleConnections()
	for _, path := range []string{"/", "/cut"} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.URL+path, strings.NewReader("a=1"))
		require.NoError(t, err)
		request.Header.Set("Idempotency-Key", "k")
		if response, err := pool.RoundTrip(request); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
	}
	require.EqualValues(t, 3, p.requests.Load())
}

func TestFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	p := startPeer(t)
	require.Equal(t, http.StatusTemporaryRedirect, p.post(t.Context(), "/redirect").Status)
	require.EqualValues(t, 1, p.requests.Load())
}

func TestABrokenOrOversizedReplyIsLost(t *testing.T) {
	t.Parallel()
	p := startPeer(t)
	for _, path := range []string{"/short", "/announced", "/endless"} {
		require.Equal(t, providers.Reply{Failure: providers.FailureConnection}, p.post(t.Context(), path), path)
	}
}

// expiring is a context whose deadline passes when the test says so.
type expiring struct {
	context.Context
	passed chan struct{}
}

func (e expiring) Done() <-chan struct{} { return e.passed }

func (e expiring) Err() error {
	select {
	case <-e.passed:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func TestATimeoutIsNotSentOnlyBeforeThereIsAConnection(t *testing.T) {
	t.Parallel()
	p := startPeer(t)
	ctx := expiring{context.Background(), make(chan struct{})}
	hung := make(chan providers.Reply)
	go func() { hung <- p.post(ctx, "/hang") }()
	<-p.arrived

	queued, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	assert.Equal(t, providers.FailureNotSent, p.post(queued, "/").Failure)
	close(ctx.passed)
	require.Equal(t, providers.FailureTimeout, (<-hung).Failure)
	require.Equal(t, providers.FailureNotSent, p.post(ctx, "/").Failure)
	require.EqualValues(t, 1, p.requests.Load())
}

func TestAFailedHandshakeOrBadRequestIsNotSent(t *testing.T) {
	t.Parallel()
	p := newPeer(t)
	p.StartTLS()
	require.Equal(t, providers.FailureNotSent, p.post(t.Context(), "/").Failure, "the certificate is not trusted")
	require.Zero(t, p.requests.Load())

	p = startPeer(t)
	request := p.request(http.MethodPost, "/", "a=1")
	request.Header.Set("Idempotency-Key", "a\r\nb")
	require.Equal(t, providers.FailureNotSent, p.transport.Send(t.Context(), request).Failure)
	require.Equal(t, providers.FailureNotSent, p.post(t.Context(), "/%").Failure)
	require.Zero(t, p.requests.Load())
}

// Under cuts and cancellations, nothing arrives twice and nothing "not sent" arrives at all.
func TestEveryArrivalIsOneSend(t *testing.T) {
	t.Parallel()
	var arrivals sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("Idempotency-Key")
		_, again := arrivals.LoadOrStore(key, true)
		assert.False(t, again, key)
		if len(key)%5 == 0 {
			panic(http.ErrAbortHandler)
		}
	}))
	transport := providers.NewHTTPTransport(3)
	failures := make([]providers.Failure, 400)
	var senders sync.WaitGroup
	for sender := range 8 {
		senders.Go(func() {
			for i := sender; i < len(failures); i += 8 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1)<<(i%21)*50*time.Microsecond)
				failures[i] = transport.Send(ctx, providers.Outgoing{
					Method: http.MethodPost, URL: server.URL, Body: "a=1",
					Header: http.Header{"Idempotency-Key": {strings.Repeat("k", i+1)}},
				}).Failure
				cancel()
			}
		})
	}
	senders.Wait()
	transport.Close()
	server.Close()
	require.Contains(t, failures, providers.FailureConnection)
	for i, failure := range failures {
		_, arrived := arrivals.Load(strings.Repeat("k", i+1))
		require.False(t, arrived && failure == providers.FailureNotSent, i)
		require.True(t, arrived || failure != "", i)
	}
}

// The figures include the server, which shares the process.
func BenchmarkSend(b *testing.B) {
	p := startPeer(b)
	request := p.request(http.MethodPost, "/", strings.Repeat("x", 400))
	b.ReportAllocs()
	for b.Loop() {
		if reply := p.transport.Send(b.Context(), request); reply.Failure != "" {
			b.Fatal(reply.Failure)
		}
	}
}
