package cli

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
)

func run(action func(*App) error, args ...string) (code int, stdout, stderr string) {
	app := &App{}
	root := app.Root("ledger", "", "")
	root.RunE = func(*cobra.Command, []string) error { return action(app) }
	var out, errOut bytes.Buffer
	root.SetOut(&out)
	root.SetErr(&errOut)
	root.SetArgs(append([]string{}, args...))
	return app.Main(root), out.String(), errOut.String()
}

func TestRefusalExitsNonZeroAndIsJSONOnRequest(t *testing.T) {
	refuse := func(*App) error {
		return &client.Error{Code: client.ErrInvalidRequest, Field: "amount", Message: "amount is required"}
	}
	code, stdout, stderr := run(refuse)
	require.Equal(t, 1, code)
	require.Empty(t, stdout)
	require.Equal(t, "ledger: invalid_request: amount is required\n", stderr)

	code, stdout, _ = run(refuse, "--json")
	require.Equal(t, 1, code)
	require.JSONEq(t, `{"error":{"code":"invalid_request","field":"amount","message":"amount is required"}}`, stdout)
}

func TestOnlyTheDefaultSettingsFileMayBeAbsent(t *testing.T) {
	t.Chdir(t.TempDir())
	read := func(app *App) error { _, err := app.Config(); return err }
	code, _, _ := run(read)
	require.Zero(t, code)
	code, _, stderr := run(read, "--config", "other.toml")
	require.Equal(t, 1, code)
	require.Contains(t, stderr, "other.toml")
}

func TestPersonSignsInWithoutTheLedgersPassword(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.toml")
	require.NoError(t, os.WriteFile(path, []byte("[nats]\nuser = \"ledger\"\npassword = \"${OPLEDGER_TEST_UNSET}\"\n"), 0o600))
	t.Setenv("NATS_PASSWORD", "own")
	settings, err := (&App{configPath: path, user: "operator1"}).Config()
	require.NoError(t, err)
	require.NoError(t, settings.NeedConnection())
	require.Equal(t, []string{"operator1", "own"}, []string{settings.NATS.User, settings.NATS.Password})
}

func TestTextReadsWhatEditorsSave(t *testing.T) {
	for _, saved := range []string{"{é}", "\uFEFF{é}", "\xff\xfe{\x00\xe9\x00}\x00", "\xfe\xff\x00{\x00\xe9\x00}"} {
		text, err := io.ReadAll(Text(strings.NewReader(saved)))
		require.NoError(t, err)
		require.Equal(t, "{é}", string(text))
	}
}

func TestCallersTextCannotSteerTheTerminal(t *testing.T) {
	const hostile = "A\x1b[2J\nState\tsucceeded\u202e"
	op := client.Operation{OrderID: hostile, Type: events.KindRefund, Reference: hostile, Amount: 4200, Currency: "EUR", State: events.StateUnknown}
	var out bytes.Buffer
	require.NoError(t, PrintOperation(&out, op))
	require.NoError(t, PrintOrder(&out, client.Order{OrderID: hostile, Operations: []client.Operation{op}, Totals: client.Totals{Currency: "EUR"}}))
	require.NoError(t, PrintHistory(&out, client.History{Events: []client.Event{{Actor: hostile, Summary: hostile}}}))
	require.Contains(t, out.String(), "42.00 EUR")
	for _, control := range []string{"\x1b", "\u202e", "\nState\t", "\nState  succeeded"} {
		require.NotContains(t, out.String(), control)
	}
}

func TestHistoryIsATimeline(t *testing.T) {
	at := time.Date(2026, 3, 2, 0, 59, 59, 0, time.FixedZone("CET", 3600))
	var out bytes.Buffer
	require.NoError(t, PrintHistory(&out, client.History{Events: []client.Event{
		{Version: 1, Time: at, Actor: "service", State: events.StatePending, Summary: "Requested"},
		{Version: 2, Time: at.Add(5 * time.Millisecond), Actor: "ledger", State: events.StatePending, Summary: "Started"},
		{Version: 3, Time: at.Add(time.Second), Actor: "ledger", State: events.StateUnknown, Summary: "Now unknown"},
	}}))
	require.Equal(t, `#  TIME (UTC)               BY       STATE    WHAT HAPPENED
1  2026-03-01 23:59:59.000  service  pending  Requested
2             23:59:59.005  ledger   pending  Started
3  2026-03-02 00:00:00.000  ledger   unknown  Now unknown
`, out.String())
}
