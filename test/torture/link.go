//go:build linux

package torture

import (
	"context"
	"net"
	"sync"
)

// linkState is what a link does with its connections.
type linkState string

const (
	linkUp linkState = "up"
	// linkStalled holds bytes back and delivers them once it is up, as TCP does after a partition.
	linkStalled linkState = "stall"
	// linkReset closes every connection, new ones too.
	linkReset linkState = "reset"
)

// link is a TCP proxy between two processes.
type link struct {
	listener        net.Listener
	address, target string
	running         sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	state   linkState
	conns   map[net.Conn]struct{}
}

func newLink(ctx context.Context, host, target string) (*link, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", host+":0")
	if err != nil {
		return &link{}, err
	}
	l := &link{listener: listener, address: listener.Addr().String(), target: target, state: linkUp, conns: map[net.Conn]struct{}{}}
	l.changed = sync.NewCond(&l.mu)
	l.running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			l.running.Go(func() { l.carry(ctx, near) })
		}
	})
	return l, nil
}

func (l *link) set(state linkState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state = state; state == linkReset {
		for conn := range l.conns {
			conn.Close()
		}
	}
	l.changed.Broadcast()
}

func (l *link) close() {
	l.listener.Close()
	l.set(linkReset)
	l.running.Wait()
}

// passable waits out a stall, and reports whether the link is then up.
func (l *link) passable() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.state == linkStalled {
		l.changed.Wait()
	}
	return l.state == linkUp
}

func (l *link) carry(ctx context.Context, near net.Conn) {
	defer near.Close()
	if !l.passable() {
		return
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", l.target)
	if err != nil {
		return
	}
	defer far.Close()
	l.mu.Lock()
	l.conns[near], l.conns[far] = struct{}{}, struct{}{}
	l.mu.Unlock()
	var back sync.WaitGroup
	back.Go(func() { l.pump(near, far) })
	l.pump(far, near)
	back.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.conns, near)
	delete(l.conns, far)
}

func (l *link) pump(to, from net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); l.passable(); {
		n, err := from.Read(buffer)
		// A stall also holds back the news that the other side has gone.
		if !l.passable() || err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
