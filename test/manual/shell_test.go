//go:build unix

package manual

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	root     = "../.."
	patience = 3 * time.Minute
)

// programs returns a directory with ledger, projector and nats-server, which are built on first use.
var programs func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "opledger-manual-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	programs = sync.OnceValues(func() (string, error) {
		build := exec.CommandContext(context.Background(), "go", "build", "-o", dir, root+"/cmd/...", "github.com/nats-io/nats-server/v2")
		if output, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w: %s", err, output)
		}
		return dir, nil
	})
	m.Run()
}

func bin(t *testing.T) string {
	t.Helper()
	dir, err := programs()
	require.NoError(t, err)
	return dir
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

// shellBlocks returns the commands of a page, one string for each block.
func shellBlocks(t *testing.T, page string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(read(t, root, page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// replace changes the one thing in which a test must differ from what a reader does.
func replace(t *testing.T, text, old, replacement string) string {
	t.Helper()
	require.Contains(t, text, old)
	return strings.ReplaceAll(text, old, replacement)
}

// needAddresses skips a test whose fixed addresses belong to another program, to which it would otherwise talk.
func needAddresses(t *testing.T, addresses ...string) {
	t.Helper()
	for _, address := range addresses {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		if err != nil {
			t.Skipf("this needs %s: %v", address, err)
		}
		require.NoError(t, listener.Close())
	}
}

var natsChatter = regexp.MustCompile(`(?m)^\[\d+\] .*\[(INF|WRN)\].*\n`)

// runScript returns the output of a script in which no command failed, and then ends what it left running.
func runScript(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	defer output.Close()
	const functions = `until_true() { until eval "$1" >/dev/null 2>&1; do sleep 0.1; done; }
		trap 'status=$?; kill -9 $(jobs -p) 2>/dev/null || true; wait; exit $status' EXIT
		`
	shell := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", functions+script)
	shell.Dir, shell.Stdout, shell.Stderr = dir, output, output
	shell.Env = append([]string{"PATH=" + bin(t) + ":" + os.Getenv("PATH"), "OUTPUT=" + output.Name()}, env...)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	err = shell.Run()
	require.NoError(t, err, natsChatter.ReplaceAllString(read(t, output.Name()), ""))
	return read(t, output.Name())
}
