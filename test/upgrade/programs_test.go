// Package upgrade runs the first release's own programs, and then this build's on what they stored.
// Where git lacks that release, internal/audit's committed sample stands in for it.
package upgrade

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/test/ledgertest"
)

const firstRelease = "441d9ee"

var errNoRelease = errors.New("git does not have the first release, " + firstRelease)

// release is a directory with the programs ledger and projector.
type release string

// built returns the first release and this build, which are made on first use.
var built func() ([2]release, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "opledger-upgrade")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	for _, user := range []string{"LEDGER", "ADMIN", "SERVICE", "SUPPORT", "OPERATOR1", "OPERATOR2", "AUDITOR", "PROJECTOR"} {
		if err := os.Setenv(user+"_NATS_PASSWORD", "test-password"); err != nil {
			panic(err)
		}
	}
	built = sync.OnceValues(func() ([2]release, error) {
		old, err := buildFirstRelease(dir)
		if err != nil {
			return [2]release{}, err
		}
		current := release(filepath.Join(dir, "current"))
		return [2]release{old, current}, build("../..", current)
	})
	m.Run()
}

// buildFirstRelease takes the programs from $OPLEDGER_FIRST_RELEASE, if that names their directory.
func buildFirstRelease(dir string) (release, error) {
	if given := os.Getenv("OPLEDGER_FIRST_RELEASE"); given != "" {
		return release(given), nil
	}
	data, err := exec.CommandContext(context.Background(), "git", "-C", "../..", "archive", "--format=zip", firstRelease).Output()
	if err != nil {
		return "", errNoRelease
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return "", err
	}
	source, old := filepath.Join(dir, "source"), release(filepath.Join(dir, "first"))
	if err := os.CopyFS(source, archive); err != nil {
		return "", err
	}
	return old, build(source, old)
}

func build(source string, into release) error {
	command := exec.CommandContext(context.Background(), "go", "build", "-C", source, "-buildvcs=false", "-o", string(into)+"/", "./cmd/...")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func releases(t *testing.T) (old, current release) {
	t.Helper()
	both, err := built()
	if errors.Is(err, errNoRelease) {
		t.Skip(err)
	}
	require.NoError(t, err)
	return both[0], both[1]
}

func (r release) command(t *testing.T, dir, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), filepath.Join(string(r), program), args...)
	command.Dir = dir
	return command
}

// run runs the ledger command to its end, and returns what it printed.
func (r release) run(t *testing.T, dir string, args ...string) (string, error) {
	command := r.command(t, dir, "ledger", args...)
	var output strings.Builder
	command.Stdout, command.Stderr = &output, &output
	require.NoError(t, command.Start())
	defer time.AfterFunc(ledgertest.Patience, func() { _ = command.Process.Kill() }).Stop()
	err := command.Wait()
	return output.String(), err
}

func (r release) must(t *testing.T, dir string, args ...string) {
	t.Helper()
	output, err := r.run(t, dir, args...)
	require.NoError(t, err, output)
}

// running is a program that has said that it is ready.
type running struct {
	*exec.Cmd
	natsURL string
	ended   chan struct{}
}

func (r release) start(t *testing.T, dir, program string, args ...string) *running {
	t.Helper()
	p := &running{Cmd: r.command(t, dir, program, append(args, "--json")...), ended: make(chan struct{})}
	log, err := p.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())
	t.Cleanup(func() { _ = p.Wait() }) // The test's context has killed it by now.
	defer time.AfterFunc(ledgertest.Patience, func() { _ = p.Process.Kill() }).Stop()
	var said []string
	for lines := bufio.NewScanner(log); lines.Scan(); said = append(said, lines.Text()) {
		var line struct{ Msg, NATS string }
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "ready" {
			p.natsURL = line.NATS
			go func() {
				defer close(p.ended)
				_, _ = io.Copy(io.Discard, log) // A full pipe would stall the program.
			}()
			return p
		}
	}
	require.FailNow(t, program+" did not start", "%s", strings.Join(said, "\n"))
	return nil
}

func (p *running) stop(t *testing.T) {
	t.Helper()
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	<-p.ended
	require.NoError(t, p.Wait())
}
