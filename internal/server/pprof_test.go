package server

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProfilesAreServedOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	for ip, served := range map[string]bool{"127.0.0.1": true, "::1": true, "0.0.0.0": false, "::": false, "192.0.2.1": false} {
		mux, reply := http.NewServeMux(), httptest.NewRecorder()
		err := serveProfiles(mux, &net.TCPAddr{IP: net.ParseIP(ip)})
		mux.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/debug/pprof/allocs", nil))
		require.Equal(t, served, err == nil, ip)
		require.Equal(t, served, reply.Code == http.StatusOK, ip)
	}
}
