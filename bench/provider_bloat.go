package main

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// emptyObjects are just within the ledger's limits on the reply to each method.
var emptyObjects = sync.OnceValue(func() map[string]string {
	list := func(bytes int) string { return `{"data":[` + strings.Repeat("{},", bytes/3) + `{}]}` }
	return map[string]string{http.MethodPost: list(1_000_000), http.MethodGet: list(8_000_000)}
})

// bloatable answers Stripe's paths with emptyObjects after POST /bloat/true. /bloat/false tells how often it did.
func bloatable(provider http.Handler) http.Handler {
	var bloated atomic.Bool
	var served atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("POST /bloat/{on}", func(w http.ResponseWriter, r *http.Request) {
		bloated.Store(r.PathValue("on") == "true")
		fmt.Fprint(w, served.Swap(0))
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if !bloated.Load() || !strings.HasPrefix(r.URL.Path, "/v1/") {
			provider.ServeHTTP(w, r)
			return
		}
		served.Add(1)
		body := emptyObjects()[r.Method]
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = io.WriteString(w, body) // The ledger may hang up.
	})
	return mux
}
