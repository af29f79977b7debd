package embedded

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

const shipped = "../../nats.conf"

func TestMain(m *testing.M) {
	for user := range strings.FieldsSeq("SERVICE SUPPORT OPERATOR1 OPERATOR2 AUDITOR PROJECTOR LEDGER ADMIN") {
		if err := os.Setenv(user+"_NATS_PASSWORD", "test-"+user); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m)
}

func start(t *testing.T, dir, configFile string) *Server {
	t.Helper()
	s, err := Start(Options{Listen: "127.0.0.1:0", DataDir: dir, ConfigFile: configFile})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func writeConfig(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nats.conf")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestOneProcessOwnsADataDirectory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := start(t, dir, "")
	_, err := Start(Options{Listen: "127.0.0.1:0", DataDir: dir})
	require.ErrorContains(t, err, "is in use by another process")

	_, err = Start(Options{Listen: strings.TrimPrefix(first.URL(), "nats://"), DataDir: t.TempDir()})
	require.ErrorContains(t, err, "Error listening on port")
	first.Close()
	start(t, dir, "")
}

func TestTheServerAlwaysSyncsAndIsPrivateWithoutUsers(t *testing.T) {
	t.Parallel()
	config, err := server.ProcessConfigFile(shipped)
	require.NoError(t, err)
	assert.True(t, config.SyncAlways)
	assert.Equal(t, "127.0.0.1", config.Host)

	lax := writeConfig(t, `jetstream {sync_interval: "2m"}`)
	assert.True(t, start(t, t.TempDir(), lax).nats.JetStreamConfig().SyncAlways)

	_, err = Start(Options{DataDir: t.TempDir(), ConfigFile: writeConfig(t, `authorization {users: [{user: ledger, password: ""}]}`)})
	require.ErrorContains(t, err, "empty password")

	text, err := os.ReadFile(shipped)
	require.NoError(t, err)
	// Only the settings are built here; nothing listens.
	for file, allowed := range map[string]bool{"": false, lax: false, writeConfig(t, string(text)+"no_auth_user: support"): false, shipped: true} {
		for _, address := range []string{"0.0.0.0:4222", ":4222"} {
			_, err := Options{Listen: address, DataDir: "data", ConfigFile: file}.config()
			assert.Equal(t, allowed, err == nil, "%s on %s: %v", file, address, err)
		}
	}
}

func TestRoomThatIsMadeAfterTheStartCanBeUsed(t *testing.T) {
	t.Parallel()
	s := start(t, t.TempDir(), "")
	free, err := s.watch.freeOnDisk()
	require.NoError(t, err)
	assert.Greater(t, uint64(s.nats.JetStreamConfig().MaxStore), free, "the server limits itself by what was free at its start")
	assert.EqualValues(t, 1000, start(t, t.TempDir(), writeConfig(t, "jetstream {max_file_store: 1000}")).nats.JetStreamConfig().MaxStore)
}

func TestAFolderIsSyncedOnceItHasChanged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, dir, "")
	files := filepath.Join(dir, "jetstream", "$G", "streams", "LEDGER", "msgs")
	require.NoError(t, os.MkdirAll(files, 0o700))
	for _, changed := range []time.Time{time.Unix(1000, 0), time.Unix(2000, 0)} {
		require.NoError(t, os.Chtimes(files, changed, changed))
		require.NoError(t, s.SyncFolder("LEDGER"))
		assert.True(t, changed.Equal(s.folders.synced["LEDGER"]))
	}
}

func TestAFullDiskRefusesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	s := start(t, t.TempDir(), "")
	pretend := func(free uint64) { s.watch = roomWatch{freeOnDisk: func() (uint64, error) { return free, nil }} }
	pretend(storageReserve)
	require.ErrorContains(t, s.Reserve(1000), "disk has no room left")
	pretend(2 * storageReserve)
	require.NoError(t, s.Reserve(1000))
}
