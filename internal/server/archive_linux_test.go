package server_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnArchiveOrIndexInAnUnfitPlaceIsRefusedBeforeTheFirstRoll(t *testing.T) {
	t.Parallel()
	s := newLiveShop(t)
	s.settings.Archive.URL = "file:///dev/shm/opledger/archive"
	require.ErrorContains(t, refusedStart(t, s.settings), "is in memory")

	s.settings.Archive.URL, s.settings.Archive.IndexDir = "file://"+t.TempDir(), os.DevNull+"/index"
	require.ErrorContains(t, refusedStart(t, s.settings), "archive.index_dir")
}
