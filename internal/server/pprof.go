package server

import (
	"errors"
	"net"
	"net/http"
	"net/http/pprof"
)

// serveProfiles judges the address that was bound, whatever name the settings gave it.
func serveProfiles(mux *http.ServeMux, bound net.Addr) error {
	if address, ok := bound.(*net.TCPAddr); !ok || !address.IP.IsLoopback() {
		return errors.New("http.pprof: profiles need no login, so http.listen must be a loopback address")
	}
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return nil
}
