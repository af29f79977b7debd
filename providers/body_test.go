package providers_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/opledger/opledger/providers"
)

func TestRepliesAreHeldToTheLimitOfTheirMethod(t *testing.T) {
	t.Parallel()
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.FormValue("size"))
		if r.FormValue("announced") == "true" {
			w.Header().Set("Content-Length", r.FormValue("size"))
		}
		_, _ = w.Write(bytes.Repeat([]byte("x"), size))
	}))
	defer peer.Close()
	transport := providers.NewHTTPTransport(32)
	defer transport.Close()
	var sends sync.WaitGroup
	defer sends.Wait()
	for method, limit := range map[string]int{http.MethodPost: 1 << 20, http.MethodGet: 8 << 20} {
		for _, size := range []int{0, 64 << 10, 64<<10 + 1, limit, limit + 1} {
			for _, announced := range []bool{true, false} {
				sends.Go(func() {
					address := fmt.Sprintf("%s?size=%d&announced=%t", peer.URL, size, announced)
					reply := transport.Send(t.Context(), providers.Outgoing{Method: method, URL: address})
					if size > limit {
						assert.Equal(t, providers.FailureConnection, reply.Failure, address)
					} else {
						assert.Equal(t, []int{http.StatusOK, size}, []int{reply.Status, len(reply.Body)}, address)
					}
				})
			}
		}
	}
}
