package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/cli"
	"github.com/opledger/opledger/streams"
	"github.com/opledger/opledger/test/ledgertest"
)

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	run := func(args ...string) (string, error) {
		var out bytes.Buffer
		root := rootCommand(&cli.App{})
		root.SetArgs(args)
		root.SetOut(&out)
		err := root.ExecuteContext(t.Context())
		return out.String(), err
	}
	r, dir := ledgertest.New(t), t.TempDir()
	backup, settings, data := filepath.Join(dir, "backups", "monday"), filepath.Join(dir, "ledger.toml"), filepath.Join(dir, "data")
	require.NoError(t, os.WriteFile(settings, []byte("[nats]\nlisten = \"127.0.0.1:0\"\n"), 0o600))
	paid := r.SubmitAndWait(ledgertest.Payment(ledgertest.Adyen, "A"))

	out, err := run("backup", "--out", backup, "--json", "--nats", r.Server.NATSURL())
	require.NoError(t, err)
	var summary backupSummary
	require.NoError(t, json.Unmarshal([]byte(out), &summary))
	log := streams.Open(r.Conn)
	defer log.Close()
	last, err := log.Last(t.Context())
	require.NoError(t, err)
	assert.Equal(t, last, streams.Sequence(summary.Records))
	_, err = run("backup", "--out", backup, "--nats", r.Server.NATSURL())
	require.ErrorContains(t, err, "is not empty")

	_, err = run("restore", filepath.Dir(backup), "--config", settings)
	require.ErrorContains(t, err, "is not a whole backup")
	assert.NoDirExists(t, data)
	out, err = run("restore", backup, "--config", settings)
	require.NoError(t, err)
	assert.Contains(t, out, fmt.Sprintf("Restored %d records", last))

	r.Stop()
	r.Config.NATS.DataDir = data
	r.Start()
	r.UntilState(paid.ID, events.StateSucceeded)
}
