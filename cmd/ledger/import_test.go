package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/providers/sandbox"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestImportAndExplain(t *testing.T) {
	t.Parallel()
	r := ledgertest.New(t)
	run := func(args ...string) (string, error) {
		var out bytes.Buffer
		root := rootCommand(&cli.App{})
		root.SetArgs(append(args, "--nats", r.Server.NATSURL()))
		root.SetOut(&out)
		err := root.ExecuteContext(t.Context())
		return out.String(), err
	}
	r.SubmitAndWait(ledgertest.Payment(ledgertest.Stripe, "A"))
	var report bytes.Buffer
	require.NoError(t, r.Sandbox.WriteReport(&report, sandbox.StripeBalanceChanges, 0))
	path := filepath.Join(t.TempDir(), "balance.csv")
	require.NoError(t, os.WriteFile(path, report.Bytes(), 0o600))
	date := func(days int) string { return time.Now().AddDate(0, 0, days).UTC().Format(time.DateOnly) }
	r.Advance(72 * time.Hour)

	for cause, args := range map[string][]string{
		"is a directory":                    {"--account", "stripe-main", t.TempDir()},
		"give either files":                 {"--account", "stripe-main"},
		`has no account "nobody"`:           {"--account", "nobody", path},
		"expected Adyen settlement details": {"--account", "adyen-main", path},
		"has no balance to pull":            {"--account", "adyen-main", "--pull"},
		"needs both its start and its end":  {"--account", "stripe-main", "--from", date(-1), path},
		"is still to come":                  {"--account", "stripe-main", "--from", date(-1), "--to", date(9), path},
		"is not a date such as":             {"--account", "stripe-main", "--from", "1/2/26", path},
		"must be day-first or month-first":  {"--account", "stripe-main", "--date-order", "dmy", path},
	} {
		_, err := run(append([]string{"import"}, args...)...)
		require.ErrorContains(t, err, cause)
	}
	out, err := run("import", "--account", "stripe-main", path)
	require.NoError(t, err)
	assert.Contains(t, out, "Lines written to the log: 1.\nNo period is covered.")
	out, err = run("import", "--account", "stripe-main", "--from", date(-1), "--to", date(2), path)
	require.NoError(t, err)
	assert.Contains(t, out, "Lines written to the log: 0.\nCovered: ")

	out, err = run("explain", string(events.BreakID(events.NewEntityID(events.EntityBreak, "x")).Checked()), "--reason", "a test charge")
	require.NoError(t, err)
	assert.Contains(t, out, "recorded under the name anonymous")
}
