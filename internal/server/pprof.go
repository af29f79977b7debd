package server

import (
	"errors"
	"net"
	"net/http"
	"net/http/pprof"

	"github.com/opledger/opledger/providers"
)

// serveProfiles judges the address that was bound, whatever name the settings gave it.
func serveProfiles(mux *http.ServeMux, bound net.Addr) error {
	if !providers.IsLoopback(bound.String()) {
		return errors.New("http.pprof: profiles need no login, so http.listen must be a loopback address")
	}
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return nil
}
