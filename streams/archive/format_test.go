package archive_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/streams/archive"
)

// The files in testdata stand for those that users have, so they are never written again.
func TestFilesOfFormat1StayReadable(t *testing.T) {
	t.Parallel()
	a, ctx := archive.Open(archive.Directory("testdata/format1"), ""), t.Context()
	defer a.Close()
	segments, err := a.List(ctx)
	require.NoError(t, err)
	require.Len(t, segments, 1)
	messages, err := read(ctx, a, segments[0], 0, segments[0].Last)
	require.NoError(t, err)
	var all []byte
	for _, m := range messages {
		all = append(all, m.Data...)
	}
	assert.EqualValues(t, "c270402582329a0668f0854f3b11522b08aaf178ac6d2416cb3ccbbd8026199c", events.Sum(all))

	require.NoError(t, a.Cover(ctx, segments[0]))
	owner, _, err := a.Owner(ctx, segments[0], "adyen-main", "PJA4G4563QQY4538")
	require.NoError(t, err)
	history, err := a.History(ctx, segments[0], "ledger.events.a1."+string(owner), 0)
	require.NoError(t, err)
	assert.Equal(t, messages[4:7], history)
}
