package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/test/ledgertest"
)

func TestTheProjectorRefusesAnotherLedgerThanItsSettings(t *testing.T) {
	t.Parallel()
	rig, dir := ledgertest.New(t), t.TempDir()
	path := filepath.Join(dir, "staging.toml")
	settings := fmt.Appendf(nil, "namespace = \"staging\"\nnats.url = %q\nprojector.listen = \"127.0.0.1:0\"\n", rig.Server.NATSURL())
	require.NoError(t, os.WriteFile(path, settings, 0o600))
	for _, command := range []string{"run", "rebuild"} {
		root := rootCommand(&app{})
		root.SetArgs([]string{command, "--config", path})
		require.ErrorContains(t, root.ExecuteContext(t.Context()), `the settings say "staging"`, command)
	}
	require.NoFileExists(t, filepath.Join(dir, "views.db"))
}
