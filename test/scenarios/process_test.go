package scenarios

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

var users = []string{"ledger", "admin", "service", "support", "operator1", "operator2", "auditor", "projector"}

// program returns the path of the ledger command, which is built on first use.
var program func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "opledger-scenarios")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	// Many tests mostly wait, so more run at once than there are cores. -parallel overrides this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	for _, user := range users {
		if err := os.Setenv(strings.ToUpper(user)+"_NATS_PASSWORD", "test-"+user); err != nil {
			panic(err)
		}
	}
	program = sync.OnceValues(func() (string, error) {
		path := filepath.Join(dir, "ledger.exe")
		if output, err := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-o", path, "../../cmd/ledger").CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w: %s", err, output)
		}
		return path, nil
	})
	m.Run()
}

const childSettings = `namespace = "sandbox"
nats = {listen = "127.0.0.1:0", data_dir = %q}
http.listen = "127.0.0.1:0"
retry = {max_attempts = 3, initial = "5ms", max = "20ms", first_query = "1h"}
[accounts.stripe-main]
provider = "stripe"
base_url = %q
api_key = "sk_test_sandbox"
webhook_secrets = [%q]
[accounts.adyen-main]
provider = "adyen"
base_url = "%s/v72"
api_key = "sandbox"
merchant_account = "ShopECOM"
return_url = "https://shop.example/return"
webhook_secrets = [%q]
`

// child is `ledger serve` as a process of its own.
type child struct {
	*exec.Cmd
	// said yields the messages of its log, and is closed when it exits.
	said chan logLine
}

type logLine struct{ Msg, NATS string }

// serve hands the shop's store over to a child process, and points the shop's client at it.
func (s *shop) serve() *child {
	s.t.Helper()
	s.Stop()
	path, err := program()
	s.NoError(err)
	settings := filepath.Join(s.t.TempDir(), "ledger.toml")
	s.NoError(os.WriteFile(settings, fmt.Appendf(nil, childSettings, s.Config.NATS.DataDir,
		s.Sandbox.StripeURL, sandbox.DefaultStripeWebhookSecret, s.Sandbox.AdyenURL, sandbox.DefaultAdyenWebhookSecret), 0o600))
	c := &child{Cmd: exec.CommandContext(s.t.Context(), path, "serve", "--json", "--config", settings), said: make(chan logLine, 4096)}
	output, err := c.StderrPipe()
	s.NoError(err)
	s.NoError(c.Start())
	s.t.Cleanup(func() { _ = c.Wait() }) // The test's context has killed it by now.
	go func() {
		defer close(c.said)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			line := logLine{Msg: lines.Text()}
			_ = json.Unmarshal(lines.Bytes(), &line) // A line that is not JSON stays as it is.
			c.said <- line
		}
	}()
	s.Conn, err = streams.Connect(streams.Connection{URL: c.until(s.t, "ready").NATS})
	s.NoError(err)
	s.t.Cleanup(s.Conn.Close)
	s.Client = client.New(s.Conn)
	return c
}

func (c *child) until(t *testing.T, message string) logLine {
	t.Helper()
	defer time.AfterFunc(ledgertest.Patience, func() { _ = c.Process.Kill() }).Stop()
	var others []string
	for line := range c.said {
		if line.Msg == message {
			return line
		}
		others = append(others, line.Msg)
	}
	require.FailNow(t, "the ledger never said "+message, "%q", others)
	return logLine{}
}

func (s *shop) kill(c *child) {
	s.t.Helper()
	s.NoError(c.Process.Kill())
	s.Error(c.Wait())
	s.Conn.Close()
}

func TestKillBetweenTheSendAndItsRecord(t *testing.T) {
	onBoth(t, func(s *shop) {
		first := s.serve()
		s.failCharge(sandbox.HangAfter)
		op := s.start(s.payment())
		s.await("the charge", func() bool { return s.Charges(op.ID) == 1 })
		s.kill(first)

		s.serve()
		s.UntilState(op.ID, events.StateSucceeded)
		s.Contains(s.rules(op), events.RuleResultLost)
		s.Len(s.sends(), 2)
		s.sameBytes(op, s.sends())
		s.paidOnce(op)
	})
}

func TestBudgetSurvivesKills(t *testing.T) {
	onBoth(t, func(s *shop) {
		s.Script(sandbox.Fault{Call: sandbox.CallCharge, Kind: sandbox.HangBefore, Times: sandbox.Always})
		running := s.serve()
		op := s.start(s.payment())
		for sent := 1; sent <= attempts; sent++ {
			s.awaitSends(sent)
			s.kill(running)
			running = s.serve()
		}
		s.Equal(events.ReasonBudgetSpent, s.UntilState(op.ID, events.StateUnknown).Reason)
		s.Len(s.sends(), attempts)
		s.sameBytes(op, s.sends())
		s.charged(0)
	})
}

func TestRestartAfterTheKeyHasExpiredSendsNothing(t *testing.T) {
	onBoth(t, func(s *shop) {
		running := s.serve()
		s.failCharge(sandbox.HangAfter)
		op := s.start(s.payment())
		s.await("the charge", func() bool { return s.Charges(op.ID) == 1 })
		s.kill(running)

		s.Advance(either(s, day, 7*day) + time.Hour)
		s.Config.Retry.Budget = config.For(30 * day)
		s.Start()
		s.Equal(events.ReasonKeyExpired, s.UntilState(op.ID, events.StateUnknown).Reason)
		s.Equal(op.ID, s.expect(s.payment(), events.StateUnknown).ID)
		_, err := s.Resend(s.t.Context(), op.ID, "the outage is over")
		s.Contains(s.refusal(err, client.ErrInvalidState).Message, "forgotten its key")

		s.deliver()
		s.Len(s.sends(), 1)
		s.paidOnce(op)
	})
}

func TestSIGTERMDrains(t *testing.T) {
	onBoth(t, func(s *shop) {
		running := s.serve()
		s.failCharge(sandbox.HangAfter)
		answered := make(chan client.Operation, 1)
		go func() {
			op, _ := s.Submit(s.t.Context(), s.payment(), ledgertest.Patience) // Without a reply the state is empty.
			answered <- op
		}()
		s.await("the charge", func() bool { return s.Sandbox.Totals().Charges == 1 })
		s.NoError(running.Process.Signal(syscall.SIGTERM))
		running.until(s.t, "draining")
		s.Sandbox.Release()
		op := <-answered
		s.Equal(events.StateSucceeded, op.State, "the waiting caller is answered")
		s.NoError(running.Wait())

		s.Start()
		s.NotContains(s.rules(op), events.RuleResultLost)
		s.Len(s.sends(), 1)
		s.paidOnce(op)
	})
}

func TestStopAnswersThoseWhoWait(t *testing.T) {
	s := open(t, stripe, externalNATS)
	s.operate("pause")
	answered := make(chan client.Operation, 1)
	caller := s.as("")
	go func() {
		op, _ := caller.Submit(t.Context(), s.payment(), ledgertest.Patience) // Without a reply the state is empty.
		answered <- op
	}()
	s.UntilState(s.idOf(s.payment()), events.StatePending)
	s.Stop()
	s.Equal(events.StatePending, (<-answered).State)
	s.charged(0)
}
