package server_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/internal/server"
	"github.com/opledger/opledger/streams"
)

func TestTheFolderThatALiveStoreHasLeftStartsNoLedger(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]func(*liveShop){
		"to another folder": func(s *liveShop) { s.settings.NATS.DataDir = s.t.TempDir() },
		"to a server":       func(s *liveShop) { s.useExternal(shippedConf(s.t)); s.settings.NATS.Synced = true },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, backup := newLiveShop(t), t.TempDir()
			s.initialize()
			s.start()
			s.pay(adyen, "A")
			conn, err := streams.Connect(streams.Connection{URL: s.server.NATSURL(), User: "ledger", Password: natsPassword})
			require.NoError(t, err)
			require.NoError(t, streams.Backup(t.Context(), conn, backup))
			conn.Close()

			old := s.settings
			move(s)
			require.NoError(t, server.Restore(t.Context(), options(s.settings), backup))
			require.ErrorContains(t, refusedStart(t, s.settings), "still being served")
			s.stop()
			s.start()
			require.ErrorContains(t, refusedStart(t, old), "has moved to")
			s.stop()
			s.start()
		})
	}
}

func TestACopyOfALiveStoresFolderStartsOnlyInItsPlace(t *testing.T) {
	t.Parallel()
	s := newLiveShop(t)
	s.initialize()
	s.start()
	paid := s.pay(adyen, "A")
	s.stop()
	original := s.settings.NATS.DataDir
	s.settings.NATS.DataDir = filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(original, s.settings.NATS.DataDir))
	s.start()
	s.stop()

	s.settings.NATS.DataDir = t.TempDir()
	require.NoError(t, os.CopyFS(s.settings.NATS.DataDir, os.DirFS(original)))
	require.ErrorContains(t, refusedStart(t, s.settings), "is a copy of")
	require.NoError(t, os.RemoveAll(original))
	s.start()
	require.Equal(t, paid.ID, s.pay(adyen, "A").ID)
}
