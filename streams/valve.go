package streams

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	valveCheck = 200 * time.Microsecond
	// valvePatience bounds one read's wait. A handler may itself be waiting for the connection, as during a reconnect.
	valvePatience = time.Second
)

// valve stops reading from NATS while a service is behind. The server then slows
// the senders down, where nats.go would read on and drop what it has no room for.
type valve struct {
	dial func(network, address string) (net.Conn, error)
	// behind is nil until a service has set its limit.
	behind atomic.Pointer[func() bool]
}

// WithBackpressure is for a connection that carries only a Service. It must follow any option that chooses the server.
func WithBackpressure(o *nats.Options) error {
	v := &valve{dial: (&net.Dialer{Timeout: o.Timeout}).Dial}
	if inProcess := o.InProcessServer; inProcess != nil {
		v.dial, o.InProcessServer = func(_, _ string) (net.Conn, error) { return inProcess.InProcessConn() }, v
	}
	o.CustomDialer = v
	return nil
}

func (v *valve) InProcessConn() (net.Conn, error) { return v.Dial("", "") }

func (v *valve) Dial(network, address string) (net.Conn, error) {
	conn, err := v.dial(network, address)
	if err != nil {
		return nil, err
	}
	return valveConn{conn, v}, nil
}

type valveConn struct {
	net.Conn
	valve *valve
}

func (c valveConn) Read(into []byte) (int, error) {
	if behind := c.valve.behind.Load(); behind != nil {
		for began := time.Now(); (*behind)() && time.Since(began) < valvePatience; {
			time.Sleep(valveCheck)
		}
	}
	return c.Conn.Read(into)
}
