package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/test/ledgertest"
)

// runWith runs a command with a settings file of that text.
func runWith(t *testing.T, settings string, args ...string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ledger.toml")
	require.NoError(t, os.WriteFile(path, []byte(settings), 0o600))
	var out bytes.Buffer
	root := rootCommand(&cli.App{})
	root.SetArgs(append(args, "--config", path))
	root.SetOut(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestACommandRefusesAnotherLedgerThanItsSettings(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	r.SubmitAndWait(ledgertest.Payment(ledgertest.Stripe, "A"))
	address := fmt.Sprintf("nats.url = %q\n", r.Server.NATSURL())
	refund := []string{"submit", "--order", "A", "--type", "refund", "--reference", "r", "--amount", "100", "--currency", "EUR"}
	const account = "[accounts.stripe-main]\nprovider = \"stripe\"\nbase_url = \"http://127.0.0.1:1\"\napi_key = %q\n"
	for want, settings := range map[string]string{
		`the settings say "staging"`:          `namespace = "staging"`,
		"the store's id is":                   fmt.Sprintf("store_id = %q", events.NewStoreID()),
		"the settings have a live account of": fmt.Sprintf(account, "sk_live_1"),
	} {
		for _, args := range [][]string{refund, {"backup", "--out", t.TempDir()}, {"export", "--out", t.TempDir()}} {
			_, err := runWith(t, address+settings, args...)
			require.ErrorContains(t, err, "is not the one of these settings", args)
			require.ErrorContains(t, err, want)
		}
	}
	require.Zero(t, r.Sandbox.Totals().Refunds)

	own := fmt.Sprintf("namespace = \"sandbox\"\nstore_id = %q\n"+account, r.Server.Identity().Store, "${OPLEDGER_TEST_UNSET}")
	_, err := runWith(t, address+own, refund...)
	require.NoError(t, err, "a command needs no provider's key")
	require.Equal(t, 1, r.Sandbox.Totals().Refunds)
}

func TestInitRecoversALostStoreUnderItsID(t *testing.T) {
	t.Parallel()
	const settings = "namespace = \"shop\"\n[accounts.main]\nprovider = \"stripe\"\nbase_url = \"http://127.0.0.1:1\"\napi_key = \"sk_test_1\"\n"
	id := events.NewStoreID().String()
	out, err := runWith(t, settings, "init", "--recover", strings.ToUpper(id), "--since", "2020-01-01")
	require.NoError(t, err)
	require.Contains(t, out, "will start in recovery")
	require.Contains(t, out, fmt.Sprintf("store_id = %q", id))
}

func TestInitRefusesAMistypedID(t *testing.T) {
	t.Parallel()
	for id, want := range map[string]string{"000000-000000-000000-000000-000000": "checksum", "": "five groups"} {
		_, err := runWith(t, `namespace = "shop"`, "init", "--recover", id)
		require.ErrorContains(t, err, want)
	}
}
