package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/internal/config"
	"github.com/opledger/opledger/internal/demo"
	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/test/ledgertest"
)

// startSandbox runs the command until the test ends, and returns each provider's address.
func startSandbox(t *testing.T, args ...string) (addresses map[string]string) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	root, ended := rootCommand(&cli.App{}), make(chan struct{})
	root.SetArgs(append([]string{"sandbox", "--json", "--stripe", demo.AnyPort, "--adyen", demo.AnyPort}, args...))
	root.SetOut(out)
	go func() { defer close(ended); out.CloseWithError(root.ExecuteContext(ctx)) }()
	t.Cleanup(func() { stop(); <-ended })
	require.NoError(t, json.NewDecoder(bufio.NewReaderSize(printed, 4096)).Decode(&addresses))
	return addresses
}

func TestALiveLedgerIsReachedOnlyByNamingIt(t *testing.T) {
	const password, secret = "pass", "0123456789ABCDEF0123456789ABCDEF"
	shipped, err := os.ReadFile("../../nats.conf")
	require.NoError(t, err)
	conf := filepath.Join(t.TempDir(), "nats.conf")
	require.NoError(t, os.WriteFile(conf, regexp.MustCompile(`\$\w+_NATS_PASSWORD`).ReplaceAll(shipped, []byte(password)), 0o600))
	address := startSandbox(t, "--live", "--adyen-webhook-secret", secret)["adyen"]
	r := ledgertest.New(t, func(c *config.Config) {
		c.NATS.ConfigFile, c.NATS.User, c.NATS.Password = conf, "service", password
		account := c.Accounts[ledgertest.Adyen]
		account.BaseURL, account.Live, account.WebhookSecrets = address, new(true), []string{secret}
		c.Accounts = map[events.AccountName]config.Account{ledgertest.Adyen: account}
		_, err := server.Init(t.Context(), server.Options{Config: *c, Logger: warnings(rootCommand(&cli.App{}))}, nil)
		require.NoError(t, err)
	})
	r.SubmitAndWait(ledgertest.Payment(ledgertest.Adyen, "A"))

	t.Chdir(t.TempDir())
	t.Setenv("NATS_URL", r.Server.NATSURL())
	t.Setenv("NATS_PASSWORD", password)
	refund := func(more ...string) error {
		root := rootCommand(&cli.App{})
		root.SetArgs(append(strings.Fields("submit --user service --order A --type refund --reference r --amount 100"), more...))
		root.SetOut(io.Discard)
		return root.ExecuteContext(t.Context())
	}
	require.ErrorContains(t, refund(), "is live; if you do mean it")
	order, err := r.Order(t.Context(), "A")
	require.NoError(t, err)
	require.Len(t, order.Operations, 1)
	require.NoError(t, refund("--nats", r.Server.NATSURL()))

	// The refund succeeds only by a webhook, which the sandbox must sign with the secret that it was given.
	body := fmt.Sprintf(`{"provider":"adyen","url":"%s/webhooks/%s"}`, r.Server.HTTPURL(), ledgertest.Adyen)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, strings.TrimSuffix(address, "/v72")+"/sandbox/webhooks/url", strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)
	r.UntilState(r.OperationID("A", events.KindRefund, "r", 0), events.StateSucceeded)
}
