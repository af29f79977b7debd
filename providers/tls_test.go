package providers

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTLSStaysOnHTTP1AndNeverReplays(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests.Add(1)
		if r.URL.Path == "/cut" {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Protocol", r.Proto)
		_, _ = w.Write(body)
	}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()
	transport := NewHTTPTransport(1)
	defer transport.Close()
	transport.pool.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	transport.pool.TLSClientConfig.RootCAs.AddCert(server.Certificate())
	post := func(path string) Reply {
		return transport.Send(t.Context(), Outgoing{
			Method: http.MethodPost, URL: server.URL + path, Header: http.Header{"Idempotency-Key": {"k"}}, Body: "a=1",
		})
	}

	reply := post("/")
	require.Equal(t, "a=1", string(reply.Body))
	require.Equal(t, "HTTP/1.1", reply.Header.Get("Protocol"))
	require.Equal(t, FailureConnection, post("/cut").Failure)
	require.EqualValues(t, 2, requests.Load())
}
