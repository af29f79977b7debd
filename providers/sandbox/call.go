package sandbox

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

// call is a parsed API request that has not yet been executed.
type call struct {
	provider         Provider
	name             Call
	charges          bool // it moves a payment's money
	operation        string
	paymentOperation string
	requestID        string
	credential       string
	key, keyScope    string
	digest           [sha256.Size]byte
	declined         bool // a fault wants it to fail
	execute          func() reply
}

func (c *call) scopedKey() string {
	if c.key == "" {
		return ""
	}
	return c.keyScope + "/" + c.key
}

// concerns ties the call to its payment, if that exists.
func (c *call) concerns(p *payment) {
	if p != nil {
		c.paymentOperation = p.operation
		c.operation = cmp.Or(c.operation, p.operation)
	}
}

type reply struct {
	status   int // zero cuts the connection
	header   http.Header
	body     []byte
	unstored bool // refused before execution, so the key stays free
}

func jsonReply[T any](status int, body T) reply {
	return reply{status: status, body: mustJSON(body)}
}

func mustJSON[T any](value T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err) // Only our own plain structs are encoded.
	}
	return encoded
}

func (r reply) with(name, value string) reply {
	if r.header == nil {
		r.header = http.Header{}
	}
	r.header.Set(name, value)
	return r
}

func (r reply) notStored() reply {
	r.unstored = true
	return r
}

func gatewayError(status int) reply {
	page := "<html><body><h1>" + http.StatusText(status) + "</h1></body></html>\n"
	return reply{status: status, body: []byte(page)}.with("Content-Type", "text/html")
}

// dialect is how one provider words what both of them do.
type dialect interface {
	// describe fills in what every request has: provider, credential, key.
	describe(r *http.Request) *call
	// failure is the provider's reply for a kind of fault.
	failure(kind FaultKind) reply
	// repeat answers a request whose key is known.
	repeat(c *call, first *keyEntry) reply
	// stamp adds the headers that every reply of the provider's own has.
	stamp(c *call, r reply) reply
}

// route completes a call from a request. It runs under the lock and changes nothing.
type route func(c *call, r *http.Request, body []byte)

// admit takes a request as far as it can go now. The waiter's reply is ready unless a fault holds it.
func (s *Sandbox) admit(d dialect, parse route, r *http.Request, body []byte) (*waiter, time.Duration) {
	s.lock()
	defer s.mu.Unlock()
	c := d.describe(r)
	parse(c, r, body)
	fault, random := Unauthorized, false
	if c.credential != "" && !strings.Contains(c.credential, "invalid") {
		fault, random = s.nextFault(c)
	}
	s.logRequest(c, r, body, fault)
	w := s.play(d, c, fault, r.URL.RequestURI())
	if w.finish != nil {
		s.park(w, random)
	}
	return w, s.faults.latency
}

func (s *Sandbox) logRequest(c *call, r *http.Request, body []byte, fault FaultKind) {
	s.truth.totals.Requests++
	if fault != "" && fault != Pass {
		s.truth.totals.Faults++
	}
	if !s.options.NoRequestLog {
		s.requests.add(Request{
			Provider: c.provider, Call: c.name, OperationID: c.operation, Method: r.Method, Path: r.URL.RequestURI(),
			IdempotencyKey: c.key, Body: string(body), Fault: fault, Time: s.clock.now,
		})
	}
}

// play applies the faults that strike on the way in or out.
func (s *Sandbox) play(d dialect, c *call, fault FaultKind, address string) *waiter {
	switch fault {
	case HangBefore:
		return &waiter{finish: func() reply { return reply{} }}
	case DisconnectBefore:
		return &waiter{}
	case BadGateway:
		return &waiter{reply: gatewayError(http.StatusBadGateway)}
	case Redirect:
		return &waiter{reply: gatewayError(http.StatusTemporaryRedirect).with("Location", address)}
	case Unauthorized, Forbidden, RateLimited, Unavailable, ValidationError:
		return &waiter{reply: d.stamp(c, d.failure(fault))}
	case LockTimeout:
		return &waiter{reply: d.failure(fault)}
	case DisconnectAfter:
		s.begin(d, c, fault)
		return &waiter{}
	case BadGatewayAfter:
		s.begin(d, c, fault)
		return &waiter{reply: gatewayError(http.StatusBadGateway)}
	case HangAfter:
		answer := s.begin(d, c, fault).reply
		return &waiter{finish: func() reply { return answer }}
	default:
		return s.begin(d, c, fault)
	}
}

// begin executes a call at most once for its key.
func (s *Sandbox) begin(d dialect, c *call, fault FaultKind) *waiter {
	keys := &s.account(c.provider).keys
	if first := keys.find(c.scopedKey(), s.clock.now); first != nil {
		return &waiter{reply: d.stamp(c, d.repeat(c, first))}
	}
	entry := keys.begin(c, s.clock.now)
	finish := func() reply {
		answer := s.execute(d, c, fault)
		keys.finish(entry, answer)
		return d.stamp(c, answer)
	}
	if fault == HoldInFlight {
		return &waiter{finish: finish}
	}
	return &waiter{reply: finish()}
}

// execute applies the faults whose reply is stored.
func (s *Sandbox) execute(d dialect, c *call, fault FaultKind) reply {
	s.stripe.cause = c
	defer func() { s.stripe.cause = nil }()
	switch fault {
	case StoredRejection, StoredErrorBefore:
	case StoredErrorAfter:
		c.execute()
	case StoredErrorThenEffect:
		s.after(cmp.Or(s.behavior.RollForwardDelay, 10*time.Minute), func() { c.execute() })
	default:
		c.declined = fault == Decline
		return c.execute()
	}
	return d.failure(fault)
}
