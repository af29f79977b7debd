package demo

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/providers/sandbox"
)

const settings = `namespace = "demo"
[nats]
listen = "127.0.0.1:0"
[http]
listen = "127.0.0.1:0"
[retry]
%[7]s
initial = "100ms"
timeout = "2s"
first_query = "1h"
[accounts.stripe-main]
provider = "stripe"
base_url = %[1]q
api_key = "sk_test_demo"
webhook_secrets = [%[2]q]
%[6]s
[accounts.adyen-main]
provider = "adyen"
base_url = "%[3]s/v72"
api_key = "demo"
merchant_account = %[4]q
return_url = "https://shop.example/return"
webhook_secrets = [%[5]q]
time_zone = "UTC"
%[6]s
`

// service is `ledger serve` in a process of its own, so that it can really be killed.
type service struct {
	program, dir string
	providers    *Playground
	// waitsOut leaves out the limit on attempts, which brings the earlier windows to unknown quickly.
	waitsOut bool

	process *exec.Cmd
	conn    *nats.Conn
	client  *client.Client
	natsURL string
}

// start serves the same store each time. A retention of zero is the provider's own.
func (s *service) start(ctx context.Context, keyRetention time.Duration) error {
	retention := ""
	if keyRetention > 0 {
		retention = fmt.Sprintf("key_retention = %q", keyRetention)
	}
	attempts := "max_attempts = 3"
	if s.waitsOut {
		attempts = ""
	}
	text := fmt.Appendf(nil, settings, s.providers.StripeURL, sandbox.DefaultStripeWebhookSecret,
		s.providers.AdyenURL, sandbox.DefaultAdyenMerchantAccount, sandbox.DefaultAdyenWebhookSecret, retention, attempts)
	if err := os.WriteFile(filepath.Join(s.dir, "ledger.toml"), text, 0o600); err != nil {
		return err
	}
	process := s.command(ctx, "serve", "--json")
	log, err := process.StderrPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	s.process = process
	httpURL, err := s.awaitReady(log)
	if err != nil {
		return err
	}
	if s.conn, err = nats.Connect(s.natsURL); err != nil {
		return err
	}
	s.client = client.New(s.conn)
	return s.providers.SendWebhooksTo(httpURL)
}

func (s *service) awaitReady(log io.Reader) (httpURL string, err error) {
	last := ""
	for lines := bufio.NewScanner(log); lines.Scan(); last = lines.Text() {
		var line struct{ Msg, NATS, HTTP string }
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "ready" {
			s.natsURL = line.NATS
			go func() { _, _ = io.Copy(io.Discard, log) }() // A full pipe would stall the ledger.
			return line.HTTP, nil
		}
	}
	return "", fmt.Errorf("the ledger did not start: %s", last)
}

// kill is kill -9.
func (s *service) kill() {
	if s.conn != nil {
		s.conn.Close()
	}
	if s.process != nil {
		_ = s.process.Process.Kill() // It may have ended already.
		_ = s.process.Wait()         // It reports the kill.
		s.process = nil
	}
}

func (s *service) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, s.program, args...)
	command.Dir = s.dir
	return command
}
