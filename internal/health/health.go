// Package health notices the background loops that keep failing, so that each
// shows in the log, in a metric and in /readyz.
package health

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// A loop keeps failing once it has failed this often in a row, over this long.
// A cluster's election or a provider's hiccup is shorter.
const (
	failuresInARow = 3
	failingFor     = 15 * time.Second
	// reminder is how often a failure that goes on is logged again.
	reminder = time.Minute
)

// Monitor holds a process's loops. It is safe for concurrent use.
type Monitor struct {
	logger *slog.Logger
	now    func() time.Time

	mu    sync.Mutex
	loops map[string]*Loop
}

// NewMonitor returns a monitor with no loops.
func NewMonitor(logger *slog.Logger, now func() time.Time) *Monitor {
	return &Monitor{logger: logger, now: now, loops: map[string]*Loop{}}
}

// Loop returns the loop of that name. While it keeps failing, the process is not ready.
// The name is a metric's label, so it must not come from a request.
func (m *Monitor) Loop(name string) *Loop { return m.loop(name, true) }

// RemoteLoop is Loop for work that needs somebody else's server, such as a provider's.
// Its failure is shown but leaves the process ready, since every node would fail alike.
func (m *Monitor) RemoteLoop(name string) *Loop { return m.loop(name, false) }

func (m *Monitor) loop(name string, vital bool) *Loop {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.loops[name] == nil {
		m.loops[name] = &Loop{monitor: m, status: Status{Name: name, Vital: vital}}
	}
	return m.loops[name]
}

// Status is how a loop stands.
type Status struct {
	Name string
	// Vital is false for a RemoteLoop.
	Vital bool
	// Failing means that the loop keeps failing: since Since, and last with Err.
	Failing bool
	Since   time.Time
	Err     error
	// Failures counts every failed round of this process.
	Failures int
}

func (s Status) String() string {
	return fmt.Sprintf("%s has been failing since %s: %v", s.Name, s.Since.UTC().Format(time.RFC3339), s.Err)
}

// Statuses lists every loop, by name.
func (m *Monitor) Statuses() []Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	statuses := make([]Status, 0, len(m.loops))
	for _, name := range slices.Sorted(maps.Keys(m.loops)) {
		statuses = append(statuses, m.loops[name].status)
	}
	return statuses
}

// Loop is one piece of background work that repeats.
type Loop struct {
	monitor  *Monitor
	status   Status
	inARow   int
	loggedAt time.Time
}

// Report records how one round ended: nil for a success, or for nothing to do.
// It does the logging, and ignores the cancellation of a shutdown.
func (l *Loop) Report(err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	l.monitor.mu.Lock()
	defer l.monitor.mu.Unlock()
	if err != nil {
		l.failed(err)
		return
	}
	if l.status.Failing {
		l.monitor.logger.Info("a loop works again", "loop", l.status.Name)
	}
	l.inARow, l.status.Failing, l.status.Since, l.status.Err = 0, false, time.Time{}, nil
}

func (l *Loop) failed(err error) {
	now, s := l.monitor.now(), &l.status
	if l.inARow++; l.inARow == 1 {
		s.Since = now
	}
	s.Err = err
	s.Failures++
	begins := !s.Failing && l.inARow >= failuresInARow && now.Sub(s.Since) >= failingFor
	s.Failing = s.Failing || begins
	if !begins && now.Sub(l.loggedAt) < reminder {
		return
	}
	l.loggedAt = now
	if s.Failing {
		l.monitor.logger.Error("a loop keeps failing", "loop", s.Name, "since", s.Since, "error", err)
	} else {
		l.monitor.logger.Warn("a loop failed, and will try again", "loop", s.Name, "error", err)
	}
}
