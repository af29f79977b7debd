package sandbox

import (
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"
)

const (
	requestBytesMax = 256 << 10
	waitingMax      = 10_000
	hangMax         = 10 * time.Minute
	randomHoldTime  = 30 * time.Second
)

// waiter is a reply that may have to wait for Release.
type waiter struct {
	reply    reply
	finish   func() reply // set while it waits
	released chan struct{}
}

// Release lets every held or hanging request go on, and returns how many there were. A request held in flight is
// executed before Release returns, even if its client has left.
func (s *Sandbox) Release() int {
	s.lock()
	defer s.mu.Unlock()
	waiting := s.faults.waiting
	s.faults.waiting = nil
	for _, w := range waiting {
		w.release()
	}
	return len(waiting)
}

func (w *waiter) release() {
	if w.finish != nil {
		w.reply, w.finish = w.finish(), nil
		close(w.released)
	}
}

func (s *Sandbox) park(w *waiter, random bool) {
	w.released = make(chan struct{})
	if random {
		s.after(randomHoldTime, w.release)
		return
	}
	if len(s.faults.waiting) == waitingMax {
		s.faults.waiting[0].release()
		s.faults.waiting = slices.Delete(s.faults.waiting, 0, 1)
	}
	s.faults.waiting = append(s.faults.waiting, w)
}

func (s *Sandbox) endpoint(d dialect, parse route) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		body, err := readBody(out, r)
		if err != nil {
			http.Error(out, err.Error(), http.StatusRequestEntityTooLarge)
			return
		}
		w, latency := s.admit(d, parse, r, body)
		if r.Context().Value(http.ServerContextKey) == nil {
			// Called in process, there is no connection to cut and nobody else to move the clock.
			if w.released != nil || w.reply.status == 0 {
				w = &waiter{reply: gatewayError(http.StatusGatewayTimeout)}
			}
		} else if !w.wait(r.Context(), latency) {
			panic(http.ErrAbortHandler)
		}
		w.reply.write(out)
	}
}

func readBody(out http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	return io.ReadAll(http.MaxBytesReader(out, r.Body, requestBytesMax))
}

// wait reports whether there is a reply to send.
func (w *waiter) wait(ctx context.Context, latency time.Duration) bool {
	if w.released != nil {
		select {
		case <-w.released:
		case <-ctx.Done():
			return false
		case <-time.After(hangMax):
			return false
		}
	}
	pause(ctx, latency)
	return w.reply.status != 0
}

func pause(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
}

func (r reply) write(out http.ResponseWriter) {
	out.Header().Set("Content-Type", "application/json")
	maps.Copy(out.Header(), r.header)
	out.WriteHeader(r.status)
	_, _ = out.Write(r.body) // A client that has left needs no reply.
}
