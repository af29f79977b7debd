package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASecretIsReadFromAFileBesideTheSettings(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "ledger.toml")
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(minimal, secret, "${file:stripe.key}", 1)), 0o600))
	settings, err := Load(path)
	require.NoError(t, err)
	_, err = settings.OpenAccounts()
	require.ErrorContains(t, err, "accounts.main.api_key: open ")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "stripe.key"), []byte("\uFEFF"+secret+"\r\n"), 0o600))
	settings, err = Load(path)
	require.NoError(t, err)
	require.Equal(t, secret, settings.Accounts["main"].APIKey)
}

func TestAnAddressThatExpandsToNothingDoesNotSelectTheEmbeddedServer(t *testing.T) {
	t.Setenv("OPLEDGER_TEST_EMPTY", "")
	for _, name := range []string{"OPLEDGER_TEST_EMPTY", "OPLEDGER_TEST_UNSET"} {
		_, err := openAll(t, "nats.url = \"${"+name+"}\"\n"+minimal)
		require.ErrorContains(t, err, "nats.url: ")
		require.ErrorContains(t, err, name)
	}
}
