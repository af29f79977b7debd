package drill

import (
	"context"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/providers"
)

const (
	requestBytesMax = 1 << 20
	// upstreamPatience outlasts the ledger's attempt, so that the proxy sees every reply.
	upstreamPatience = time.Minute
)

// fault is what the proxy does to a request.
type fault int

const (
	passOn fault = iota
	// swallow never forwards the request, and never answers.
	swallow
	// loseReply forwards the request, and cuts the connection in place of the reply.
	loseReply
	// sendTwice forwards two copies at once.
	sendTwice
)

// exchange is a request that reached the provider, and what came back.
type exchange struct {
	request providers.Outgoing
	reply   providers.Reply
}

// proxy stands between the drill's ledger and the provider, and keeps what the provider said under each key.
type proxy struct {
	origin   string
	upstream providers.Transport

	mu        sync.Mutex
	faults    map[events.Key][]fault
	exchanges map[events.Key][]exchange
}

func newProxy(origin string, upstream providers.Transport) *proxy {
	return &proxy{origin: origin, upstream: upstream, faults: map[events.Key][]fault{}, exchanges: map[events.Key][]exchange{}}
}

// script gives the next requests under a key one fault each.
func (p *proxy) script(key events.Key, faults ...fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults[key] = faults
}

func (p *proxy) nextFault(key events.Key) (next fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if waiting := p.faults[key]; len(waiting) > 0 {
		next, p.faults[key] = waiting[0], waiting[1:]
	}
	return next
}

func (p *proxy) seen(key events.Key) []exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.exchanges[key]
}

func keyOf(header http.Header) events.Key { return events.Key(header.Get("Idempotency-Key")) }

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, requestBytesMax))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	request := providers.Outgoing{Method: r.Method, URL: p.origin + r.URL.RequestURI(), Header: r.Header, Body: string(body)}
	var reply providers.Reply
	switch p.nextFault(keyOf(r.Header)) {
	case passOn:
		reply = p.forward(r.Context(), request)
	case swallow:
		<-r.Context().Done()
	case loseReply:
		p.forward(r.Context(), request)
	case sendTwice:
		var twin sync.WaitGroup
		twin.Go(func() { p.forward(r.Context(), request) })
		reply = p.forward(r.Context(), request)
		twin.Wait()
	}
	if reply.Status == 0 {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header)
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Body) // A ledger that has given up sends again.
}

func (p *proxy) forward(ctx context.Context, request providers.Outgoing) providers.Reply {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), upstreamPatience)
	defer cancel()
	request.Header = request.Header.Clone()
	reply := p.upstream.Send(ctx, request)
	if key := keyOf(request.Header); key != "" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.exchanges[key] = append(p.exchanges[key], exchange{request, reply})
	}
	return reply
}
