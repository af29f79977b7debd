package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// patience bounds every wait for a process. It is generous, so that a missed target is still measured.
	patience  = 10 * time.Minute
	stopGrace = 30 * time.Second
	pollEvery = 20 * time.Millisecond
)

// process is a child that ends when the benchmark does, however that ends.
type process struct {
	name   string
	cmd    *exec.Cmd
	log    string
	quit   syscall.Signal
	exited chan struct{}
}

// launch starts a process that the caller stops, with the signal quit.
func (b *bench) launch(name string, quit syscall.Signal, user *syscall.Credential, argv ...string) (*process, error) {
	log, err := os.CreateTemp(b.scratch, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(argv[0], argv[1:]...) //nolint:noctx // stop ends it, in order.
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: quit, Credential: user}
	if user != nil {
		cmd.Dir = b.scratch
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p := &process{name: name, cmd: cmd, log: log.Name(), quit: quit, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState has the result.
	}()
	return p, nil
}

// start starts a process that lasts no longer than the scenario.
func (b *bench) start(name string, argv ...string) (*process, error) {
	p, err := b.launch(name, syscall.SIGTERM, nil, argv...)
	if err == nil {
		b.started = append(b.started, p)
	}
	return p, err
}

func (b *bench) stopScenario() {
	for _, p := range slices.Backward(b.started) {
		p.stop()
	}
	b.started = nil
}

func (p *process) stop() {
	_ = p.cmd.Process.Signal(p.quit) // It may have ended already.
	select {
	case <-p.exited:
	case <-time.After(stopGrace):
		p.kill()
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.exited
}

// finish waits for a process that ends by itself.
func (p *process) finish(ctx context.Context) error {
	select {
	case <-ctx.Done():
		p.stop()
		return ctx.Err()
	case <-p.exited:
	}
	if !p.cmd.ProcessState.Success() {
		return p.ended()
	}
	return nil
}

func (p *process) ended() error {
	return fmt.Errorf("%s ended with %s\n%s", p.name, p.cmd.ProcessState, p.lastWords())
}

// await repeats a check until it passes, for as long as the process lives.
func (p *process) await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return p.ended()
		case <-ctx.Done():
			return fmt.Errorf("gave up on %s: %w", p.name, err)
		case <-time.After(pollEvery):
		}
	}
}

func (p *process) awaitURL(ctx context.Context, url string) error {
	return p.await(ctx, func(ctx context.Context) error {
		_, err := fetch(ctx, http.MethodGet, url)
		return err
	})
}

func (p *process) lastWords() string {
	text, _ := os.ReadFile(p.log) // Without it there is nothing to tell.
	lines := slices.Collect(strings.Lines(string(text[max(0, len(text)-4096):])))
	var words strings.Builder
	for _, line := range lines[max(0, len(lines)-8):] {
		fmt.Fprintf(&words, "  %s| %s\n", p.name, strings.TrimSpace(line))
	}
	return words.String()
}

// freeAddresses returns distinct loopback addresses that nothing listens on.
func freeAddresses(ctx context.Context, count int) ([]string, error) {
	var addresses []string
	for range count {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func fetch(ctx context.Context, method, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, err
	}
	return exchange(http.DefaultClient, request)
}

func exchange(client *http.Client, request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(err, fmt.Errorf("%s: %s: %.200s", request.URL.Path, response.Status, body))
	}
	return body, err
}

// keepAlive returns a client that never has to reconnect.
func keepAlive() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: mostInFlight, DisableCompression: true}}
}
