package lobby_test

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/internal/api/lobby"
)

// hall is a server with room for about twenty connections, which answers with the length of each body.
type hall struct {
	*httptest.Server
	entered chan struct{}
	ended   chan error
}

func open(t *testing.T) *hall {
	t.Helper()
	t.Parallel()
	h := &hall{Server: httptest.NewUnstartedServer(nil), entered: make(chan struct{}, 1000), ended: make(chan error, 1000)}
	l := lobby.New(1 << 20)
	h.Config = l.Server(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		visit := l.Enter(w, r)
		h.entered <- struct{}{}
		body, err := visit.Body(512 << 10)
		visit.Leave()
		h.ended <- err
		fmt.Fprint(w, len(body))
	}), slog.New(slog.DiscardHandler))
	h.Config.ReadTimeout = 0 // Only the lobby may end a wait.
	h.Start()
	t.Cleanup(h.Close)
	return h
}

func (h *hall) stall(t *testing.T, sent string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", h.Listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, sent)
	require.NoError(t, err)
	return conn
}

func (h *hall) post(t *testing.T, length int) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, h.URL, strings.NewReader(strings.Repeat("x", length)))
	require.NoError(t, err)
	answer, err := h.Client().Do(request)
	require.NoError(t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	require.NoError(t, err)
	return string(body)
}

const header = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 500000\r\n\r\n"

func TestBodiesThatNeverComeMakeWay(t *testing.T) {
	h := open(t)
	for range 256 {
		h.stall(t, header)
		<-h.entered
	}
	for range 230 {
		require.ErrorIs(t, <-h.ended, lobby.ErrTurnedOut)
	}
	assert.Equal(t, "300000", h.post(t, 300_000))
}

func TestBodiesAreCountedAsTheyArrive(t *testing.T) {
	h := open(t)
	small := h.stall(t, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nx")
	<-h.entered
	for range 3 {
		h.stall(t, header+strings.Repeat("x", 400_000))
	}
	for range 2 {
		require.ErrorIs(t, <-h.ended, lobby.ErrTurnedOut)
	}
	_, err := io.WriteString(small, "x")
	require.NoError(t, err)
	require.NoError(t, <-h.ended, "large bodies go first, though the small one is older")
}

func TestTheOldestSilentConnectionIsClosed(t *testing.T) {
	h := open(t)
	oldest := h.stall(t, "")
	for range 30 {
		h.stall(t, "POST / HTT")
	}
	_, err := oldest.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	assert.Equal(t, "10", h.post(t, 10))
}

func TestRoomComesBack(t *testing.T) {
	h := open(t)
	for range 50 {
		require.Equal(t, "524288", h.post(t, 512<<10))
		require.NoError(t, <-h.ended)
	}
	h.post(t, 512<<10+1)
	require.ErrorAs(t, <-h.ended, new(*http.MaxBytesError))
}
