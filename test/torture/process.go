//go:build linux

package torture

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// process is a program that may be killed and started again any number of times.
type process struct {
	name    string
	args    []string
	env     []string
	logPath string
	// readyURL answers 200 once the program serves.
	readyURL string
	// crashed is told when the program, having been ready, ends without being asked to.
	crashed func(name string, cause error)

	mu      sync.Mutex
	current *life
}

// life is one run of a process.
type life struct {
	cmd           *exec.Cmd
	ready, doomed atomic.Bool
	// err is set before ended is closed.
	ended chan struct{}
	err   error
}

func (p *process) running() *life {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		select {
		case <-p.current.ended:
			p.current = nil
		default:
		}
	}
	return p.current
}

// start does nothing if the process is running.
func (p *process) start() error {
	if p.running() != nil {
		return nil
	}
	output, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	l := &life{cmd: command(context.Background(), p.env, p.args...), ended: make(chan struct{})}
	l.cmd.Stdout, l.cmd.Stderr = output, output
	if err := l.cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	go func() {
		defer close(l.ended)
		if l.err = l.cmd.Wait(); l.ready.Load() && !l.doomed.Load() {
			p.crashed(p.name, l.err)
		}
	}()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current = l
	return nil
}

// command makes a child that the kernel ends even if this process is killed.
func command(ctx context.Context, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env, cmd.SysProcAttr = env, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd
}

// ensure returns once the process is ready. Like a supervisor it starts it again
// if it gives up, as a ledger does when it finds no NATS server.
func (p *process) ensure(ctx context.Context) error {
	return until(ctx, p.name+" to be ready", func(ctx context.Context) error {
		if err := p.start(); err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.readyURL, http.NoBody)
		if err != nil {
			return err
		}
		response, err := loopback.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		l := p.running()
		if l == nil || response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		l.ready.Store(true)
		return nil
	})
}

func (p *process) signal(signal syscall.Signal) {
	if l := p.running(); l != nil {
		_ = l.cmd.Process.Signal(signal) // It may have just ended.
	}
}

// excuse lets the process end by itself without that counting as a crash.
func (p *process) excuse() {
	if l := p.running(); l != nil {
		l.doomed.Store(true)
	}
}

func (p *process) kill() {
	if l := p.running(); l != nil {
		l.doomed.Store(true)
		p.signal(syscall.SIGKILL)
		<-l.ended
	}
}

// stop sends SIGTERM, and fails unless the process then exits with zero.
func (p *process) stop() error {
	l := p.running()
	if l == nil {
		return nil
	}
	l.doomed.Store(true)
	p.signal(syscall.SIGTERM)
	select {
	case <-l.ended:
	case <-time.After(patience):
		p.kill()
		return fmt.Errorf("%s did not stop within %s", p.name, patience)
	}
	if l.err != nil {
		return fmt.Errorf("%s did not stop cleanly: %w", p.name, l.err)
	}
	return nil
}
