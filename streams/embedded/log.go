package embedded

import (
	"fmt"
	"log/slog"
	"strings"
)

// serverLog passes on the server's messages, of which the routine ones are debug output.
type serverLog struct {
	logger *slog.Logger
	fatal  chan error
}

func (l *serverLog) Noticef(format string, v ...any) {
	l.logger.Debug(fmt.Sprintf(format, v...), "component", "nats")
}

func (l *serverLog) Warnf(format string, v ...any) {
	// The embedded user's password is never in a file, and the others come from the environment.
	if format != "Plaintext passwords detected, use nkeys or bcrypt" {
		l.logger.Warn(fmt.Sprintf(format, v...), "component", "nats")
	}
}

func (l *serverLog) Errorf(format string, v ...any) {
	// The server gives no other sign that the stream will be silent until a restart.
	if strings.Contains(format, "critical write error") {
		l.Fatalf(format, v...)
		return
	}
	l.logger.Error(fmt.Sprintf(format, v...), "component", "nats")
}

func (l *serverLog) Fatalf(format string, v ...any) {
	l.logger.Error(fmt.Sprintf(format, v...), "component", "nats")
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}

func (*serverLog) Debugf(string, ...any) {}
func (*serverLog) Tracef(string, ...any) {}
